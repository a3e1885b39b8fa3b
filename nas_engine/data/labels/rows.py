"""Applying the rows of label sheets to scans. Every row is used, or skipped with a reason."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from nas_engine.core.errors import InputError
from nas_engine.data.findings import Report
from nas_engine.data.labels.columns import Columns
from nas_engine.data.labels.drafts import Draft
from nas_engine.data.labels.headings import heading_key
from nas_engine.data.labels.kind_names import kind_in_path
from nas_engine.data.labels.marks import findings_label
from nas_engine.data.labels.names import Ambiguous, NameIndex, is_own_name
from nas_engine.data.labels.spelling import (
    NO_VALUE,
    plain_number,
    spelling_key,
    split_mentioned,
    split_named,
)
from nas_engine.data.labels.tables import Table
from nas_engine.data.manifest import SplitName
from nas_engine.data.options import ImportOptions
from nas_engine.data.questions import Choice, Question, commonest
from nas_engine.data.readers.items import Item
from nas_engine.tasks.findings import NO_FINDING

# Not "NA" or "None": those are real class names.
_NO_LABEL = {"", "?", "n/a", "#n/a", "nan", "#ref!", "#value!", "#name?", "#div/0!"}
# The class that a published sheet format means by raising none of its flags.
_UNFLAGGED: dict[tuple[str, ...], str] = {("melanoma", "seborrheic_keratosis"): "nevus"}
_OVERLONG = "it has more cells than the header; put quotes around a value that holds the separator"
_BAD_ROWS = "Rows of a sheet that cannot be used, and whose scans are left out"
_MOST_NAMESAKES = 20
_PATIENT_NAME = re.compile(r"(?:patient|subject|participant)s?(?:full)?name")

Cells = dict[str, str]


@dataclass(frozen=True)
class Sheet:
    """A table that names scans. `split` is the one that its own name gives."""

    file: str
    table: Table
    columns: Columns
    split: SplitName | None = None

    def cell(self, row: Cells, role: str) -> str:
        return row[self.columns.roles[role]] if role in self.columns.roles else ""

    def values(self, role: str) -> list[str]:
        return self.table.values(self.columns.roles[role]) if role in self.columns.roles else []

    @cached_property
    def labels(self) -> list[str]:
        if not (flags := self.columns.flags):
            labels = self.values("label") or [""] * len(self.table.rows)
            return ["" if label.casefold() in _NO_LABEL else label for label in labels]
        rows = zip(*map(self.table.values, flags), strict=True)
        if empty := self.columns.empty_findings:
            return [findings_label(flags, cells, empty) for cells in rows]
        unflagged = _UNFLAGGED.get(tuple(sorted(map(str.lower, flags))), NO_FINDING)

        def label(cells: tuple[str, ...]) -> str:
            raised = (flag for flag, c in zip(flags, cells, strict=True) if plain_number(c) == "1")
            return ("|".join(raised) or unflagged) if any(cells) else ""

        return list(map(label, rows))

    def find(self, name: str, row: Cells | None = None) -> list[Item]:
        """Where a name fits several scans, the row's other cells or this sheet's place choose."""
        index = self.columns.index
        try:
            return index.find(name) if name else []
        except Ambiguous as error:
            for role in ("group", "split", "label") if row else ():
                with suppress(InputError):
                    if len(found := index.find(f"{self.cell(row or {}, role)}/{name}")) == 1:
                        return found
            if found := self._among(error.items) if len(error.items) <= _MOST_NAMESAKES else []:
                return found
            raise

    def _among(self, items: list[Item]) -> list[Item]:
        near = [item for item in items if item.name.startswith(f"{self.file.rpartition('/')[0]}/")]
        if len(near) != 1 and self.split:
            near = [item for item in items if split_mentioned(item.name) == self.split]
        if len(near) == 1:
            return near
        # They may be one patient's two eyes, or PET and CT.
        is_patient = self.columns.roles["file"] == self.columns.roles.get("group")
        are_kinds = len({kind_in_path(item.name) for item in items} - {None}) == len(items)
        return items if is_patient or are_kinds else []


@dataclass
class Sheets:
    """What the sheets said, by the name of the scan."""

    drafts: dict[str, Draft] = field(default_factory=dict)
    rejected: dict[str, str] = field(default_factory=dict)  # scan -> cause
    shared_rows: dict[str, str] = field(default_factory=dict)  # scan -> its row's folder or id
    files: list[str] = field(default_factory=list)
    lists: list[Sheet] = field(default_factory=list)  # that hold nothing but names
    unmatched: list[Table] = field(default_factory=list)  # that name none of the scans
    columns: list[str] = field(default_factory=list)
    mapping: dict[str, str] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)

    @property
    def label_column(self) -> str | None:
        """As the option of that name would give it."""
        return self.mapping.get("label_column") or ", ".join(self.flags) or None


def apply_rows(
    sheets: list[Sheet],
    said: Sheets,
    masks: list[NameIndex],
    options: ImportOptions,
    report: Report,
) -> None:
    """`masks` are the indexes in which to look for a named mask, in turn."""
    origins: dict[str, list[Sheet]] = {}
    for sheet in sheets:
        _Rows(sheet, said, origins, masks, options, report).apply(sheets)


@dataclass
class _Rows:
    sheet: Sheet
    said: Sheets
    origins: dict[str, list[Sheet]]  # the sheets that have described each scan so far
    masks: list[NameIndex]
    options: ImportOptions
    report: Report
    seen: dict[str, int] = field(default_factory=dict)  # scan -> its first row in this sheet
    folders: dict[str, tuple[int, list[Item]]] = field(default_factory=dict)

    def apply(self, sheets: list[Sheet]) -> None:
        table, faults = self.sheet.table, []
        self._check_splits()
        for number, cells in table.overlong:
            self._reject(number, dict(zip(table.columns, cells, strict=True)), _OVERLONG)
        for (number, cells), label in zip(table.rows, self.sheet.labels, strict=True):
            row = dict(zip(table.columns, cells, strict=True))
            try:
                drafts = [
                    self._draft(item, row, label, number) for item in self._items(row, number)
                ]
            except InputError as error:
                faults.append(f"{self._where(number)}: {error}")
                self._reject(number, row, str(error))
                continue
            for draft in drafts:
                self._add(draft, number, sheets)
        for _, (first, *others) in self.folders.values():
            if cause := self.said.rejected.get(first.name):
                self.said.rejected |= {item.name: cause for item in others}
        if len(faults) > max(1, len(table.rows) / 2):
            raise InputError(f"{faults[0]}. Most of its rows have such a fault.")

    def _where(self, number: int) -> str:
        return f"{self.sheet.table.name}, row {number}"

    def _check_splits(self) -> None:
        given = [text for text in self.sheet.values("split") if text.casefold() not in NO_VALUE]
        odd = sum(count for text, count in Counter(given).items() if not split_named(text))
        if odd > len(given) / 2 and not self.options.replaces_given_split:
            raise Question(
                f"the split column of {self.sheet.table.name} should say train, val or test, but "
                f"holds {commonest(given)}. Correct the sheet, or draw a new split.",
                [Choice.of("Draw a new split.", split_column="none")],
            )

    def _reject(self, number: int, row: Cells, cause: str) -> None:
        self.report.warn(f"{self._where(number)}: skipped, because {cause}", _BAD_ROWS)
        with suppress(InputError):
            for item in self.sheet.find(self.sheet.cell(row, "file"), row):
                self.said.rejected[item.name] = f"{self._where(number)} cannot be used"

    def _items(self, row: Cells, number: int) -> list[Item]:
        name = self.sheet.cell(row, "file")
        try:
            items = self.sheet.find(name, row)
        except InputError as error:
            topic = "Skipped rows whose name fits several scans"
            self.report.skip(self._where(number), f"'{name}' is ambiguous: {error}", topic)
            return []
        if not items:
            cause = f"there is no scan called '{name}'" if name else "it names no scan"
            self.report.skip(self._where(number), cause, "Skipped rows that name no scan")
        # A further row for a whole folder says the same of each scan in it, so one will do.
        if items[1:] and self.folders.setdefault(name, (number, items))[0] != number:
            return items[:1]
        for item in items:
            if name != item.name and not is_own_name(name, item):
                self.said.shared_rows[item.name] = name
        return items

    def _draft(self, item: Item, row: Cells, label: str, number: int) -> Draft:
        cell = self.sheet.cell
        # Like a DICOM id, a name is only compared, and never stored.
        columns = (
            c for c in self.sheet.columns.withheld if _PATIENT_NAME.fullmatch(heading_key(c))
        )
        person = spelling_key(row[column]) if (column := next(columns, None)) else None
        draft = Draft(
            item=replace(item, patient=person) if person and not item.patient else item,
            label=label,
            group=self._group(row),
            split=self._split(cell(row, "split")),
            slices=_slices(cell(row, "first_slice"), cell(row, "last_slice")),
            extra={column: row[column] for column in self.sheet.columns.kept if row[column]},
        )
        if (masks := cell(row, "mask")).casefold() not in NO_VALUE:
            draft.add_masks(self._masks(masks, item, number))
        return draft

    def _add(self, draft: Draft, number: int, sheets: list[Sheet]) -> None:
        earlier = self.said.drafts.setdefault(draft.name, draft)
        masks_before = len(earlier.masks)
        clash = None if earlier is draft else _merge(earlier, draft)
        if draft.name not in self.seen:
            if clash:
                raise self._which_sheet(earlier, draft, clash, number, sheets)
            self.seen[draft.name] = number
            self.origins.setdefault(draft.name, []).append(self.sheet)
        elif clash:
            rows = f"rows {self.seen[draft.name]} and {number} of {self.sheet.table.name}"
            self.said.rejected[draft.name] = f"{rows} disagree on its {clash}"
        elif len(earlier.masks) == masks_before:
            self.report.skip(self._where(number), f"it repeats row {self.seen[draft.name]}")

    def _which_sheet(
        self, earlier: Draft, later: Draft, role: str, number: int, sheets: list[Sheet]
    ) -> Question:
        others = self.origins[later.name]
        rivals = [next((s for s in others if role in s.columns.roles), others[0]), self.sheet]
        headings = [sheet.columns.roles.get(role, "") for sheet in rivals]
        choices = []
        for sheet, rival, heading in zip(rivals, rivals[::-1], headings, strict=True):
            values = commonest(sheet.labels if role == "label" else sheet.values(role))
            files = (each.table.name for each in sheets if each is not rival)
            if all(headings) and headings[0] != headings[1]:
                options = {f"{role}_column": heading}
            else:
                options = {"sheet": ", ".join(files)}
            choices.append(Choice(text=f"{sheet.table.name}: {values}", options=options))
        return Question(
            f"{self._where(number)} gives {later.name} the {role} '{getattr(later, role)}', but "
            f"{rivals[0].table.name} gives it '{getattr(earlier, role)}'. Choose one label sheet.",
            choices,
        )

    def _group(self, row: Cells) -> str | None:
        if (group := self.sheet.cell(row, "group")).casefold() not in NO_VALUE:
            return group
        second = self.sheet.columns.second_group
        if second and row[second].casefold() not in NO_VALUE:
            return f"{second} {row[second]}"
        return None

    def _split(self, text: str) -> SplitName | None:
        if text.casefold() in NO_VALUE:
            return self.sheet.split
        if (split := split_named(text)) or self.options.replaces_given_split:
            return split
        raise InputError(f"the split '{text}' is not train, val or test")

    def _masks(self, cell: str, item: Item, number: int) -> list[Item]:
        found = [self._mask(cell, item)]
        if found == [None]:
            found = [self._mask(name.strip(), item) for name in re.split("[;|,]", cell)]
        if None in found:
            text = f"the mask '{cell}' does not name exactly one other file"
            self.report.remark(self._where(number), text)
            return []
        return [mask for mask in found if mask]

    def _mask(self, name: str, item: Item) -> Item | None:
        with suppress(InputError):
            found = next(filter(None, (index.find(name) for index in self.masks)), [])
            if len(found) == 1 and found[0] != item:
                return found[0]
        return None


def _slices(first: str, last: str) -> tuple[int, int] | None:
    if {first.casefold(), last.casefold()} <= NO_VALUE:
        return None
    texts = map(plain_number, (first, last))
    numbers = [int(text) for text in texts if text.isdecimal() and len(text) < 10]
    if len(numbers) < 2 or not 1 <= numbers[0] <= numbers[1]:
        raise InputError(
            f"'{first[:20]}' to '{last[:20]}' is not a range of slices, counted from 1"
        )
    return numbers[0], numbers[1]


def _merge(earlier: Draft, later: Draft) -> str | None:
    """Fill the gaps in `earlier`. Returns what the two disagree on, if anything."""
    for name in ("label", "group", "split", "slices"):
        old, new = getattr(earlier, name), getattr(later, name)
        if old and new and spelling_key(str(old)) != spelling_key(str(new)):
            return name
        setattr(earlier, name, old or new)
    earlier.add_masks(list(later.masks))  # a scan has a row for each of its lesions
    earlier.extra = later.extra | earlier.extra
    return None
