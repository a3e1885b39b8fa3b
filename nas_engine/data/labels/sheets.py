"""Applying label sheets to scans. Every row is used, or skipped with a reason."""

from dataclasses import dataclass, field

from nas_engine.data import limits
from nas_engine.data.discovery import Found, Item
from nas_engine.data.drafts import Draft, Report
from nas_engine.data.labels.columns import Columns, check_chosen, is_heading, map_columns
from nas_engine.data.labels.names import NameIndex, plain_number, split_mentioned, split_named
from nas_engine.data.labels.tables import Table, read_tables
from nas_engine.data.manifest import SplitName
from nas_engine.data.messages import naming, some
from nas_engine.data.options import ImportOptions, is_declined
from nas_engine.data.sources import Source
from nas_engine.errors import InputError

_NO_VALUE = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-1"}
# Not "NA" or "None": those are real class names.
_NO_LABEL = {"", "?", "n/a", "#n/a", "nan", "#ref!", "#value!", "#name?", "#div/0!"}
# The class that a published sheet format means by raising none of its flags.
_UNFLAGGED: dict[tuple[str, ...], str] = {("melanoma", "seborrheic_keratosis"): "nevus"}


@dataclass
class Sheets:
    """What the sheets said, by the name of the scan."""

    drafts: dict[str, Draft] = field(default_factory=dict)
    contradicted: dict[str, str] = field(default_factory=dict)  # scan -> cause
    files: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    mapping: dict[str, str] = field(default_factory=dict)
    has_labels: bool = False


def load_tables(
    source: Source, names: list[str], options: ImportOptions, report: Report
) -> dict[str, list[Table]]:
    wanted = (options.sheet or "").casefold()
    tables = {}
    for name in names:
        if wanted and not f"/{name.casefold()}".endswith(f"/{wanted}"):
            report.skip(name, "it is not the chosen label sheet")
            continue
        # A sheet that cannot be read stops the import: it may hold the patient ids.
        with naming(name):
            limits.SHEET_BYTES.check(source.size(name))
            tables[name] = read_tables(
                name, source.read(name), lambda cell: is_heading(cell, options)
            )
        if not tables[name]:
            report.skip(name, "the sheet is empty")
    if wanted not in ("", "none") and not tables:
        raise InputError(f"there is no sheet called '{options.sheet}' among: {some(names)}.")
    check_chosen([table for tabs in tables.values() for table in tabs], options)
    return tables


def apply_sheets(
    tables: dict[str, list[Table]], found: Found, options: ImportOptions, report: Report
) -> Sheets:
    sheets = Sheets()
    if not tables:
        return sheets
    scans = NameIndex(found.scans)
    mapped = []
    for file, tabs in tables.items():
        for table in tabs:
            with naming(table.name):
                columns = map_columns(table, scans, options)
            if columns:
                mapped.append((table, columns))
                sheets.files += [] if file in sheets.files else [file]
            elif not table.rows:
                report.skip(table.name, "it has no rows under its header")
            else:
                listed = some(table.columns, 12)
                report.general.append(
                    f"{table.name}: skipped, because none of its columns ({listed}) names the "
                    "scans. If one should, choose it as the file column."
                )
    masks = NameIndex(found.masks)
    splits = [split_mentioned(table.name.rpartition("/")[2]) for table, _ in mapped]
    if len(set(splits) - {None}) < 2:  # train.csv means a split only beside a test.csv or val.csv
        splits = [None] * len(mapped)
    for table, columns in mapped:
        _describe(sheets, table, columns, report)
    by_folder = "group_column" not in sheets.mapping and not is_declined(options.group_column)
    for (table, columns), split in zip(mapped, splits, strict=True):
        _Rows(table, columns, split, by_folder, scans, masks, options, report).apply(sheets)
    return sheets


def _describe(sheets: Sheets, table: Table, columns: Columns, report: Report) -> None:
    sheets.columns += [column for column in table.columns if column not in sheets.columns]
    sheets.mapping |= {f"{role}_column": column for role, column in columns.roles.items()}
    sheets.has_labels |= "label" in columns.roles or bool(columns.flags)
    if columns.flags:
        report.general.append(
            f"{table.name}: the classes come from the 0/1 columns {some(columns.flags, 12)}. "
            "If those are not the classes, choose the label column, or type none to use folders."
        )
    if columns.withheld:
        report.general.append(
            f"{table.name}: not kept, since they identify people: {some(columns.withheld)}."
        )


