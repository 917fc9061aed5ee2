"""Lists of techniques as people type or save them: one intrusion, or several under a column of names."""

import re
from collections import Counter
from itertools import pairwise

from counterplay.chains.results import Intrusion
from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import name_key, spelling
from counterplay.formats.coverage.reading import note
from counterplay.formats.coverage.sheet_rows import Identified, coverage_table, identify, names_techniques
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import Line, Sheet, Table, column_key
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack, technique_ids_in

# Of several such columns, the earliest here counts: one campaign may have several incidents.
NOUNS = ("incident", "intrusion", "case", "ticket", "breach", "report", "scenario", "campaign")
NAME_COLUMNS = tuple(
    noun + ending for noun in NOUNS for ending in ("", "id", "number", "no", "ref", "name", "title", "s")
)
LIKELY_COLUMNS = ("name", "title", "attack", "attackname")  # if their cells could be names
VAGUE_COLUMNS = (*LIKELY_COLUMNS, "id", "event", "actor", "threatactor", "group")
LIKE_AN_ID = re.compile(r"(?<![\w.:-])(T ?-?\d{3,5}|1\d{3}\.0\d\d)(?![\w:-])", re.IGNORECASE)
BULLET = re.compile(r"^\W*+(\d+[.)]|step \d+)", re.IGNORECASE)
MEND = (
    "For several intrusions, use the columns incident and technique, or a file for each. "
    "For one, start each line with its ID, or with '# ' for a comment."
)

Found = tuple[list[Intrusion], list[str]]  # with notes


def read_lists(sheet: Sheet, name: str, attack: Attack) -> Found:
    """`name` is for a file that holds one intrusion."""
    table = coverage_table(sheet, NAME_COLUMNS)
    notes = list(table.notes)
    if not table.header:
        return [Intrusion(name, _typed_list(table, attack, notes))], notes
    if not _holding_ids(table):
        raise InputError("no row under the header holds an ATT&CK technique ID such as T1059.001.")
    rows, used = _identified(table, attack, notes)
    column = _name_column(table, rows, attack, notes)
    notes += _misspelt(table.rows, sorted(used - {column})) + table.unused({*used, column}, "the sheet")
    if column is not None:
        return _grouped(table, rows, column, notes), notes
    if table.width > 1:
        notes.append("No column is named incident, so the sheet is read as one intrusion.")
    return [Intrusion(name, tuple(id_ for _, ids in rows for id_ in ids))], notes


def _identified(table: Table, attack: Attack, notes: list[str]) -> tuple[Identified, set[int]]:
    """As in a coverage sheet, but there may also be a column for each tactic or step."""
    stages = _tactic_keys(attack)
    header = [
        "technique" if key in stages or re.fullmatch(r"(technique|ttp|step)\d+", key) else heading
        for heading, key in zip(table.header, map(column_key, table.header), strict=True)
    ]
    rows, used = identify(table._replace(header=header), attack, notes)
    holding = _holding_ids(table)
    # A heading such as "ID" or "Name" may be the technique's or the incident's.
    return rows, {at for at in used if column_key(header[at]) not in VAGUE_COLUMNS or at in holding}


def _name_column(table: Table, rows: Identified, attack: Attack, notes: list[str]) -> int | None:
    if (column := table.column(*NAME_COLUMNS)) is not None:
        return column
    # Another column may hold names if it groups the rows, or if each row is a whole list.
    are_lists = len(rows) > 1 and all(len(ids) > 1 for _, ids in rows)
    holding = _holding_ids(table)
    for at, key in enumerate(map(column_key, table.header)):
        could_name = (are_lists or key in VAGUE_COLUMNS or not key) and at not in holding
        if could_name and _could_be_names([(line.cell(at), ids) for line, ids in rows], attack):
            if key in LIKELY_COLUMNS:
                notes.append(f"The column {table.name_of(at)} is taken to name the intrusions.")
                return table.column(key)
            raise InputError(
                f"the column {table.name_of(at)} may or may not tell intrusions apart. "
                "If it does, name it incident; if not, remove it."
            )
    return None


