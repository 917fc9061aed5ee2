"""CSV as people save it: any common separator, titles above the header, empty rows."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.io.files import decode_with_notes
from counterplay.core.text import name_key, spelling
from counterplay.formats.tables import cells as values

SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 1000
FENCE = "```"
HASH = re.compile(r"#(?![0-9])")
PLAIN_COMMENT = re.compile(r"#+(\s|$|[Tt][0-9]{4})")
THOUSANDS_POINT = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
SECOND_TABLE = "another table starts here, with other columns. Keep one table, with its header at the top."

Spot = tuple[int, int]  # a line's number, and a column's index
RowTest = Callable[[list[str]], bool]


class Sheet(NamedTuple):
    """CSV text, and what only a workbook can show of it."""

    text: str
    notes: tuple[str, ...] = ()
    name: str = ""
    is_hidden: bool = False
    hidden_rows: Collection[int] = ()
    hidden_columns: Collection[int] = ()
    faults: Mapping[Spot, str] = {}  # why a cell cannot be taken as it stands
    colours: Mapping[Spot, str] = {}  # "warm" or "green"
    numbers_as_text: Collection[str] = ()


def csv_sheet(data: bytes) -> Sheet:
    return Sheet(*decode_with_notes(data))


@lru_cache(maxsize=1024)
def column_key(heading: str) -> str:
    """A heading without its case, punctuation and units, so that "Effort (days)" is "effort"."""
    return name_key(re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", heading))


class Line(NamedTuple):
    number: int
    cells: list[str]

    @staticmethod
    def trimmed(number: int, cells: list[str]) -> Line:
        while cells and not cells[-1]:
            cells.pop()
        return Line(number, cells)

    @property
    def place(self) -> str:
        return f"line {self.number}"

    def __str__(self) -> str:
        """Never its text: notes reach reports and tickets, and a skipped row may hold a password."""
        return self.place

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Table(NamedTuple):
    header: list[str]  # empty for a table that has none
    rows: list[Line]
    notes: list[str]
    separator: str
    sheet: Sheet
    asides: list[Line]  # titles and comments
    faults: Mapping[int, Mapping[int, str]]  # by column, then line; they matter only in a column that is used

    @property
    def width(self) -> int:
        return max([len(self.header), *(len(line.cells) for line in self.rows)])

    def name_of(self, column: int) -> str:
        return quoted(self.header[column]) if self.header and self.header[column] else str(column + 1)

    def refuse_thousands_point(self, name: str, cell: str) -> None:
        """Only a number cell, or commas between cells, show that a point is a decimal mark."""
        if THOUSANDS_POINT.fullmatch(cell) and (self.separator != "," or cell in self.sheet.numbers_as_text):
            raise InputError(
                f"{name} is {cell}, whose point could mark thousands or decimals. "
                f"Write {cell.replace('.', '')} or {cell}0."
            )

    def refuse_crosses(self, column: int | None) -> None:
        refuse_crosses({line.cell(column) for line in self.rows})

    def require_sound(self, column: int) -> None:
        """Refuse a column that is about to be used, if it is hidden or has cells in doubt."""
        name = self.name_of(column)
        if column in self.sheet.hidden_columns:
            raise InputError(
                f"the column {name} is hidden, so it may be out of use. Unhide it, or delete it."
            )
        with Problems() as problems:
            for line in self.rows if (faults := self.faults.get(column, {})) else ():
                if line.number in faults:
                    problems.add(line.place, f"the cell in column {name} {faults[line.number]}")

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
                self.require_sound(keys.index(name))
                return keys.index(name)
        return None


def refuse_crosses(cells: Iterable[str]) -> None:
    marks = set(map(values.folded, cells))
    if "x" in marks and marks & values.TICKS:
        raise InputError("a column has ticks beside x, which could then be yes or no. Write yes or no.")


def find_header(sheet: Sheet, is_header: RowTest) -> tuple[Line, str] | None:
    """The first row that `is_header` accepts, and whichever separator shows one."""
    for separator in SEPARATORS:
        lines = _first_lines(sheet.text, separator)
        for at, line in enumerate(lines):
            if is_header(line.cells):
                # Headings that each span several columns stand above the header proper.
                fuller = (
                    below
                    for below in lines[at + 1 : at + 2]
                    if sum(map(bool, below.cells)) > sum(map(bool, line.cells)) and is_header(below.cells)
                )
                return next(fuller, line), separator
    return None


def find_table(sheet: Sheet, is_header: RowTest, names: Collection[str] = ()) -> Table | None:
    """A row that starts with one of `names` is no comment, even if that name starts with #."""
    found = find_header(sheet, is_header)
    return table_under(*found, sheet, list(lines_of(sheet.text, found[1])), names) if found else None


