"""Coverage as a sheet: `technique` and `detection`, and optionally `ceiling` and `effort`."""

import re
from collections import Counter
from contextlib import suppress

import msgspec

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.formats.coverage import rule_list
from counterplay.formats.coverage.outcomes import refuse_tests
from counterplay.formats.coverage.reading import Reading, UnexplainedScores, ask_for_scale, note
from counterplay.formats.coverage.sheet_rows import Identified, coverage_table, identify, is_matrix
from counterplay.formats.tables import cells
from counterplay.formats.tables.switches import switched_off
from counterplay.formats.tables.table import Line, Sheet, Table, column_key
from counterplay.knowledge.attack import Attack, parent_of
from counterplay.knowledge.coverage import Row
from counterplay.knowledge.scales import Scale

CHANCE_COLUMNS = (
    *("detection", "detectionchance", "detectionprobability", "detectionrate", "probability"),
    *("detectionpercent", "detectionpct", "percent"),
)
COUNT_COLUMNS = (
    "count",
    "rules",
    "rulecount",
    "detectionrules",
    "numberofrules",
    "numrules",
    "detectioncount",
)
UNEXPLAINED_COLUMNS = ("score", "detectionscore", "coverage", "covered", "detected", "total")
SCORE_COLUMNS = CHANCE_COLUMNS + COUNT_COLUMNS + UNEXPLAINED_COLUMNS
DESCRIPTIVE_COLUMNS = ("tactic", "tactics", "importance", "description", "comment", "note", "notes", "")
GRADES = {"low": 1, "minimal": 1, "medium": 2, "partial": 2, "high": 3, "significant": 3, "full": 3}
# In a list of rules these say how bad an alert is, or when the rule was written, and not how often it fires.
NO_RATINGS = re.compile(r"severity|level|priority|risk(score)?|.*id|date.*|created|modified|updated|version")
RATING = re.compile(
    r"-?[0-9.,]+ ?%?|yes|no|true|false|none|low|medium|high|partial|full|gap|missing|planned|to ?do"
    r"|(not |un|no )?(covered|coverage|detected|detection|implemented)|enabled|disabled"
)
NOT_TODAYS = re.compile(r"\b(target|goal|planned|desired|future|expected|gaps?|missing|missed)\b")

# Whole numbers up to this are as likely to be grades or counts as percentages.
HIGHEST_GRADE = 10


def read_sheet(sheet: Sheet, given: Scale | None, attack: Attack) -> Reading:
    reading, are_rules = _read_rows(sheet, given, attack)
    return reading._replace(rows=[msgspec.structs.replace(row, is_rule=are_rules) for row in reading.rows])


def rates_visibility(header: list[str]) -> bool:
    """As the second sheet of DeTT&CT's export does."""
    keys = set(map(column_key, header))
    return {"score", "visibilitycomment"} <= keys and "detectioncomment" not in keys


def _read_rows(sheet: Sheet, given: Scale | None, attack: Attack) -> tuple[Reading, bool]:
    """Each row as it stands, and whether the rows are rules rather than ratings."""
    if is_matrix(sheet.text, attack):
        raise InputError(
            "this is a matrix, with a column for each tactic. List the techniques in one column, with "
            "detection beside them; `coverage template` writes such a sheet."
        )
    table = coverage_table(sheet, SCORE_COLUMNS)
    refuse_tests(table, has_scale=bool(given))
    if rates_visibility(table.header):
        raise InputError("these are scores of visibility, and logging is not detection. Use the detections.")
    notes, all_lines = list(table.notes), table.rows
    identified, naming = identify(table, attack, notes)
    table = table._replace(rows=[line for line, _ in identified])
    rules = [at for at in rule_list.rule_columns(table, identified, attack) if at not in naming]
    column = table.column(*SCORE_COLUMNS)
    used = {*naming, *(at for name in ("ceiling", "effort") if (at := table.column(name)) is not None)}

    # The state of a row that claims nothing does not matter.
    claims = [line for line in table.rows if column is None or not _claims_nothing(line.cell(column))]
    off, switches, more = switched_off(table._replace(rows=claims), {*used, *rules, column})
    others = [at for at in range(table.width) if at not in used | switches]
    if column is None:
        column = _unnamed_score_column(
            table, [at for at in others if at not in rules], given, is_list=bool(rules)
        )
    notes += more + _unused_columns(table, [at for at in others if at != column])
    if column is not None:
        return _rated(table, identified, column, off, given, notes), bool(rules)

    bare = rule_list.without_rule(table, rules)
    notes += [f"Rows that name no rule, not counted: {listed(bare, 40)}."] * bool(bare)
    off.update(line.number for line in bare)
    running = [item for item in identified if item[0].number not in off]
    listing = {line.number for line in table.rows}
    asides = [*table.asides, *(line for line in all_lines if line.number not in listing)]
    table = table._replace(rows=[line for line, _ in running])
    rule_list.refuse_signs_of_gaps(table, asides, [*naming, *rules], lists_rules=bool(rules))
    if not given:
        rule_list.require_rules(table, rules)
    rows = _rows(table, running, None, [at for at in others if not _unknown_headings(table, [at])], given)
    scale = given or Scale.parse("presence")
    return Reading(_one_rule_a_row(rows, scale), scale, notes), True


