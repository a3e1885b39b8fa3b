"""Combining sheets, folders and headers into one label, patient and mask for each scan."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

from nas_engine.data import limits
from nas_engine.data.discovery import Found, Item
from nas_engine.data.drafts import Draft, Report
from nas_engine.data.labels.columns import names_patients
from nas_engine.data.labels.folders import Place, pair_masks, places
from nas_engine.data.labels.names import plain_number
from nas_engine.data.labels.sheets import Sheets, apply_sheets, load_tables, spelling_key
from nas_engine.data.labels.tables import Table
from nas_engine.data.manifest import number_groups
from nas_engine.data.messages import some
from nas_engine.data.options import ImportOptions, is_declined
from nas_engine.data.sources import Source
from nas_engine.data.splits import joined
from nas_engine.errors import InputError

_FEWEST_PATIENTS = 3
_CODE = re.compile(r"-?\d+|true|false|yes|no")


def label_scans(
    source: Source, found: Found, options: ImportOptions, report: Report
) -> tuple[list[Draft], Sheets]:
    tables = load_tables(source, found.sheets, options, report)
    found = _unstacked_if_named(found, tables)
    found = replace(found, scans=_wanted(found.scans, options, report))
    sheets = apply_sheets(tables, found, options, report)
    named_masks = {draft.mask.name: draft.mask for draft in sheets.drafts.values() if draft.mask}
    scans = [item for item in found.scans if item.name not in named_masks]
    if not scans:
        raise InputError("it holds no scans.")
    drafts = [sheets.drafts.get(item.name) or Draft(item) for item in scans]
    located = places(scans)
    if not sheets.has_labels:
        _label_by_folder(drafts, located, sheets)
    if not any(draft.split for draft in drafts):
        for draft, place in zip(drafts, located, strict=True):
            draft.split = place.split
    if "group_column" not in sheets.mapping and not is_declined(options.group_column):
        _infer_groups(drafts, [] if sheets.has_labels else located, report)
    _attach_masks(drafts, [mask for mask in found.masks if mask.name not in named_masks], report)
    _unify(drafts, "group")
    if not options.group_column and not names_patients(sheets.mapping.get("group_column", "")):
        _join_by_header(drafts, options, report)
    return _labelled(drafts, sheets, report), sheets


def _unstacked_if_named(found: Found, tables: dict[str, list[Table]]) -> Found:
    """A sheet that names several files of one DICOM series labels slices, not the volume."""
    if not any(item.parts for item in found.scans):
        return found
    rows = (cells for tabs in tables.values() for table in tabs for _, cells in table.rows)
    cells = {cell.replace("\\", "/") for row in rows for cell in row if not cell.isdigit()}

    def is_named(file: str) -> bool:
        parts = file.split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        return any(ending in cells or ending.rpartition(".")[0] in cells for ending in endings)

    scans = []
    for item in found.scans:
        is_series = item.parts and not item.name.lower().endswith((".hdr", ".hdr.gz"))
        if is_series and sum(map(is_named, item.parts)) > 1:
            scans += [Item(file, patient=item.patient) for file in item.parts]
        else:
            scans.append(item)
    return replace(found, scans=scans)


def _wanted(scans: list[Item], options: ImportOptions, report: Report) -> list[Item]:
    text = (options.path_contains or "").casefold()
    for item in scans:
        if text not in item.name.casefold():
            report.skip(item.name, f"its path does not contain '{options.path_contains}'")
    return [item for item in scans if text in item.name.casefold()]


def _label_by_folder(drafts: list[Draft], located: list[Place], sheets: Sheets) -> None:
    folders = {place.label for place in located} - {""}
    # A sheet that describes each folder as one scan or patient shows that they are not classes.
    are_patients = len(folders) == len(drafts) or folders <= {draft.group for draft in drafts}
    if sheets.files and (len(folders) < 2 or are_patients):
        raise InputError(
            f"{some(sheets.files)} has no column that is clearly the label. Choose the label "
            f"column from: {some(sheets.columns, 30)}. Each scan needs exactly one class."
        )
    if not folders:
        raise InputError(
            "it has no labels. Put the scans in two or more class folders, or add a labels.csv "
            "with a file and a label column."
        )
    for draft, place in zip(drafts, located, strict=True):
        draft.label = place.label


def _infer_groups(drafts: list[Draft], located: list[Place], report: Report) -> None:
    """Without a patient column, use DICOM's patient id or the folders inside each class."""
    patients = dict.fromkeys(draft.item.patient for draft in drafts if draft.item.patient)
    if len(patients) > 1:  # some anonymisers give everyone the same id
        numbers = {patient: f"patient {number}" for number, patient in enumerate(patients, 1)}
        for draft in drafts:
            draft.group = numbers.get(draft.item.patient or "", draft.group)
        return
    inside = defaultdict(set)
    for place in located:
        if place.label and place.subfolder:
            inside[place.label].add(place.subfolder)
    if inside and max(map(len, inside.values())) >= _FEWEST_PATIENTS:
        for draft, place in zip(drafts, located, strict=True):
            draft.group = draft.group or place.subfolder
        report.general.append(
            "The folders inside each class are taken to be patients. If they are not, set the "
            "patient column to none."
        )


