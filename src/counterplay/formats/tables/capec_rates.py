"""A sheet of rates for the transitions of CAPEC nets."""

from typing import NamedTuple

from counterplay.core.errors import InputError, Problems, in_file, listed, quoted
from counterplay.core.io.files import StrPath, read_bytes
from counterplay.core.text import spelling
from counterplay.formats.tables.cells import non_negative
from counterplay.formats.tables.table import Line, Table, column_key, find_table
from counterplay.formats.tables.workbook import only_sheet
from counterplay.knowledge.capec import pattern_id

TRANSITION_COLUMNS = ("transition", "transitions", "transitionname", "name")
RATE_COLUMNS = ("rate", "rates", "firingrate")
PATTERN_COLUMNS = ("pattern", "patternid", "capec", "capecid", "capecpattern")


class RateRow(NamedTuple):
    place: str  # in the file
    pattern: int | None  # None: every pattern
    transition: str  # a name, in which * stands for any text
    rate: float


class RateSheet(NamedTuple):
    rows: list[RateRow]
    notes: list[str]


def read_rate_sheet(path: StrPath) -> RateSheet:
    with in_file(path):
        table = find_table(only_sheet(read_bytes(path)), _is_header)
        if table is None:
            raise InputError("there is no header with the columns transition and rate.")
        columns = [table.column(*names) for names in (PATTERN_COLUMNS, TRANSITION_COLUMNS, RATE_COLUMNS)]
        rows: dict[tuple[int | None, str], RateRow] = {}
        blank = [line for line in table.rows if not line.cell(columns[-1])]
        with Problems() as problems:
            for line in (line for line in table.rows if line.cell(columns[-1])):
                with problems.at(line.place):
                    row = _row(table, line, *map(line.cell, columns))
                    if (first := rows.setdefault((row.pattern, row.transition), row)).rate != row.rate:
                        raise InputError(
                            f"{first.place} gives {quoted(row.transition)} another rate. Keep one."
                        )
        if not rows:
            raise InputError("the column rate holds no number.")
        unrated = [f"Rows with no rate: {listed(blank)}."] * bool(blank)
        return RateSheet([*rows.values()], table.notes + table.unused(columns, "the rate sheet") + unrated)


def _is_header(cells: list[str]) -> bool:
    keys = set(map(column_key, cells))
    return not keys.isdisjoint(TRANSITION_COLUMNS) and not keys.isdisjoint(RATE_COLUMNS)


def _row(table: Table, line: Line, pattern: str, transition: str, rate: str) -> RateRow:
    number = pattern_id(pattern)
    if number is None and pattern not in ("", "*"):
        raise InputError(
            f"pattern is {quoted(pattern)}. Write an ID such as 63, or nothing for every pattern."
        )
    if not transition:
        raise InputError("the row names no transition. Write one such as Explore/*/detect.")
    table.refuse_thousands_point("rate", rate)
    return RateRow(line.place, number, spelling(transition).replace(" ", ""), non_negative("rate", rate))
