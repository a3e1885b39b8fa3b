"""Settling a run's preprocessing choices against what its dataset holds."""

from collections import Counter
from statistics import fmean, median
from typing import Any, Literal

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.folds import Fold, deal
from nas_engine.data.manifest import Case, Channel, Manifest, NamedFile
from nas_engine.data.options import USUAL_SLICES, Preprocessing
from nas_engine.data.preparing.framing import Framing, Request
from nas_engine.data.readers.reading import ScanFiles
from nas_engine.data.readers.regions import NamedFiles
from nas_engine.data.readers.scan import VIEW_AXES
from nas_engine.data.readers.sources import Source
from nas_engine.data.value_range import common_range

# With fewer volumes than this giving a voxel size, true scale would cost too many of the others.
_LEAST_WITH_SCALE = 2 / 3
_USUAL_STRUCTURES = 5
# A whole scan's slices are about this many pixels thick, and their count a multiple of the fewest.
_SLICE_IN_PIXELS = 2
_FEWEST_SLICES, _MOST_SLICES = 4, 48


def fit_framing(manifest: Manifest, choices: Preprocessing) -> Framing:
    """Record what will really be done. Only the training split has a say in the grid."""
    if choices.image_size is None:
        raise ValueError("choose an image size before preparing the data")
    # Pictures have no common scale, so a fixed count of their middle pixels could be anything.
    applies = {"mask": manifest.has_masks, "centre": manifest.has_volumes}
    crop = choices.crop if applies.get(choices.crop, True) else "none"
    slice_choice = _slice_choice(manifest, choices)
    first, last = choices.first_slice, choices.last_slice
    framing = Framing(
        height=choices.image_size[0],
        width=choices.image_size[1],
        channels=manifest.channels,
        takes_grey=manifest.has_grey,
        depth=manifest.depth,
        units=manifest.units,
        crop=crop,
        crop_box=choices.box,
        crop_margin=choices.crop_margin if crop == "mask" else 0.0,
        blank_outside_mask=choices.blank_outside_mask and crop == "mask",
        volumes=manifest.has_volumes,
        frame=manifest.options.frame,
        slice_axis=choices.slice_axis if manifest.has_volumes else "axial",
        slice_choice=slice_choice,
        slice_range=(first, last) if slice_choice == "range" and first and last else None,
        reader_version=manifest.reader_version,
        value_range=common_range(case.value_range for case in manifest.cases),
        structure=manifest.options.structure,
        usual_structures=() if manifest.options.structure else _usual_structures(manifest),
    )
    framing = framing.model_copy(
        update={"pixel_mm": _pixel_mm(manifest, framing, choices.pixel_mm)}
    )
    is_whole = choices.whole_scans and manifest.has_volumes
    kinds = manifest.channel_kinds or [Channel(name=manifest.kind or "", units=manifest.units)]
    update: dict[str, Any] = {"kinds": tuple(kinds)} if is_whole or kinds[1:] else {}
    if is_whole:
        update |= _depth(manifest, framing, choices.scan_slices)
    return framing.model_copy(update=update)


def images_per_scan(manifest: Manifest, choices: Preprocessing) -> float:
    """About how many slices a scan gives, known without decoding any."""
    framing = fit_framing(manifest, choices)
    if framing.slices or not framing.volumes:
        return 1
    return fmean(_slice_count(case, framing) for case in manifest.cases)


def _slice_count(case: Case, framing: Framing) -> int:
    assert case.grid
    span = case.slices if framing.slice_choice == "sheet" else framing.slice_range
    shape = (framing.slice_choice == "mask" and case.grid.mask_shape) or case.grid.shape
    return span[1] - span[0] + 1 if span else shape[VIEW_AXES[framing.slice_axis][0]]


def _depth(manifest: Manifest, framing: Framing, chosen: int | None) -> dict[str, Any]:
    """A whole scan's slices and their spacing, at which every training region fits."""
    cases = [c for c in manifest.cases if c.split == "train" and not lacks(c, framing)]
    counts = [_slice_count(case, framing) for case in cases] or [_FEWEST_SLICES]
    wanted, axis, deepest = (
        float(min(max(counts), USUAL_SLICES)),
        VIEW_AXES[framing.slice_axis][0],
        None,
    )
    if framing.pixel_mm and cases:
        steps = (case.grid.spacing[axis] for case in cases if case.grid and case.grid.spacing)
        deepest = max(count * step for count, step in zip(counts, steps, strict=True))
        wanted = deepest / framing.pixel_mm / _SLICE_IN_PIXELS
    slices = chosen or min(_FEWEST_SLICES * max(round(wanted / _FEWEST_SLICES), 1), _MOST_SLICES)
    return {"slices": slices, "slice_mm": deepest and deepest / slices}