def _grouped(table: Table, rows: Identified, column: int, notes: list[str]) -> list[Intrusion]:
    groups: dict[str, tuple[str, list[str]]] = {}
    for line in table.rows:  # An incident with no ID stays, so that a note can name it.
        if not cells.is_no_name(name := line.cell(column)):
            groups.setdefault(spelling(name), (name, []))
    with Problems() as problems:
        for line, ids in rows:
            if (group := groups.get(spelling(line.cell(column)))) is None:
                problems.add(line.place, f"the column {table.name_of(column)} is empty. Fill it in each row.")
            else:
                group[1].extend(ids)
    alike = Counter(map(name_key, groups))
    near = [quoted(name) for key, (name, _) in groups.items() if alike[name_key(key)] > 1]
    notes += note("Names that differ only in punctuation, read as different intrusions", near)
    return [Intrusion(name, tuple(ids)) for name, ids in groups.values()]


def _typed_list(table: Table, attack: Attack, notes: list[str]) -> tuple[str, ...]:
    """With no header, every ID counts, unless the layout hints at several intrusions."""
    texts = [table.separator.join(line.cells) for line in table.rows]
    ids = list(map(technique_ids_in, texts))
    if not any(ids):
        raise InputError("technique IDs stand only in comments.")
    with_ids = _holding_ids(table)
    for column in sorted(with_ids):
        table.require_sound(column)
    labelled = [(TECHNIQUE_ID.split(text, 1)[0], own) for text, own in zip(texts, ids, strict=True) if own]
    if _could_be_names(labelled, attack):
        raise InputError(f"the words before the IDs could name different intrusions. {MEND}")
    stages = _tactic_keys(attack)
    others = [
        line
        for line, text, own in zip(table.rows, texts, ids, strict=True)
        if not own and not names_techniques(text) and name_key(text) not in stages
    ]
    headings = _headings(table, others, ids)
    has_columns = len(with_ids) > 1 and any(all(map(line.cell, with_ids)) for line in headings[:1])
    if has_columns or len(headings) > 1:
        raise InputError(f"{listed(headings, 5)} could name different intrusions. {MEND}")
    notes += note("Rows with no technique ID, not used", map(str, others))
    notes += _misspelt([line for line, own in zip(table.rows, ids, strict=True) if own], None)
    return tuple(id_ for own in ids for id_ in own)


def _headings(table: Table, others: list[Line], ids: list[list[str]]) -> list[Line]:
    """The lines of words that stand right above IDs. A comment counts only if it speaks of an incident."""
    comments = [line for line in table.asides if name_key(line.cells[0]).startswith(NOUNS)]
    listing = [line for line, own in zip(table.rows, ids, strict=True) if own]
    lines = sorted([*((line, True) for line in (*others, *comments)), *((line, False) for line in listing)])
    return [line for (line, is_words), (_, is_more) in pairwise(lines) if is_words and not is_more]


def _could_be_names(labelled: list[tuple[str, list[str]]], attack: Attack) -> bool:
    """Labels that are no names of tactics or techniques, where one of several has more than one ID."""
    stages, sizes = _tactic_keys(attack), Counter[str]()
    for label, ids in labelled:
        own = [attack.techniques[id_] for id_ in ids if id_ in attack.techniques]
        names = {name_key(name) for at in own for name in (at.name, *attack.full_name(at.id).split(": "))}
        words = name_key(BULLET.sub("", label))
        if words and words not in stages and not any(name in words for name in names):
            sizes[words] += len(ids)
    return len(sizes) > 1 and max(sizes.values()) > 1


def _misspelt(lines: list[Line], columns: list[int] | None) -> list[str]:
    def has_one(line: Line) -> bool:
        texts = line.cells if columns is None else map(line.cell, columns)
        return any(LIKE_AN_ID.search(TECHNIQUE_ID.sub("", text)) for text in texts)

    return note("Words that look like a mistyped ID, not used", map(str, filter(has_one, lines)))


def _holding_ids(table: Table) -> set[int]:
    return {at for line in table.rows for at, cell in enumerate(line.cells) if TECHNIQUE_ID.search(cell)}


def _tactic_keys(attack: Attack) -> set[str]:
    return {name_key(name) for tactic in attack.tactics for name in (tactic.id, tactic.name)}
