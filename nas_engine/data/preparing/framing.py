"""Choosing the slices and the window of a scan, and bringing them to the network's size."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

from nas_engine.core import memory
from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.manifest import READER_VERSION, Channel, Depth
from nas_engine.data.messages import naming
from nas_engine.data.options import Axis, Box, Crop
from nas_engine.data.preparing.aligning import aligned, typical_value
from nas_engine.data.preparing.resampling import grid_over, resampled
from nas_engine.data.readers import masks
from nas_engine.data.readers.colour import is_colourful
from nas_engine.data.readers.reading import ScanFiles
from nas_engine.data.readers.regions import Marks, NamedFiles
from nas_engine.data.readers.scan import AIR_HU, BLANK, VIEW_AXES, Scan, depths_clash, view
from nas_engine.data.value_range import ValueRange

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)
_JPEG_OVERSAMPLING = 2
_BELOW_ANY_MATTER = -1500  # HU
_FILTER = Image.Resampling.BILINEAR  # widened when shrinking, and never overshoots

Window = tuple[float, float, float, float]  # left, top, right, bottom; may overhang the scan


@dataclass(frozen=True)
class Loaded:
    # Not normalised. A row for each picture or slice, or one for a whole scan, with channels last.
    images: np.ndarray
    slice_numbers: list[int] | None  # of the rows, where they are slices
    notes: tuple[str, ...] = ()  # what the user should know about this scan
    # Of a whole scan: for each plane, the nearest slice of the file. None where it is padding.
    plane_numbers: list[int | None] | None = None

    def planes(self) -> tuple[np.ndarray, list[int] | None]:
        """As 2D images to show, with the slice that each is of."""
        if self.plane_numbers is None:
            return self.images, self.slice_numbers
        shown = [at for at, number in enumerate(self.plane_numbers) if number]
        return self.images[0, shown], list(filter(None, self.plane_numbers))

    def place_among_planes(self, at: int) -> int:
        """Of a row, or of a whole scan's plane."""
        return at if self.plane_numbers is None else sum(map(bool, self.plane_numbers[:at]))


@dataclass(frozen=True)
class Request:
    """A scan, and whatever came with it."""

    scan: ScanFiles
    name: str
    mask: ScanFiles | None = None
    mask_name: str = ""
    box: Box | None = None
    slices: tuple[int, int] | None = None
    is_new: bool = False  # not one of the scans that the model's dataset was imported with
    more_masks: tuple[NamedFiles, ...] = ()  # the region is the union of all the masks
    structures: tuple[str, ...] = ()  # the names to draw, where an import has settled them
    structure: str | None = None  # a choice of structure that overrules the model's
    other_kinds: tuple[NamedFiles, ...] = ()  # its further channels


