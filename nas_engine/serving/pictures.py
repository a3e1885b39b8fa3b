"""Pixels as PNG files for a screen. They carry no header or EXIF."""

import io

import numpy as np
from PIL import Image


def displayable(values: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """8-bit for a screen. The brightest few values saturate, or one hot spot hides the rest."""
    if values.dtype == np.uint8:
        return values
    reference = values if reference is None else reference
    sample = reference.flat[:: reference.size // 10**5 | 1]
    low, high = np.percentile(sample, [0, 99.8])
    if high <= low:
        high = reference.max()
    return np.rint(np.clip((values - low) / ((high - low) or 1), 0, 1) * 255).astype(np.uint8)


def side_by_side(values: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Several kinds of scan as grey panels from left to right, each as bright as suits it."""
    reference = values if reference is None else reference
    kinds = (slice(at, at + 1) for at in range(values.shape[-1]))
    return np.concatenate([displayable(values[..., k], reference[..., k]) for k in kinds], -2)


def as_picture(image: np.ndarray) -> Image.Image:
    return Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)


def as_png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()
