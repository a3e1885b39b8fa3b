"""DICOM pictures, series and multi-frame files, in their real values and true order."""

import io
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from pydicom import pixels as dicom_pixels
from pydicom.dataset import Dataset

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.data.manifest import Depth
from nas_engine.data.messages import decoding, naming
from nas_engine.data.readers import dicom_values
from nas_engine.data.readers.announcing import KindCheck, reserve_for
from nas_engine.data.readers.dicom_codecs import decode
from nas_engine.data.readers.dicom_geometry import pixel_spacing, stacking
from nas_engine.data.readers.dicom_headers import check_is_scan, frame_count, read_header, text_of
from nas_engine.data.readers.scan import Scan
from nas_engine.data.readers.suv import suv_factors
from nas_engine.data.readers.versions import as_seen_by


def read_dicom(
    files: Iterable[tuple[str, bytes]], as_mask: bool, version: int, check_kind: KindCheck
) -> Scan:
    """Read one file, or the files of one series in any order. Each comes with its name."""
    with decoding("DICOM file"):
        headers = _parse(files, version, check_kind)
        frames = [(header, index) for header in headers for index in range(frame_count(header))]
        stack = stacking(frames)
        check_kind(len(frames) > 1)
        samples = int(headers[0].get("SamplesPerPixel") or 1)
        reserve_for(len(frames) * headers[0].Rows * headers[0].Columns * samples, 2)
        units = None if as_mask else dicom_values.units_of(headers[0])
        factors = suv_factors(headers) if units == "SUV" else [1.0] * len(headers)
        first = _stored(headers[0], as_mask)
        planes = _planes(headers, first, factors, as_mask)
        if len(frames) == 1:
            scan = _picture(next(planes), stack.affine)
            scan = replace(scan, spacing=scan.spacing or pixel_spacing(frames[0]))
        else:
            scan = Scan.volume(_stack(planes, np.argsort(stack.order)), stack.spacing, stack.affine)
        has_range = scan.depth != "8-bit" and not as_mask and first.dtype.kind != "f"
        return replace(
            scan,
            units=units,
            value_range=dicom_values.value_range(first, frames[0]) if has_range else None,
            series_id=text_of(headers[0], "SeriesInstanceUID") or None,
            space_id=text_of(headers[0], "FrameOfReferenceUID") or None,
        )


def _parse(
    files: Iterable[tuple[str, bytes]], version: int, check_kind: KindCheck
) -> list[Dataset]:
    headers: list[Dataset] = []
    seen, voxels = set(), 0
    for name, data in files:
        with naming(f"its slice {name}") if headers else nullcontext(), decoding("DICOM file"):
            header = read_header(io.BytesIO(data), with_pixels=True)
            check_is_scan(header)
        as_seen_by(version, header)
        voxels += header.Rows * header.Columns * frame_count(header)
        limits.PIXELS.check(header.Rows * header.Columns)
        limits.VOXELS.check(voxels)
        limits.FILES.check(frame_count(header))
        if (content := (len(data), hash(data))) not in seen:  # a slice may have been copied twice
            seen.add(content)
            headers.append(header)
        if len(headers) > 1:  # known before the rest of the series is read
            check_kind(True)
    if len({(header.Rows, header.Columns) for header in headers}) > 1:
        raise InputError("its slices differ in size")
    return headers


def _planes(
    headers: list[Dataset], first: np.ndarray, factors: list[float], as_mask: bool
) -> Iterator[np.ndarray]:
    """Every frame's values, decoding one file at a time. The `first` is decoded already."""
    values = dicom_values.scaled if as_mask else dicom_values.without_padding
    for header, factor in zip(headers, factors, strict=True):
        for index, stored in enumerate(first if header is headers[0] else _stored(header, as_mask)):
            yield values(stored, (header, index), factor)


def _stack(planes: Iterator[np.ndarray], places: np.ndarray) -> np.ndarray:
    volume = np.empty(0, np.float32)
    for place, plane in zip(places, planes, strict=True):
        if not volume.size:
            volume = np.empty((len(places), *plane.shape), np.float32)
        volume[place] = plane
    return volume


def _stored(header: Dataset, as_mask: bool) -> np.ndarray:
    """The file's frames × rows × columns × channels, with colour as RGB."""
    stored = decode(header, header.Rows * header.Columns * frame_count(header))
    is_palette = header.PhotometricInterpretation == "PALETTE COLOR" and not as_mask
    if is_palette:
        stored = dicom_pixels.apply_color_lut(stored, header)[..., :3]
        if stored.dtype != np.uint8 and header.BitsStored <= 8:
            # An 8-bit screen palette, which DICOM pads to 16 bits.
            stored = (stored >> 8 if stored.max() > 255 else stored).astype(np.uint8)
    channels = 3 if is_palette or header.SamplesPerPixel == 3 else 1
    return stored.reshape(frame_count(header), header.Rows, header.Columns, channels)


def _picture(values: np.ndarray, affine: np.ndarray | None) -> Scan:
    depth: Depth = "8-bit" if values.dtype == np.uint8 else "measured"
    return Scan.picture(values, depth) if affine is None else Scan.lone_slice(values, affine, depth)