class Framing(BaseModel):
    """Everything that decides which pixels the network gets."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    height: int
    width: int
    channels: int
    takes_grey: bool = True
    depth: Depth = "8-bit"
    units: str | None = None
    crop: Crop = "none"
    crop_box: Box | None = None
    crop_margin: float = 0.0
    blank_outside_mask: bool = False
    volumes: bool = False
    frame: int | None = None
    slice_axis: Axis = "axial"
    slice_choice: Literal["all", "mask", "sheet", "range"] = "all"
    slice_range: tuple[int, int] | None = None
    pixel_mm: float | None = None  # None stretches the window to the network's size
    reader_version: int = Field(default=READER_VERSION, ge=1, le=READER_VERSION)
    value_range: ValueRange | None = None  # to which scans of other bit depths are brought
    structure: str | None = None  # as it was chosen at import
    usual_structures: tuple[str, ...] = ()  # those that were taken where none was chosen
    # What a whole scan is resampled to. Without a count, each slice is an image of its own.
    slices: int | None = None
    slice_mm: float | None = None  # None stretches the chosen slices to that count
    # Of whole scans, and of volumes with several kinds. The first one's grid and mask count.
    kinds: tuple[Channel, ...] = ()

    @property
    def sides(self) -> tuple[int, ...]:
        return (*([self.slices] if self.slices else []), self.height, self.width)

    @property
    def has_several_kinds(self) -> bool:
        return len(self.kinds) > 1

    @property
    def is_photograph(self) -> bool:
        return self.channels == 3 and not self.has_several_kinds

    @property
    def is_lit(self) -> bool:
        """Whether its values depend on a lamp and a camera, and are no measurements."""
        return self.is_photograph and self.depth == "8-bit" and not self.volumes

    @property
    def uses_mask(self) -> bool:
        return self.crop == "mask" or self.slice_choice == "mask"

    @memory.one_scan()
    def render(self, request: Request) -> Loaded:
        scan, region, mask_notes = self._read(request)
        with naming(request.name):
            pixels = view(scan.pixels, self.slice_axis)
            numbers = self._slice_numbers(len(pixels), region, request.slices)
            size = pixels.shape[1:3] if scan.is_volume else scan.size
            wanted = self._window(size, region, request.box)
            window, notes = self._on_grid(wanted, scan)
            factor, offset = self._to_common_range(scan)
        if self.kinds:
            loaded = self._resampled(request, scan, region, window, numbers)
            return replace(loaded, notes=scan.notes + mask_notes + notes + loaded.notes)
        fill = 0.0 if scan.depth == "8-bit" else float(scan.pixels.min())
        if numbers[-1] - numbers[0] + 1 == len(numbers):
            chosen = np.s_[numbers[0] - 1 : numbers[-1]]
        else:
            chosen = np.array(numbers) - 1
        pixels = pixels[chosen]
        if self.blank_outside_mask and region is not None:
            inside = masks.resampled(region[chosen], pixels.shape[1:3])
            pixels = np.where(inside[..., None], pixels, pixels.dtype.type(fill))
        window = _scaled(window, size, pixels.shape[1:3])
        images = np.stack([self._resized(plane, window, fill) for plane in pixels])
        if (factor, offset) != (1, 0):
            images = images * factor + offset
        notes = scan.notes + mask_notes + notes
        return Loaded(self._coloured(images), numbers if self.volumes else None, notes)

    def _resampled(
        self,
        request: Request,
        lead: Scan,
        region: np.ndarray | None,
        window: Window,
        numbers: list[int],
    ) -> Loaded:
        """Every kind on one grid: that of a whole scan, or the first kind's own slices."""
        first, last, count = (
            numbers[0] - 1,
            numbers[-1],
            self.slices or numbers[-1] - numbers[0] + 1,
        )
        depth: float = last - first
        if self.slice_mm and lead.spacing:
            depth = count * self.slice_mm / lead.spacing[VIEW_AXES[self.slice_axis][0]]
        starts = np.array([(first + last - depth) / 2, window[1], window[0]])
        stops = np.array([starts[0] + depth, window[3], window[2]])
        grid = grid_over(starts, stops, shape := (count, self.height, self.width))
        places = grid[0, 3] + grid[0, 0] * np.arange(count)
        is_chosen = np.abs(places + 0.5 - (first + last) / 2) < (last - first + grid[0, 0]) / 2
        kept = np.broadcast_to(is_chosen[:, None, None, None], (*shape, 1))
        if self.blank_outside_mask and region is not None:
            kept = kept & (resampled(region[..., None], grid, shape, 0) > 0.5)
        channels: list[np.ndarray] = []
        notes: list[str] = []
        # One at a time, so that only two of the scans are ever in memory.
        for kind, (files, name) in zip(
            self.kinds, [(None, request.name), *request.other_kinds], strict=True
        ):
            with naming(name):
                scan = self.read_kind(files, kind, request.is_new) if files else lead
                values = aligned(scan, lead, self.slice_axis, grid, shape)
            channels.append(np.where(kept, values, scan.pixels.min()) / typical_value(scan, kind))
            notes += scan.notes if files else ()
        images = np.concatenate(channels, -1)
        images = images if self.has_several_kinds else self._coloured(images)
        if not self.slices:
            return Loaded(images[np.array(numbers) - numbers[0]], numbers, tuple(notes))
        if last - first > depth + 1:
            notes.append(f"only the middle {depth:.0f} of its slices fit the model's view")
        nearest = np.rint(places).clip(first, last - 1).astype(int) + 1
        planes = [int(n) if chosen else None for n, chosen in zip(nearest, is_chosen, strict=True)]
        return Loaded(images[None], None, tuple(notes), planes)

    def read_kind(
        self, files: ScanFiles, kind: Channel | None, is_new: bool, least_side: int | None = None
    ) -> Scan:
        scan = files.read(
            self.frame, least_side, version=self.reader_version, check_kind=self._check_is_volume
        )
        units = kind.units if kind else self.units
        self._check_kind(scan, units)
        if is_new:
            self._check_looks(scan)
        is_ct = units == "HU" or (kind is not None and kind.name == "CT")
        return _with_air_around(scan) if is_ct and self.reader_version > 1 else scan

    def _read(self, request: Request) -> tuple[Scan, np.ndarray | None, tuple[str, ...]]:
        """The scan; and where the mask is used, its region in the chosen view and any notes."""
        marks = None
        if request.mask and self.uses_mask:
            files = [(request.mask, request.mask_name), *request.more_masks]
            marks = Marks(files, self.frame, self.reader_version)
        with naming(request.name):
            if len(request.other_kinds) != max(len(self.kinds) - 1, 0):
                raise InputError(self._kinds_wanted())
            least_side, kind = self._least_side(marks, request.box), next(iter(self.kinds), None)
            scan = self.read_kind(request.scan, kind, request.is_new, least_side)
        if marks is None:
            return scan, None, ()
        wanted = request.structure or self.structure
        names = request.structures or marks.structures(wanted, self.usual_structures)
        notes = (f"its mask is the structure {some(names)}",) if names and request.is_new else ()
        return scan, view(marks.region(scan, names), self.slice_axis), notes

    def _least_side(self, marks: Marks | None, box: Box | None) -> int | None:
        """How small a JPEG may be decoded and still fill the network's input with detail."""
        side = _JPEG_OVERSAMPLING * max(self.height, self.width)
        if self.crop == "none":
            return side
        return marks.least_side(side) if self.crop == "mask" and marks and not box else None

    def _kinds_wanted(self) -> str:
        if not self.has_several_kinds:
            return "it has several kinds of scan, but the model takes one"
        names = " and ".join(kind.name for kind in self.kinds)
        return f"the model takes {names} together. Give a folder or zip that holds them all"

    def _to_common_range(self, scan: Scan) -> tuple[float, float]:
        if self.value_range and scan.value_range:
            return scan.value_range.onto(self.value_range)
        if self.value_range and scan.depth == "float":
            bits = self.value_range.bits
            raise InputError(f"it holds float values, but the model was trained on {bits} bits")
        return 1.0, 0.0

    def _check_is_volume(self, is_volume: bool) -> None:
        if is_volume != self.volumes:
            kinds = {True: "a volume", False: "a 2D picture"}
            raise InputError(f"it is {kinds[is_volume]}, but the model takes {kinds[self.volumes]}")

    def _check_kind(self, scan: Scan, units: str | None) -> None:
        if scan.units and units and scan.units != units:
            raise InputError(f"it is in {scan.units}, but the model was trained on {units}")
        if depths_clash(scan.depth, self.depth):
            raise InputError(
                f"it holds {scan.depth} values, but the model was trained on {self.depth} values"
            )

    def _check_looks(self, scan: Scan) -> None:
        if scan.is_blank:
            raise InputError(BLANK)
        if not self.is_photograph and is_colourful(scan.pixels):
            raise InputError("it is a colour picture, but the model was trained on grey scans")
        if not (self.takes_grey or scan.is_colour):
            raise InputError("it is grey, but the model was trained on colour pictures alone")

    def _slice_numbers(
        self, count: int, region: np.ndarray | None, given: tuple[int, int] | None
    ) -> list[int]:
        if not self.volumes:
            return [1]
        if span := given or self.slice_range:
            if not 1 <= span[0] <= span[1] <= count:
                raise InputError(
                    f"slices {span[0]} to {span[1]} are not a range within its {count} "
                    f"{self.slice_axis} slices"
                )
            return list(range(span[0], span[1] + 1))
        if self.slice_choice == "mask" and region is not None:
            return (np.flatnonzero(region.any(axis=(1, 2))) + 1).tolist()
        return list(range(1, count + 1))

    def _window(self, size: tuple[int, ...], region: np.ndarray | None, box: Box | None) -> Window:
        rows, columns = size
        if box and not (0 <= box[0] < box[2] <= columns and 0 <= box[1] < box[3] <= rows):
            raise InputError(_misfit(box, rows, columns))
        if self.crop == "mask":
            if box is None:
                assert region is not None
                _, (top, bottom), (left, right) = masks.bounds(region)
                return self._widened(
                    _scaled((left, top, right, bottom), region.shape[1:], size), size
                )
            return self._widened(box, size)
        if fixed := box or self.crop_box:
            if fixed[2] > columns or fixed[3] > rows:
                raise InputError(_misfit(fixed, rows, columns))
            return fixed
        whole = (0, 0, columns, rows)
        return _around(whole, self.height, self.width) if self.crop == "centre" else whole

    def _widened(self, window: Window, size: tuple[int, ...]) -> Window:
        left, top, right, bottom = window
        scale = 1 + 2 * self.crop_margin
        wide = _around(window, (bottom - top) * scale, (right - left) * scale)
        if self.pixel_mm:
            return wide
        return max(wide[0], 0), max(wide[1], 0), min(wide[2], size[1]), min(wide[3], size[0])

    def _on_grid(self, window: Window, scan: Scan) -> tuple[Window, tuple[str, ...]]:
        """Keep the window's centre, but make a pixel the same size in every patient."""
        if self.pixel_mm is None:
            return window, ()
        if scan.spacing is None or not all(scan.spacing):
            raise InputError("it gives no voxel size, which is needed to bring it to scale")
        row_mm, column_mm = (scan.spacing[axis] for axis in VIEW_AXES[self.slice_axis][1:])
        high, wide = self.height * self.pixel_mm, self.width * self.pixel_mm
        rows, columns = high / row_mm, wide / column_mm
        if rows * columns > 100 * max(scan.pixels.size, 10**5):
            raise InputError("its voxels are far smaller than those of the training scans")
        is_cut = window[3] - window[1] > rows + 1 or window[2] - window[0] > columns + 1
        note = f"only the middle {high:.0f}×{wide:.0f} mm of the region fit the model's view"
        return _around(window, rows, columns), (note,) if is_cut and self.crop != "centre" else ()

    def _resized(self, plane: np.ndarray, window: Window, fill: float) -> np.ndarray:
        plane, window = _cut(plane, window, fill)
        # Pillow resizes floats one channel at a time.
        is_rgb = plane.dtype == np.uint8 and plane.shape[-1] == 3
        bands = [plane] if is_rgb else np.moveaxis(plane, -1, 0)
        size = (self.width, self.height)
        resized = (Image.fromarray(band).resize(size, _FILTER, window) for band in bands)
        return np.dstack([np.asarray(band) for band in resized])

    def _coloured(self, images: np.ndarray) -> np.ndarray:
        if images.shape[-1] <= self.channels:
            return np.repeat(images, self.channels // images.shape[-1], axis=-1)
        grey = images @ _LUMA
        return np.rint(grey).astype(np.uint8) if images.dtype == np.uint8 else grey


def _with_air_around(scan: Scan) -> Scan:
    """Converters keep the padding around a CT, and drop the tag that marks it."""
    if scan.pixels.min() > _BELOW_ANY_MATTER:
        return scan
    return replace(scan, pixels=np.where(scan.pixels > _BELOW_ANY_MATTER, scan.pixels, AIR_HU))


def _misfit(box: Box, rows: int, columns: int) -> str:
    return f"the box {box} (left, top, right, bottom) is not within its {rows}×{columns} pixels"


def _around(window: Window, rows: float, columns: float) -> Window:
    x, y = (window[0] + window[2]) / 2, (window[1] + window[3]) / 2
    return x - columns / 2, y - rows / 2, x + columns / 2, y + rows / 2


def _scaled(window: Window, old: tuple[int, ...], new: tuple[int, ...]) -> Window:
    left, top, right, bottom = window
    return (
        left * new[1] / old[1],
        top * new[0] / old[0],
        right * new[1] / old[1],
        bottom * new[0] / old[0],
    )


def _cut(plane: np.ndarray, window: Window, fill: float) -> tuple[np.ndarray, Window]:
    """The whole pixels under the window, padded where it overhangs, and the window within them."""
    left, top = math.floor(window[0]), math.floor(window[1])
    right, bottom = math.ceil(window[2]), math.ceil(window[3])
    rows, columns = plane.shape[:2]
    padding = np.maximum([(-top, bottom - rows), (-left, right - columns), (0, 0)], 0)
    plane = plane[max(top, 0) : bottom, max(left, 0) : right]
    if padding.any():
        plane = np.pad(plane, padding, constant_values=fill)
    return plane, (window[0] - left, window[1] - top, window[2] - left, window[3] - top)
