"""Cutting slices from a stack of layers, whether it is in memory or was saved."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel

from nas_engine.core.errors import InputError
from nas_engine.data.options import Axis
from nas_engine.data.readers.scan import VIEW_AXES, Spacing
from nas_engine.data.viewing.bricks import Bricks, write_bricks
from nas_engine.data.viewing.layers import Layer, Stack

# Where each of a scan's coordinates comes from and goes to, as radiologists letter it.
_ENDS = ("IS", "AP", "RL")
_SAMPLES = 10**5
_FACTS, _MASK = "facts.json", "mask"


class LayerFacts(BaseModel):
    name: str
    unit: str | None
    channels: int
    dtype: str  # the smallest that holds its values exactly
    extremes: tuple[float, float]
    window: tuple[float, float]  # what suits this scan alone


class Facts(BaseModel):
    """What holds for the whole scan. Triples are by slices, rows and columns of the axial view."""

    shape: tuple[int, int, int]
    size: tuple[int, int]  # rows and columns in the file, where a picture was decoded smaller
    spacing: Spacing | None
    ends: list[str] | None  # such as "RL" for an axis that runs from the right to the left
    layers: list[LayerFacts]
    mask_areas: list[list[int]] | None  # the mask's voxels in each slice of each direction
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Planes:
    facts: Facts
    layers: list[np.ndarray] | list[Bricks]
    mask: np.ndarray | Bricks | None

    @classmethod
    def of(cls, stack: Stack) -> Self:
        scan, mask = stack.scan, stack.mask
        facts = Facts(
            shape=scan.pixels.shape[:3],
            size=scan.size,
            spacing=scan.spacing if scan.spacing and all(scan.spacing) else None,
            ends=None if scan.position is None else _ends(scan.position),
            layers=[_layer_facts(layer) for layer in stack.layers],
            mask_areas=None if mask is None else _areas(mask),
            notes=scan.notes,
        )
        values = [layer.values for layer in stack.layers]
        return cls(facts, values, None if mask is None else mask[..., None])

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = Facts.model_validate_json((folder / _FACTS).read_bytes())
        layers = [
            Bricks(folder / str(number), (*facts.shape, layer.channels), layer.dtype)
            for number, layer in enumerate(facts.layers)
        ]
        mask = Bricks(folder / _MASK, (*facts.shape, 1), "bool") if facts.mask_areas else None
        return cls(facts, layers, mask)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        for number, (values, layer) in enumerate(zip(self.layers, self.facts.layers, strict=True)):
            write_bricks(np.asarray(values), folder / str(number), layer.dtype)
        if self.mask is not None:
            write_bricks(np.asarray(self.mask), folder / _MASK, "bool")
        (folder / _FACTS).write_text(self.facts.model_dump_json(), encoding="utf-8")

    @property
    def stored_bytes(self) -> int:
        """About how much `save` writes."""
        sizes = (np.dtype(layer.dtype).itemsize * layer.channels for layer in self.facts.layers)
        return int(np.prod(self.facts.shape)) * (sum(sizes) + (self.mask is not None))

    def count(self, axis: Axis) -> int:
        return self.facts.shape[VIEW_AXES[axis][0]]

    def cut(self, axis: Axis, number: int) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Each layer's slice, and the mask's. Slices count from 1, and lie as in `scan.view`."""
        if not 1 <= number <= self.count(axis):
            raise InputError(f"it has {self.count(axis)} {axis} slices, not {number}")
        along = VIEW_AXES[axis][0]

        def plane(volume: np.ndarray | Bricks) -> np.ndarray:
            if isinstance(volume, Bricks):
                values = volume.take(number - 1, along)
            else:
                values = np.moveaxis(volume, along, 0)[number - 1]
            return values if axis == "axial" else values[::-1]

        mask = None if self.mask is None else plane(self.mask)[..., 0]
        return [plane(layer) for layer in self.layers], mask

    def pixel_mm(self, axis: Axis) -> tuple[float, float] | None:
        """Down and across."""
        _, down, across = VIEW_AXES[axis]
        return (spacing[down], spacing[across]) if (spacing := self.facts.spacing) else None

    def sides(self, axis: Axis) -> dict[str, str] | None:
        """The letter of the patient's side at each edge of a slice."""
        if not (ends := self.facts.ends):
            return None
        _, down, across = VIEW_AXES[axis]
        letters = (ends[down] if axis == "axial" else ends[down][::-1]) + ends[across]
        return dict(zip(("top", "bottom", "left", "right"), letters, strict=True))

    def mask_areas(self, axis: Axis) -> list[int]:
        return areas[VIEW_AXES[axis][0]] if (areas := self.facts.mask_areas) else []

    def mask_box(self, axis: Axis) -> tuple[int, int, int, int] | None:
        """Left, top, right and bottom, around the mask in all slices."""
        if not (areas := self.facts.mask_areas):
            return None
        _, down, across = VIEW_AXES[axis]
        rows = np.flatnonzero(areas[down] if axis == "axial" else areas[down][::-1]).tolist()
        columns = np.flatnonzero(areas[across]).tolist()
        return (columns[0], rows[0], columns[-1] + 1, rows[-1] + 1) if rows else None


def _ends(position: np.ndarray) -> list[str]:
    """An oblique axis is lettered by the direction that it is nearest to."""
    nearest = np.abs(position[:3, :3]).argmax(axis=0)
    return [
        _ENDS[way] if position[way, axis] > 0 else _ENDS[way][::-1]
        for axis, way in enumerate(nearest)
    ]


def _areas(mask: np.ndarray) -> list[list[int]]:
    by_row = mask.sum(axis=2)
    return [each.tolist() for each in (by_row.sum(1), by_row.sum(0), mask.sum(axis=(0, 1)))]


def _layer_facts(layer: Layer) -> LayerFacts:
    values = layer.values
    least, most = float(values.min()), float(values.max())
    if values.dtype == np.uint8:
        dtype, window = "uint8", (0.0, 255.0)
    else:
        is_small = least >= -(2**15) and most < 2**15
        is_whole = is_small and all((np.rint(each) == each).all() for each in _in_memory(values))
        # The brightest few values saturate, or one hot spot would hide the rest.
        bright = float(np.percentile(values.flat[:: values.size // _SAMPLES | 1], 99.8))
        dtype = "int16" if is_whole else "float32"
        window = (least, bright if bright > least else max(most, least + 1))
    return LayerFacts(
        name=layer.name,
        unit=layer.unit,
        channels=values.shape[-1],
        dtype=dtype,
        extremes=(least, most),
        window=window,
    )


def _in_memory(values: np.ndarray) -> np.ndarray:
    """With its axes in the order that they are stored in, which is the quickest to go through."""
    space = np.argsort(np.abs(values.strides[:3]))[::-1]
    return values.transpose(*space, 3)
