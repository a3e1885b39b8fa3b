"""What NIfTI, NRRD and MetaImage share: a block of voxels, and a header that places it."""

import bz2
import math
import posixpath
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.data.manifest import Depth
from nas_engine.data.readers.announcing import KindCheck, reserve_for
from nas_engine.data.readers.scan import Scan, known_spacing

MOST_HEADER_BYTES = 2**22
NOT_A_SCAN = "it is not a scan: it holds vectors, tensors or other data of many dimensions"

_USUAL_VALUE_BYTES = 4
_ZLIB_OR_GZIP = zlib.MAX_WBITS | 32


@dataclass(frozen=True)
class Geometry:
    """Of the file's two or three axes in space, the fastest first."""

    spacing: Sequence[float]  # in mm; NaN where it is not given
    # Each axis's step, and the first voxel's centre, in mm to the left, the back and the head.
    steps: np.ndarray | None = None
    origin: np.ndarray | None = None

    @property
    def affine(self) -> np.ndarray | None:
        """For the array whose slowest axis comes first."""
        if self.steps is None or self.origin is None:
            return None
        steps = self.steps
        if len(steps) == 2:
            normal = np.cross(*steps)
            steps = np.vstack([steps, normal / np.linalg.norm(normal)])
        return affine_of(steps[::-1], self.origin)


def affine_of(steps: np.ndarray | Sequence[np.ndarray], origin: np.ndarray) -> np.ndarray:
    """From the steps between slices, rows and columns, along DICOM's axes."""
    affine = np.eye(4)
    # DICOM's axes point to the left, the back and the head; ours are the same in reverse.
    affine[:3] = np.column_stack([*steps, origin])[::-1]
    return affine


def check_size(space: Sequence[int], others: Sequence[int], check_kind: KindCheck) -> int:
    """The number of values in a file, which is unpacked whole. `others` are frames or colours."""
    if min(*space, *others, 1) < 1:
        raise ValueError("an impossible size")
    if len(space) not in (2, 3):
        raise InputError(NOT_A_SCAN)
    if math.prod(space[2:]) == 1:
        limits.PIXELS.check(math.prod(space))
    limits.VOXELS.check(count := math.prod(space) * math.prod(others))
    check_kind(math.prod(space[2:]) > 1)
    reserve_for(count, _USUAL_VALUE_BYTES)
    return count


def unpacked(packed: bytes, most_bytes: int, is_bzip2: bool = False) -> bytes:
    """Never more than the header announces, however well the data packs."""
    unpacker = bz2.BZ2Decompressor() if is_bzip2 else zlib.decompressobj(_ZLIB_OR_GZIP)
    data = unpacker.decompress(packed, most_bytes + 1)
    if not unpacker.eof:
        raise ValueError("the stream is cut short, or longer than announced")
    return data


def data_file_beside(header: str, written: str) -> str:
    """The name, within the dataset, of the data file that a header names."""
    if written.split()[0].upper() == "LIST" or ("%" in written and len(written.split()) > 3):
        raise InputError("its voxels are spread over several files; save it as a single file")
    relative = unicodedata.normalize("NFC", written).replace("\\", "/")
    name = posixpath.normpath(posixpath.join(posixpath.dirname(header), relative))
    if name.startswith("/") or name.split("/")[0] == ".." or relative[1:3] == ":/":
        raise InputError("its header names a data file outside the dataset's folder")
    return name


def detached(voxel_data: bytes | None) -> bytes:
    if voxel_data is None:
        raise InputError("it is only a header: give it with its data file, in a folder or a zip")
    return voxel_data


def frame_index(frames: int, frame: int | None) -> int:
    if frames == 1:
        return 0
    if frame is None or not 1 <= frame <= frames:
        raise InputError(f"it is 4D, with {frames} frames: choose a frame from 1 to {frames}")
    return frame - 1


def as_scan(voxels: np.ndarray, geometry: Geometry) -> Scan:
    """From slices × rows × columns × channels. A single slice is a picture."""
    if voxels.shape[-1] not in (1, 3, 4) or (voxels.shape[-1] > 1 and voxels.dtype.kind != "u"):
        raise InputError(NOT_A_SCAN)
    voxels, affine = voxels[..., :3], geometry.affine
    if len(voxels) > 1:
        if affine is None:
            return unoriented(voxels, geometry.spacing[::-1])
        return Scan.volume(voxels, affine=affine)
    # Unsigned values are a picture's, and their meaning depends on their depth.
    depth: Depth | None = None if voxels.dtype.str[1:] in ("u1", "u2") else "measured"
    if affine is not None:
        return Scan.lone_slice(voxels[0], affine, depth)
    across, down = geometry.spacing[:2]
    return replace(Scan.picture(voxels[0], depth), spacing=known_spacing(1.0, down, across))


def unoriented(voxels: np.ndarray, spacing: Sequence[float]) -> Scan:
    scan = Scan.volume(voxels, known_spacing(*spacing))
    note = "its header gives no orientation, so it is shown as stored"
    return replace(scan, notes=(*scan.notes, note))
