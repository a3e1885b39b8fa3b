"""Rotation, shift, zoom and flips as one affine map an image, applied to a batch at once."""

from functools import lru_cache
from math import prod

import numpy as np
import torch
from torch import Tensor

from nas_engine.settings.config import Augmentation

# In degrees. Slices are thicker than pixels, so a volume that is tipped further loses detail.
MOST_TILT = 15


def random_transforms(
    count: int,
    sides: tuple[int, ...],
    settings: Augmentation,
    rng: np.random.Generator,
    slice_thickness: float = 1,
) -> np.ndarray:
    """`count` matrices, from a place in the result to its source, in pixels from the centre.

    Their axes are the columns, the rows and any slices, which are `slice_thickness` pixels apart.
    """
    axes, turn = len(sides), settings.rotation or 0
    linear = _rotations(axes, 0, 1, np.radians(rng.uniform(-1, 1, count) * turn))
    zoom = 1 + rng.uniform(-1, 1, (count, 1, 1)) * settings.zoom
    steps = np.array([1, 1, slice_thickness][:axes])
    reach = settings.shift * np.array(sides[::-1])
    reach = reach if settings.shift_pixels is None else settings.shift_pixels / steps
    shift = rng.uniform(-1, 1, (count, axes, 1)) * reach[:, None]
    flipped = [settings.flips in ("horizontal", "both"), *[settings.flips == "both"] * (axes - 1)]
    flips = np.where(flipped, rng.choice([-1, 1], (count, axes)), 1)
    for axis in range(2) if axes == 3 else ():
        tilts = np.radians(rng.uniform(-1, 1, count) * min(turn, MOST_TILT))
        linear = linear @ _rotations(axes, axis, 2, tilts)
    linear = linear / zoom * flips[:, None] * steps / steps[:, None]
    return np.concatenate([linear, shift], 2).astype(np.float32)


def _rotations(axes: int, first: int, second: int, angles: np.ndarray) -> np.ndarray:
    matrices = np.tile(np.eye(axes), (len(angles), 1, 1))
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angles)
    matrices[:, second, first], matrices[:, first, second] = np.sin(angles), -np.sin(angles)
    return matrices


def random_gains(count: int, settings: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """`count` × 3 factors for red, green and blue: another clinic's lamp and camera."""
    brightness = 1 + rng.uniform(-1, 1, (count, 1)) * settings.brightness
    return (brightness * (1 + rng.uniform(-1, 1, (count, 3)) * settings.tint)).astype(np.float32)


def transformed(
    pixels: Tensor, rows: Tensor, transforms: Tensor, window: tuple[int, ...] | None = None
) -> Tensor:
    """Those `rows` of N × sides × C, each read at the nearest pixel, with its edges extended.

    Interpolating would cost four times as much, and blur what validation then sees sharp.
    With `window`, only that much of the result's middle is made.
    """
    _, *sides, channels = pixels.shape
    images, ones, window = pixels.index_select(0, rows), [1] * len(sides), window or tuple(sides)
    firsts = torch.arange(len(rows), device=pixels.device, dtype=torch.int32) * prod(sides)
    # For each image and each axis of the source: its place along that axis, at every pixel.
    *factors, place = transforms.view(*transforms.shape, *ones).unbind(2)
    steps = _steps(window, pixels.device)
    places, stride = firsts.view(-1, *ones), 1
    for axis, side in enumerate(sides[::-1]):
        along = place[:, axis] + side / 2
        for factor, step in zip(factors[::-1], steps, strict=True):
            along = along.addcmul(factor[:, axis], step)
        places = places.add(along.clamp_(0, side - 1).int(), alpha=stride)
        stride *= side
    # Without its axis of one channel, a grey image takes a faster kernel.
    values = images.view(-1, channels).squeeze(1)
    return values.index_select(0, places.view(-1)).view(len(rows), *window, channels)


@lru_cache(maxsize=8)
def _steps(sides: tuple[int, ...], device: torch.device) -> list[Tensor]:
    """Each pixel's distance from the centre along each axis, shaped to broadcast."""
    lines = (torch.arange(side, device=device) - (side - 1) / 2 for side in sides)
    return [line.view(-1, *[1] * (len(sides) - 1 - axis)) for axis, line in enumerate(lines)]
