"""DICOM pictures, series and multi-frame files, in their real values and true order."""

import io
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from pydicom import pixels as dicom_pixels
from pydicom.dataset import Dataset

from nas_engine.data import limits
from nas_engine.data.manifest import Depth
from nas_engine.data.messages import decoding
from nas_engine.data.readers.dicom_codecs import decode
from nas_engine.data.readers.dicom_headers import frame_count, frame_value, read_header
from nas_engine.data.readers.suv import suv_factors
from nas_engine.data.scan import VIEW_AXES, Scan, Spacing, known_spacing, view
from nas_engine.errors import InputError

Frame = tuple[Dataset, int]

_RESCALE = "PixelValueTransformationSequence"
_GEOMETRY = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
}
_UNITS = {"MR": "MR signal", "NM": "counts"}
_GAP_TOLERANCE = 0.2  # of the usual gap; positions are often rounded


def read_dicom(files: Iterable[bytes], as_mask: bool = False) -> Scan:
    """Read one file, or the files of one series in any order."""
    with decoding("DICOM file"):
        headers = _parse(files)
        frames = [(header, index) for header in headers for index in range(frame_count(header))]
        order, affine = _geometry(frames)
        units = None if as_mask else _units(headers[0])
        factors = suv_factors(headers) if units == "SUV" else [1.0] * len(headers)
        if len(frames) == 1:
            values = _scaled(_stored(headers[0], as_mask)[0], frames[0], factors[0])
            scan = _picture(values, affine)
            return replace(scan, units=units, spacing=scan.spacing or _pixel_spacing(frames[0]))
        values = _stack(headers, factors, np.argsort(order), as_mask)
        return replace(Scan.volume(values, affine=affine), units=units)


def _parse(files: Iterable[bytes]) -> list[Dataset]:
    headers: list[Dataset] = []
    seen, voxels = set(), 0
    for data in files:
        header = read_header(io.BytesIO(data), with_pixels=True)
        voxels += header.Rows * header.Columns * frame_count(header)
        limits.PIXELS.check(header.Rows * header.Columns)
        limits.VOXELS.check(voxels)
        limits.FILES.check(frame_count(header))
        if (content := (len(data), hash(data))) not in seen:  # a slice may have been copied twice
            seen.add(content)
            headers.append(header)
    if len({(header.Rows, header.Columns) for header in headers}) > 1:
        raise InputError("its slices differ in size")
    return headers


def _units(header: Dataset) -> str | None:
    modality = str(header.get("Modality"))
    if not str(header.get("PhotometricInterpretation")).startswith("MONOCHROME"):
        return None
    if modality == "CT":
        has_rescale = frame_value(header, 0, _RESCALE, "RescaleIntercept") is not None
        kind = frame_value(header, 0, _RESCALE, "RescaleType") or "HU"
        return "HU" if has_rescale and kind == "HU" else None
    return "SUV" if modality == "PT" else _UNITS.get(modality)


def _stack(
    headers: list[Dataset], factors: list[float], places: np.ndarray, as_mask: bool
) -> np.ndarray:
    planes = (
        _scaled(stored, (header, index), factor)
        for header, factor in zip(headers, factors, strict=True)
        for index, stored in enumerate(_stored(header, as_mask))
    )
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


def _scaled(stored: np.ndarray, frame: Frame, factor: float) -> np.ndarray:
    header = frame[0]
    if stored.shape[-1] == 3:
        return stored
    is_negative = header.PhotometricInterpretation == "MONOCHROME1"  # its lowest value is white
    if table := header.get("ModalityLUTSequence"):
        values = dicom_pixels.apply_modality_lut(stored, header) * factor
        return 2 ** table[0].LUTDescriptor[2] - 1 - values if is_negative else values
    if is_negative:
        stored = (-1 if header.PixelRepresentation else 2**header.BitsStored - 1) - stored
    slope = float(frame_value(*frame, _RESCALE, "RescaleSlope") or 1) * factor
    intercept = float(frame_value(*frame, _RESCALE, "RescaleIntercept") or 0) * factor
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _picture(values: np.ndarray, affine: np.ndarray | None) -> Scan:
    depth: Depth = "8-bit" if values.dtype == np.uint8 else "measured"
    if affine is None:
        return Scan.picture(values, depth)
    # A lone slice is turned the way that it would be as part of its volume.
    volume = Scan.volume(values[None], affine=affine)
    axis = next(axis for axis, order in VIEW_AXES.items() if volume.pixels.shape[order[0]] == 1)
    upright = view(volume.pixels, axis)[0]
    assert volume.spacing
    _, down, across = (volume.spacing[index] for index in VIEW_AXES[axis])
    scan = Scan.picture(upright.astype(np.uint8) if depth == "8-bit" else upright, depth)
    return replace(scan, spacing=(1.0, down, across), notes=volume.notes)


def _pixel_spacing(frame: Frame) -> Spacing | None:
    spacing = frame_value(*frame, "PixelMeasuresSequence", "PixelSpacing")
    spacing = spacing or frame[0].get("ImagerPixelSpacing")
    return known_spacing(1.0, float(spacing[0]), float(spacing[1])) if spacing else None


def _geometry(frames: list[Frame]) -> tuple[np.ndarray, np.ndarray | None]:
    """The frames' order along their normal, and where the sorted stack lies in the patient."""
    found = {
        tag: [frame_value(*frame, group, tag) for frame in frames]
        for tag, group in _GEOMETRY.items()
    }
    missing = [tag for tag, values in found.items() if not all(values)]
    if missing and frames[0][0] is not frames[-1][0]:
        raise InputError(f"its slices cannot be put together: the tag {missing[0]} is missing")
    if missing:
        return np.arange(len(frames)), None
    positions, directions, spacings = (np.array(values, float) for values in found.values())
    if np.ptp(directions, axis=0).max() > 0.01 or np.ptp(spacings, axis=0).max() > 0.01:
        raise InputError("its slices differ in direction or pixel size, so they are not one volume")
    across, down = directions[0, :3], directions[0, 3:]
    normal = np.cross(across, down)
    order = np.argsort(positions @ normal, kind="stable")
    positions = positions[order]
    step = normal
    if len(frames) > 1:
        _check_gaps(np.diff(positions @ normal))
        step = (positions[-1] - positions[0]) / (len(frames) - 1)
    row_mm, column_mm = spacings[0]
    affine = np.eye(4)
    # DICOM's axes point to the left, the back and the head; ours are the same in reverse.
    affine[:3] = np.column_stack([step, down * row_mm, across * column_mm, positions[0]])[::-1]
    return order, affine


def _check_gaps(gaps: np.ndarray) -> None:
    if gaps.min() < 1e-3:
        raise InputError(
            "several of its slices lie at one position: it holds more than one time point or echo"
        )
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    if np.abs(gaps - usual).max() > _GAP_TOLERANCE * usual:
        raise InputError(
            f"slices are missing or unevenly spaced: the gaps between them run from "
            f"{gaps.min():.2f} to {gaps.max():.2f} mm"
        )
