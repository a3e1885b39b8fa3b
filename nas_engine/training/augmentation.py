"""Rotation, shift, zoom and flips as one affine map an image, applied to a batch at once."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from nas_engine.config import Augmentation
from nas_engine.spaces.values import Shape


def random_transforms(
    count: int, shape: Shape, settings: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """`count` 2×3 matrices in the coordinates of `affine_grid`, where each side runs -1 to 1."""
    sides = np.array([shape.width, shape.height])
    angle = np.radians(rng.uniform(-1, 1, count) * settings.rotation)
    zoom = 1 + rng.uniform(-1, 1, count) * settings.zoom
    reach = settings.shift if settings.shift_pixels is None else settings.shift_pixels / sides
    shift = rng.uniform(-2, 2, (count, 2)) * reach
    flips = np.where(_flipped_axes(settings, shape), rng.choice([-1, 1], (count, 2)), 1)
    cos, sin = np.cos(angle) / zoom, np.sin(angle) / zoom
    # Without the aspect, rotating an image that is not square would shear it.
    aspect = shape.height / shape.width
    linear = np.stack([cos, -sin * aspect, sin / aspect, cos], 1).reshape(count, 2, 2)
    return np.concatenate([linear * flips[:, None], shift[..., None]], 2).astype(np.float32)


def transform(images: Tensor, transforms: Tensor) -> Tensor:
    grid = functional.affine_grid(transforms, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)


def _flipped_axes(settings: Augmentation, shape: Shape) -> tuple[bool, bool]:
    flips = settings.flips
    if flips == "auto":
        flips = "both" if shape.channels == 3 else "none"
    return flips != "none", flips == "both"
