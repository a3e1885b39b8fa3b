"""Telling which column of a sheet holds what."""

import re
from dataclasses import dataclass

from nas_engine.data.labels.names import NameIndex, plain_number, split_named
from nas_engine.data.labels.tables import Table
from nas_engine.data.messages import some
from nas_engine.data.options import ImportOptions
from nas_engine.errors import InputError

# For each role, headings from the most to the least telling, without case or punctuation.
_HEADINGS = {
    "file": [
        r"(image|img|scan|file|dicom|nifti)?(file)?(path|filename)|(image|img|scan)?file",
        r"(image|img|scan|photo|picture|isic|file)(id|name|index)?|(series|folder)(id|name)?",
    ],
    "label": [
        r"labels?|class|class(name|label)|target",
        r"diagnosis|dx|category|outcome|finding|pathology|groundtruth|benignmalignant|classid",
    ],
    "group": [
        r"(patient|pat|pt|subject|participant)(id|no|nr|number|code)|patient|subject|pid|mrn",
        r"(lesion|case|study|group)(id|no|nr|number)|lesion|case",
    ],
    "split": [r"split|subset|partition|(data|train(val)?test)split", r"set|dataset|phase|fold"],
    "mask": [r"(mask|segmentation|seg|roi)(file)?(path|name)?"],
    "first_slice": [r"(first|start|min|from)slice|slice(first|start|min|from)"],
    "last_slice": [r"(last|end|stop|max|to)slice|slice(last|end|stop|max|to)"],
}
_PATTERNS = {role: [re.compile(tier) for tier in tiers] for role, tiers in _HEADINGS.items()}
_IDENTITY = re.compile(
    r"(patients?|pat|pt|subject|participant)?"
    r"((first|last|middle|maiden|full|given|family|sur|fore)?name|dob|ssn|mrn|tel|mobile)"
    r"|.*(birth|address|phone|email|postcode|postalcode|zipcode).*"
)
_ROWS_SAMPLED = 300


@dataclass(frozen=True)
class Columns:
    roles: dict[str, str]  # role -> column
    flags: list[str]  # one-hot class columns, where there is no label column
    second_group: str | None  # lesion ids, for the rows that have no patient id
    kept: list[str]
    withheld: list[str]  # columns that would identify a person


