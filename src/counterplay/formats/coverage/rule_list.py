"""A sheet with no scores. Lists of gaps and of threats look like lists of rules, so the sheet must say."""

import re

from counterplay.core.errors import InputError, listed, quoted
from counterplay.core.text import name_key
from counterplay.formats.coverage.reading import UnexplainedScores
from counterplay.formats.coverage.sheet_rows import Identified
from counterplay.formats.tables import cells, switches
from counterplay.formats.tables.table import Line, Table, column_key
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack

RULE_COLUMN = re.compile(
    r"(detection|sigma|siem)?rule(name|id|title)?|title|(usecase|analytic|alert)(name)?|detectionname"
)
GAP = re.compile(
    r"\b((not|never|\w+n't)( yet| been| be)* (covered|detected|implemented|deployed|monitored|logged|running)"
    r"|no (coverage|detection|rule|alert|visibility|telemetry|log)s?|un(covered|detected|monitored)"
    r"|(?<!air )(?<!air-)gaps?|blind|to-?do|tbd|planned|backlog"
    r"|wish ?list|missing (rule|detection|coverage)s?)\b"
)
# "Defender disabled" names a rule, but these words in a remark or a title are about the rule itself.
STOPPED = re.compile(
    r"\b(disabled|retired|deprecated|decommissioned|(switched|turned) off|missing|proposed)\b"
)
ALERT_WORDS = re.compile(
    r"\b(rule|alert|detect(s|ed)|suspicious|malicious|anomalous|unusual|possible|potential)\b"
)
REMARK_COLUMN = re.compile(r"(note|comment|remark)s?")
MEND = "Add a column named detection, with a chance such as 30% for what is covered and 0 for the rest."


def rule_columns(table: Table, identified: Identified, attack: Attack) -> list[int]:
    """Those that name rules. A title that is only the technique's own name is no rule's."""

    def names_technique(cell: str, ids: list[str]) -> bool:
        known = [id_ for id_ in ids if id_ in attack.techniques]
        names = {
            name_key(name) for id_ in known for name in (attack.techniques[id_].name, attack.full_name(id_))
        }
        return name_key(TECHNIQUE_ID.sub("", cell)) in {*names, ""}

    return [
        at
        for at, key in enumerate(map(column_key, table.header))
        if RULE_COLUMN.fullmatch(key)
        and (
            key != "title"
            or 2 * sum(names_technique(line.cell(at), ids) for line, ids in identified) < len(identified)
        )
    ]


def without_rule(table: Table, columns: list[int]) -> list[Line]:
    """The rows that list a technique and leave the place for its rule empty."""
    for column in columns:
        table.require_sound(column)
    nothing = cells.BLANKS | cells.NO | switches.STOPPED | {"0", "missing"}
    return [
        line
        for line in table.rows
        if columns and all(cells.folded(line.cell(at)) in nothing for at in columns)
    ]


def require_rules(table: Table, rules: list[int]) -> None:
    """With no scale given, the sheet itself must show that its rows are rules."""
    switched = (switches.SWITCH.fullmatch(column_key(heading)) for heading in table.header)
    # Dettectinator reads and writes an ID and an alert's name, with no header.
    alerts = sum(bool(ALERT_WORDS.search(cells.folded(line.cell(1)))) for line in table.rows)
    has_alerts = not table.header and table.width == 2 and 2 * alerts >= len(table.rows)
    if not (rules or has_alerts or any(switch and switch["on"] for switch in switched)):
        raise UnexplainedScores(
            "the sheet lists techniques, and there is no detection column to say that they are detected: "
            f"they could be gaps or threats. {MEND} If all are detected, pass `scale='presence'`."
        )


def refuse_signs_of_gaps(table: Table, asides: list[Line], naming: list[int], *, lists_rules: bool) -> None:
    """Words and colours that set some rows apart. `asides` are titles; `naming` hold IDs and rules' names."""
    remarks = [at for at, heading in enumerate(table.header) if REMARK_COLUMN.fullmatch(column_key(heading))]

    def word_in(line: Line, about_rule: range | list[int]) -> re.Match[str] | None:
        return GAP.search(cells.folded(" | ".join(line.cells))) or STOPPED.search(
            cells.folded(" | ".join(map(line.cell, about_rule)))
        )

    words = [(line, word_in(line, range(len(line.cells)))) for line in asides]
    words += [(line, word_in(line, remarks)) for line in table.rows]
    if found := [f"{line} says {quoted(word[0])}" for line, word in words if word]:
        raise InputError(f"{listed(found, 5)}, so being listed may not mean being detected. {MEND}")

    # Beside rules, other columns are coloured by severity.
    columns = naming if lists_rules else range(table.width)
    colours = [{table.sheet.colours.get((line.number, at)) for at in columns} for line in table.rows]
    has_green = any("green" in each for each in colours)
    apart = [
        line
        for line, each in zip(table.rows, colours, strict=True)
        if "warm" in each or (has_green and "green" not in each)
    ]
    if apart:
        raise InputError(f"colours set {listed(apart, 5)} apart, and may mark gaps. {MEND}")
