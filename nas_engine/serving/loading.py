"""From what a person sent to the network's input, with a record of what was used of it."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.labels.pairing import are_one_region
from nas_engine.data.messages import naming
from nas_engine.data.preparing.framing import Loaded, Request
from nas_engine.data.preparing.recipe import Recipe
from nas_engine.data.readers.items import Item
from nas_engine.data.readers.reading import ScanFiles, open_scan
from nas_engine.data.readers.regions import NamedFiles
from nas_engine.serving.contents import Contents, holds_files, open_contents
from nas_engine.serving.predictor import Predictor
from nas_engine.serving.region import Region, Used

FILES_NAMED = 5


@dataclass(frozen=True)
class Input:
    loaded: Loaded
    used: Used

    @classmethod
    def of(cls, loaded: Loaded, recipe: Recipe, region: Region, mask_name: str) -> Self:
        notes = region.mask_notes(recipe, mask_name)
        return cls(loaded, region.used(recipe, mask_name)).with_notes(notes)

    def predicted_by(self, predictor: Predictor, anyway: bool = False) -> dict[str, Any]:
        return predictor.predict(self.loaded, anyway) | {"used": self.used}

    def with_notes(self, notes: list[str]) -> Self:
        return replace(self, loaded=replace(self.loaded, notes=(*self.loaded.notes, *notes)))


def load_one(
    recipe: Recipe,
    scan: Path,
    region: Region,
    mask: Path | None = None,
    name: str | None = None,
    mask_name: str | None = None,
    is_upload: bool = False,
) -> Input:
    """A file, or a folder or zip with one scan in it. The names are those that the user knows."""
    name, mask_name = name or scan.name, mask_name or (mask.name if mask else "")
    with ExitStack() as stack:
        with naming(name):
            contents = holds_files(scan) and stack.enter_context(open_contents(scan, recipe))
        if not contents:
            loaded = recipe.load(
                scan, mask, region.box, region.slices, name, mask_name, region.structure, is_upload
            )
            return Input.of(loaded, recipe, region, mask_name)
        with naming(mask_name):
            given = (
                [(stack.enter_context(open_scan(mask, True, is_upload)), mask_name)] if mask else []
            )
        with naming(name):
            return load_only_scan(recipe, contents, region, given)


def load_only_scan(
    recipe: Recipe, contents: Contents, region: Region, masks: Sequence[NamedFiles] = ()
) -> Input:
    """The other files of the folder or zip are named in the notes."""
    # A damaged file may be the very scan that was meant.
    for name in contents.damaged:
        raise InputError(f"{name}: {contents.refused[name]}")
    reasons = [f"{name}: {cause}" for name, cause in sorted(contents.refused.items())]
    if not contents.scans:
        raise InputError(f"it holds no scan that can be used. {some(reasons, 2)}".strip())
    if len(contents.scans) > 1:
        names = some(scan.name for scan in contents.scans)
        raise InputError(f"it holds {len(contents.scans):,} scans ({names}); give one at a time")
    notes = [f"not used: {reason}" for reason in reasons[:FILES_NAMED]]
    if others := sorted(contents.refused)[FILES_NAMED:] + sorted(contents.skipped):
        notes.append(f"not used: {some(others)}")
    return load_item(recipe, contents, contents.scans[0], region, masks).with_notes(notes)


def load_item(
    recipe: Recipe, contents: Contents, scan: Item, region: Region, masks: Sequence[NamedFiles] = ()
) -> Input:
    """One scan of a folder or zip. Unless a mask is given, it takes the one beside it.

    A refusal leaves the scan's name to the caller, since the user may know it by its zip's.
    """
    masks = masks or _masks_beside(recipe, contents, scan)
    files, mask_name = masks[0] if masks else (None, "")
    recipe.check_given(files is not None, region.box is not None, region.slices is not None)
    request = Request(
        ScanFiles(contents.source, scan.files),
        scan.name,
        files,
        mask_name,
        region.box,
        region.slices,
        is_new=True,
        more_masks=tuple(masks[1:]),
        structure=region.structure,
        other_kinds=tuple(_named(contents, contents.other_kinds.get(scan.name, []))),
    )
    try:
        return Input.of(recipe.render(request), recipe, region, some(name for _, name in masks))
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{scan.name}: ")) from None


def _masks_beside(recipe: Recipe, contents: Contents, scan: Item) -> list[NamedFiles]:
    masks = contents.masks.get(scan.name, [])
    if recipe.uses_mask and masks and not are_one_region(masks):
        names = some(mask.name for mask in masks)
        raise InputError(f"it has {len(masks)} masks ({names}); give one")
    return _named(contents, masks)


def _named(contents: Contents, items: list[Item]) -> list[NamedFiles]:
    return [(ScanFiles(contents.source, item.files), item.name) for item in items]
