"""What the viewer is sent: lists of scans, and slices with their true values."""

import math
from base64 import b64encode
from typing import Any

import numpy as np

from nas_engine.data.manifest import Case
from nas_engine.data.messages import naming
from nas_engine.data.options import Axis
from nas_engine.data.viewing.planes import Planes
from webapp.datasets import previews
from webapp.datasets.decoded import planes_of
from webapp.datasets.models import DatasetVersion

# A larger slice is thinned out, which keeps each value true.
LONGEST_SIDE = 1536


def matching(
    version: DatasetVersion, search: str = "", label: str = "", split: str = ""
) -> list[tuple[int, Case]]:
    """With their numbers. Each word of `search` must be in the file's name or the patient's id."""
    words, task = search.casefold().split(), version.manifest().task
    return [
        (number, case)
        for number, case in enumerate(version.manifest().cases)
        if (not label or label in task.names_in(case.label))
        and split in ("", case.split)
        and all(word in f"{case.file} {case.group or ''}".casefold() for word in words)
    ]


def described(number: int, case: Case) -> dict[str, Any]:
    named = ("file", "label", "split", "group", "mask")
    return {"number": number, **{name: getattr(case, name) for name in named}}


def slice_picture(version: DatasetVersion, scan: int, slice: int, axis: Axis) -> bytes:
    with planes_of(version, scan) as planes:
        case = version.manifest().cases[scan]
        with naming(case.file):
            return previews.slice_picture(planes, axis if case.grid else "axial", slice)


def slice_values(
    version: DatasetVersion, scan: int, slice: int | None, axis: Axis
) -> dict[str, Any]:
    """With no `slice`, the one that holds most of the mask, or else the middle one."""
    with planes_of(version, scan) as planes:
        case = version.manifest().cases[scan]
        axis = axis if case.grid else "axial"
        with naming(case.file):
            found = _slice(planes, axis, slice or _most_telling(planes, axis))
    if not case.grid:
        found["size"] = planes.facts.size
    return found | {"scan": described(scan, case) | {"structures": case.structures}}


def _most_telling(planes: Planes, axis: Axis) -> int:
    areas = planes.mask_areas(axis)
    return int(np.argmax(areas)) + 1 if areas else math.ceil(planes.count(axis) / 2)


def _slice(planes: Planes, axis: Axis, number: int) -> dict[str, Any]:
    layers, mask = planes.cut(axis, number)
    size = layers[0].shape[:2]
    step = math.ceil(max(size) / LONGEST_SIDE)
    marked = [each for each, area in enumerate(planes.mask_areas(axis), 1) if area]
    box = planes.mask_box(axis)
    return {
        "axis": axis,
        "slice": number,
        "slices": planes.count(axis),
        "size": size,
        "shape": [math.ceil(side / step) for side in size],
        "pixel_mm": planes.pixel_mm(axis),
        "sides": planes.sides(axis),
        "notes": planes.facts.notes,
        "layers": [
            facts.model_dump() | {"values": _packed(values[::step, ::step], facts.dtype)}
            for facts, values in zip(planes.facts.layers, layers, strict=True)
        ],
        "mask": None if mask is None else _packed(mask[::step, ::step], "uint8"),
        "mask_box": box and [side / step for side in box],
        "mask_slices": [marked[0], marked[-1]] if marked else None,
    }


def _packed(values: np.ndarray, dtype: str) -> str:
    """Row by row and little-endian, as a browser's typed arrays take them."""
    return b64encode(values.astype(np.dtype(dtype).newbyteorder("<")).tobytes()).decode()
