"""Telling which mask is whose, from headers and from the names of folders and files."""

import re
from collections import defaultdict
from typing import NamedTuple

from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.kind_names import kind_in, kind_in_path, without_kind
from nas_engine.data.labels.vocabulary import CONTAINER
from nas_engine.data.readers.discovery import without_extension
from nas_engine.data.readers.items import Item
from nas_engine.data.readers.mask_names import MASK_FOLDER, MASK_IN_NAME

_IMAGE_IN_NAME = re.compile(r"(^|[ _.-])(image|img|scan)$|^(image|img|volume|slice)[ _.-]", re.I)
_FINAL_NUMBER = re.compile(r"[ _.-]?\d{1,2}$")
_MOST_KINDS = 12
_FINAL_WORD = re.compile(r"(?<=\d)[ _.-]+(?!(?:left|right|l|r|od|os|cc|mlo)$)[a-z]+$")


class _Keys(NamedTuple):
    """What a scan and its mask may have in common, from the surest to the loosest."""

    header: str
    path: str
    stem: str
    study_path: str  # without the kind of scan
    study_stem: str
    start: str  # without a last word, such as the phase or the organ
    folder: str


def pair_masks(scans: list[Item], masks: list[Item]) -> dict[str, list[Item]]:
    """The masks that point at each scan, by the name of the scan."""
    pairs: dict[str, list[Item]] = {}
    if not masks:
        return pairs
    scan_keys = [(scan, _keys(scan, is_mask=False)) for scan in scans]
    folders = {keys.folder for _, keys in scan_keys}
    waiting = [(mask, _keys(mask, is_mask=True)) for mask in masks]
    for rule, rule_name in enumerate(_Keys._fields):
        owners = defaultdict(list)
        for scan, keys in scan_keys if waiting else ():
            owners[keys[rule]].append((scan, keys))
        taken, unclaimed = set(pairs), []
        for mask, keys in waiting:
            found = owners.get(keys[rule], []) if keys[rule] else []
            is_meant = len(found) <= _MOST_KINDS and _fits([k for _, k in found], keys, rule_name)
            # masks/tumour/7.png is not for images/normal/7.png.
            is_bound = keys.folder and keys.folder in folders and rule_name != "header"
            found = (
                [pair for pair in found if not is_bound or pair[1].folder == keys.folder]
                if is_meant
                else []
            )
            free = [scan for scan, _ in found if scan.name not in taken]
            for scan in free:
                pairs.setdefault(scan.name, []).append(mask)
            if not free:
                unclaimed.append((mask, keys))
        waiting = unclaimed
    return pairs


def _fits(scans: list[_Keys], mask: _Keys, rule: str) -> bool:
    """Whether these are one scan, or differ in nothing but their kind, and can be the mask's."""
    if rule == "folder":  # a folder's only scan, 7.png, does not take 8_mask.png
        stems = {mask.stem, *(scan.stem for scan in scans)}
        return len(scans) == 1 and len({re.sub(r"\d+", "0", stem) for stem in stems}) == len(stems)
    studies, paths = {scan.study_path for scan in scans}, {scan.path for scan in scans}
    return len(studies) == 1 and len(paths) == len(scans)


def _keys(item: Item, is_mask: bool) -> _Keys:
    *folders, stem = without_extension(item.name).casefold().split("/")
    if is_mask:
        stem = MASK_IN_NAME.sub("", stem)
    stem = "" if CONTAINER.fullmatch(stem) else _IMAGE_IN_NAME.sub("", stem)
    # Of T1_masks, the kind still tells.
    folders = [(kind_in(f) or "").casefold() if MASK_FOLDER.fullmatch(f) else f for f in folders]
    kept = [folder for folder in folders if folder and not CONTAINER.fullmatch(folder)]
    study = stem if is_mask else without_kind(stem)  # ct_mask is not the PET scan's
    return _Keys(
        header=(item.of_scan or "") if is_mask else item.name,
        path="/".join([*kept, stem]),
        stem=stem,
        study_path="/".join(filter(None, [*(kept if is_mask else map(without_kind, kept)), study])),
        study_stem=study,
        start=stem if is_mask and kind_in(stem) else _FINAL_WORD.sub("", stem),
        folder="/".join(kept),
    )


def are_one_region(masks: list[Item]) -> bool:
    """Whether they are numbered lesions, as 1_mask and 1_mask_2 are, or named structures."""
    if all(mask.structures for mask in masks):
        return True
    return len({_FINAL_NUMBER.sub("", without_extension(mask.name)) for mask in masks}) == 1


def attach_masks(drafts: list[Draft], masks: list[Item], kinds: list[str], report: Report) -> None:
    """Give each scan that the sheet gave no mask the ones that are named after it."""
    pairs = pair_masks([draft.item for draft in drafts], masks)
    used: set[str] = set()
    for draft in drafts:
        found = [] if draft.mask else pairs.get(draft.name, [])
        if found and are_one_region(found):
            draft.add_masks(found)
            used.update(mask.name for mask in found)
        elif found:
            names = some(mask.name for mask in found)
            report.remark(
                draft.name,
                f"it has several masks ({names}); name one in a mask column",
                "Scans with several masks, none of which is used",
            )
    strays = []
    for mask in (mask for mask in masks if mask.name not in used):
        if kinds and kind_in_path(mask.name) not in (None, *kinds):
            report.skip(mask.name, "it is the mask of another kind of scan")
        else:
            strays.append(mask.name)
            report.skip(mask.name, "it is named like a mask, but is not the one mask of any scan")
    if len(strays) > len(used):
        report.warn(
            f"Files named like masks match no scan: {some(strays, 3)}. If they are scans, rename "
            "them; if they are masks, name them in a mask column."
        )
