"""What every reader returns: true values, upright, and nothing about who was scanned."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.data.manifest import Depth
from nas_engine.data.options import Axis
from nas_engine.data.value_range import ValueRange

Spacing = tuple[float, float, float]
MIN_SIDE = 4
AIR_HU = -1000
_SAMPLES = 4096
# Of the smaller of two volumes, along each axis, for them to be of one study.
_LEAST_OVERLAP = 0.25
BLANK = "it is blank: every pixel has the same value"
# For each view, the canonical axes that are its slices, rows and columns.
VIEW_AXES: dict[Axis, tuple[int, int, int]] = {
    "axial": (0, 1, 2),
    "coronal": (1, 0, 2),
    "sagittal": (2, 0, 1),
}


@dataclass(frozen=True)
class Scan:
    """A picture (one slice) or a volume.

    A volume with a known position lies as radiologists view it: slices run from feet to head,
    rows from front to back, and columns from the patient's right to left.
    """

    pixels: np.ndarray  # slices × rows × columns × channels; uint8 or float32
    size: tuple[int, int]  # rows and columns in the file; a JPEG may be decoded smaller
    depth: Depth
    is_volume: bool = False
    units: str | None = None
    spacing: Spacing | None = None  # mm between slices, rows and columns
    affine: np.ndarray | None = None  # (slice, row, column, 1) -> mm towards head, back, left
    is_lossy: bool = False
    notes: tuple[str, ...] = ()
    plane: np.ndarray | None = None  # like `affine`, for a picture that is a slice of a patient
    value_range: ValueRange | None = None  # where values have no unit, and depend on the bit depth
    # DICOM's ids of the series and of its coordinates, by which a mask can refer to the scan.
    series_id: str | None = None
    space_id: str | None = None

    @classmethod
    def picture(cls, pixels: np.ndarray, depth: Depth | None = None) -> Self:
        """From rows × columns × channels."""
        if depth is None:
            whole: Depth = "8-bit" if pixels.dtype == np.uint8 else "16-bit"
            depth = "float" if pixels.dtype.kind == "f" else whole
        scan = cls._checked(pixels[None], depth)
        if depth == "16-bit" and pixels.dtype.str.endswith("u2"):
            return replace(scan, value_range=ValueRange.of(bright_value(pixels), 16))
        return scan

    @classmethod
    def lone_slice(cls, pixels: np.ndarray, affine: np.ndarray, depth: Depth | None) -> Self:
        """A picture, turned the way that it would be as part of its volume."""
        volume = cls.volume(pixels[None], affine=affine)
        assert volume.spacing and volume.affine is not None
        axis = next(axis for axis, order in VIEW_AXES.items() if volume.pixels.shape[order[0]] == 1)
        upright = view(volume.pixels, axis)[0]
        plane = volume.affine[:, [*VIEW_AXES[axis], 3]]
        if axis != "axial":  # these views count their rows from the other end
            plane[:, 3] += (len(upright) - 1) * plane[:, 1]
            plane[:, 1] *= -1
        _, down, across = (volume.spacing[index] for index in VIEW_AXES[axis])
        scan = cls.picture(upright if depth == "measured" else upright.astype(pixels.dtype), depth)
        return replace(scan, spacing=(1.0, down, across), notes=volume.notes, plane=plane)

    @classmethod
    def volume(
        cls, pixels: np.ndarray, spacing: Spacing | None = None, affine: np.ndarray | None = None
    ) -> Self:
        """From slices × rows × columns × channels, in any order that `affine` describes."""
        if affine is not None:
            pixels, affine = _canonical(pixels, affine)
            # Rounded, so that one scan has one spacing whether NIfTI or DICOM stored it.
            spacing = tuple(np.linalg.norm(affine[:3, :3], axis=0).round(4).tolist())
        scan = cls._checked(pixels, "measured", is_volume=True)
        return replace(scan, is_volume=True, spacing=spacing, affine=affine)

    @classmethod
    def _checked(cls, pixels: np.ndarray, depth: Depth, is_volume: bool = False) -> Self:
        rows, columns = pixels.shape[1:3]
        if sorted(pixels.shape[:3])[1] < MIN_SIDE or not pixels.size:
            unit = "voxels a slice" if is_volume else "pixels"
            raise InputError(f"it is too small to be a scan: {rows}×{columns} {unit}")
        if depth == "8-bit":
            return cls(pixels, (rows, columns), depth)
        pixels, notes = _finite(pixels)
        return cls(pixels, (rows, columns), depth, notes=notes)

    @property
    def position(self) -> np.ndarray | None:
        """Where its pixels lie in the patient, whether it is a volume or one slice."""
        return self.affine if self.is_volume else self.plane

    @property
    def extent(self) -> np.ndarray | None:
        """A volume's lowest and highest corner in the patient, in mm."""
        if self.affine is None:
            return None
        ends = ((-0.5, side - 0.5) for side in self.pixels.shape[:3])
        corners = (self.affine @ np.array(list(itertools.product(*ends, [1]))).T)[:3]
        return np.array([corners.min(1), corners.max(1)])

    @property
    def is_colour(self) -> bool:
        """Grey scans are often saved with three equal channels."""
        first, *others = np.moveaxis(self.pixels, -1, 0)
        return any((first != other).any() for other in others)

    @property
    def is_blank(self) -> bool:
        return bool(self.pixels.min() == self.pixels.max())


def _finite(pixels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    with np.errstate(over="ignore"):
        pixels = pixels.astype(np.float32, copy=False)
    finite = np.isfinite(pixels)
    missing = pixels.size - np.count_nonzero(finite)
    if not missing:
        return pixels, ()
    if missing == pixels.size:
        raise InputError("it holds no numbers: every value is NaN or infinite")
    # Zero is water in CT, so gaps take the scan's own background instead.
    fill = min(0.0, float(pixels[finite].min()))
    note = f"{missing:,} NaN or infinite values were replaced by {fill:g}"
    return np.where(finite, pixels, np.float32(fill)), (note,)


def _canonical(pixels: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from nibabel import orientations

    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise InputError("its header gives an impossible voxel size or orientation")
    turn = orientations.io_orientation(affine)
    turned = affine @ orientations.inv_ornt_aff(turn, pixels.shape[:3])
    return orientations.apply_orientation(pixels, turn), turned


def bright_value(pixels: np.ndarray) -> float:
    """Nearly the highest value. A marker or a hot pixel does not count."""
    return float(np.percentile(pixels.flat[:: pixels.size // _SAMPLES | 1], 99))


def known_spacing(slices: float, rows: float, columns: float) -> Spacing | None:
    spacing = (slices, rows, columns)
    return spacing if all(0 < step < np.inf for step in spacing) else None


def view(array: np.ndarray, axis: Axis) -> np.ndarray:
    """A canonical volume cut along `axis`, with the head at the top of side and front views."""
    turned = np.moveaxis(array, VIEW_AXES[axis], (0, 1, 2))
    return turned if axis == "axial" else turned[:, ::-1]


def overlap(one: np.ndarray | None, other: np.ndarray | None) -> bool:
    """Whether two volumes' extents share enough for them to be aligned."""
    if one is None or other is None:
        return False
    lows, highs = np.stack([one, other], 1)
    return bool((highs.min(0) - lows.max(0) >= _LEAST_OVERLAP * (highs - lows).min(0)).all())


def depths_clash(first: Depth, second: Depth) -> bool:
    """Whether equal numbers are known to mean different things in the two."""
    pair = {first, second}
    return len(pair) == 2 and ("8-bit" in pair or "measured" not in pair)
