"""A volume on disk, in small cubes.

Stored slice after slice, a side view would touch every page of the file. In cubes, a slice in any
direction touches one layer of them.
"""

import math
from pathlib import Path

import numpy as np

SIDE = 16


def write_bricks(volume: np.ndarray, path: Path, dtype: str) -> None:
    """From slices × rows × columns × channels, a slab at a time, so that little is copied."""
    _, rows, columns, channels = volume.shape
    down, across = _count(rows), _count(columns)
    slab = np.zeros((SIDE, down * SIDE, across * SIDE, channels), dtype)
    with path.open("wb") as file:
        for first in range(0, len(volume), SIDE):
            part = volume[first : first + SIDE]
            slab[: len(part), :rows, :columns] = part
            cubes = slab.reshape(SIDE, down, SIDE, across, SIDE, channels)
            file.write(cubes.transpose(1, 3, 0, 2, 4, 5).tobytes())


class Bricks:
    """It maps its file at once, so it can still be read after the file is deleted."""

    def __init__(self, path: Path, shape: tuple[int, int, int, int], dtype: str) -> None:
        *self._space, self._channels = shape
        layout = (*map(_count, self._space), SIDE, SIDE, SIDE, self._channels)
        self._cubes = np.memmap(path, dtype, "r", shape=layout)

    def take(self, index: int, axis: int) -> np.ndarray:
        """The slice at `index` along one of the first three axes."""
        where: list[int | slice] = [slice(None)] * 6
        where[axis], where[axis + 3] = divmod(index, SIDE)
        tiles = np.array(self._cubes[tuple(where)].transpose(0, 2, 1, 3, 4))
        rows, columns = (size for each, size in enumerate(self._space) if each != axis)
        return tiles.reshape(_count(rows) * SIDE, -1, self._channels)[:rows, :columns]


def _count(size: int) -> int:
    return math.ceil(size / SIDE)
