"""Bringing a volume onto another grid, with no aliasing where that grid is coarser."""

import numpy as np

from nas_engine.data.options import Axis
from nas_engine.data.readers.scan import VIEW_AXES

# In voxels, over the whole grid. Headers round their directions.
_NEGLIGIBLE_TILT = 0.05


def grid_over(starts: np.ndarray, stops: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """From a voxel of a grid of that shape to its place, given the edges that the grid spans."""
    steps, matrix = (stops - starts) / shape, np.eye(4)
    matrix[:3] = np.c_[np.diag(steps), starts + steps / 2 - 0.5]
    return matrix


def view_matrix(shape: tuple[int, ...], axis: Axis) -> np.ndarray:
    """From a voxel of `view(volume, axis)` to the volume's own."""
    matrix = np.eye(4)[:, [*VIEW_AXES[axis], 3]]
    if axis != "axial":  # these views count their rows from the other end
        matrix[:, 3] += (shape[VIEW_AXES[axis][1]] - 1) * matrix[:, 1]
        matrix[:, 1] *= -1
    return matrix


def resampled(
    volume: np.ndarray, grid: np.ndarray, shape: tuple[int, ...], fill: float
) -> np.ndarray:
    """`grid` leads from a new voxel to a place in `volume`, which has a last axis of channels."""
    linear = grid[:3, :3]
    if (np.abs(linear - np.diag(linear.diagonal())) @ shape).max() < _NEGLIGIBLE_TILT:
        return _along_axes(volume, linear.diagonal(), grid[:3, 3], shape, fill)
    from scipy import ndimage

    # Shrunk first, to about the new voxels' size, since interpolating alone would skip voxels.
    sides = np.array(volume.shape[:3])
    fewer = tuple(np.ceil(sides / np.linalg.norm(linear, axis=1).clip(min=1)).astype(int))
    shrinking = grid_over(0 * sides, sides, fewer)
    small = _along_axes(volume, shrinking.diagonal(), shrinking[:3, 3], fewer, fill)
    tilted = np.linalg.solve(shrinking, grid)
    options = {"output_shape": shape, "order": 1, "mode": "grid-constant", "cval": fill}
    channels = np.moveaxis(small, -1, 0)
    return np.stack([ndimage.affine_transform(each, tilted, **options) for each in channels], -1)


def _along_axes(
    volume: np.ndarray, steps: np.ndarray, firsts: np.ndarray, shape: tuple[int, ...], fill: float
) -> np.ndarray:
    """By a matrix product for each axis, over only the voxels that are needed."""
    shares = [_shares(*each) for each in zip(steps, firsts, shape, volume.shape, strict=False)]
    used = [np.flatnonzero(each.any(0)) for each in shares]
    if not all(map(len, used)):
        return np.full((*shape, volume.shape[-1]), fill, np.float32)
    spans = [slice(each[0], each[-1] + 1) for each in used]
    values = np.moveaxis(volume[tuple(spans)], -1, 0)
    deep, down, across = (each[:, span] for each, span in zip(shares, spans, strict=True))
    planes = np.stack([[down @ plane @ across.T for plane in channel] for channel in values])
    found = np.einsum("ns,csrw->nrwc", deep, planes, optimize=True)
    covered = np.einsum("n,r,w->nrw", *(each.sum(1) for each in shares))
    return (found + np.float32(fill) * (1 - covered[..., None])).astype(np.float32)


def _shares(step: float, first: float, count: int, length: int) -> np.ndarray:
    """A row for each new voxel, with each old one's share. Outside the old ones, the sum falls."""
    centres, reach = first + step * np.arange(count)[:, None], max(abs(step), 1)
    shares = (1 - np.abs(np.arange(length) - centres) / reach).clip(min=0)
    inside = (np.minimum(centres + 0.5, length - 0.5 - centres) / abs(step) + 0.5).clip(0, 1)
    return (shares * inside / shares.sum(1, keepdims=True).clip(min=1e-9)).astype(np.float32)