def headerless_table(sheet: Sheet, is_data: RowTest) -> Table:
    """All rows, split by the separator that the most rows of data hold."""

    def rows_split(separator: str) -> int:
        return sum(
            len(line.cells) > 1 and is_data(line.cells) for line in _first_lines(sheet.text, separator)
        )

    # On a tie the comma loses, since it may be a decimal mark.
    separator = max(reversed(SEPARATORS), key=rows_split)
    return table_under(Line(0, []), separator, sheet, list(lines_of(sheet.text, separator)))


def table_under(
    header: Line, separator: str, sheet: Sheet, lines: list[Line], names: Collection[str] = ()
) -> Table:
    """Of a large file it sees only the lines that `grid.may_be_no_data` picks, so tell that of new rules."""
    titles = [line for line in lines[:HEADER_WITHIN_ROWS] if line.number < header.number]
    body = lines[len(titles) + bool(header.cells) :]
    comments = _comments(body, names, has_header=bool(header.cells)) if "#" in sheet.text else {}
    headings, rows = [cell.casefold() for cell in header.cells], []
    with Problems() as problems:
        for line in body:
            if line.number in comments or line.cells == [FENCE]:
                continue
            if line.cells[0].casefold() in headings and line.cells[0]:
                if (again := [cell.casefold() for cell in line.cells]) == headings:
                    continue
                if len(set(filter(None, again)).intersection(headings)) > 1:
                    problems.add(line.place, SECOND_TABLE)
            if header.cells and len(line.cells) > len(header.cells):
                problems.add(
                    line.place,
                    f"the row has {len(line.cells)} cells and the header has {len(header.cells)}. "
                    "Name every column, and put quotes around a cell that holds the separator.",
                )
            rows.append(line)
    if sheet.hidden_rows and (hidden := [line for line in rows if line.number in sheet.hidden_rows]):
        raise InputError(
            f"rows are hidden or filtered out ({listed(hidden, 5)}), so they may or may not count. "
            "Show every row, and delete those that do not count."
        )
    notes = [
        f"Passed over {where}: {listed(passed)}."
        for where, passed in (
            ("above the header", [line for line in titles if not HASH.match(line.cells[0])]),
            ("as comments", list(comments.values())),
        )
        if passed
    ]
    asides = [*titles, *comments.values()]
    return Table(header.cells, rows, [*sheet.notes, *notes], separator, sheet, asides, _faults(sheet, rows))


def _comments(lines: list[Line], names: Collection[str], *, has_header: bool) -> dict[int, Line]:
    """A first cell that starts with # is a name where it also stands in another column."""
    marked = [line for line in lines if line.cells[0][:1] == "#" and HASH.match(line.cells[0])]
    elsewhere = (cell for line in lines for cell in line.cells[1:]) if marked else ()
    known = {
        spelling(name) for each in (names, elsewhere) for name in each if name[:1] == "#" and name != "#"
    }
    comments = {}
    with Problems() as problems:
        for line in marked:
            first, is_alone = line.cells[0], len(line.cells) == 1
            if spelling(first) in known or (values.is_error(first) and (first.strip("#") or not is_alone)):
                continue
            if has_header and not is_alone and not PLAIN_COMMENT.match(first):
                problems.add(
                    line.place,
                    f"{quoted(first)} could be a name or start a comment. Put a space after the # of a "
                    "comment; for a name, drop the # or put another column first.",
                )
            comments[line.number] = line
    return comments


def _faults(sheet: Sheet, rows: list[Line]) -> dict[int, dict[int, str]]:
    faults: dict[int, dict[int, str]] = defaultdict(dict)
    for line in rows if "#" in sheet.text or "Err:" in sheet.text else ():
        for column, cell in enumerate(line.cells):
            if values.is_error(cell):
                faults[column][line.number] = f"is {cell}, which a failed formula leaves. Write its value."
    for (number, column), cause in sheet.faults.items():
        faults[column][number] = cause
    return faults


def _first_lines(text: str, separator: str) -> list[Line]:
    lines: list[Line] = []
    with suppress(InputError):  # A wrong separator can make right quotes look wrong.
        lines.extend(islice(lines_of(text[: 2**20], separator), HEADER_WITHIN_ROWS))
    return lines


def without_invisibles(text: str) -> str:
    return text.replace("\u200b", "").replace("\ufeff", "")


def lines_of(text: str, separator: str) -> Iterator[Line]:
    stream = io.StringIO(without_invisibles(text), newline=None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for raw in reader:
            if (line := Line.trimmed(start, list(map(str.strip, raw)))).cells:
                yield line
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start}: a quote is left open or the file is truncated ({error}).") from None
