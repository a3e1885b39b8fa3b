"""Sorting a folder or zip that was sent for prediction, so that every file is accounted for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.core.parallel import in_parallel
from nas_engine.data.labels.bundles import bundled
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.kinds import kind_among
from nas_engine.data.labels.pairing import pair_masks
from nas_engine.data.messages import DAMAGED
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.data.readers.discovery import discover
from nas_engine.data.readers.items import Item
from nas_engine.data.readers.masks import marked
from nas_engine.data.readers.medmnist import Arrays
from nas_engine.data.readers.reading import ScanFiles, open_source
from nas_engine.data.readers.sources import Source, is_zip

LONE_MASK = "it is a mask, by its name and its pixels, and no scan here is named to match it"
# The Finder adds this folder while it zips. Nobody chose to send what is in it.
ADDED_BY_MACOS = "__MACOSX/"
FEW_SHADES = 16


@dataclass
class Contents:
    source: Source
    scans: list[Item]
    # By the name of their scan.
    masks: dict[str, list[Item]] = field(default_factory=dict)
    other_kinds: dict[str, list[Item]] = field(default_factory=dict)
    # The reason by file name: for what should have had an answer, and for what needs none.
    refused: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    def of_one(self, scan: Item) -> "Contents":
        """With only what goes with that scan."""
        masks, kinds = (
            {scan.name: each[scan.name]} if scan.name in each else {}
            for each in (self.masks, self.other_kinds)
        )
        return Contents(self.source, [scan], masks, kinds)

    @property
    def damaged(self) -> list[str]:
        return [name for name, cause in self.refused.items() if cause.endswith(DAMAGED)]

    @property
    def is_one_scan(self) -> bool:
        """Whether one answer can stand for it all. A DICOM export often holds stray files."""
        if len(self.scans) != 1 or self.damaged or isinstance(self.source, Arrays):
            return False
        return bool(self.scans[0].parts) or not self.refused


def holds_files(path: Path) -> bool:
    return path.is_dir() or is_zip(path)


@contextmanager
def open_contents(path: Path, recipe: Recipe) -> Iterator[Contents]:
    with open_source(path) as source:
        if isinstance(source, Arrays):
            yield Contents(source, [Item(name) for name, _, _ in source.labelled()])
        else:
            yield _sorted(source, recipe)


def _sorted(source: Source, recipe: Recipe) -> Contents:
    listing = source.listing()
    found = discover(source, listing.names, stack_dicom=recipe.volumes)
    # A mask that the model will use is checked when it is read.
    wanted = _paired(pair_masks(found.scans, found.masks)) if recipe.uses_mask else set()
    misnamed = _scans_among(source, [mask for mask in found.masks if mask not in wanted], recipe)
    scans = sorted([*found.scans, *misnamed], key=lambda scan: scan.name)
    masks = [mask for mask in found.masks if mask not in misnamed]
    pairs = pair_masks(scans, masks)
    refused = dict(listing.refused + found.refused)
    refused |= {mask.name: LONE_MASK for mask in set(masks) - _paired(pairs)}
    hidden = (name for name in listing.clutter if not name.startswith(ADDED_BY_MACOS))
    skipped = dict.fromkeys(hidden, "it is a hidden or system file")
    skipped |= dict.fromkeys(found.sheets, "it is a sheet, not a scan")
    contents = Contents(source, scans, pairs, refused=refused, skipped=skipped)
    return (
        _joined(contents, [kind.name for kind in recipe.kinds])
        if recipe.has_several_kinds
        else contents
    )


def _joined(contents: Contents, wanted: list[str]) -> Contents:
    """Each study's scans as one, which goes by its first kind's name and has the first mask."""
    kinds = {scan.name: kind for scan in contents.scans if (kind := kind_among(scan, wanted))}
    bundles = bundled([Draft(s) for s in contents.scans if s.name in kinds], kinds, wanted)
    unnamed = f"its name and header do not say that it is {' or '.join(wanted)}"
    contents.refused |= {s.name: unnamed for s in contents.scans if s.name not in kinds}
    contents.refused |= bundles.lacking
    masks, contents.masks = contents.masks, {}
    contents.scans = [lead.item for lead, *_ in bundles.whole]
    for bundle in bundles.whole:
        contents.other_kinds[bundle[0].name] = [other.item for other in bundle[1:]]
        if first := next((masks[each.name] for each in bundle if each.name in masks), None):
            contents.masks[bundle[0].name] = first
    spare = _paired(masks) - _paired(contents.masks)
    contents.skipped |= {mask.name: "it is a mask that is not needed" for mask in spare}
    return contents


def _paired(pairs: dict[str, list[Item]]) -> set[Item]:
    return {mask for masks in pairs.values() for mask in masks}


def _scans_among(source: Source, named_as_masks: list[Item], recipe: Recipe) -> set[Item]:
    """A name proves nothing: `seg4` may be a segment of the liver, and `GT` someone's initials."""
    verdicts = in_parallel(
        lambda item: _is_mask(source, item, recipe.frame), named_as_masks, recipe.volumes
    )
    return {item for item, is_mask in zip(named_as_masks, verdicts, strict=True) if not is_mask}


def _is_mask(source: Source, item: Item, frame: int | None) -> bool:
    if item.structures:
        return True
    try:
        read = ScanFiles(source, item.files).read(frame, as_mask=True)
        if read.is_blank:
            return True
        region = marked(read)
    except InputError:
        return False  # Predicting on it then gives an answer, or the reader's reason.
    # A scan that is mostly black passes `marked` too, but its lit part is not flat.
    values = read.pixels[..., 0] if read.pixels.shape[-1] == 1 else read.pixels.sum(-1)
    if read.is_lossy:
        return bool(np.mean(values[values > 0.1 * values.max()] > 0.9 * values.max()) > 0.5)
    is_flat = (values[..., 1:] == values[..., :-1])[region[..., 1:]]
    return 2 * is_flat.sum() > is_flat.size or len(np.unique(values[region])) <= FEW_SHADES
