"""Columns that say whether a row's rule or decoy is running."""

import re
from collections.abc import Collection

from counterplay.core.errors import InputError, listed, quoted
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import Table, column_key

SWITCH = re.compile(
    r"(is|rule)?((?P<on>enabled?|active|deployed|implemented|live|running|inproduction|inuse|aktiv|actif|activo)"
    r"|(?P<off>disabled|inactive|deprecated|retired|archived|deleted))"
)
# These may head free text, so they are switches only where they hold nothing but yes and no.
MAYBE_SWITCH = re.compile(
    r"(is)?((?P<on>covered|detected)|(?P<off>gap|blindspot|missing|notcovered|planned))"
)
STATUS = re.compile(
    r"(rule|detection|technique|deployment|implementation|coverage|current|alert|analytic|usecase|decoy)?"
    r"(log|collection|ingestion|onboarding)?"
    r"(status|state|lifecycle)|statut|estado|stato|zustand"
)
_RUNNING, _STOPPED = (
    "on,enabled,active,live,production,prod,in production,deployed,running,stable,test,experimental,"
    "implemented,covered,detect,detected,validated,tuned,done",
    "off,disabled,inactive,deprecated,unsupported,retired,planned,draft,backlog,archived,deleted,removed,"
    "decommissioned,obsolete,paused,suspended,muted,broken,proposed,todo,to do,gap,in development,"
    "not deployed,not implemented,not covered,not detected,not running,not started",
)
RUNNING, STOPPED = frozenset(_RUNNING.split(",")), frozenset(_STOPPED.split(","))
YES, NO = cells.YES | {"1", "1.0"}, cells.NO | {"0", "0.0"}


def switched_off(
    table: Table, taken: Collection[int | None], also_on: Collection[str] = ()
) -> tuple[set[int], set[int], list[str]]:
    """The numbers of the lines that are off, the columns that say so, and notes.

    The columns `taken` have other jobs. `also_on` are further words for "enabled", as a heading or a status.
    """
    numbers, columns, notes = set[int](), set[int](), []
    for column in (at for at in range(table.width) if at not in taken):
        states = [cells.folded(line.cell(column)) for line in table.rows]
        if (off := _words_for_off(table, column, set(states), also_on)) is None:
            continue
        columns.add(column)
        if lines := [line for line, state in zip(table.rows, states, strict=True) if state in off]:
            numbers.update(line.number for line in lines)
            heading = table.name_of(column)
            notes.append(f"Rows that {heading} marks as not running, not counted: {listed(lines, 40)}.")
    return numbers, columns, notes


def _words_for_off(table: Table, column: int, states: set[str], also_on: Collection[str]) -> set[str] | None:
    """None for a column that is no switch."""
    key, heading = column_key(table.header[column]) if table.header else "", table.name_of(column)
    if key.removeprefix("is") in map(column_key, also_on):
        key = "enabled"
    switch = SWITCH.fullmatch(key) or (MAYBE_SWITCH.fullmatch(key) if states <= YES | NO | {""} else None)
    if not switch and not STATUS.fullmatch(key):
        if stopped := sorted(states & STOPPED):
            raise InputError(
                f"the column {heading} holds {listed(map(quoted, stopped), 5)}, so some rows may not be "
                "running. Name the column status to leave them out, or reword those cells to count them."
            )
        return None
    table.require_sound(column)
    table.refuse_crosses(column)
    on = RUNNING | {*also_on} | (NO if switch and switch["off"] else YES)
    if key == "techniquestatus":  # RealityNet's workbook says this of a rule whose logs it does not list.
        on |= {"inconsistent"}
    unknown = states - on - STOPPED - YES - NO - cells.BLANKS - {f"not {word}" for word in also_on}
    if not switch and "" in states and states & on:
        unknown.add("")
    if unknown:
        found = listed((quoted(state) if state else "an empty cell" for state in sorted(unknown)), 5)
        raise InputError(
            f"the column {heading} holds {found}, which may or may not be running. "
            "Write enabled or disabled, or remove the column to count every row."
        )
    # Where only the running rows are ticked, a blank is no.
    is_blank_off = switch and switch["on"] and states & on
    return states - on - (set() if is_blank_off else {""})
