"""CSV as people save it: any common separator, titles above the header, empty rows."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import name_key

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50


class Line(NamedTuple):
    number: int
    cells: list[str]

    @property
    def place(self) -> str:
        return f"line {self.number}"

    def __str__(self) -> str:
        return f"{self.place} ({quoted(' '.join(self.cells), 40)})"

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Table(NamedTuple):
    header: list[str]  # empty for a table that has none
    rows: list[Line]
    notes: list[str]

    def column(self, *names: str) -> int | None:
        """The column with the first of `names` that the header has."""
        keys = [name_key(cell) for cell in self.header]
        for name in names:
            if keys.count(name) > 1:
                raise InputError(f"the header has two columns named {name!r}. Rename or remove one.")
            if name in keys:
                return keys.index(name)
        return None


def find_table(text: str, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first row that `is_header` accepts, with whichever separator shows one."""
    for separator in SEPARATORS:
        header = next((line for line in _first_lines(text, separator) if is_header(line.cells)), None)
        if header:
            return _under(header, list(_lines(text, separator)))
    return None


def headerless_table(text: str, is_data: Callable[[list[str]], bool]) -> Table:
    """All rows, split by the separator that the most rows of data hold."""

    def rows_split(separator: str) -> int:
        return sum(len(line.cells) > 1 and is_data(line.cells) for line in _first_lines(text, separator))

    # On a tie the comma loses, since it may be a decimal mark.
    return Table([], list(_lines(text, max(reversed(SEPARATORS), key=rows_split))), [])


def _under(header: Line, lines: list[Line]) -> Table:
    rows = [line for line in lines if line.number > header.number and line.cells != header.cells]
    with Problems() as problems:
        for row in rows:
            if len(row.cells) > len(header.cells):
                problems.add(
                    row.place,
                    f"the row has {len(row.cells)} cells and the header has {len(header.cells)}. "
                    "Name every column, and put quotes around a cell that holds the separator.",
                )
    above = [line for line in lines if line.number < header.number]
    return Table(header.cells, rows, [f"Passed over above the header: {listed(above)}."] if above else [])


def _first_lines(text: str, separator: str) -> list[Line]:
    lines: list[Line] = []
    with suppress(InputError):  # A wrong separator can make right quotes look wrong.
        lines.extend(islice(_lines(text[: 2**20], separator), HEADER_WITHIN_ROWS))
    return lines


def _lines(text: str, separator: str) -> Iterator[Line]:
    stream = io.StringIO(text, newline=None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for raw in reader:
            cells = [cell.replace("\u200b", "").replace("\ufeff", "").strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("# "):
                yield Line(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start}: a quote is left open or the file is truncated ({error}).") from None
