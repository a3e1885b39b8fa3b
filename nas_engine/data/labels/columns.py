"""Telling which column of a sheet holds what."""

import re
from contextlib import suppress
from dataclasses import dataclass

from nas_engine.core.errors import InputError
from nas_engine.core.wording import some
from nas_engine.data.labels import headings
from nas_engine.data.labels.headings import heading_key, is_heading
from nas_engine.data.labels.marks import holds_marks
from nas_engine.data.labels.names import NameIndex
from nas_engine.data.labels.spelling import plain_number, split_named
from nas_engine.data.labels.tables import Table
from nas_engine.data.labels.vocabulary import is_covariate
from nas_engine.data.options import ImportOptions, is_listed, listed
from nas_engine.data.questions import Choice, Question, commonest

_ROWS_SAMPLED = 300
_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")


@dataclass(frozen=True)
class Columns:
    roles: dict[str, str]  # role -> column
    index: NameIndex  # finds the scans that the file column names
    flags: list[str]  # one-hot class columns, where there is no label column
    second_group: str | None  # lesion ids, for the rows that have no patient id
    kept: list[str]
    withheld: list[str]  # columns that would identify a person
    # Where each of `flags` is a finding of its own: what an empty cell means.
    empty_findings: str | None = None

    @property
    def has_labels(self) -> bool:
        return "label" in self.roles or bool(self.flags)


def check_chosen(tables: list[Table], options: ImportOptions) -> None:
    """A column that the user asked for must be in some sheet."""
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    known = f"The columns are {some(columns, 30)}" if columns else "It has no label sheet"
    for shared in listed(options.shared_columns):
        if not any(is_listed(shared, column) for column in columns):
            raise InputError(f"there is no column called '{shared}' to share. {known}.")
    for role in headings.ROLES:
        name = headings.chosen(options, role)
        if not name or headings.called(name, ["none", *columns]):
            continue
        if not (role == "label" and headings.chosen_flags(options, columns)):
            raise InputError(f"there is no column called '{name}'. {known}.")


def lacks_header(table: Table, scans: NameIndex, options: ImportOptions) -> bool:
    """Whether the supposed header names a scan, as the rows under it do."""
    for at, cell in enumerate(table.head[-1][1]):
        below = [cells[at] for _, cells in table.rows[:_ROWS_SAMPLED]]
        if is_heading(cell, options) or len(set(below)) <= len(below) / 2:
            continue
        # A first row whose scan is missing still looks like the rows under it.
        is_alike = _shape(cell) in map(_shape, below) and any(map(str.isdigit, cell))
        if (is_alike and scans.count_named(below)) or scans.count_named([cell]):
            return not any(is_heading(other, options) for other in _unique_cells(table))
    return False


def _shape(cell: str) -> str:
    return "".join(letter for letter in cell if not letter.isdigit())


def _unique_cells(table: Table) -> list[str]:
    """The header's cells that recur in no row. A class may be called `case` or `lesion`."""
    header = table.head[-1][1]
    return [cell for at, cell in enumerate(header) if all(r[at] != cell for _, r in table.rows)]


def map_columns(
    table: Table, scans: NameIndex, files: NameIndex, options: ImportOptions
) -> Columns | None:
    """None for a sheet that names none of the scans. `files` finds masks too."""
    index, file_column = scans, _file_column(table, scans, options)
    if file_column is None and table.head:
        index = scans.by_part
        file_column = _file_column(table, index, options)
    if file_column is None:
        return None
    roles = {"file": file_column}
    for role in headings.ROLES[1:]:
        if column := _column_for(role, table, files, options):
            roles[role] = column
    if ("first_slice" in roles) != ("last_slice" in roles):
        raise InputError(
            f"{table.name}: it needs both a first slice and a last slice column, or neither"
        )
    if not table.head:
        roles = _roles_by_values(table, roles, options)
    rest = [column for column in table.columns if column not in roles.values()]
    flags, is_multi_label = headings.chosen_flags(options, rest), options.task == "multi-label"
    if is_multi_label and "label" in roles and holds_marks(table.values(roles["label"])):
        flags = [roles.pop("label")]
    if "label" not in roles and not options.label_column and not options.class_folder:
        flags = finding_columns(table, rest) if is_multi_label else _flags(table, rest)
    if twice := next(filter(table.is_ambiguous, [file_column, *flags]), None):
        raise InputError(f"{table.name}: it has two columns called '{twice}'. Rename one.")
    rest = [column for column in rest if column not in flags]
    personal = filter(headings.names_a_person, rest)
    withheld = [column for column in personal if not is_listed(column, options.shared_columns)]
    kept = [column for column in rest if column not in withheld]
    lesions = (column for column in kept if headings.rank_as("group", column) == 1)
    second_group = None if options.group_column else next(lesions, None)
    empty_findings = (options.empty_findings or "unknown") if is_multi_label else None
    return Columns(roles, index, flags, second_group, kept, withheld, empty_findings)


