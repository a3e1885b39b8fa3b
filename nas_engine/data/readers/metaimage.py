"""MetaImage, as one .mha file or as a .mhd header with its data file.

The libraries for it open whatever path a header names, and cannot read from a zip.
"""

import io
import math
import re

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.data.messages import decoding
from nas_engine.data.readers import voxels
from nas_engine.data.readers.announcing import KindCheck
from nas_engine.data.readers.scan import Scan

_FIRST_LINE = re.compile(rb"\s*(?:ObjectType|NDims|Comment|DimSize|ElementType)\s*=")
_TYPES = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_KIND = "MetaImage file"

Header = dict[str, str]


def is_metaimage(data: bytes) -> bool:
    return bool(_FIRST_LINE.match(data))


def data_file(data: bytes) -> str | None:
    """The file that holds the voxels, as the header spells it; None if they follow the header."""
    with decoding(_KIND):
        return _data_file(_header(data)[0])


def read_metaimage(
    data: bytes, voxel_data: bytes | None, frame: int | None, check_kind: KindCheck
) -> Scan:
    with decoding(_KIND):
        header, length = _header(data)
        sizes = [int(size) for size in header["DimSize"].split()]
        if len(sizes) != int(header.get("NDims", len(sizes))):
            raise ValueError("the sizes do not match the dimensions")
        if math.prod(sizes[4:]) > 1:
            raise InputError(voxels.NOT_A_SCAN)
        space, frames = sizes[:3], math.prod(sizes[3:])
        channels = int(header.get("ElementNumberOfChannels", 1))
        count = voxels.check_size(space, [*sizes[3:], channels], check_kind)
        index = voxels.frame_index(frames, frame)
        stored = voxels.detached(voxel_data) if _data_file(header) else data[length:]
        values = _values(header, stored, count).reshape(frames, -1, space[1], space[0], channels)
        return voxels.as_scan(values[index], _geometry(header, len(sizes)))


def _header(data: bytes) -> tuple[Header, int]:
    """The fields, and the bytes that they take. The data file is always the last."""
    header, file = {}, io.BytesIO(data[: voxels.MOST_HEADER_BYTES])
    for line in file:
        field, _, value = (part.strip() for part in line.decode(errors="replace").partition("="))
        header[field] = value
        if field == "ElementDataFile" and value:
            return header, file.tell()
    raise ValueError("the header has no end")


def _data_file(header: Header) -> str | None:
    return None if header["ElementDataFile"].upper() == "LOCAL" else header["ElementDataFile"]


def _is_set(header: Header, *spellings: str) -> bool:
    return any(header.get(field, "").lower() in ("true", "t", "1") for field in spellings)


def _values(header: Header, stored: bytes, count: int) -> np.ndarray:
    if not (code := _TYPES.get(header["ElementType"].removesuffix("_ARRAY"))):
        raise InputError("its ElementType is not supported")
    is_big_endian = _is_set(header, "BinaryDataByteOrderMSB", "ElementByteOrderMSB")
    dtype = np.dtype(f"{'>' if is_big_endian else '<'}{code}")
    length, skipped = count * dtype.itemsize, int(header.get("HeaderSize", 0))
    if _is_set(header, "CompressedData"):
        stored = voxels.unpacked(stored[max(skipped, 0) :], length)
    elif "BinaryData" in header and not _is_set(header, "BinaryData"):
        return np.fromstring(stored, code, sep=" ").reshape(count)
    else:
        stored = stored[-length:] if skipped < 0 else stored[skipped:]
    if stored[length:].strip():  # the header describes other data than this
        raise ValueError("more voxels than announced")
    return np.frombuffer(stored, dtype, count)


def _numbers(header: Header, *spellings: str) -> np.ndarray | None:
    given = next((header[field] for field in spellings if header.get(field)), None)
    return None if given is None else np.array(given.split(), float)


def _geometry(header: Header, dimensions: int) -> voxels.Geometry:
    """As ITK has it: in DICOM's axes, and along them unless a matrix says otherwise."""
    spacing = _numbers(header, "ElementSpacing", "ElementSize")
    if spacing is None or not spacing[:3].all():
        return voxels.Geometry([math.nan] * 3)
    if dimensions == 2:
        return voxels.Geometry(np.abs(spacing).tolist())
    matrix = _numbers(header, "TransformMatrix", "Rotation", "Orientation")
    origin = _numbers(header, "Offset", "Position", "Origin")
    directions = np.eye(3) if matrix is None else matrix.reshape(dimensions, dimensions)[:3, :3]
    return voxels.Geometry(
        spacing[:3].tolist(),
        directions * spacing[:3, None],
        np.zeros(3) if origin is None else origin[:3],
    )
