"""CSV as people save it: any common separator, titles above the header, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import name_key

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 50
COMMENT = re.compile(r"#(?![0-9])")


def column_key(heading: str) -> str:
    """A heading without its case, punctuation and units, so that "Effort (days)" is "effort"."""
    return name_key(re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", heading))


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
    separator: str

    @property
    def width(self) -> int:
        return max([len(self.header), *(len(line.cells) for line in self.rows)])

    def refuse_thousands_point(self, name: str, cell: str) -> None:
        """Semicolons come from countries where a point groups thousands."""
        if self.separator == ";" and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", cell):
            raise InputError(
                f"{name} is {cell}, whose point could mark thousands or decimals. "
                f"Write {cell.replace('.', '')} or {cell}0."
            )

    def unused(self, used: Collection[int | None], whose: str) -> list[str]:
        """A note on the other columns, if there are any."""
        names = [name for at, name in enumerate(self.header) if name and at not in used]
        return [f"Columns of {whose} that are not used: {listed(names)}."] if names else []

    def column(self, *names: str) -> int | None:
        """The column with the first of `names` that the header has."""
        keys = [column_key(cell) for cell in self.header]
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
            return _under(header, text, separator)
    return None


def headerless_table(text: str, is_data: Callable[[list[str]], bool]) -> Table:
    """All rows, split by the separator that the most rows of data hold."""

    def rows_split(separator: str) -> int:
        return sum(len(line.cells) > 1 and is_data(line.cells) for line in _first_lines(text, separator))

    # On a tie the comma loses, since it may be a decimal mark.
    return _under(Line(0, []), text, max(reversed(SEPARATORS), key=rows_split))


def _under(header: Line, text: str, separator: str) -> Table:
    rows, titles, comments = [], [], []
    with Problems() as problems:
        for line in _lines(text, separator):
            if line.cells == header.cells:
                continue
            if line.cells[0][:1] == "#" and COMMENT.match(line.cells[0]):
                comments += [line] if line.number > header.number else []
            elif line.number < header.number:
                titles.append(line)
            elif header.cells and len(line.cells) > len(header.cells):
                problems.add(
                    line.place,
                    f"the row has {len(line.cells)} cells and the header has {len(header.cells)}. "
                    "Name every column, and put quotes around a cell that holds the separator.",
                )
            else:
                rows.append(line)
    passed_over = (("Passed over above the header", titles), ("Passed over as comments", comments))
    return Table(
        header.cells, rows, [f"{what}: {listed(lines)}." for what, lines in passed_over if lines], separator
    )


def _first_lines(text: str, separator: str) -> list[Line]:
    lines: list[Line] = []
    with suppress(InputError):  # A wrong separator can make right quotes look wrong.
        lines.extend(islice(_lines(text[: 2**20], separator), HEADER_WITHIN_ROWS))
    return lines


def _lines(text: str, separator: str) -> Iterator[Line]:
    stream = io.StringIO(text.replace("\u200b", "").replace("\ufeff", ""), newline=None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Line(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start}: a quote is left open or the file is truncated ({error}).") from None
