"""Decoding each scan once at import, to learn whether it can be used and what it is."""

import zlib
from contextlib import closing
from dataclasses import replace

import numpy as np

from nas_engine.core import memory
from nas_engine.core.errors import InputError
from nas_engine.core.parallel import in_parallel
from nas_engine.core.progress import Progress
from nas_engine.data.findings import Report
from nas_engine.data.importing import duplicates, label_maps, measures
from nas_engine.data.importing.probed import Probed
from nas_engine.data.importing.uniformity import alike
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.manifest import READER_VERSION, Grid
from nas_engine.data.options import ImportOptions
from nas_engine.data.readers import colour, masks
from nas_engine.data.readers.items import Item
from nas_engine.data.readers.medmnist import Arrays
from nas_engine.data.readers.reading import ScanFiles
from nas_engine.data.readers.regions import Marks
from nas_engine.data.readers.scan import BLANK, Scan
from nas_engine.data.readers.sources import Source
from nas_engine.data.readers.structure_choice import Offer, check_settled

# A JPEG decoded this small is still read to its end, and is enough to tell copies by.
_PROBE_SIDE = 64


def probe_all(
    source: Source, drafts: list[Draft], options: ImportOptions, report: Report, progress: Progress
) -> list[Probed]:
    """The scans that can be read and are of one kind. The others go in the report."""
    check_settled([_offer(draft) for draft in drafts], options.structure)
    heavy = any(draft.item.is_heavy for draft in drafts)
    usable = []
    with closing(
        in_parallel(lambda draft: _probe(source, draft, options), drafts, heavy, can_travel=True)
    ) as found:
        for done, (draft, probed) in enumerate(zip(drafts, found, strict=True), 1):
            progress(done, len(drafts))
            if isinstance(probed, str):
                report.skip(draft.name, probed)
                continue
            usable.append(probed)
            for note in probed.notes:
                report.remark(draft.name, note)
    return alike(usable, options, report) if usable else []


def _offer(draft: Draft) -> Offer:
    return Offer.joined([mask.structures for mask in draft.masks if mask.structures])


@memory.one_scan()
def _probe(source: Source, draft: Draft, options: ImportOptions) -> Probed | str:
    try:
        scan = ScanFiles(source, draft.item.files).read(options.frame, _PROBE_SIDE)
    except InputError as error:
        return str(error)
    if options.units and scan.units not in (None, options.units):
        return f"it is in {scan.units}, but the dataset was declared to be in {options.units}"
    is_blank, is_colour, notes, grid = scan.is_blank, scan.is_colour, scan.notes, None
    if is_blank:
        notes += (BLANK,)
    try:
        region, structures = _region(source, draft, scan, options)
    except InputError as error:
        notes += (_unused(draft.masks, str(error)),)
        draft, region, structures = replace(draft, mask=None, more_masks=()), None, []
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
        lowest=float(scan.pixels.min()),
        value_range=scan.value_range,
        is_colour=is_colour,
        is_colourful=is_colour and colour.is_colourful(scan.pixels),
        values=label_maps.count_values(scan),
        grid=grid,
        structures=tuple(structures),
        digest=duplicates.digest(scan),
        mask_digest=None if region is None else zlib.crc32(np.packbits(region).data),
        sketch=None if is_blank else duplicates.sketch(scan),
        notes=notes,
        file_bytes=None if isinstance(source, Arrays) else sum(map(source.size, draft.item.files)),
        whole=measures.of_scan(scan),
        region=None if region is None else measures.of_region(scan, region),
        extent=scan.extent,
    )


def _region(
    source: Source, draft: Draft, scan: Scan, options: ImportOptions
) -> tuple[np.ndarray | None, list[str]]:
    """The union of the scan's masks, and the names of the structures in it."""
    if not (files := [(ScanFiles(source, mask.files), mask.name) for mask in draft.masks]):
        return None, []
    marks = Marks(files, options.frame, READER_VERSION)
    structures = marks.structures(options.structure)
    return marks.region(scan, structures), structures


def _unused(masks: tuple[Item, ...], cause: str) -> str:
    """One bad mask costs them all, since part of a region would pass for the whole."""
    if masks[1:]:
        return f"its {len(masks)} masks are not used, because of {cause}"
    name = masks[0].name
    return f"its mask {name} is not used, because {cause.removeprefix(f'{name}: ')}"