def _key(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def names_patients(heading: str) -> bool:
    """As against lesions or studies, of which a patient may have several."""
    return bool(_PATTERNS["group"][0].fullmatch(_key(heading)))


def _chosen(options: ImportOptions, role: str) -> str | None:
    return getattr(options, f"{role}_column") or None


def is_heading(cell: str, options: ImportOptions) -> bool:
    key = _key(cell)
    if key in ("", "none"):
        return False
    return key == "id" or any(
        key == _key(_chosen(options, role) or "") or any(tier.fullmatch(key) for tier in tiers)
        for role, tiers in _PATTERNS.items()
    )


def check_chosen(tables: list[Table], options: ImportOptions) -> None:
    """A column that the user asked for must be in some sheet."""
    columns = list(dict.fromkeys(column for table in tables for column in table.columns))
    for role in _PATTERNS:
        chosen = _chosen(options, role)
        if chosen and _key(chosen) not in {"none", *map(_key, columns)}:
            listed = f"The columns are {some(columns, 30)}" if columns else "It has no label sheet"
            raise InputError(f"there is no column called '{chosen}'. {listed}.")


def map_columns(table: Table, index: NameIndex, options: ImportOptions) -> Columns | None:
    """None for a sheet that names none of the scans."""
    file_column = _file_column(table, index, options)
    first = file_column or table.columns[0]
    if not is_heading(first, options) and _matches([first], index):
        raise InputError("it has no header row. Add one that names the columns: file, label.")
    if file_column is None:
        return None
    roles = {"file": file_column}
    for role in _PATTERNS:
        if role != "file" and (column := _column_for(role, table, options)):
            roles[role] = column
    if ("first_slice" in roles) != ("last_slice" in roles):
        raise InputError("it needs both a first slice and a last slice column, or neither")
    rest = [column for column in table.columns if column not in roles.values()]
    flags = [] if "label" in roles or options.label_column else _flags(table, rest)
    if twice := next(filter(table.is_ambiguous, [file_column, *flags]), None):
        raise InputError(f"it has two columns called '{twice}'. Rename or delete one.")
    rest = [column for column in rest if column not in flags]
    withheld = [column for column in rest if _IDENTITY.fullmatch(_key(column))]
    kept = [column for column in rest if column not in withheld]
    lesions = (column for column in kept if _PATTERNS["group"][1].fullmatch(_key(column)))
    second_group = None if options.group_column else next(lesions, None)
    return Columns(roles, flags, second_group, kept, withheld)


def _tiers(role: str, table: Table, options: ImportOptions) -> list[list[str]]:
    if chosen := _chosen(options, role):
        exact = [column for column in table.columns if column == chosen]
        return [exact or [column for column in table.columns if _key(column) == _key(chosen)]]
    return [
        [column for column in table.columns if tier.fullmatch(_key(column))]
        for tier in _PATTERNS[role]
    ]


def _column_for(role: str, table: Table, options: ImportOptions) -> str | None:
    for rank, columns in enumerate(_tiers(role, table, options)):
        if role == "split" and rank:  # `dataset` may as well name a hospital, and `fold` a number
            columns = [column for column in columns if any(map(split_named, table.values(column)))]
        if len(columns) > 1:
            raise InputError(
                f"the columns {some(columns)} could each be the {role.replace('_', ' ')} column. "
                "Choose one in the import options, or rename the others."
            )
        if columns and (role == "label" or any(table.values(columns[0]))):
            return columns[0]
    return None


def _file_column(table: Table, index: NameIndex, options: ImportOptions) -> str | None:
    """The most telling heading among the columns whose values do name scans."""
    candidates = _file_candidates(table, options)
    step = max(1, len(table.rows) // _ROWS_SAMPLED)
    for stride in dict.fromkeys((step, 1)):  # a large sheet may describe only a few uploaded scans
        hits = {column: _matches(table.values(column)[::stride], index) for column in candidates}
        if best := max(hits.values(), default=0):
            return next(column for column in candidates if hits[column] >= best / 2)
    return None


def _file_candidates(table: Table, options: ImportOptions) -> list[str]:
    """Numbers match numbered files by chance, so they count only under the best heading."""
    named = [column for tier in _tiers("file", table, options) for column in tier]
    if options.file_column:
        return named
    ids = [column for column in table.columns if _key(column) in ("id", "name")]
    ids += [column for tier in _tiers("group", table, options) for column in tier]
    others = [column for column in table.columns if not is_heading(column, options)]
    return [
        *named,
        *(column for column in ids if not named or _texts(table.values(column))),
        *(column for column in others if len(_texts(table.values(column))) > len(table.rows) / 2),
    ]


def _texts(values: list[str]) -> set[str]:
    return {value for value in values if value and not plain_number(value).isdigit()}


def _matches(values: list[str], index: NameIndex) -> int:
    count = 0
    for value in filter(None, values):
        try:
            count += bool(index.find(value))
        except InputError:
            count += 1
    return count


def _flags(table: Table, columns: list[str]) -> list[str]:
    """Columns of 0 and 1 of which no row sets two. Sample weights are not classes."""
    raised = {}
    for column in columns:
        values = [plain_number(value) for value in table.values(column)]
        if set(values) <= {"0", "1", ""} and any(values) and "weight" not in _key(column):
            raised[column] = [value == "1" for value in values]
    if len(raised) < 2 or any(sum(row) > 1 for row in zip(*raised.values(), strict=True)):
        return []
    return list(raised)
