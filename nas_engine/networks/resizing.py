"""Bringing a batch from the prepared size to one network's own."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}


def resized(images: Tensor, sides: tuple[int, ...]) -> Tensor:
    """By matrix products, which an ONNX graph repeats exactly. Its own resizing does not."""
    *slices, height, width = old = tuple(map(int, images.shape[2:]))
    if old[:-2] != sides[:-2]:
        deep = _shares(slices[0], sides[0], images.device)
        images = (deep @ images.flatten(3)).view(-1, int(images.shape[1]), sides[0], height, width)
    if old[-2:] != sides[-2:]:
        down = _shares(height, sides[-2], images.device)
        images = down @ images @ _shares(width, sides[-1], images.device).T
    return images


def middle_of(images: Tensor, sides: tuple[int, ...]) -> Tensor:
    """Of N × C × sides, without a copy."""
    for axis, side in enumerate(sides, 2):
        if spare := int(images.shape[axis]) - side:
            images = images.narrow(axis, spare // 2, side)
    return images


def channels_last(tensor: Tensor) -> Tensor:
    """Images, volumes or their filters, laid out in the way that convolutions are fastest on."""
    return tensor.to(memory_format=LAYOUTS[tensor.ndim]) if tensor.ndim in LAYOUTS else tensor


@lru_cache(maxsize=64)
def _shares(old: int, new: int, device: torch.device) -> Tensor:
    """A row for each new pixel along a side, with each old pixel's share in it."""
    each_pixel = torch.eye(old)[None, None]
    shares = functional.interpolate(each_pixel, (new, old), mode="bilinear", antialias=True)
    return shares[0, 0].to(device)
