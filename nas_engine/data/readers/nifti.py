"""NIfTI 1 and 2, as single files or .hdr/.img pairs, gzipped or not."""

import gzip
import io
import math
import zlib
from typing import IO, Any, cast

import numpy as np

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.data.messages import decoding
from nas_engine.data.readers.announcing import KindCheck, reserve_for
from nas_engine.data.readers.scan import Scan
from nas_engine.data.readers.voxels import frame_index, unoriented

_GZIP = b"\x1f\x8b"
_HEADER_SIZES = (348, 540)  # NIfTI 1 and 2; a header starts with its own size
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # metres, microns
_CIFTI_INTENTS = range(3000, 3100)
# NIfTI's axes point to the right, the front and the head; ours to the head, the back, the left.
_FROM_RAS = np.array([[0, 0, 1, 0], [0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]])


def header_size(data: bytes) -> int | None:
    """The size of the NIfTI header that `data` starts with, if it does."""
    if data.startswith(_GZIP):
        with decoding("gzip file"):
            data = zlib.decompressobj(wbits=31).decompress(data[:65536], 4)
    sizes = (int.from_bytes(data[:4], "little"), int.from_bytes(data[:4], "big"))
    return next((size for size in sizes if size in _HEADER_SIZES), None)


def read_nifti(
    data: bytes, voxel_data: bytes | None, frame: int | None, check_kind: KindCheck
) -> Scan:
    """`voxel_data` is the .img file of a pair. `frame` counts from 1."""
    import nibabel

    with decoding("NIfTI file"), np.errstate(over="ignore", invalid="ignore"):  # Scan checks both
        kind: Any = nibabel.Nifti1Header if header_size(data) == 348 else nibabel.Nifti2Header
        header = kind(_stream(data).read(kind.sizeof_hdr), check=False)
        is_single = header["magic"].item().startswith(b"n+")
        if not is_single and voxel_data is None:
            raise InputError("it is only a header: there is no .img file with it")
        if not is_single and not header["magic"].item().startswith(b"ni"):
            raise InputError("it is an Analyze file, which does not say which side is left")
        voxels = _voxels(
            header, _stream(data if is_single else voxel_data or b""), frame, check_kind
        )
        return _placed(header, voxels)


def _stream(data: bytes) -> IO[bytes]:
    file = io.BytesIO(data)
    return (
        cast(IO[bytes], gzip.GzipFile(fileobj=file)) if data.startswith(_GZIP + b"\x08") else file
    )


def _voxels(header: Any, file: IO[bytes], frame: int | None, check_kind: KindCheck) -> np.ndarray:
    """One frame, as x × y × z × channels, with the header's scaling applied."""
    shape, dtype = (*header.get_data_shape(), 1, 1, 1), header.get_data_dtype()
    if int(header["intent_code"]) in _CIFTI_INTENTS or math.prod(shape[4:]) > 1:
        raise InputError("it is not a scan: it holds CIFTI, vector or other 5D data")
    if min(shape[:3]) < 1:  # reshape would take a negative size as a wildcard
        raise ValueError("an impossible size")
    if dtype.kind == "c":
        raise InputError("it holds complex numbers; save their magnitude instead")
    limits.VOXELS.check(math.prod(shape[:3]))
    length = math.prod(shape[:3]) * dtype.itemsize
    start = int(header["vox_offset"])
    if header["magic"].item().startswith(b"n+"):
        start = max(start, header.single_vox_offset)
    start += frame_index(shape[3], frame) * length
    limits.UNPACKED_BYTES.check(start)
    check_kind(True)
    reserve_for(math.prod(shape[:3]), dtype.itemsize)
    file.seek(start)
    stored = np.frombuffer(file.read(length), dtype).reshape(shape[:3], order="F")
    file.read(1)  # reaching the end makes gzip verify its checksum
    if dtype.names:
        return np.stack([stored[colour] for colour in dtype.names[:3]], axis=-1)
    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept) != (1, 0):
        stored = stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)
    return stored[..., None]


def _placed(header: Any, voxels: np.ndarray) -> Scan:
    to_mm = _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    if header["sform_code"] or header["qform_code"]:
        header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # some writers leave it at 0
        affine = np.diag([to_mm, to_mm, to_mm, 1]) @ header.get_best_affine()
        return Scan.volume(voxels, affine=_FROM_RAS @ affine)
    x, y, z = (abs(float(step)) * to_mm for step in header["pixdim"][1:4])
    return unoriented(voxels.transpose(2, 1, 0, 3), (z, y, x))