@dataclass
class _Rows:
    table: Table
    columns: Columns
    split: SplitName | None
    folders_are_patients: bool
    scans: NameIndex
    masks: NameIndex
    options: ImportOptions
    report: Report

    def apply(self, sheets: Sheets) -> None:
        seen: dict[str, int] = {}
        for number, cells in self.table.rows:
            row = dict(zip(self.table.columns, cells, strict=True))
            where = f"{self.table.name}, row {number}"
            for item in self._items(self._cell(row, "file"), where):
                draft = self._draft(item, row, where)
                earlier = sheets.drafts.setdefault(item.name, draft)
                clash = None if earlier is draft else _merge(earlier, draft)
                if clash and item.name not in seen:
                    raise InputError(
                        f"{where} gives {item.name} another {clash} than another sheet does. "
                        "Choose one label sheet in the import options."
                    )
                if clash:
                    rows = f"rows {seen[item.name]} and {number} of {self.table.name}"
                    sheets.contradicted[item.name] = f"{rows} disagree on its {clash}"
                elif item.name in seen:
                    self.report.skip(where, f"it repeats row {seen[item.name]}")
                seen.setdefault(item.name, number)

    def _cell(self, row: dict[str, str], role: str) -> str:
        return row[self.columns.roles[role]] if role in self.columns.roles else ""

    def _items(self, name: str, where: str) -> list[Item]:
        try:
            items = self.scans.find(name) if name else []
        except InputError as error:
            self.report.skip(where, f"'{name}' is ambiguous: {error}")
            return []
        if not items:
            self.report.skip(
                where, f"there is no scan called '{name}'" if name else "it names no scan"
            )
        return items

    def _draft(self, item: Item, row: dict[str, str], where: str) -> Draft:
        with naming(where):
            return Draft(
                item=item,
                label=self._label(row),
                group=self._group(row, item),
                split=self._split(self._cell(row, "split")),
                mask=self._mask(self._cell(row, "mask"), item, where),
                slices=_slices(self._cell(row, "first_slice"), self._cell(row, "last_slice")),
                extra={column: row[column] for column in self.columns.kept if row[column]},
            )

    def _group(self, row: dict[str, str], item: Item) -> str | None:
        if (group := self._cell(row, "group")).casefold() not in _NO_VALUE:
            return group
        second = self.columns.second_group
        if second and row[second].casefold() not in _NO_VALUE:
            return f"{second} {row[second]}"
        # A row that labels a whole folder describes one patient, whatever its column is called.
        name = self._cell(row, "file")
        return name if self.folders_are_patients and self.scans.is_folder(name, item) else None

    def _label(self, row: dict[str, str]) -> str:
        if not (flags := self.columns.flags):
            label = self._cell(row, "label")
            return "" if label.casefold() in _NO_LABEL else label
        if not any(row[flag] for flag in flags):
            return ""
        unflagged = _UNFLAGGED.get(tuple(sorted(map(str.lower, flags))), "none of these")
        return next((flag for flag in flags if plain_number(row[flag]) == "1"), unflagged)

    def _split(self, text: str) -> SplitName | None:
        if text.casefold() in _NO_VALUE or self.options.replaces_given_split:
            return self.split
        if split := split_named(text):
            return split
        raise InputError(
            f"the split '{text}' is not train, val or test. Correct it, or set the split column "
            "to none to draw a new split."
        )

    def _mask(self, name: str, item: Item, where: str) -> Item | None:
        if name.casefold() in _NO_VALUE:
            return None
        try:
            found = self.masks.find(name) or self.scans.find(name)
        except InputError:
            found = []
        if len(found) == 1 and found[0] != item:
            return found[0]
        self.report.remark(where, f"the mask '{name}' does not name exactly one other file")
        return None


def _slices(first: str, last: str) -> tuple[int, int] | None:
    if {first.casefold(), last.casefold()} <= _NO_VALUE:
        return None
    texts = map(plain_number, (first, last))
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 10]
    if len(numbers) < 2 or not 1 <= numbers[0] <= numbers[1]:
        raise InputError(f"'{first}' to '{last}' is not a range of slices, counted from 1")
    return numbers[0], numbers[1]


def _merge(earlier: Draft, later: Draft) -> str | None:
    """Fill the gaps in `earlier`. Returns what the two disagree on, if anything."""
    for name in ("label", "group", "split", "mask", "slices"):
        old, new = getattr(earlier, name), getattr(later, name)
        if old and new and spelling_key(str(old)) != spelling_key(str(new)):
            return name
        setattr(earlier, name, old or new)
    earlier.extra = later.extra | earlier.extra
    return None


def spelling_key(text: str) -> str:
    """Equal for two ways of typing the same class or id."""
    return plain_number(text).casefold()