def lacks(case: Case, framing: Framing) -> str | None:
    """What keeps this case out of a run, if anything."""
    if framing.uses_mask and case.mask is None:
        return "mask"
    if framing.pixel_mm and case.grid and not case.grid.has_scale:
        return "voxel size"
    return "slice range" if framing.slice_choice == "sheet" and case.slices is None else None


def folds_of(manifest: Manifest, choices: Any) -> list[Fold]:
    """Of the scans that a run with these `Preprocessing` and `Folding` choices can use."""
    if not (choices.folds or choices.fold_column):
        return []
    framing = fit_framing(manifest, choices)
    usable = [at for at, case in enumerate(manifest.cases) if not lacks(case, framing)]
    return deal(manifest, choices, np.array(usable))


def framing_notes(manifest: Manifest, framing: Framing) -> list[str]:
    """What a run does otherwise than its user would expect."""
    if framing.pixel_mm or framing.crop == "box" or not (unscaled := _without_scale(manifest)):
        return []
    return [
        "The volumes are stretched to the image size and lose their true scale, because too many "
        f"give no voxel size: {some(unscaled)}."
    ]


def request_for(source: Source, case: Case, framing: Framing) -> Request:
    def named(files: tuple[NamedFile, ...]) -> tuple[NamedFiles, ...]:
        return tuple((ScanFiles(source, each.parts or [each.name]), each.name) for each in files)

    return Request(
        scan=ScanFiles(source, case.parts or [case.file]),
        name=case.file,
        mask=ScanFiles(source, case.mask_parts or [case.mask]) if case.mask else None,
        mask_name=case.mask or "",
        slices=case.slices if framing.slice_choice == "sheet" else None,
        more_masks=named(case.more_masks),
        other_kinds=named(case.other_kinds),
        structures=case.structures,
    )


def _usual_structures(manifest: Manifest) -> tuple[str, ...]:
    counts = Counter(name for case in manifest.cases for name in case.structures)
    return tuple(name for name, _ in counts.most_common(_USUAL_STRUCTURES))


def _without_scale(manifest: Manifest) -> list[str]:
    return [case.file for case in manifest.cases if case.grid and not case.grid.has_scale]


def _slice_choice(
    manifest: Manifest, choices: Preprocessing
) -> Literal["all", "mask", "sheet", "range"]:
    if not manifest.has_volumes:
        return "all"
    if choices.slice_choice == "auto":
        if choices.first_slice:
            return "range"
        # Where only some have one, such as patients but not controls, using it drops the rest.
        enough = 0.9 * len(manifest.cases)
        if sum(case.slices is not None for case in manifest.cases) >= enough:
            return "sheet"
        return "mask" if sum(case.mask is not None for case in manifest.cases) >= enough else "all"
    if choices.slice_choice == "mask" and not manifest.has_masks:
        raise InputError("Slices cannot be chosen by mask: this dataset has no masks.")
    if choices.slice_choice == "sheet" and not manifest.has_slice_ranges:
        raise InputError("Slices cannot be chosen by the sheet: it gives no first and last slice.")
    return choices.slice_choice


def _pixel_mm(manifest: Manifest, framing: Framing, chosen: float | None) -> float | None:
    """The smallest square pixel at which every training region fits the network's input."""
    if not framing.volumes:
        return None
    with_scale = 1 - len(_without_scale(manifest)) / len(manifest.cases)
    if chosen and not with_scale:
        raise InputError("A pixel size cannot be set: the volumes give no voxel size.")
    if not chosen and with_scale < _LEAST_WITH_SCALE:
        return None
    if chosen or framing.crop == "box":
        return chosen
    _, down, across = VIEW_AXES[framing.slice_axis]
    sizes = []
    for case in manifest.cases:
        if case.split != "train" or not case.grid or not case.grid.has_scale:
            continue
        spacing = case.grid.spacing
        assert spacing
        shape = case.grid.mask_shape if framing.crop == "mask" else case.grid.shape
        if framing.crop == "centre":
            sizes.append(min(spacing[down], spacing[across]))
        elif shape:
            high, wide = shape[down] * spacing[down], shape[across] * spacing[across]
            sizes.append(max(high / framing.height, wide / framing.width))
    if not sizes:
        return None
    return median(sizes) if framing.crop == "centre" else max(sizes) * (1 + 2 * framing.crop_margin)
