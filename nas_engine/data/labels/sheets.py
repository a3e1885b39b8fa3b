"""Choosing the sheets that describe the scans, and setting templates and file lists aside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.findings import Report
from nas_engine.data.labels.columns import check_chosen, lacks_header, map_columns
from nas_engine.data.labels.headings import is_heading
from nas_engine.data.labels.names import NameIndex
from nas_engine.data.labels.rows import Sheet, Sheets, apply_rows
from nas_engine.data.labels.spelling import spelling_key, split_mentioned
from nas_engine.data.labels.tables import Table, read_tables
from nas_engine.data.messages import naming
from nas_engine.data.options import ImportOptions, is_declined, listed
from nas_engine.data.questions import Choice, Question
from nas_engine.data.readers.discovery import Found
from nas_engine.data.readers.sources import Folder, Source

_TAB = re.compile(r" \(tab [^,]*\)")
_SUBMISSION = re.compile(r"submi(?:ssion|t)", re.I)
_TEMPLATE = re.compile(r"template|sample|example|placeholder|dummy|predict", re.I)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?|true|false")

Tables = Mapping[str, list[Table]]  # by the name of their file


def load_tables(
    source: Source, names: list[str], added: Sequence[Path], options: ImportOptions, report: Report
) -> Tables:
    """An added sheet takes the place of any that has its file name."""
    places: dict[str, Source] = {}
    for name in names:
        if any(_is_called(name, path.name) for path in added):
            report.note(f"{name}: skipped, because a sheet of that name was added in its place.")
        else:
            places[name] = source
    places |= {path.name: Folder(path.parent) for path in added}
    wanted = _wanted(list(places), _TAB.sub("", options.sheet or ""))
    tables = {}
    for name, place in places.items():
        if name not in wanted:
            report.skip(name, "it is not the chosen label sheet")
            continue
        # A sheet that cannot be read stops the import: it may hold the patient ids.
        with naming(name):
            limits.SHEET_BYTES.check(place.size(name))
            tables[name] = read_tables(name, place.read(name), lambda c: is_heading(c, options))
        if tabs := [tab for tab in tables[name] if tab.name in listed(options.sheet)]:
            tables[name] = tabs
        if not tables[name]:
            report.skip(name, "the sheet is empty")
    return tables


def _is_called(path: str, name: str) -> bool:
    return f"/{path.casefold()}".endswith(f"/{name.casefold()}")


def _wanted(names: list[str], chosen: str) -> list[str]:
    if not chosen:
        return names
    if is_declined(chosen):
        return []
    if whole := [name for name in names if _is_called(name, chosen)]:
        return [chosen] if chosen in whole else whole
    wanted = []
    for asked in listed(chosen):
        if not (found := [name for name in names if _is_called(name, asked)]):
            raise InputError(f"there is no sheet called '{asked}' among: {some(names)}.")
        wanted += [asked] if asked in found else found
    return wanted


def apply_sheets(tables: Tables, found: Found, options: ImportOptions, report: Report) -> Sheets:
    said = Sheets()
    if not tables:
        check_chosen([], options)
        return said
    scans, masks = NameIndex(found.scans), NameIndex(found.masks)
    sheets = _mapped(tables, found, scans, said, options, report)
    sheets = _without_templates(_without_chance_flags(sheets), options, report)
    sides = [split_mentioned(sheet.table.name.rpartition("/")[2]) for sheet in sheets]
    if len(set(sides) - {None}) >= 2:  # train.csv means a split only beside a test or val sheet
        sheets = [replace(sheet, split=side) for sheet, side in zip(sheets, sides, strict=True)]
    said.lists = [sheet for sheet in sheets if len(sheet.table.columns) == 1]
    sheets = [sheet for sheet in sheets if len(sheet.table.columns) > 1]
    for sheet in sheets:
        _describe(said, sheet, report)
    apply_rows(sheets, said, [masks, scans], options, report)
    return said


def _mapped(
    tables: Tables,
    found: Found,
    scans: NameIndex,
    said: Sheets,
    options: ImportOptions,
    report: Report,
) -> list[Sheet]:
    read = [
        (file, table.without_header() if lacks_header(table, scans, options) else table)
        for file, tabs in tables.items()
        for table in tabs
    ]
    check_chosen([table for _, table in read], options)
    files = NameIndex(found.scans + found.masks) if found.masks else scans
    sheets = []
    for file, table in read:
        if columns := map_columns(table, scans, files, options):
            sheets.append(Sheet(file, table, columns))
        elif not table.rows:
            report.skip(table.name, "it has no rows under its header")
        else:
            said.unmatched.append(table)
            report.warn(
                f"{table.name}: skipped, because none of its columns ({some(table.columns, 12)}) "
                "names the scans. If one should, choose it as the file column.",
                topic="Sheets that name none of the scans",
            )
    return sheets


def _without_chance_flags(sheets: list[Sheet]) -> list[Sheet]:
    """Findings that exclude each other in a small sheet may overlap in its larger sister."""

    def checked(sheet: Sheet) -> Sheet:
        flags = sheet.columns.flags
        sisters = (other for other in sheets if set(flags) <= set(other.table.columns))
        if not flags or all(other.columns.has_labels for other in sisters):
            return sheet
        columns = replace(sheet.columns, flags=[], kept=sheet.columns.kept + flags)
        return replace(sheet, columns=columns)

    return list(map(checked, sheets))


def _without_templates(sheets: list[Sheet], options: ImportOptions, report: Report) -> list[Sheet]:
    """A competition's template gives each test scan one placeholder where its label would be."""
    if options.sheet:
        return sheets
    classes = [set(map(spelling_key, filter(None, sheet.labels))) for sheet in sheets]
    labelled = {sheet.file for sheet, own in zip(sheets, classes, strict=True) if len(own) > 1}
    kept = []
    for sheet, own in zip(sheets, classes, strict=True):
        name = sheet.table.name.rpartition("/")[2]
        has_rival = bool(labelled - {sheet.file})
        is_constant = len(own) <= 1 and all(map(_NUMBER.fullmatch, own))
        # One sheet for each class, such as positive_samples.csv, is no template.
        has_sister = any(len(other) == 1 and other != own for other in classes)
        is_blank_form = is_constant and sheet.columns.has_labels and not has_sister
        if (_SUBMISSION.search(name) and (has_rival or len(own) <= 1)) or (
            _TEMPLATE.search(name) and is_blank_form
        ):
            report.note(
                f"{sheet.table.name}: skipped, because it is a submission template. Its values "
                "are placeholders, not labels."
            )
            continue
        if own and is_constant and has_rival:
            raise _is_it_a_template(sheet, sheets)
        kept.append(sheet)
    return kept


