"""Coverage in a workbook: which of its sheets hold it."""

from collections import defaultdict

import msgspec

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import name_key, spelling
from counterplay.formats.coverage.reading import Reading, note
from counterplay.formats.coverage.rule_list import OFF
from counterplay.formats.coverage.sheet import SCORE_COLUMNS, read_sheet
from counterplay.formats.coverage.sheet_rows import coverage_table, is_matrix
from counterplay.formats.table import column_key
from counterplay.formats.workbook import Book
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack
from counterplay.knowledge.scales import Scale


def read_book(book: Book, given: Scale | None, attack: Attack, wanted: str) -> Reading:
    """Sheets with the same columns, such as one for each tactic, are read together."""
    sheets, current = (
        book.sheets,
        {name: text for name, text in book.shown.items() if spelling(name) not in OFF},
    )
    names = [_named(sheets, wanted)] if wanted else _holding_coverage(current or sheets, attack)
    readings: dict[str, Reading] = {}
    with Problems() as problems:
        for name in names:
            with problems.at(f"sheet {quoted(name)}"):
                readings[f"sheet {quoted(name)}"] = read_sheet(sheets[name], given, attack)
    scales = {item.scale for item in readings.values() if any(row.score for row in item.rows)}
    if len(scales) > 1:
        raise InputError(f"its sheets seem to have different scales ({listed(scales)}). Pass --scale.")
    if not {name_key(tactic.name) for tactic in attack.tactics}.issuperset(map(name_key, names)):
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
    return Reading(rows, scales.pop() if scales else next(iter(readings.values())).scale, notes)


def _require_agreement(readings: dict[str, Reading]) -> None:
    """Sheets that rate one technique differently are versions, such as today's and the target."""
    firsts: dict[str, tuple[str, object]] = {}
    for place, reading in readings.items():
        for row in () if reading.scale.is_tally else reading.rows:
            other, value = firsts.setdefault(row.technique, (place, (row.score, row.chance)))
            if other != place and value != (row.score, row.chance):
                raise InputError(
                    f"{other} and {place} disagree on {row.technique}. Name one, as in FILE#SHEET."
                )


def _named(sheets: dict[str, str], wanted: str) -> str:
    for name in sheets:
        if spelling(name) == spelling(wanted):
            return name
    raise InputError(f"there is no sheet {quoted(wanted)}.{did_you_mean(wanted, sheets)}")


def _holding_coverage(sheets: dict[str, str], attack: Attack) -> list[str]:
    """Those with scores or, failing that, those that list techniques."""
    by_header: dict[frozenset[str], list[str]] = defaultdict(list)
    mentioning = [name for name, text in sheets.items() if TECHNIQUE_ID.search(text)]
    with Problems() as problems:
        for name in mentioning:
            with problems.at(f"sheet {quoted(name)}"):
                if not is_matrix(sheets[name], attack):
                    header = coverage_table(sheets[name], SCORE_COLUMNS).header
                    by_header[frozenset(map(column_key, header))].append(name)
    groups = [names for keys, names in by_header.items() if keys.intersection(SCORE_COLUMNS)]
    groups = groups or list(by_header.values()) or [(mentioning or list(sheets))[:1]]
    if len(groups) > 1:
        choices = [name for names in groups for name in names]
        raise InputError(
            f"the sheets {listed(map(quoted, choices))} could each be the coverage. "
            f"Name one after the file, as in FILE#{choices[0]}."
        )
    return groups[0]
