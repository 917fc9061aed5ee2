"""A list or a sheet of logs."""

import re

from counterplay.core.errors import InputError, listed, quoted
from counterplay.formats.tables import cells
from counterplay.formats.tables.switches import NO, RUNNING, STOPPED, YES, switched_off
from counterplay.formats.tables.table import Line, Sheet, Table, column_key, find_table, headerless_table
from counterplay.knowledge.log_names import logs_named, platform_named

NAME_COLUMNS = (
    *("log", "logs", "logsource", "logsources", "logname", "logsourcename", "logtype", "datasource"),
    *("datasources", "datasourcename", "datacomponent", "source", "sources", "sourcename", "name", "feed"),
    *("telemetry", "channel", "product"),
)
CODE_COLUMNS = ("eventid", "eventids", "eventcode", "eventcodes")
PLATFORM_COLUMNS = ("platform", "platforms", "os", "operatingsystem")
# As a heading or as a status.
COLLECTED = frozenset(
    {
        "collected",
        "collecting",
        "collect",
        "ingested",
        "onboarded",
        "available",
        "connected",
        "logged",
        "in siem",
    }
)
ON, OFF = (
    (YES | RUNNING | COLLECTED) - {"1", "1.0"},
    (NO | STOPPED | {"missing", *(f"not {word}" for word in COLLECTED)}) - {"0", "0.0"},
)
BULLET = re.compile(r"^([-*+\u2022\u2013]|\d{1,3}[.)])\s+(\[(?P<box>[ xX])\]\s*)?")
STATE = re.compile(r"(?P<name>.+?)\s*(?:[:=(]|\s[-\u2013]\s)\s*(?P<state>[^:=()]+?)\)?")


def read_log_sheet(sheet: Sheet) -> tuple[list[str], list[str]]:
    """The names of those that are collected, and notes."""
    if table := find_table(sheet, _is_header):
        names, notes = _under_header(table)
    else:
        names, notes = _as_list(headerless_table(sheet, any))
    if not names:
        raise InputError("it names no log that is collected. Write one on each line, such as Sysmon.")
    return names, notes


def _is_header(row: list[str]) -> bool:
    """Not a row of data, such as "Sysmon, telemetry"."""
    return any(column_key(cell) in NAME_COLUMNS for cell in row) and not any(map(_is_known, row[:1]))


def _is_known(name: str) -> bool:
    return any(log.source and not log.text for log in logs_named(name))


def _under_header(table: Table) -> tuple[list[str], list[str]]:
    columns = [table.column(*names) for names in (NAME_COLUMNS, CODE_COLUMNS, PLATFORM_COLUMNS)]
    off, switches, notes = switched_off(table, columns, COLLECTED)
    used = {*columns, *switches}
    for column in set(range(table.width)) - used:
        if noes := {cells.folded(line.cell(column)) for line in table.rows} & OFF:
            raise InputError(
                f"the column {table.name_of(column)} holds {listed(map(quoted, sorted(noes)), 5)}, so some "
                "logs may not be collected. Name the column collected to leave them out, or remove it."
            )
    rows = [line for line in table.rows if line.number not in off]
    nameless = [line for line in rows if cells.is_blank(line.cell(columns[0]))]
    names = [name for line in rows if line not in nameless for name in _of_row(*map(line.cell, columns))]
    notes += [f"Rows that name no log: {listed(nameless)}."] * bool(nameless)
    return names, [*table.notes, *notes, *table.unused(used, "the sheet of logs")]


def _of_row(name: str, codes: str, platforms: str) -> list[str]:
    where = [platform_named(each) for each in re.split(r"[,;/&]| and ", platforms)]
    codes = re.sub(r"\.0\b", "", codes) if re.search(r"\d", codes) else ""
    return [
        " ".join(filter(None, (each, codes, platform and f"on {platform}")))
        for each in _names_in([name])
        for platform in [*filter(None, where)] or [""]
    ]


def _as_list(table: Table) -> tuple[list[str], list[str]]:
    names, off = list[str](), list[Line]()
    for column in range(table.width):
        table.require_sound(column)
    is_numbered = all(line.cell(1) in ("0", "1") for line in table.rows) and any(
        line.cell(1) == "0" for line in table.rows
    )
    for line in table.rows:
        first, *rest = [cell for cell in (re.sub(r"\s#.*", "", cell) for cell in line.cells) if cell]
        bullet = BULLET.match(first)
        row, states = [BULLET.sub("", first), *rest], ["no"] * bool(bullet and bullet["box"] == " ")
        if is_numbered:
            row[1] = "yes" if row[1] == "1" else "no"
        states += [cell for cell in row if cells.folded(cell) in ON | OFF]
        for name in _names_in([cell for cell in row if cell not in states and not cells.is_blank(cell)]):
            stated = STATE.fullmatch(name)
            own = [stated["state"]] if stated and cells.folded(stated["state"]) in ON | OFF else []
            if OFF.isdisjoint(map(cells.folded, (*states, *own))):
                names.append(stated["name"] if stated and own else name)
            elif line not in off:
                off.append(line)
    return names, [
        *table.notes,
        *[f"Logs marked as not collected, not counted: {listed(off, 40)}."] * bool(off),
    ]


def _names_in(row: list[str]) -> list[str]:
    """A code or a platform after a comma belongs to the name before it, as in "Sysmon 1, 3"."""
    names: list[str] = []
    for piece in (piece.strip() for cell in row for piece in re.split(r"[,;\n]", cell)):
        is_open = bool(names) and names[-1].count("(") > names[-1].count(")")
        if names and (
            is_open or platform_named(piece) or re.fullmatch(r"(and )?\d[\d\s-]*(and \d+)?", piece)
        ):
            names[-1] += f", {piece}"
        elif piece:
            names.append(piece)
    return names
