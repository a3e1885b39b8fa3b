"""Combining sheets, folders and headers into one label, patient and mask for each scan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.labels.bundles import as_one, bundled
from nas_engine.data.labels.classes import settle_labels
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.headings import in_words
from nas_engine.data.labels.kinds import Kinds, choose_kinds, kinds_by_name, wants_several
from nas_engine.data.labels.levels import Layout
from nas_engine.data.labels.pairing import attach_masks
from nas_engine.data.labels.patients import settle_patients
from nas_engine.data.labels.rows import Sheets
from nas_engine.data.labels.sheets import Tables, apply_sheets, load_tables
from nas_engine.data.options import ImportOptions
from nas_engine.data.readers.discovery import Found
from nas_engine.data.readers.items import Item
from nas_engine.data.readers.sources import Source


@dataclass
class Labelled:
    """The scans that have a label, and how it was found."""

    drafts: list[Draft]
    sheets: Sheets = field(default_factory=Sheets)
    kinds: Kinds = field(default_factory=lambda: Kinds({}, []))
    labels_from: str = ""
    patients_from: str = ""


def label_scans(
    source: Source, found: Found, added: Sequence[Path], options: ImportOptions, report: Report
) -> Labelled:
    tables = load_tables(source, found.sheets, added, options, report)
    found = _unstacked_if_named(found, tables)
    sheets = apply_sheets(tables, found, options, report)
    named_masks = {mask.name for draft in sheets.drafts.values() for mask in draft.masks}
    scans = [item for item in found.scans if item.name not in named_masks]
    if not (scans := _wanted(scans, options, report)):
        raise InputError("it holds no scans.")
    drafts = [sheets.drafts.get(item.name) or Draft(item) for item in scans]
    layout = Layout(scans, (options.class_folder, options.patient_folder))
    classes = settle_labels(drafts, layout, sheets, options)
    for draft, split in zip(drafts, layout.splits, strict=True):
        draft.split = draft.split or split
        draft.label = "" if draft.name in sheets.rejected else draft.label
    _split_by_lists(drafts, sheets, report)
    patients_from = settle_patients(drafts, layout, classes, sheets, options, report)
    masks = [mask for mask in found.masks if mask.name not in named_masks]
    if wants_several(options):
        joined, kinds = _joined(drafts, masks, options, report)
        labelled, _ = _labelled(joined, sheets, report)
    else:
        labelled, unlabelled = _labelled(drafts, sheets, report)
        labelled, kinds = choose_kinds(labelled, kinds_by_name(labelled), options, report)
        attach_masks(labelled + unlabelled, masks, kinds.chosen, report)
    labels_from = in_words(sheets.label_column) if sheets.label_column else "class folders"
    return Labelled(labelled, sheets, kinds, labels_from, patients_from)


def _joined(
    drafts: list[Draft], masks: list[Item], options: ImportOptions, report: Report
) -> tuple[list[Draft], Kinds]:
    """One scan for each study that has every kind. A sheet need name only one of its files."""
    found = kinds_by_name(drafts)
    by_name = {draft.name: kind or "" for draft, kind in zip(drafts, found, strict=True)}
    drafts, kinds = choose_kinds(drafts, found, options, report)
    attach_masks(drafts, masks, kinds.chosen, report)
    bundles, joined = bundled(drafts, by_name, kinds.chosen), []
    for name, cause in bundles.lacking.items():
        report.warn(
            f"{name}: skipped, because {cause}", "Skipped, because a kind of scan is missing"
        )
    for bundle in bundles.whole:
        if lead := as_one(bundle):
            joined.append(lead)
        else:
            report.skip(bundle[0].name, f"its label or split is not that of {bundle[1].name}")
    return joined, kinds


def _unstacked_if_named(found: Found, tables: Tables) -> Found:
    """A sheet that names several files of one DICOM series labels slices, not the volume."""
    if not any(item.parts for item in found.scans):
        return found
    sheets = (table for tabs in tables.values() for table in tabs if table.columns[1:])
    rows = (cells for table in sheets for _, cells in table.head + table.rows)
    cells = {cell.replace("\\", "/") for row in rows for cell in row if not cell.isdigit()}

    def is_named(file: str) -> bool:
        parts = file.split("/")
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        return any(ending in cells or ending.rpartition(".")[0] in cells for ending in endings)

    scans = []
    for item in found.scans:
        if item.is_series and sum(map(is_named, item.parts)) > 1:
            scans += [replace(item, name=file, parts=(), is_heavy=False) for file in item.parts]
        else:
            scans.append(item)
    return replace(found, scans=scans)


def _wanted(scans: list[Item], options: ImportOptions, report: Report) -> list[Item]:
    text = (options.path_contains or "").casefold()
    for item in scans:
        if text not in item.name.casefold():
            report.skip(item.name, f"its path does not contain '{options.path_contains}'")
    return [item for item in scans if text in item.name.casefold()]


def _split_by_lists(drafts: list[Draft], sheets: Sheets, report: Report) -> None:
    """Plain lists of files are of use only as train.csv and test.csv, to scans with no split."""
    waiting = {draft.name: draft for draft in drafts if draft.label and not draft.split}
    for sheet in sheets.lists:
        named: list[Draft] = []
        for name in sheet.values("file") if sheet.split and waiting else ():
            with suppress(InputError):
                named += [waiting[item.name] for item in sheet.find(name) if item.name in waiting]
        if both := [draft.name for draft in named if draft.split not in (None, sheet.split)]:
            raise InputError(f"{sheet.table.name} and another list both name {some(both, 3)}.")
        for draft in named:
            draft.split = sheet.split
        if named:
            sheets.files += [] if sheet.file in sheets.files else [sheet.file]
        else:
            report.note(f"{sheet.table.name}: skipped, because it only lists files.")


def _labelled(
    drafts: list[Draft], sheets: Sheets, report: Report
) -> tuple[list[Draft], list[Draft]]:
    """Those with a label, and those without, which go in the report."""
    unlabelled = [draft for draft in drafts if not draft.label]
    for draft in unlabelled:
        if cause := sheets.rejected.get(draft.name):
            report.skip(draft.name, cause, "Skipped, because their rows disagree or cannot be used")
        elif not sheets.label_column:
            report.skip(draft.name, "it is not in a class folder")
        elif draft.name in sheets.drafts:
            report.skip(draft.name, "its row in the sheet has no label")
        else:
            report.skip(draft.name, "the label sheet has no row for it")
    return [draft for draft in drafts if draft.label], unlabelled
