"""Coverage as a CSV sheet: `technique` and `detection`, and optionally `ceiling` and `effort`."""

import msgspec

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import name_key
from counterplay.formats import cells
from counterplay.formats.coverage.scale_choice import ask_for_scale, scale_of_unexplained
from counterplay.formats.table import Line, Table, find_table, headerless_table
from counterplay.knowledge.attack import TECHNIQUE_ID, parent_of, technique_ids_in
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.scales import Scale

ID_COLUMNS = ("id", "tid", "ttp", "attackid", "attckid", "mitre", "mitreid", "mitreattack")
CHANCE_COLUMNS = ("detection", "detectionchance", "detectionprobability", "detectionrate", "probability")
PERCENT_COLUMNS = ("detectionpercent", "detectionpct", "percent")
COUNT_COLUMNS = ("count", "rules", "rulecount")
UNEXPLAINED_COLUMNS = ("score", "detectionscore", "coverage", "covered", "detected", "total")
SCORE_COLUMNS = CHANCE_COLUMNS + PERCENT_COLUMNS + COUNT_COLUMNS + UNEXPLAINED_COLUMNS
# Columns that cannot be hiding a rating.
HARMLESS_COLUMNS = ("name", "rule", "rulename", "title", "tactic", "description", "ceiling", "effort", "")
RATING_WORDS = frozenset({"low", "medium", "high", "partial", "full", "covered", "not covered", "gap"})

# Whole numbers up to this are as likely to be grades or counts as percentages.
HIGHEST_GRADE = 10


def read_sheet(text: str, given: Scale | None) -> tuple[list[Row], Scale, list[str]]:
    """The rows, scale and notes of a sheet."""
    table = (
        find_table(text, lambda row: _is_header(row) and any(name_key(cell) in SCORE_COLUMNS for cell in row))
        or find_table(text, lambda row: _is_header(row) and len(row) > 1)
        or headerless_table(text, lambda row: bool(technique_ids_in(" ".join(row))))
    )
    if {"source", "target"} <= set(map(name_key, table.header)):
        raise InputError("this is a network, with the columns source and target. Pass it with --network.")
    notes = list(table.notes)
    identified = _identified_lines(table, notes)
    lines = [line for line, _ in identified]
    column = table.column(*SCORE_COLUMNS)
    if column is None:
        column = _unnamed_score_column(table, lines, given)
    rows = _rows(table, identified, column, notes)
    if column is None:
        scale = given or Scale.parse("presence")
        return _one_rule_a_row(rows, scale), scale, notes
    return rows, given or _scale(table, column, lines, rows), notes


def _names_ids(cell: str) -> bool:
    key = name_key(cell)
    return key in ID_COLUMNS or ("technique" in key and len(key) < 30)


def _is_header(row: list[str]) -> bool:
    return any(map(_names_ids, row)) and not technique_ids_in(" ".join(row))


def _identified_lines(table: Table, notes: list[str]) -> list[tuple[Line, list[str]]]:
    columns = [index for index, cell in enumerate(table.header) if _names_ids(cell)]
    lines = [(line, _ids(line, columns)) for line in table.rows]
    if not any(ids for _, ids in lines):
        raise InputError(
            "no row holds an ATT&CK technique ID such as T1059.001. Coverage is a Navigator layer, "
            "or a CSV sheet with the columns technique and detection."
        )
    if not table.header and not any(
        _is_about_an_id(cell) for line, ids in lines if ids for cell in line.cells
    ):
        raise InputError(
            "this is not a coverage sheet: it has no header, and only mentions technique IDs in text."
        )
    if without := [str(line) for line, ids in lines if not ids]:
        notes.append(f"Rows with no technique ID, not used: {', '.join(without)}.")
    return [(line, ids) for line, ids in lines if ids]


def _is_about_an_id(cell: str) -> bool:
    """As in "T1105", "T1105 Ingress Tool Transfer" and "Ingress Tool Transfer (T1105)"."""
    found = TECHNIQUE_ID.search(cell)
    return bool(found and (found.start() == 0 or cell[found.end() :] in (")", "]")))


def _ids(line: Line, columns: list[int]) -> list[str]:
    if not columns:
        return next(filter(None, map(technique_ids_in, line.cells)), [])
    by_column = [ids for column in columns if (ids := technique_ids_in(line.cell(column)))]
    found = list(dict.fromkeys(id_ for ids in by_column for id_ in ids))
    # A row with a column for the parent and one for the sub-technique is about the sub-technique.
    parents = {parent_of(id_) for id_ in found if parent_of(id_) != id_} if len(by_column) > 1 else set()
    return [id_ for id_ in found if id_ not in parents]


def _is_rating(cell: str) -> bool:
    text = cells.folded(cell)
    return text in RATING_WORDS | cells.YES | cells.NO or bool(text and not text.strip("0123456789.,%- "))