def _claims_nothing(cell: str) -> bool:
    return (
        cells.is_blank(cell) or cells.folded(cell) in cells.NO or bool(re.fullmatch(r"-1|[0.,]+ ?%?", cell))
    )


def _rated(
    table: Table, identified: Identified, column: int, off: set[int], given: Scale | None, notes: list[str]
) -> Reading:
    table.require_sound(column)
    table.refuse_crosses(column)
    heading = table.header[column] if table.header else "detection"
    if NOT_TODAYS.search(cells.folded(heading)):
        raise InputError(f"the column {quoted(heading)} is not what is detected today. Add one that is.")
    if column_key(heading) != "detection":
        notes.append(f"Scores are read from the column {quoted(heading)}.")
    rows = _rows(table, identified, column, [], given)
    scale = given or _scale(table, column, rows)
    lines = [line for line, ids in identified for _ in ids]
    rated = {
        row.technique
        for row, line in zip(rows, lines, strict=True)
        if line.number not in off and (row.score, row.chance) != (None, None)
    }
    zeroed = []
    for at, (row, line) in enumerate(zip(rows, lines, strict=True)):
        # Left unlisted, a sub-technique that is off, or marked n/a, would take its parent's value.
        is_marked = (
            bool(line.cell(column)) and row.technique not in rated and parent_of(row.technique) in rated
        )
        if line.number in off or is_marked:
            rows[at] = msgspec.structs.replace(
                row, score=None if row.technique in rated else 0.0, chance=None
            )
            zeroed += [row.technique] * (line.number not in off)
    notes += note("Sub-techniques marked as having no value, read as 0", zeroed)
    valued = {row.technique for row in rows if (row.score, row.chance) != (None, None)}
    if not valued:
        notes.append("No row has a detection value, so nothing counts as detected.")
    elif unrated := dict.fromkeys(row.technique for row in rows if row.technique not in valued):
        notes.append(f"Rows with no detection value, read as unlisted: {listed(unrated)}.")
    return Reading(rows, scale, notes)


def _unknown_headings(table: Table, columns: list[int]) -> list[str]:
    headings = [table.header[at] for at in columns] if table.header else []
    return [
        heading
        for heading in headings
        if (key := column_key(heading)) not in DESCRIPTIVE_COLUMNS
        and not rule_list.RULE_COLUMN.fullmatch(key)
    ]


def _unused_columns(table: Table, columns: list[int]) -> list[str]:
    unknown = _unknown_headings(table, columns)
    absent = [name for name in ("ceiling", "effort") if table.column(name) is None]
    for heading in unknown:
        if hint := did_you_mean(heading, absent, likeness=0.7):
            raise InputError(f"the header has the column {quoted(heading)}.{hint} Rename it.")
    return [f"Columns not used: {', '.join(map(quoted, unknown))}."] if unknown else []


def _unnamed_score_column(
    table: Table, others: list[int], given: Scale | None, *, is_list: bool
) -> int | None:
    """The one column that holds ratings, or None for a list of rules. A list may state a few chances."""

    def holds_ratings(column: int) -> bool:
        plain = [line.cell(column) for line in table.rows if not cells.is_percentage(line.cell(column))]
        return not plain or any(RATING.fullmatch(cells.folded(cell)) for cell in plain)

    if is_list:
        others = [at for at in others if not NO_RATINGS.fullmatch(column_key(table.header[at]))]
    ratings = list(filter(holds_ratings, others))
    if is_list and given and given.is_tally:  # Its numbers may be hits or false alarms.
        return None
    if len(ratings) == 1 and (given or not table.header):
        return ratings[0]
    if not ratings and (given or is_list or not _unknown_headings(table, others)):
        return None
    found = listed(map(quoted, table.header)) if table.header else f"{len(ratings)} columns of ratings"
    otherwise = (
        ""
        if ratings and not is_list
        else ", or pass `scale='presence'` to count every listed technique alike"
    )
    raise UnexplainedScores(
        f"there is no detection column, only {found}. Name the columns technique and detection{otherwise}."
    )


