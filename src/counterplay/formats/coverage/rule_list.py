"""A sheet with a row for each rule: telling that it is one, and which of its rules are running."""

import re

from counterplay.core.errors import InputError, listed, quoted
from counterplay.formats import cells
from counterplay.formats.coverage.sheet_rows import Identified
from counterplay.formats.table import Table, column_key

RULE_COLUMN = re.compile(r"rule(name|id|title)?|title|usecase|analytic|detectionname|alert")
SWITCH_COLUMN = re.compile(r"(is)?(enabled|active|(?P<reversed>disabled|inactive))")
STATUS_COLUMN = re.compile(r"(rule)?(status|state)")
_ON, _OFF = (
    "1 on enabled active live production deployed stable test experimental",
    "0 off disabled inactive deprecated unsupported retired planned draft backlog",
)
ON, OFF = cells.YES | set(_ON.split()), cells.NO | set(_OFF.split())


def lists_rules(table: Table) -> bool:
    return any(RULE_COLUMN.fullmatch(column_key(heading)) for heading in table.header)


def switched_on(table: Table, identified: Identified, used: set[int], notes: list[str]) -> Identified:
    """Without the rows that any column marks as off. Adds those columns to `used`."""
    for column, key in enumerate(map(column_key, table.header)):
        if (switch := SWITCH_COLUMN.fullmatch(key)) or (STATUS_COLUMN.fullmatch(key) and lists_rules(table)):
            heading, states = (
                quoted(table.header[column]),
                [cells.folded(line.cell(column)) for line, _ in identified],
            )
            if unknown := sorted(set(states) - ON - OFF - cells.BLANKS):
                raise InputError(
                    f"the column {heading} holds {listed(map(quoted, unknown), 5)}, which may or may not be "
                    "running. Write enabled or disabled, or rename the column to count every row."
                )
            # Where only the running rules are ticked, a blank is no.
            off = OFF | cells.BLANKS if switch and ON.intersection(states) else OFF
            off = cells.YES | {"1", "disabled", "inactive"} if switch and switch["reversed"] else off
            rows = list(zip(identified, states, strict=True))
            if places := [line.place for (line, _), state in rows if state in off]:
                notes.append(f"Rows that {heading} marks as not running, not used: {listed(places, 40)}.")
            identified = [row for row, state in rows if state not in off]
            used.add(column)
    return identified
