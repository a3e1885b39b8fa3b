"""Which of a label sheet's cells may leave the dataset, for results, tables and the report.

No list of headings can name every column that identifies someone. So a column stays behind unless
its values are plainly a measurement or a category that many patients share, or a person chose it.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from nas_engine.data.options import is_listed
from nas_engine.evidence.units import PATIENT, SCAN

NOT_GIVEN = {"", "na", "n/a", "nan", "unknown", "?", "-"}
# Stands for a cell that is unlike the rest of a shared column: a rare value, or a stray note.
HELD_BACK = "(held back)"
# Of the patients with a value, the share whose value must be plain for the column to be.
PLAIN_SHARE = 0.8
FEWEST_SHARING, MOST_CATEGORIES = 5, 30
# One person's name recurs on all their lesions or scans, and then looks like a shared value. So
# lesions must share it more widely, and with no ids there must be too few values to be a cohort.
FEWEST_SHARING_LESIONS, MOST_CATEGORIES_WITHOUT_IDS = 10, 5
OLDEST_AGE = 120

# Too short for a year, a postcode, a phone number or a map coordinate. Codes have leading zeros.
SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,2})([.,]\d{1,2})?|-?\d[.,]\d{3}")
LONG_NUMBER = re.compile(r"-?(0|[1-9]\d{0,5})([.,]\d+)?")
ANY_NUMBER = re.compile(r"[-+]?(\d{1,15}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")
CODE_OR_DATE = re.compile(
    r"""(?<![.,\d])\d{4} | \d[-/.\ ]\d+[-/.\ ]\d | \d/\d\d | @
    | \b[a-z]{1,2}\d[a-z\d]?\ ?\d[a-z][a-z\d]\b  # British and Canadian postcodes
    | \d\W?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)
    | (jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W{0,2}\d""",
    re.I | re.VERBOSE,
)
# Headings only add to what the values show. One that is not recognised lets nothing through.
MEASURE_WORDS = re.compile(
    r"age|weight|height|bmi|size|diameter|thickness|volume|area|dose|suv\w*|score|rating|count"
    r"|mean|median|ratio|percent|mm|cm|ml|kg|mg|mbq|gy|hu"
)
NUMBERING_WORDS = re.compile(r"id|no|nr|num|number|code|room|bed")
NAMED_THINGS = re.compile(r"site|cent(re|er)|hospital|scanner|model|protocol|sequence|class|drug")
PERSONAL_WORDS = re.compile(
    r"\w*(surname|birth|address|phone|mail|postcode)\w*|dob|born|kin|street|zip\w*|postal|town"
    r"|village|initials|mrn|nhs|ssn|accession|date|lat|latitude|lon|lng|longitude"
)


def shareable(
    rows: Sequence[dict[str, str]], owners: Sequence[Hashable], unit: str, chosen: str | None
) -> tuple[list[dict[str, str]], list[str]]:
    """Each row with only the cells that may leave, and the columns that were held back.

    `owners` has each row's patient, or other `unit`. `chosen` is the option `shared_columns`.
    """
    shared: list[dict[str, str]] = [{} for _ in rows]
    held_back = []
    for column in dict.fromkeys(column for row in rows for column in row):
        cells = {at: row[column].strip() for at, row in enumerate(rows) if column in row}
        given = {(cell.casefold(), owners[at]) for at, cell in cells.items()}
        sharing = Counter(value for value, _ in given if value not in NOT_GIVEN)
        if is_listed(column, chosen):
            plain = set(sharing)
        elif unit != PATIENT and _looks_like_names(set(cells.values())):
            plain = set()
        else:
            plain = _plain_values(column, sharing, unit)
        if not plain:
            held_back.append(column)
            continue
        plain |= NOT_GIVEN
        for at, cell in cells.items():
            shared[at][column] = cell if cell.casefold() in plain else HELD_BACK
    return shared, held_back


def as_numbers(cells: Sequence[str]) -> np.ndarray | None:
    """With NaN for a cell that is none. None unless most of those that are given are numbers."""
    given = [cell for cell in cells if cell.casefold() not in NOT_GIVEN and cell != HELD_BACK]
    read = {c: float(c.replace(",", ".")) for c in set(given) if ANY_NUMBER.fullmatch(c)}
    if not given or sum(cell in read for cell in given) < PLAIN_SHARE * len(given):
        return None
    return np.array([read.get(cell, np.nan) for cell in cells])


def _looks_like_names(cells: set[str]) -> bool:
    """Without patient ids, nothing else tells "Ann Lee" on many rows from a category."""
    parts = (re.split(r"[\s,^_]+", cell) for cell in cells)
    named = sum(len(words) > 1 and all(map(_is_proper_noun, words)) for words in parts)
    return named > len(cells) / 2


def _is_proper_noun(word: str) -> bool:
    return word[:1].isupper() and not any(map(str.isdigit, word))


def _plain_values(heading: str, sharing: Counter[str], unit: str) -> set[str]:
    """`sharing` counts the owners of each value. Empty unless most of the column is plain."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
    names_someone = "name" in words and not any(map(NAMED_THINGS.fullmatch, words))
    if names_someone or any(map(PERSONAL_WORDS.fullmatch, words)):
        return set()
    for values in (_measurements(words, sharing, unit), _categories(sharing, unit)):
        if sum(sharing[value] for value in values) >= PLAIN_SHARE * sharing.total():
            return values
    return set()


def _measurements(words: list[str], sharing: Counter[str], unit: str) -> set[str]:
    if any(map(NUMBERING_WORDS.fullmatch, words)):
        return set()
    if any(map(MEASURE_WORDS.fullmatch, words)):
        return set(filter(LONG_NUMBER.fullmatch, sharing))
    numbers = {v: float(v.replace(",", ".")) for v in sharing if SHORT_NUMBER.fullmatch(v)}
    has_fractions = sum(not number.is_integer() for number in numbers.values()) > len(numbers) / 4
    # Whole numbers may be record numbers, which no two patients share. Without patient ids that
    # cannot be seen, and only numbers as small as ages are taken.
    recurs = sum(sharing[value] > 1 for value in numbers) > len(numbers) / 5
    is_small = max(numbers.values(), default=0) <= OLDEST_AGE
    return set(numbers) if has_fractions or (recurs and (unit == PATIENT or is_small)) else set()


def _categories(sharing: Counter[str], unit: str) -> set[str]:
    fewest = FEWEST_SHARING if unit in (PATIENT, SCAN) else FEWEST_SHARING_LESIONS
    common = {v for v, count in sharing.items() if count >= fewest and not CODE_OR_DATE.search(v)}
    if unit == SCAN and len(sharing) > MOST_CATEGORIES_WITHOUT_IDS:
        return set()
    return common if len(common) <= MOST_CATEGORIES else set()
