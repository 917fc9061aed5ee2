"""Finding a coverage sheet's table, and the techniques that each of its rows is about."""

import re

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import name_key
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import (
    HEADER_WITHIN_ROWS,
    SECOND_TABLE,
    SEPARATORS,
    Line,
    RowTest,
    Sheet,
    Table,
    column_key,
    find_header,
    find_table,
    headerless_table,
)
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack, parent_of, technique_ids_in

ID_COLUMN = re.compile(
    r"(?=[a-z])(mitre)?(atta?ck)?(parent|sub)?(techniques?|ttps?|t)?(ids?|name|number|code)?[0-9]?"
    r"|(mitre|atta?ck|mitreatta?ck)(mappings?|tags?)"
)
FEWEST_MATRIX_COLUMNS = 3

Identified = list[tuple[Line, list[str]]]


def names_techniques(heading: str) -> bool:
    return bool(ID_COLUMN.fullmatch(column_key(heading)))


def coverage_header(sheet: Sheet, score_columns: tuple[str, ...]) -> list[str]:
    """Empty where there is none."""
    found = (find_header(sheet, test) for test in _header_tests(score_columns))
    return next((each[0].cells for each in found if each), [])


def _header_tests(score_columns: tuple[str, ...]) -> list[RowTest]:
    """A header names the techniques and the scores or, failing that, either."""

    def signs(row: list[str]) -> int:
        if len(row) < 2 or _has_id(row):
            return 0
        return any(map(names_techniques, row)) + any(column_key(cell) in score_columns for cell in row)

    return [lambda row: signs(row) == 2, lambda row: signs(row) == 1]


def coverage_table(sheet: Sheet, score_columns: tuple[str, ...]) -> Table:
    found = (find_table(sheet, test) for test in _header_tests(score_columns))
    table = next(filter(None, found), None) or headerless_table(sheet, _has_id)
    for line in table.rows:
        if sum(map(bool, line.cells)) > 1 and not _has_id(line.cells) and any(map(_heads_ids, line.cells)):
            raise InputError(f"{line.place}: {SECOND_TABLE}")
    if {"source", "target"} <= set(map(column_key, table.header)):
        raise InputError("this is a network, with the columns source and target. Pass it with `network=`.")
    return table


def _heads_ids(cell: str) -> bool:
    """Narrower than a heading, since "Techniques" and "Name" also label the totals under a table."""
    return column_key(cell) in ("technique", "techniqueid", "id")


def is_matrix(text: str, attack: Attack) -> bool:
    tactics = {name_key(tactic.name) for tactic in attack.tactics}
    head = "\n".join(text[: 2**16].splitlines()[:HEADER_WITHIN_ROWS])
    return any(
        len(tactics.intersection(map(name_key, cells_))) >= FEWEST_MATRIX_COLUMNS
        and not _has_id(cells_)
        and not any(map(names_techniques, cells_))
        for cells_ in (re.split(f"[{SEPARATORS}]", line) for line in head.split("\n"))
    )


def identify(table: Table, attack: Attack, notes: list[str]) -> tuple[Identified, set[int]]:
    """The rows that name a technique, each with its IDs, and the columns that name them."""
    holding = [at for at in range(table.width) if any(_has_id([line.cell(at)]) for line in table.rows)]
    if not holding:
        raise InputError(
            "no row holds an ATT&CK technique ID such as T1059.001. A coverage sheet has the columns "
            "technique and detection."
        )
    if not table.header and not any(_is_about_an_id(line.cell(at)) for line in table.rows for at in holding):
        raise InputError("this is not a coverage sheet: it has no header, and only mentions IDs in its text.")
    named = [at for at, heading in enumerate(table.header) if names_techniques(heading)]
    columns = [at for at in holding if at in named] or _unnamed_id_columns(table, holding)
    for column in columns:
        table.require_sound(column)
    subs = [at for at in named if "sub" in column_key(table.header[at])]
    for column in subs:
        table.require_sound(column)
    lines = []
    with Problems() as problems:
        for line in table.rows:
            with problems.at(line.place):
                lines.append((line, _ids(line, columns, subs, attack)))
    if without := [str(line) for line, ids in lines if not ids]:
        notes.append(f"Rows with no technique ID, not used: {listed(without, 40)}.")
    return [(line, ids) for line, ids in lines if ids], {*named, *columns}


def _unnamed_id_columns(table: Table, holding: list[int]) -> list[int]:
    """With no header, a rule may have each of its techniques in a column of its own."""
    rows = [line for line in table.rows if _has_id(line.cells)]
    bare = [at for at in holding if all(_is_only_ids(line.cell(at)) for line in rows)]
    fullest = max(holding, key=lambda at: (sum(_has_id([line.cell(at)]) for line in rows), at in bare))
    return bare if fullest in bare and not table.header else [fullest]


def _has_id(row: list[str]) -> bool:
    return any(map(TECHNIQUE_ID.search, row))


def _is_only_ids(cell: str) -> bool:
    return not TECHNIQUE_ID.sub("", cell).strip()


def _is_about_an_id(cell: str) -> bool:
    """As in "T1105", "T1105 Ingress Tool Transfer" and "Ingress Tool Transfer (T1105)"."""
    found = TECHNIQUE_ID.search(cell)
    return bool(found and (found.start() == 0 or cell[found.end() :] in (")", "]")))


def _ids(line: Line, columns: list[int], subs: list[int], attack: Attack) -> list[str]:
    by_column = [ids for column in columns if (ids := technique_ids_in(line.cell(column)))]
    found = list(dict.fromkeys(id_ for ids in by_column for id_ in ids))
    # A row with a column for the parent and one for the sub-technique is about the sub-technique.
    parents = {parent_of(id_) for id_ in found if parent_of(id_) != id_} if len(by_column) > 1 else set()
    found = [id_ for id_ in found if id_ not in parents]
    written = [
        line.cell(at) for at in subs if not cells.is_blank(line.cell(at)) and not _has_id([line.cell(at)])
    ]
    if written and len(found) == 1 and parent_of(found[0]) == found[0]:
        return [_sub_technique(found[0], written[0], attack)]
    return found


def _sub_technique(parent: str, written: str, attack: Attack) -> str:
    """From its number or its name."""
    if re.fullmatch(r"0[.,]0[1-9]", written):  # A spreadsheet takes .010 for the number 0.01.
        written += "0"
    if number := re.fullmatch(r"(?:0?[.,])?([0-9]{1,3})", written):
        return f"{parent}.{int(number[1]):03}" if int(number[1]) else parent
    for id_ in [*attack.children.get(parent, ()), parent]:
        if id_ in attack.techniques and name_key(attack.techniques[id_].name) == name_key(written):
            return id_
    raise InputError(f"{parent} has no sub-technique {quoted(written)}. Write the sub-technique's ID.")