def _column_for(role: str, table: Table, files: NameIndex, options: ImportOptions) -> str | None:
    if role == "label" and options.class_folder and not options.label_column:
        return None
    for rank, columns in enumerate(headings.tiers(role, table.columns, options)):
        if role == "split" and rank:  # `dataset` may as well name a hospital, and `fold` a number
            columns = [column for column in columns if any(map(split_named, table.values(column)))]
        if role == "mask" and rank:  # `mask_area` holds numbers
            columns = [c for c in columns if files.count_named(_texts(_sample(table, c)))]
        if len(set(columns)) > 1:
            raise _which_column(role, table, columns)
        if len(columns) > 1:
            raise InputError(f"{table.name}: it has two columns called '{columns[0]}'. Rename one.")
        if columns and (role == "label" or any(table.values(columns[0]))):
            return columns[0]
    return None


def _which_column(role: str, table: Table, columns: list[str]) -> Question:
    title = str(ImportOptions.model_fields[f"{role}_column"].title).lower()
    return Question(
        f"in {table.name}, the columns {some(columns)} could each be the {title}. Which is it?",
        (
            Choice.of(f"{column}: {commonest(table.values(column))}", **{f"{role}_column": column})
            for column in columns
        ),
    )


def _roles_by_values(table: Table, roles: dict[str, str], options: ImportOptions) -> dict[str, str]:
    """Without headings, a column of train and test is the split, and a lone other the label."""
    rest = [column for column in table.columns if column not in roles.values()]
    splits = [column for column in rest if all(map(split_named, table.values(column)))]
    if len(splits) == 1 and not options.split_column:
        roles = roles | {"split": splits[0]}
    rest = [column for column in rest if column not in splits]
    is_open = not options.label_column and not options.class_folder
    if len(rest) == 1 and is_open and could_be_classes(table.values(rest[0]), fewest=1):
        roles = roles | {"label": rest[0]}
    return roles


def could_be_classes(values: list[str], fewest: int = 2) -> bool:
    """Few values, most of which recur. Joined findings count one by one."""
    given = [value for value in values if value]
    distinct = {part for value in set(given) for part in value.replace(";", "|").split("|")}
    most = min(50, max(2, len(given) / 2.5))
    return fewest <= len(distinct) <= most and not any("://" in value for value in distinct)


def _sample(table: Table, column: str) -> list[str]:
    return table.values(column)[:: max(1, len(table.rows) // _ROWS_SAMPLED)]


def _file_column(table: Table, index: NameIndex, options: ImportOptions) -> str | None:
    """The most telling heading among the columns whose values do name scans."""
    tiers = _file_candidates(table, options)
    # A large sheet may describe only a few uploaded scans, which a sample would miss.
    for values in (lambda column: _sample(table, column), table.values):
        hits = {column: index.count_named(values(column)) for tier in tiers for column in tier}
        if best := max(hits.values(), default=0):
            good = ([column for column in tier if hits[column] >= best / 2] for tier in tiers)
            return _only_file_column(table, next(filter(None, good)), index)
    return None


def _only_file_column(table: Table, columns: list[str], index: NameIndex) -> str:
    """Columns that name different files in one row, such as two eyes', leave a choice."""

    def named(column: str) -> set[str]:
        names: set[str] = set()
        for value in filter(None, _sample(table, column)):
            with suppress(InputError):
                names.update(item.name for item in index.find(value))
        return names

    first = named(columns[0]) if columns[1:] else set()
    if rivals := [column for column in columns[1:] if first and first.isdisjoint(named(column))]:
        raise _which_column("file", table, [columns[0], *rivals])
    return columns[0]


def _file_candidates(table: Table, options: ImportOptions) -> list[list[str]]:
    """Numbers match numbered files by chance, so they count only under the best heading."""
    named = headings.tiers("file", table.columns, options)
    if options.file_column:
        return named
    ids = [column for column in table.columns if heading_key(column) in ("id", "name")]
    ids += [column for tier in headings.tiers("group", table.columns, options) for column in tier]
    # Such as BraTS21ID: an id under a name of its own, if it is the first column.
    ids += [c for c in table.columns[:1] if c not in ids and heading_key(c).endswith("id")]
    ids = [c for c in ids if not any(named) or _texts(table.values(c))]
    others = [
        column
        for column in table.columns
        if not is_heading(column, options)
        and headings.rank_as("mask", column) is None
        and len(_texts(table.values(column))) > len(table.rows) / 2
    ]
    if not table.head:
        return [others, table.columns[:1]]
    return [*named, *([column] for column in ids), others]


def _texts(values: list[str]) -> set[str]:
    return {value for value in values if value and not _NUMBER.fullmatch(value)}


def finding_columns(table: Table, columns: list[str]) -> list[str]:
    return [c for c in columns if not is_covariate(c) and holds_marks(table.values(c))]


def _flags(table: Table, columns: list[str]) -> list[str]:
    """Columns of 0 and 1 of which no row sets two. Sample weights and sexes are not classes."""
    raised = {}
    for column in columns:
        values = [plain_number(value) for value in table.values(column)]
        if not set(values) <= {"0", "1", "-1", ""} or not any(values):
            continue
        if "-1" in values:  # a finding of its own, marked uncertain in some rows
            return []
        if "weight" not in heading_key(column):
            raised[column] = [value == "1" for value in values]
    if len(raised) < 2 or all(map(is_covariate, raised)) or not table.head:
        return []
    return [] if any(sum(row) > 1 for row in zip(*raised.values(), strict=True)) else list(raised)
