"""NRRD, as one file or as a .nhdr header with its data file, and 3D Slicer's segmentations."""

import io
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.data.messages import decoding
from nas_engine.data.readers import voxels
from nas_engine.data.readers.announcing import KindCheck, any_kind
from nas_engine.data.readers.scan import Scan
from nas_engine.data.readers.structures import Drawn, Structures

_KIND = "NRRD file"
END_OF_HEADER = re.compile(rb"\n\r?\n")
_SEGMENT = re.compile(r"Segment(\d+)_(?:ID|Name)")
_SPATIAL_KINDS = ("domain", "space", "none", "???")
_FRAME_KINDS = ("list", "time", *_SPATIAL_KINDS)
_PACKED = {"gzip": False, "gz": False, "bzip2": True, "bz2": True}  # whether it is bzip2
_PLAIN = ("raw", "ascii", "text", "txt")
_WIDEST_VALUE = 8  # bytes
# What turns each named space into DICOM's, by its initials.
_TO_LPS = {"lps": (1, 1, 1), "las": (1, -1, 1), "ras": (-1, -1, 1)}
_MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001, "µm": 0.001, "microns": 0.001, "nm": 1e-6}

Header = dict[str, Any]


@dataclass(frozen=True)
class _Segment:
    name: str
    layer: int
    label: int | None  # None where the segment has a layer to itself


def is_nrrd(data: bytes) -> bool:
    return data.startswith(b"NRRD000")


def data_file(data: bytes) -> str | None:
    """The file that holds the voxels, as the header spells it; None if they follow the header."""
    with decoding(_KIND):
        return _data_file(_header(data)[0])


def read_nrrd(
    data: bytes, voxel_data: bytes | None, frame: int | None, check_kind: KindCheck
) -> Scan:
    with decoding(_KIND):
        header, length = _header(data)
        values = _values(header, data[length:], voxel_data, check_kind)
        other = _axes(header)[1]
        if _segments(header):
            values = values.max(axis=-1, keepdims=True)
        elif other is not None and _kinds(header)[other] in _FRAME_KINDS:
            values = values[..., [voxels.frame_index(values.shape[-1], frame)]]
        return voxels.as_scan(values, _geometry(header))


def read_segments(data: bytes, voxel_data: bytes | None) -> Structures | None:
    """The named segments of a file from 3D Slicer. Only its header is needed to list them."""
    with decoding(_KIND):
        header, length = _header(data)
        segments = _segments(header)

    def draw(names: Collection[str], _: Scan) -> Drawn:
        with decoding(_KIND):
            layers = _values(header, data[length:], voxel_data, any_kind)
            inside = np.zeros(layers.shape[:3], bool)
            for segment in segments:
                if segment.name in names:
                    layer = layers[..., segment.layer]
                    inside |= layer > 0 if segment.label is None else layer == segment.label
            return Drawn(inside, _geometry(header).affine)

    return Structures.of([segment.name for segment in segments], draw) if segments else None


def _header(data: bytes) -> tuple[Header, int]:
    """The fields, and the bytes that they take."""
    import nrrd

    start = data[: voxels.MOST_HEADER_BYTES]
    length = end.end() if (end := END_OF_HEADER.search(start)) else len(start)
    # As lines of text, since pynrrd drops all but ASCII from bytes. File names follow a LIST.
    text = re.sub(r"(?s)(\ndata ?file: LIST).*", r"\1", start[:length].decode(errors="replace"))
    with np.errstate(invalid="ignore"):  # it refuses an endless size, after a warning
        return nrrd.read_header(text.split("\n")), length


def _field(header: Header, name: str, default: Any = None) -> Any:
    return header.get(name, header.get(name.replace(" ", ""), default))


def _data_file(header: Header) -> str | None:
    return _field(header, "data file") or None


def _kinds(header: Header) -> list[str]:
    return [kind.lower() for kind in header.get("kinds") or ["none"] * len(header["sizes"])]


