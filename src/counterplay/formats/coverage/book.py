"""Coverage in a workbook: which of its sheets hold it."""

from collections import defaultdict

import msgspec

from counterplay.core.errors import InputError, listed, quoted
from counterplay.core.text import name_key, spelling
from counterplay.formats.coverage.reading import Reading, note
from counterplay.formats.coverage.rule_list import GAP
from counterplay.formats.coverage.sheet import SCORE_COLUMNS, rates_visibility, read_sheet
from counterplay.formats.coverage.sheet_rows import coverage_header, is_matrix
from counterplay.formats.tables.switches import STOPPED
from counterplay.formats.tables.table import Sheet, column_key
from counterplay.formats.tables.workbook import Book, named_sheet, shown
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack
from counterplay.knowledge.scales import Scale


def read_book(sheets: Book, given: Scale | None, attack: Attack, wanted: str) -> Reading:
    """Sheets with the same columns, such as one for each tactic, are read together."""
    current = {name: sheet for name, sheet in shown(sheets).items() if not _is_set_aside(sheet)}
    names = [named_sheet(sheets, wanted)] if wanted else _holding_coverage(current, attack)
    if not names:
        raise InputError(_why_none(sheets))
    readings: dict[str, Reading] = {}
    for name in names:
        try:
            readings[f"sheet {quoted(name)}"] = read_sheet(sheets[name], given, attack)
        except InputError as error:  # It keeps its type, which tells whether a scale would mend it.
            raise type(error)(*(f"sheet {quoted(name)}: {cause}" for cause in error.problems)) from None
    are_rules = all(row.is_rule for item in readings.values() for row in item.rows)
    scales = {item.scale for item in readings.values() if any(row.score for row in item.rows)}
    if len(scales) > 1:
        raise InputError(f"its sheets seem to have different scales ({listed(scales)}). Pass `scale=`.")
    if not are_rules and not {name_key(tactic.name) for tactic in attack.tactics}.issuperset(
        map(name_key, names)
    ):
        _require_agreement(readings)
    rows = [
        msgspec.structs.replace(row, place=f"{place}, {row.place}")
        for place, reading in readings.items()
        for row in reading.rows
    ]
    notes = [f"In {place}: {text}" for place, reading in readings.items() for text in reading.notes]
    unused = [quoted(name) for name in sheets if name not in names]
    notes += [f"Coverage is read from {listed(readings)}."] * (len(sheets) > 1)
    notes += note("Sheets not used, which FILE#SHEET reads", unused)
    scale = scales.pop() if scales else next(iter(readings.values())).scale
    return Reading(rows, scale, notes)


def _is_set_aside(sheet: Sheet) -> bool:
    """By its name, such as "Retired rules". A "Gap analysis" with scores still says what is detected."""
    name = spelling(sheet.name)
    if name in STOPPED or STOPPED.intersection(name.split()) - {"gap", "off", "draft"}:
        return True
    header = coverage_header(sheet, SCORE_COLUMNS) if GAP.search(name) else SCORE_COLUMNS
    return set(map(column_key, header)).isdisjoint(SCORE_COLUMNS)


def _why_none(sheets: Book) -> str:
    if aside := [name for name, sheet in sheets.items() if TECHNIQUE_ID.search(sheet.text)]:
        return (
            f"techniques stand only in {listed(map(quoted, aside))}, hidden or named as something other than "
            f"today's detections. To read one all the same, name it as in FILE#{aside[0]}."
        )
    return "no row holds an ATT&CK technique ID. A coverage sheet has the columns technique and detection."


def _require_agreement(readings: dict[str, Reading]) -> None:
    """Sheets that rate one technique differently are versions, such as today's and the target."""
    firsts: dict[str, tuple[str, object]] = {}
    for place, reading in readings.items():
        for row in reading.rows:
            other, value = firsts.setdefault(row.technique, (place, (row.score, row.chance)))
            if other != place and value != (row.score, row.chance):
                raise InputError(
                    f"{other} and {place} disagree on {row.technique}. Name one, as in FILE#SHEET."
                )


def _holding_coverage(sheets: Book, attack: Attack) -> list[str]:
    """Those with scores or, failing that, those that list techniques."""
    by_header: dict[frozenset[str], list[str]] = defaultdict(list)
    mentioning = [name for name, sheet in sheets.items() if TECHNIQUE_ID.search(sheet.text)]
    for name in mentioning:
        header = coverage_header(sheets[name], SCORE_COLUMNS)
        if not is_matrix(sheets[name].text, attack) and not rates_visibility(header):
            by_header[frozenset(map(column_key, header))].append(name)
    groups = [names for keys, names in by_header.items() if keys.intersection(SCORE_COLUMNS)]
    groups = groups or list(by_header.values()) or [mentioning[:1]]
    if len(groups) > 1:
        choices = [name for names in groups for name in names]
        raise InputError(
            f"the sheets {listed(map(quoted, choices))} could each be the coverage. "
            f"Name one after the file, as in FILE#{choices[0]}."
        )
    return groups[0]
