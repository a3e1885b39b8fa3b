"""Decoding each scan once at import, to learn whether it can be used and what it is."""

import zlib
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from nas_engine.data import duplicates, masks
from nas_engine.data.drafts import Draft, Report
from nas_engine.data.manifest import Depth, Grid
from nas_engine.data.messages import some
from nas_engine.data.options import ImportOptions
from nas_engine.data.parallel import in_parallel
from nas_engine.data.reading import ScanFiles
from nas_engine.data.scan import BLANK, Scan, depths_clash
from nas_engine.data.sources import Source
from nas_engine.errors import InputError
from nas_engine.progress import Progress

# A JPEG decoded this small is still read to its end, and is enough to tell copies by.
_PROBE_SIDE = 64


@dataclass(frozen=True, slots=True)
class Probed:
    draft: Draft
    size: tuple[int, int]
    depth: Depth
    units: str | None
    is_colour: bool
    is_two_valued: bool
    grid: Grid | None
    digest: bytes
    mask_digest: int | None
    sketch: bytes | None  # None for a blank scan
    notes: tuple[str, ...]


def probe_all(
    source: Source, drafts: list[Draft], options: ImportOptions, report: Report, progress: Progress
) -> list[Probed]:
    """The scans that can be read and are of one kind. The others go in the report."""
    heavy = any(draft.item.is_heavy for draft in drafts)
    usable = []
    with closing(in_parallel(lambda draft: _probe(source, draft, options), drafts, heavy)) as found:
        for done, (draft, probed) in enumerate(zip(drafts, found, strict=True), 1):
            progress(done, len(drafts))
            if isinstance(probed, str):
                report.skip(draft.name, probed)
                continue
            usable.append(probed)
            for note in probed.notes:
                report.remark(draft.name, note)
    usable = _of_one_kind(_without_masks(usable, report), report) if usable else []
    _check_units(usable, options, report)
    return usable


def _probe(source: Source, draft: Draft, options: ImportOptions) -> Probed | str:
    try:
        scan = ScanFiles(source, draft.item.files).read(options.frame, _PROBE_SIDE)
    except InputError as error:
        return str(error)
    if options.units and scan.units not in (None, options.units):
        return f"it is in {scan.units}, but the dataset was declared to be in {options.units}"
    is_blank, notes, grid = scan.is_blank, scan.notes, None
    if is_blank:
        notes += (BLANK,)
    try:
        region = _region(source, draft, scan, options.frame)
    except InputError as error:
        notes += (f"its mask {draft.mask and draft.mask.name} is not used, because {error}",)
        draft, region = replace(draft, mask=None), None
    if scan.is_volume:
        mask_shape = None if region is None else [b - a for a, b in masks.bounds(region)]
        if draft.slices and draft.slices[1] > len(scan.pixels):
            notes += (f"its last slice in the sheet is beyond its {len(scan.pixels)} axial slices",)
        grid = Grid.model_validate(
            {"shape": scan.pixels.shape[:3], "spacing": scan.spacing, "mask_shape": mask_shape}
        )
    return Probed(
        draft=draft,
        size=scan.size,
        depth=scan.depth,
        units=scan.units,
        is_colour=scan.is_colour,
        is_two_valued=not is_blank and _is_two_valued(scan.pixels),
        grid=grid,
        digest=duplicates.digest(scan),
        mask_digest=None if region is None else zlib.crc32(np.packbits(region).data),
        sketch=None if is_blank else duplicates.sketch(scan),
        notes=notes,
    )


def _is_two_valued(pixels: np.ndarray) -> bool:
    middle_row = pixels[len(pixels) // 2, pixels.shape[1] // 2]
    # One row settles it for nearly every real scan.
    return all(((part == part.min()) | (part == part.max())).all() for part in (middle_row, pixels))


def _without_masks(scans: list[Probed], report: Report) -> list[Probed]:
    """Catch masks whose names gave no hint, unless the dataset is black and white throughout."""
    if sum(scan.is_two_valued for scan in scans) > 0.75 * len(scans):
        return scans
    for scan in scans:
        if scan.is_two_valued:
            report.skip(scan.draft.name, "it has only two values, so it is a mask and not a scan")
    return [scan for scan in scans if not scan.is_two_valued]


def _region(source: Source, draft: Draft, scan: Scan, frame: int | None) -> np.ndarray | None:
    if draft.mask is None:
        return None
    mask = ScanFiles(source, draft.mask.files).read(frame, as_mask=True)
    return masks.fitted(masks.marked(mask), mask, scan)


def _of_one_kind(scans: list[Probed], report: Report) -> list[Probed]:
    """One scaling must suit every scan, so strays of another depth or dimension are skipped."""
    # Volumes win, since screenshots and localizers often outnumber the series beside them.
    volumes = [scan for scan in scans if scan.grid]
    wants_volumes = len(volumes) >= len(scans) / 4
    alike = [scan for scan in scans if bool(scan.grid) == wants_volumes]
    depth = commonest_depth(alike)
    kept = []
    for scan in scans:
        if bool(scan.grid) != wants_volumes:
            kinds = ("a 2D picture among volumes", "a volume among 2D pictures")
            report.skip(scan.draft.name, f"it is {kinds[bool(scan.grid)]}")
        elif depths_clash(scan.depth, depth):
            report.skip(scan.draft.name, f"it holds {scan.depth} values and most scans {depth}")
        else:
            kept.append(scan)
    return kept


def commonest_depth(scans: list[Probed]) -> Depth:
    return Counter(scan.depth for scan in scans).most_common(1)[0][0]


def _check_units(scans: list[Probed], options: ImportOptions, report: Report) -> None:
    examples = {scan.units: scan.draft.name for scan in reversed(scans) if scan.units}
    if len(examples) > 1:
        listed = some(f"{units} in {name}" for units, name in sorted(examples.items()))
        raise InputError(
            f"it mixes units: {listed}. Declare the unit to keep, and the rest are skipped."
        )
    unnamed = [scan.draft.name for scan in scans if not scan.units]
    if examples and unnamed and not options.units:
        report.general.append(
            f"Some scans name no unit and are taken to be in {next(iter(examples))}, like the "
            f"others: {some(unnamed)}."
        )