def _join_by_header(drafts: list[Draft], options: ImportOptions, report: Report) -> None:
    """Before a split is drawn, make one patient of the studies that share a DICOM patient id."""
    firsts: dict[str, int] = {}
    links = [
        (firsts.setdefault(draft.item.patient, at), at)
        for at, draft in enumerate(drafts)
        if draft.item.patient and draft.group
    ]
    is_given = any(draft.split for draft in drafts) and not options.replaces_given_split
    if is_given or len(firsts) < _FEWEST_PATIENTS:  # anonymisers may give everyone the same id
        return
    before = number_groups([draft.group for draft in drafts])
    names: dict[int, str | None] = {}
    for draft, number in zip(drafts, joined(before, links), strict=True):
        draft.group = names.setdefault(number, draft.group)
    if len(names) < len(set(before)):
        report.general.append(
            "Lesions or studies with the same DICOM patient id are taken to be one patient. If "
            "they are not, choose the patient column."
        )


def _attach_masks(drafts: list[Draft], masks: list[Item], report: Report) -> None:
    pairs = pair_masks([draft.item for draft in drafts], masks)
    used = set()
    for draft in drafts:
        found = pairs.get(draft.name, [])
        if draft.mask is None and len(found) == 1:
            draft.mask = found[0]
            used.add(found[0].name)
        elif draft.mask is None and found:
            names = some(mask.name for mask in found)
            report.remark(draft.name, f"it has several masks ({names}); name one in a mask column")
    strays = [mask.name for mask in masks if mask.name not in used]
    for name in strays:
        report.skip(name, "it is named like a mask, but is not the one mask of any scan")
    if len(strays) > len(used):
        report.general.append(
            f"Files named like masks match no scan: {some(strays, 3)}. If they are scans, rename "
            "them; if they are masks, name them in a mask column."
        )


def _labelled(drafts: list[Draft], sheets: Sheets, report: Report) -> list[Draft]:
    kept = []
    for draft in drafts:
        if draft.name in sheets.contradicted:
            report.skip(draft.name, sheets.contradicted[draft.name])
        elif draft.label:
            kept.append(draft)
        elif not sheets.has_labels:
            report.skip(draft.name, "it is not in a class folder")
        elif draft.name in sheets.drafts:
            report.skip(draft.name, "its row in the sheet has no label")
        else:
            report.skip(draft.name, "the label sheet has no row for it")
    return kept


def _unify(drafts: list[Draft], attribute: str) -> list[list[str]]:
    """Give each value its commonest spelling. Returns the spellings that were merged."""
    spellings = defaultdict(list)
    counts = Counter(value for draft in drafts if (value := getattr(draft, attribute)))
    for value in sorted(counts, key=lambda value: (-counts[value], value.swapcase())):
        spellings[spelling_key(value)].append(value)
    usual = {value: plain_number(same[0]) for same in spellings.values() for value in same}
    for draft in drafts:
        setattr(draft, attribute, usual.get(getattr(draft, attribute)))
    return [same for same in spellings.values() if len(same) > 1]


def _missing_labels(labels: set[str], renames: dict[str, str], report: Report) -> dict[str, str]:
    """R and SQL write NA and NULL for no value, but among words they can be classes too."""
    others = labels - {"na", "null"}
    doubtful = sorted(labels - others - set(renames))
    are_codes = len(others) > 1 and all(map(_CODE.fullmatch, others))
    for label in map(str.upper, doubtful):
        report.general.append(
            f"'{label}' is taken to mean no label. If it is a class, give it a name in the renames."
            if are_codes
            else f"'{label}' is taken to be a class. If it means no label, rename it to nothing."
        )
    return dict.fromkeys(doubtful, "") if are_codes else {}


def rename_classes(
    drafts: list[Draft], options: ImportOptions, report: Report
) -> tuple[list[Draft], dict[str, int]]:
    """Apply the user's renames. Also returns the classes as they were, with their counts."""
    for same in _unify(drafts, "label"):
        report.general.append(f"These spellings are taken to be one class: {some(same)}.")
    original = dict(sorted(Counter(draft.label for draft in drafts).items()))
    renames = {spelling_key(old): new for old, new in options.class_renames.items()}
    known = set(map(spelling_key, original))
    if unknown := [old for old in options.class_renames if spelling_key(old) not in known]:
        raise InputError(
            f"there is no class '{unknown[0]}' to rename. The classes are {some(original, 30)}."
        )
    renames = _missing_labels(known, renames, report) | renames
    for draft in drafts:
        label = renames.get(spelling_key(draft.label), draft.label)
        if not label:
            report.skip(draft.name, f"the class '{draft.label}' was left out")
        draft.label = label
    drafts = [draft for draft in drafts if draft.label]
    _unify(drafts, "label")
    limits.CLASSES.check(len({draft.label for draft in drafts}))
    return drafts, original