def _directions(header: Header) -> list[np.ndarray | None]:
    """Each axis's step in space, where it has one."""
    steps = header.get("space directions", [None] * len(header["sizes"]))
    return [None if step is None or np.isnan(step).any() else np.array(step) for step in steps]


def _axes(header: Header) -> tuple[list[int], int | None]:
    """The axes that lie in space, and the one of colours, frames or layers if there is one."""
    spatial = [axis for axis, step in enumerate(_directions(header)) if step is not None]
    spatial = spatial or [
        axis for axis, kind in enumerate(_kinds(header)) if kind in _SPATIAL_KINDS
    ]
    others = [axis for axis in range(len(header["sizes"])) if axis not in spatial[:3]]
    if len(others) > 1:
        raise InputError(voxels.NOT_A_SCAN)
    return spatial[:3], others[0] if others else None


def _values(
    header: Header, attached: bytes, voxel_data: bytes | None, check_kind: KindCheck
) -> np.ndarray:
    """As slices × rows × columns × the other axis."""
    import nrrd

    sizes, (spatial, other) = header["sizes"].tolist(), _axes(header)
    space, others = [sizes[axis] for axis in spatial], [] if other is None else [other]
    count = voxels.check_size(space, [sizes[axis] for axis in others], check_kind)
    encoding, skipped = header["encoding"].lower(), _field(header, "byte skip", 0)
    if encoding not in (*_PLAIN, *_PACKED) or header["type"] == "block":
        raise InputError("its encoding is not supported; save it as raw or gzip")
    stored = voxels.detached(voxel_data) if _data_file(header) else attached
    stored = stored.split(b"\n", max(_field(header, "line skip", 0), 0))[-1]
    if encoding in _PACKED:
        limits.FILE_BYTES.check(skipped)
        most_bytes = max(skipped, 0) + count * _WIDEST_VALUE
        stored, encoding = voxels.unpacked(stored, most_bytes, _PACKED[encoding]), "raw"
    # pynrrd is shown no data file, which it would open, and nothing packed, which it cannot bound.
    plain: Header = {"encoding": encoding, "byte skip": skipped}
    plain |= {key: header[key] for key in ("type", "dimension", "sizes", "endian") if key in header}
    values = nrrd.read_data(plain, io.BytesIO(stored)).transpose(*spatial[::-1], *others)
    return values.reshape(math.prod(space[2:]), space[1], space[0], -1)


def _geometry(header: Header) -> voxels.Geometry:
    spatial, directions = _axes(header)[0], _directions(header)
    steps = [step for axis in spatial if (step := directions[axis]) is not None]
    if not steps:
        count = len(directions)
        spacings, units = header.get("spacings", [math.nan] * count), header.get("units")
        return voxels.Geometry(
            [abs(float(spacings[axis])) * _to_mm(units and units[axis]) for axis in spatial]
        )
    to_mm = _to_mm(next(iter(header.get("space units", ())), None))
    spacing = (np.linalg.norm(steps, axis=1) * to_mm).tolist()
    space = header.get("space", "").lower()
    initials = "".join(word[0] for word in space.split("-")) if "-" in space else space
    if not (signs := _TO_LPS.get(initials[:3])):
        return voxels.Geometry(spacing)
    to_lps = np.array(signs) * to_mm
    origin = np.nan_to_num(header.get("space origin", np.zeros(3)))
    return voxels.Geometry(spacing, np.array(steps)[:, :3] * to_lps, origin[:3] * to_lps)


def _to_mm(unit: str | None) -> float:
    return _MM_PER_UNIT.get(unit or "mm", 1.0)


def _segments(header: Header) -> list[_Segment]:
    numbers = sorted({int(match[1]) for match in map(_SEGMENT.fullmatch, header) if match})
    segments = []
    for number in numbers:
        name, layer, label = (
            header.get(f"Segment{number}_{field}") for field in ("Name", "Layer", "LabelValue")
        )
        # Early versions of Slicer gave each segment the layer of its number, and no label.
        segments.append(
            _Segment(
                name or f"segment {number + 1}",
                int(layer or (0 if label else number)),
                int(label) if label else None,
            )
        )
    return segments
