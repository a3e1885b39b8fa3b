"""Where a network looked: how much hiding each part of an image lowers its answer."""

import numpy as np
from PIL import Image

from nas_engine.serving.pictures import as_picture, as_png, displayable, side_by_side
from nas_engine.serving.predictor import Predictor

GRID, SHOWN_SIDE = 7, 256
COLOUR, MOST_OPAQUE = (255, 140, 0), 0.75
# In log odds. Below this, nothing mattered much, and the map stays faint.
FULL_EFFECT = 0.5


def importance(
    predictor: Predictor, image: np.ndarray, answer: str, slab: np.ndarray | None = None
) -> np.ndarray:
    """GRID × GRID: the fall in support for the answer as a soft patch fades to the background.

    In a whole scan, `slab` says how far the patch reaches into each slice.
    """
    rows, columns = map(_patches, image.shape[-3:-1])
    falls = []
    for row in rows:
        patches = row[:, None] * columns[:, None]
        if slab is not None:
            patches = patches[:, None] * slab[:, None, None]
        falls.append(_fall(predictor, image, answer, patches))
    return np.array(falls)


def _patches(side: int) -> np.ndarray:
    return np.exp(-(((np.arange(side) + 0.5) / side * GRID - np.arange(GRID)[:, None] - 0.5) ** 4))


def _fall(predictor: Predictor, image: np.ndarray, answer: str, patches: np.ndarray) -> np.ndarray:
    background = np.median(image.reshape(-1, image.shape[-1]), 0)
    hidden = image + patches[..., None] * (background - image)
    outputs = predictor.probabilities(np.concatenate([image[None], hidden]))
    support = predictor.task.support(outputs, answer)
    return support[0] - support[1:]


def telling_plane(predictor: Predictor, scan: np.ndarray, answer: str) -> tuple[int, np.ndarray]:
    """Of a whole scan: the slab whose hiding weakens the answer most, and its fullest plane."""
    slabs, contrast = _patches(len(scan)), scan[..., 0].std((1, 2))
    falls = _fall(predictor, scan, answer, slabs[..., None, None])
    has_content = (slabs > 0.5) @ (contrast > 0)
    slab = slabs[np.where(has_content, falls, -np.inf).argmax()]
    return int((slab * contrast).argmax()) if contrast.any() else len(scan) // 2, slab


def picture(
    image: np.ndarray,
    scan: np.ndarray | None = None,
    heat: np.ndarray | None = None,
    has_kinds: bool = False,
) -> bytes:
    """A PNG of one input, as bright as suits its whole `scan`. Under a heat map it is grey."""
    panels = image.shape[-1] if has_kinds else 1
    size = [max(round(side * SHOWN_SIDE / max(image.shape[:2])), 1) for side in image.shape[1::-1]]
    size[0] *= panels
    values = (side_by_side if has_kinds else displayable)(image, scan)
    shown = as_picture(values).resize(size, Image.Resampling.BICUBIC)
    if heat is not None:
        strength = np.tile(heat.clip(min=0), panels) / max(heat.max(), FULL_EFFECT)
        opacity = Image.fromarray((255 * MOST_OPAQUE * strength).astype(np.uint8))
        shown = shown.convert("L").convert("RGB")
        shown.paste(COLOUR, mask=opacity.resize(size, Image.Resampling.BICUBIC))
    return as_png(shown)


def explain(predictor: Predictor, images: np.ndarray, answer: str) -> tuple[int, bytes]:
    """Which of a scan's slices or planes speaks most for that answer, and its heat map."""
    if predictor.recipe.slices:
        planes = image = images[0]
        at, slab = telling_plane(predictor, image, answer)
    else:
        at = int(predictor.task.support(predictor.probabilities(images), answer).argmax())
        planes, image, slab = images, images[at], None
    heat = importance(predictor, image, answer, slab)
    return at, picture(planes[at], planes, heat, predictor.recipe.has_several_kinds)
