"""CSV, TSV and spreadsheet files as a header and rows of text, however they were saved."""

import csv
import io
import itertools
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nas_engine.data import limits
from nas_engine.data.messages import decoding
from nas_engine.data.text import encoding_of
from nas_engine.errors import InputError

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_HEADER_WITHIN = 50
_BYTES_A_CELL = 8
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\u200b\u200e\u200f\u2060\ufeff]")

Row = tuple[int, list[str]]  # its number as the user's program shows it, and its cells


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: list[Row]

    def values(self, column: str) -> list[str]:
        position = self.columns.index(column)
        return [cells[position] for _, cells in self.rows]

    def is_ambiguous(self, column: str) -> bool:
        """Whether several columns have this heading, and differ."""
        places = [at for at, heading in enumerate(self.columns) if heading == column]
        return any(cells[at] != cells[places[0]] for at in places[1:] for _, cells in self.rows)


def read_tables(name: str, data: bytes, is_heading: Callable[[str], bool]) -> list[Table]:
    """One table for a text file, and one for each filled tab of a workbook."""
    with decoding("sheet"):
        grids = _workbook(data) if data.startswith((_ZIP, _OLD_EXCEL)) else {"": _delimited(data)}
    filled = {tab: rows for tab, grid in grids.items() if (rows := _filled_rows(grid))}
    return [
        _table(f"{name} (tab {tab})" if len(filled) > 1 else name, rows, is_heading)
        for tab, rows in filled.items()
    ]


def _workbook(data: bytes) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineWorkbook

    if data.startswith(_ZIP):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        limits.SHEET_BYTES.check(sum(member.file_size for member in members))
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    merges = b"opendocument" not in data[:100]  # calamine cannot list an .ods file's merges
    grids = {}
    for name in book.sheet_names:
        tab = book.get_sheet_by_name(name, load_merged_cells=merges)
        rows, columns = (last + 1 for last in tab.end or (0, 0))
        # Empty cells take no room in the file, but each does in memory.
        if rows * columns * _BYTES_A_CELL > limits.SHEET_BYTES.value:
            raise InputError(
                f"the tab {name} reaches row {rows:,} and column {columns:,}, which is too large. "
                "Delete any stray cells, or save it as CSV."
            )
        grid = tab.to_python(skip_empty_area=False)
        # A cell merged downwards, such as one patient's id, speaks for each of its rows.
        for (top, column), (bottom, right) in tab.merged_cell_ranges if merges else ():
            for row in grid[top + 1 : bottom + 1] if column == right else ():
                row[column : column + 1] = grid[top][column : column + 1]
        grids[name] = [
            [] if row.count("") == len(row) else list(map(_cell_text, row)) for row in grid
        ]
    return grids


def _cell_text(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _delimited(data: bytes) -> list[list[str]]:
    if not (encoding := encoding_of(data, "utf_8", "utf_16", "cp1252")):
        raise InputError("its text cannot be read; save it as CSV UTF-8")
    # It ends with an empty row, unless an open quote swallows that.
    text = data.decode(encoding).removeprefix("\ufeff") + "\n\n"

    def parse(separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)

    def regularity(separator: str) -> tuple[int, int]:
        """How many of the first rows share a width. csv.Sniffer is misled by title rows."""
        widths = Counter(len(row) for row in itertools.islice(parse(separator), 200) if row[1:])
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    try:
        rows = list(parse(max("\t;,|", key=regularity)))
    except csv.Error:
        raise InputError("a cell is far too long; is a quotation mark never closed?") from None
    if rows[-1]:
        raise InputError(f"a quotation mark in row {len(rows)} is never closed")
    return rows


def _filled_rows(grid: list[list[str]]) -> list[Row]:
    rows = ((number, [tidy(cell) for cell in cells]) for number, cells in enumerate(grid, 1))
    return [(number, cells) for number, cells in rows if any(cells)]


def tidy(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def _table(name: str, rows: list[Row], is_heading: Callable[[str], bool]) -> Table:
    start = _header_position([cells for _, cells in rows[:_HEADER_WITHIN]], is_heading)
    header = rows[start][1]
    columns = [cell or f"column {position}" for position, cell in enumerate(header, 1)]
    body = []
    for number, cells in rows[start + 1 :]:
        if any(cells[len(header) :]):
            raise InputError(
                f"row {number} has more cells than the header. Put quotes around any value "
                "that holds the separator."
            )
        if cells != header:  # sheets pasted together repeat their header
            body.append((number, (cells + [""] * len(header))[: len(header)]))
    used = [at for at, cell in enumerate(header) if cell or any(cells[at] for _, cells in body)]
    if len(used) < len(header):
        body = [(number, [cells[at] for at in used]) for number, cells in body]
    return Table(name, [columns[at] for at in used], body)


def _header_position(rows: list[list[str]], is_heading: Callable[[str], bool]) -> int:
    """The first full-width row with the most known headings; titles above it are narrower."""
    widths = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(widths).most_common(1)[0][0]
    wide = [at for at, width in enumerate(widths) if width >= max(2, usual / 2)] or [0]
    best = max(wide, key=lambda at: len({cell for cell in rows[at] if is_heading(cell)}))
    if any(map(is_heading, rows[best])):
        return best
    return next(at for at, width in enumerate(widths) if width >= usual)