def _is_it_a_template(sheet: Sheet, sheets: list[Sheet]) -> Question:
    files = list(dict.fromkeys(other.file for other in sheets))
    others = [file for file in files if file != sheet.file]
    return Question(
        f"{sheet.table.name} gives all its {len(sheet.table.rows):,} rows the label "
        f"'{next(filter(None, sheet.labels))}', as a submission template would. Are they true?",
        [
            Choice.of("They are placeholders: do not use this sheet.", sheet=", ".join(others)),
            Choice.of("They are true labels.", sheet=", ".join(files)),
        ],
    )


def _describe(said: Sheets, sheet: Sheet, report: Report) -> None:
    table, columns = sheet.table, sheet.columns
    said.files += [] if sheet.file in said.files else [sheet.file]
    said.columns += [column for column in table.columns if column not in said.columns]
    said.mapping |= {f"{role}_column": column for role, column in columns.roles.items()}
    said.flags = said.flags or columns.flags
    if not table.head:
        report.note(f"{table.name}: it has no header row, so its columns are known by number.")
    if columns.flags and not columns.empty_findings:
        report.note(
            f"{table.name}: the classes come from the 0/1 columns {some(columns.flags, 12)}. "
            "If those are not the classes, choose the label column, or type none to use folders."
        )
    if columns.withheld:
        report.note(
            f"{table.name}: not kept, since they identify people: {some(columns.withheld)}."
        )
