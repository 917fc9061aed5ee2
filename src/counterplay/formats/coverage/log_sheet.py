"""A list or a sheet of logs."""

import re
from collections.abc import Iterator

from counterplay.core.errors import InputError, listed, quoted
from counterplay.formats.tables import cells
from counterplay.formats.tables.switches import NO, RUNNING, STOPPED, YES, switched_off
from counterplay.formats.tables.table import Line, Sheet, Table, column_key, find_table, headerless_table
from counterplay.knowledge.attack import technique_ids_in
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
OTHER_HEADINGS = frozenset({"status", "collected", "enabled", *CODE_COLUMNS, *PLATFORM_COLUMNS})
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
    for column in range(table.width):
        table.require_sound(column)
    top = table.rows[0].cells if table.rows else []
    if top[1:] and not any(map(_is_known, top)) and not OTHER_HEADINGS.isdisjoint(map(column_key, top)):
        raise InputError("the header does not say which column names the logs. Name that column log.")
    if sum(bool(technique_ids_in(" ".join(line.cells))) for line in table.rows) > len(table.rows) / 2:
        raise InputError("it lists techniques, not logs. Pass it with `coverage=`.")
    titles = [line for line in table.rows if line.cells[0].endswith(":") and not line.cells[1:]]
    # Elsewhere a number is an event's code, as in "Sysmon, 1".
    seconds = {line.cell(1) for line in table.rows}
    as_words = {"0": "no", "1": "yes"} if seconds in ({"0"}, {"0", "1"}) else {}
    names, off = list[str](), list[Line]()
    for line in (line for line in table.rows if line not in titles):
        for name, is_on in _of_line([as_words.get(cell, cell) for cell in line.cells]):
            names += [name] * is_on
            off += [line] * (not is_on and line not in off)
    groups = {"Passed over as headings": titles, "Logs marked as not collected, not counted": off}
    return names, [
        *table.notes,
        *(f"{what}: {listed(lines, 40)}." for what, lines in groups.items() if lines),
    ]


def _of_line(row: list[str]) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is collected."""
    row = [re.sub(r"\s#.*", "", cell) for cell in row]
    bullet, row[0] = BULLET.match(row[0]), BULLET.sub("", row[0])
    is_on = OFF.isdisjoint(map(cells.folded, row)) and not (bullet and bullet["box"] == " ")
    for name in _names_in([cell for cell in row if cells.folded(cell) not in ON | OFF | cells.BLANKS]):
        stated = STATE.fullmatch(name)
        if stated and (state := cells.folded(stated["state"])) in ON | OFF:
            yield stated["name"], is_on and state in ON
        else:
            yield name, is_on


def _names_in(row: list[str]) -> list[str]:
    """A code or a platform after a comma belongs to the name before it, as in "Sysmon 1, 3"."""
    names: list[str] = []
    for piece in (piece.strip() for cell in row for piece in re.split(r"[,;\n]", cell)):
        is_open = bool(names) and names[-1].count("(") > names[-1].count(")")
        if names and (
            is_open or platform_named(piece) or re.fullmatch(r"(and )?\d[\d\s-]*(and \d+)?", piece)
        ):
            names[-1] += f", {piece}"
        elif all(map(_is_known, joined := re.split(r" and | & |\+", piece))):
            names += map(str.strip, joined)
        elif piece:
            names.append(piece)
    return names