def _unnamed_score_column(table: Table, lines: list[Line], given: Scale | None) -> int | None:
    """The one column that holds ratings, or None for a plain list of rules."""
    keys = dict(enumerate(map(name_key, table.header)))
    ratings = [
        column
        for column in range(max(len(line.cells) for line in lines))
        if keys.get(column) not in ("ceiling", "effort")
        and any(_is_rating(line.cell(column)) and not cells.is_blank(line.cell(column)) for line in lines)
    ]
    unknown = [
        cell for cell in table.header if name_key(cell) not in HARMLESS_COLUMNS and not _names_ids(cell)
    ]
    if len(ratings) == 1 and (given or not table.header):
        return ratings[0]
    if not ratings and (given or not unknown):
        return None
    among = listed(map(quoted, table.header)) if table.header else f"{len(ratings)} columns of ratings"
    raise InputError(
        f"the header names no detection column (there are {among}). Name the columns technique and "
        "detection"
        + ("." if ratings else ", or pass --scale presence to count every listed technique alike.")
    )


def _rows(
    table: Table, identified: list[tuple[Line, list[str]]], column: int | None, notes: list[str]
) -> list[Row]:
    ceiling_column, effort_column = table.column("ceiling"), table.column("effort")
    ceilings_in_percent = ceiling_column is not None and _in_percent(table, ceiling_column)
    rows = []
    with Problems() as problems:
        for line, ids in identified:
            with problems.at(place := f"{line.place} ({ids[0]})"):
                score, chance = _score_or_chance(line.cell(column))
                ceiling = effort = None
                if not cells.is_blank(cell := line.cell(ceiling_column)):
                    ceiling = cells.chance("ceiling", cell.rstrip("%") + "%" if ceilings_in_percent else cell)
                if not cells.is_blank(cell := line.cell(effort_column)):
                    effort = cells.non_negative("effort", cell)
                rows += [Row(place, id_, score, chance, ceiling, effort) for id_ in ids]
    unrated = dict.fromkeys(row.technique for row in rows if row.score is None and row.chance is None)
    if column is not None and unrated:
        notes.append(f"Rows with no detection value, read as unlisted: {', '.join(unrated)}.")
    return rows


def _score_or_chance(cell: str) -> tuple[float | None, float | None]:
    """A percent sign states a chance outright, on any scale."""
    if cells.folded(cell) in cells.YES | cells.NO | {"none"}:
        return float(cells.folded(cell) in cells.YES), None
    if cells.is_blank(cell):
        return None, None
    if cells.is_percentage(cell):
        return None, cells.chance("detection", cell)
    return cells.number("detection", cell), None


def _in_percent(table: Table, column: int) -> bool:
    """Whether a column of chances holds percentages that lack the percent sign."""
    if "%" in table.header[column] and not any(_bare_numbers(table, column, 0, 1)):
        return True
    large = _bare_numbers(table, column, 1, float("inf"))
    fractions = _bare_numbers(table, column, 0, 1)
    if large and fractions and "%" not in table.header[column]:
        (high, high_line), (low, low_line) = max(large), min(fractions)
        raise InputError(
            f"{high_line.place}: {table.header[column]} is {high:g}, but {low_line.place} has {low:g}. "
            "Write chances from 0 to 1, or give percentages a percent sign."
        )
    return bool(large)


def _bare_numbers(table: Table, column: int, above: float, below: float) -> list[tuple[float, Line]]:
    found = []
    for line in table.rows:
        try:
            value = cells.number("", line.cell(column))
        except InputError:
            continue  # Reported, with its place, when the row is read.
        if above < value < below and not cells.is_percentage(line.cell(column)):
            found.append((value, line))
    return found


def _scale(table: Table, column: int, lines: list[Line], rows: list[Row]) -> Scale:
    name = name_key(table.header[column]) if table.header else ""
    scores = [row.score for row in rows if row.score is not None]
    ticked = any(cells.folded(line.cell(column)) in cells.YES for line in lines)
    if ticked and set(scores) <= {0, 1}:
        return Scale.parse("presence")
    if not scores:
        return Scale.parse("probability")
    if ticked:
        raise InputError("the detection column mixes yes with numbers. Write a number in every row.")
    if name in COUNT_COLUMNS:
        return Scale.parse("count")
    if name in PERCENT_COLUMNS:
        return Scale.parse("percent")
    if name in CHANCE_COLUMNS:
        if not _in_percent(table._replace(rows=lines), column):
            return Scale.parse("probability")
        if max(scores) > HIGHEST_GRADE or "%" in table.header[column]:
            return Scale.parse("percent")
        ask_for_scale(scores)
    return scale_of_unexplained(scores)


def _one_rule_a_row(rows: list[Row], scale: Scale) -> list[Row]:
    """A sheet with no scores lists rules, so the rows of one ID are its count."""
    if not scale.is_tally:
        raise InputError(
            f"the sheet has no scores to read on the scale {scale.name}. Add a detection column."
        )
    tally: dict[str, int] = {}
    for row in rows:
        tally[row.technique] = tally.get(row.technique, 0) + 1
    return [msgspec.structs.replace(row, score=tally[row.technique]) for row in rows]