def _rows(
    table: Table, identified: Identified, column: int | None, remarks: list[int], given: Scale | None
) -> list[Row]:
    """With no `column` of scores, a chance may be stated among the `remarks`."""
    ceiling_column, effort_column = table.column("ceiling"), table.column("effort")
    unit = "%" if ceiling_column is not None and _in_percent(table, ceiling_column) else ""
    rows = []
    with Problems() as problems:
        for line, ids in identified:
            with problems.at(place := f"{line.place} ({ids[0]})"):
                stated = next(filter(cells.is_percentage, map(line.cell, remarks)), "")
                score, chance = _score_or_chance(stated if column is None else line.cell(column), given)
                ceiling = effort = None
                if cell := line.cell(ceiling_column):
                    ceiling = cells.chance("ceiling", cell + unit * cells.is_percentage(cell + unit))
                if cell := line.cell(effort_column):
                    table.refuse_thousands_point("effort", cell)
                    effort = cells.non_negative("effort", cell)
                rows += [Row(place, id_, score, chance, ceiling, effort) for id_ in ids]
    return rows


def _score_or_chance(cell: str, given: Scale | None) -> tuple[float | None, float | None]:
    """A percent sign states a chance outright, on any scale."""
    if cells.folded(cell) in cells.YES | cells.NO | {"none"}:
        return float(cells.folded(cell) in cells.YES), None
    if cells.is_blank(cell):
        return None, None
    if cells.is_percentage(cell):
        return None, cells.chance("detection", cell)
    if cells.folded(cell) in GRADES and given and given.name == "legend":
        return GRADES[cells.folded(cell)], None
    if cells.folded(cell) in GRADES:
        raise InputError(
            f"detection is {quoted(cell)}, which is not a number. Write a chance such as 80%, or read low, "
            f"medium and high with `scale='{Scale.parse('legend')}'`."
        )
    return cells.number("detection", cell), None


def _says_percent(heading: str) -> bool:
    return bool(re.search("%|percent|pct", heading.casefold()))


def _in_percent(table: Table, column: int) -> bool:
    """Whether the numbers in a column of chances are percentages that lack the percent sign."""
    heading = table.header[column]
    numbers: list[tuple[float, Line]] = []
    for line in table.rows:
        with suppress(InputError):  # Reported, with its place, when the row is read.
            numbers += (
                []
                if cells.is_percentage(line.cell(column))
                else [(cells.number("", line.cell(column)), line)]
            )
    large = max((item for item in numbers if item[0] > 1), default=None)
    fraction = min((item for item in numbers if 0 < item[0] < 1), default=None)
    mend = "Write chances from 0 to 1 under a plain heading, or give each percentage its percent sign."
    if fraction and large and not _says_percent(heading):
        raise InputError(
            f"{large[1].place}: {heading} is {large[0]:g}, but {fraction[1].place} has {fraction[0]:g}. "
            f"{mend}"
        )
    if fraction and not large and _says_percent(heading):
        raise InputError(f"{fraction[1].place}: {fraction[0]:g} under {quoted(heading)} is ambiguous. {mend}")
    return bool(large) or _says_percent(heading)


def _scale(table: Table, column: int, rows: list[Row]) -> Scale:
    heading = table.header[column] if table.header else ""
    scores = [row.score for row in rows if row.score is not None]
    mostly_percentages = sum(row.chance is not None for row in rows) > sum(map(bool, scores)) > 0
    if any(cells.folded(line.cell(column)) in cells.YES for line in table.rows):
        if not set(scores) <= {0, 1}:
            raise InputError("the detection column mixes yes with numbers. Write a number in every row.")
        return Scale.parse("presence")
    if not scores:
        return Scale.parse("probability")
    sums_counts = column_key(heading) == "total" and any(
        re.match(r"(?i)num\b|# ?\w", at) for at in table.header
    )
    if column_key(heading) in COUNT_COLUMNS or sums_counts:
        return Scale.parse("count")
    if column_key(heading) not in CHANCE_COLUMNS:
        if {"applicableto", "detectioncomment"} <= set(map(column_key, table.header)):
            return Scale.parse("dettect")
        # One score throughout says no more than a bare list does, unless the heading makes 1 a yes.
        is_yes = set(scores) == {1} and column_key(heading) in ("coverage", "covered", "detected")
        if set(scores) == {0} or (is_yes and not mostly_percentages):
            return Scale.parse("presence")
        ask_for_scale(scores)
    if _in_percent(table, column):
        is_clear = max(scores) > HIGHEST_GRADE or _says_percent(heading)
        return Scale.parse("percent") if is_clear else ask_for_scale(scores)
    # Among percentages, a bare 1 may be 1% or 100%.
    return (
        ask_for_scale(scores) if mostly_percentages and set(scores) <= {0, 1} else Scale.parse("probability")
    )


def _one_rule_a_row(rows: list[Row], scale: Scale) -> list[Row]:
    """A sheet with no scores lists rules, so the rows of one ID are its count."""
    if not scale.is_tally:
        raise InputError(
            f"the sheet has no scores to read on the scale {scale.name}. Add a detection column."
        )
    rules = Counter(row.technique for row in rows if row.chance is None)
    return [msgspec.structs.replace(row, score=rules[row.technique]) for row in rows]
