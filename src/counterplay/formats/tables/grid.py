"""A table's rows as columns, for tables that may have millions. Arrow splits the large ones."""

import csv
from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from operator import methodcaller, or_
from typing import Any, NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.core.columns import Column
from counterplay.formats.tables.table import (
    FENCE,
    Line,
    RowTest,
    Sheet,
    Table,
    find_header,
    lines_of,
    table_under,
    without_invisibles,
)

# Below this, importing Arrow takes longer than it saves.
MANY_LINES = 50_000


class Grid(NamedTuple):
    numbers: Ints  # [row]: of its line in the file
    columns: list[Column[str]]

    @staticmethod
    def of(lines: Sequence[Line], width: int) -> Grid:
        columns = [Column.of(cells) for cells in zip_longest(*(line.cells for line in lines), fillvalue="")]
        columns += [Column.filled("", len(lines))] * (width - len(columns))
        return Grid(np.array([line.number for line in lines], np.int64), columns)

    def column(self, at: int | None) -> Column[str]:
        return Column.filled("", len(self.numbers)) if at is None else self.columns[at]

    def place(self, row: int) -> str:
        return Line(int(self.numbers[row]), []).place

    def take(self, rows: Ints | Bools) -> Grid:
        return Grid(self.numbers[rows], [column.take(rows) for column in self.columns])

    def lines(self) -> list[Line]:
        rows = zip(self.numbers.tolist(), *self.columns, strict=True)
        return [Line.trimmed(number, cells) for number, *cells in rows]

    def merged(self, other: Grid) -> Grid:
        columns = [mine.followed_by(theirs) for mine, theirs in zip(self.columns, other.columns, strict=True)]
        both = Grid(np.append(self.numbers, other.numbers), columns)
        return both.take(np.argsort(both.numbers, kind="stable"))


def find_grid(sheet: Sheet, is_header: RowTest) -> tuple[Table, Grid] | None:
    """What `find_table` finds, with all its rows in the grid.

    In a large file, the table's own `rows` are only those that its rules had to look at.
    """
    if (found := find_header(sheet, is_header)) is None:
        return None
    (header, separator), width = found, len(found[0].cells)
    is_large = not sheet.name and sheet.text.count("\n") >= MANY_LINES  # A workbook has rules for every row.
    if not is_large or (split := _split(without_invisibles(sheet.text), separator, width)) is None:
        table = table_under(header, separator, sheet, list(lines_of(sheet.text, separator)))
        return table, Grid.of(table.rows, width)
    grid, ragged = split
    needs_look = may_be_no_data(header, grid.columns) | (grid.numbers <= header.number)
    lines = sorted(line for line in (*grid.take(needs_look).lines(), *ragged) if line.cells)
    table, plain = table_under(header, separator, sheet, lines), grid.take(~needs_look)
    return table, plain.merged(Grid.of(table.rows, width)) if table.rows else plain


def may_be_no_data(header: Line, columns: list[Column[str]]) -> Bools:
    """Of the rows that fit under the header, all that `table_under` might drop, refuse or learn from."""
    firsts = {FENCE, *(cell.casefold() for cell in header.cells)}
    marked = columns[0].mask(lambda cell: cell.casefold() in firsts)
    marked |= ~reduce(or_, (column.mask() for column in columns))
    return reduce(or_, (column.mask(methodcaller("startswith", ("#", "Err:"))) for column in columns), marked)


def _split(text: str, separator: str, width: int) -> tuple[Grid, list[Line]] | None:
    """The lines of `width` cells, and the others. None where Arrow might not read as the csv module does."""
    import pyarrow as pa
    import pyarrow.csv

    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip"

    names, pool = list(map(str, range(width))), pa.system_memory_pool()  # Its own pool keeps what is freed.
    try:
        data = pa.py_buffer(text.encode())
        if '"' in text and not _has_plain_quotes(data, separator):
            return None
        read = pyarrow.csv.read_csv(
            data,
            # Only a single thread knows the numbers of the lines, and only one block has one dictionary.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
            ),
            pool,
        )
    except pa.ArrowInvalid, UnicodeError:
        return None
    if not read.num_rows:
        return None
    arrays = [chunked.combine_chunks() for chunked in read.columns]
    columns = [
        Column(array.dictionary.to_pylist(), np.asarray(np.from_dlpack(array.indices), np.int32))
        for array in arrays
    ]
    texts = (ragged.values(), *(column.values for column in columns))
    if max(max(map(len, each), default=0) for each in texts) >= csv.field_size_limit():
        return None
    numbers = list(ragged)
    others = [Line(numbers[at - 1], cells) for at, cells in lines_of("\n".join(ragged.values()), separator)]
    whole = np.delete(np.arange(read.num_rows + len(ragged) + 1), [0, *numbers])
    return Grid(whole, [column.mapped(str.strip) for column in columns]), others


def _has_plain_quotes(data: Any, separator: str) -> bool:
    """Whether each quoted cell starts and ends with its quotes, on one line."""
    import pyarrow as pa
    import pyarrow.compute

    cell = rf'("([^"\r\n]|"")*"| *([^" {separator}\r\n][^{separator}\r\n]*)?)'
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
    return bool(
        pyarrow.compute.match_substring_regex(whole, rf"\A({cell}[{separator}\r\n])*{cell}\z")[0].as_py()
    )
