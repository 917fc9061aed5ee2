"""The results of tests: VECTR's CSV, or a sheet with a row for each test."""

import re
from collections import defaultdict
from pathlib import Path

from counterplay.core.errors import InputError, Problems, in_file, listed, quoted
from counterplay.core.io.archives import Member, is_workbook, members_of, name_of, without_part
from counterplay.core.text import name_key
from counterplay.formats.coverage.sheet_rows import coverage_header, coverage_table, identify
from counterplay.formats.tables import cells, dates
from counterplay.formats.tables.table import Line, Sheet, Table, column_key, csv_sheet
from counterplay.formats.tables.workbook import named_sheet, open_book, shown
from counterplay.knowledge.attack import TECHNIQUE_ID, Attack, find_platforms
from counterplay.knowledge.coverage import id_notes
from counterplay.knowledge.outcomes import Outcome
from counterplay.knowledge.remap import live_ids, why_not_live

RESULT_COLUMNS = ("detected", "alerted", "outcome", "result", "detection", "alerttriggered")
DATE_COLUMNS = ("date", "testdate", "datetested", "testedon", "starttime", "timestamp")
PLATFORM_COLUMNS = ("platform", "os")
TEST_COLUMN = re.compile(r"(atomic)?test(id|name|case|number|date)?|testedon|datetested")
WANTED = "A sheet of tests has the columns technique and detected, and optionally date and platform."

ALERTS = frozenset({"detected", "alerted", "alert"})
MISSES = frozenset({"notdetected", "undetected", "missed", "noalert", "notalerted", "logged"})
NO_RESULT = frozenset({"tbd", "notrun", "nottested", "untested", "notperformed", "skipped"})
UNFINISHED = NO_RESULT | {
    "planned",
    "notstarted",
    "inprogress",
    "paused",
    "abandoned",
    "cancelled",
    "aborted",
}
FINISHED = frozenset({"completed", "complete", "done", "finished", "executed", "run", "tested"})

NOT_RUN = "Tests that were not run or have no result, not used"
BLOCKED = "Tests that were blocked with no alert on record, counted as misses"
AT_ODDS = "Tests whose Outcome and Alert Triggered disagree, counted as misses"
UNDATED = "Tests with no date, which no newer result outweighs"


def read_outcomes(paths: list[Path], attack: Attack) -> tuple[list[Outcome], list[str]]:
    outcomes: list[Outcome] = []
    notes: list[str] = []
    for path, part in map(without_part, paths):
        for file in members_of(path):
            with in_file(file.name):
                sheets, remarks = _sheets(file, part)
                for sheet in sheets:
                    place = f"sheet {quoted(sheet.name)}: " * bool(sheet.name)
                    try:
                        found, more = _read_sheet(sheet, attack)
                    except InputError as error:
                        raise InputError(*(place + cause for cause in error.problems)) from None
                    outcomes += found
                    remarks += [place + text for text in more]
            notes += [f"{name_of(file.name)}: {text}" for text in remarks]
    return outcomes, notes


def refuse_tests(table: Table, *, has_scale: bool) -> None:
    """As coverage, a sheet of tests would give one of four the same chance as none of four."""
    keys = list(map(column_key, table.header))
    column = next((keys.index(name) for name in RESULT_COLUMNS if name in keys), None)
    if column is None:
        return
    words = {cells.folded(line.cell(column)) for line in table.rows} - cells.BLANKS
    are_results = all(word in cells.YES | cells.NO or name_key(word) in ALERTS | MISSES for word in words)
    subjects = [(*line.cells[:column], *line.cells[column + 1 :]) for line in table.rows]
    is_log = keys[column] != "detection" and ("date" in keys or len(set(subjects)) < len(subjects))
    names_tests = any(map(TEST_COLUMN.fullmatch, keys))
    if _is_vectr(table) or (words and are_results and not has_scale and (is_log or names_tests)):
        raise InputError("these are the results of tests, a row a test. Pass them with `tests=`.")


def _is_vectr(table: Table) -> bool:
    return {"mitreid", "outcome", "alerttriggered"} <= set(map(column_key, table.header))


def _sheets(file: Member, part: str) -> tuple[list[Sheet], list[str]]:
    """A workbook may have a sheet for each round."""
    if not is_workbook(file):
        if part:
            raise InputError(f"it has no part {quoted(part)}. # names a workbook's sheet.")
        return [csv_sheet(file.data())], []
    book = open_book(file.data())
    names = [named_sheet(book, part)] if part else [name for name in shown(book) if _has_tests(book[name])]
    if not names:
        raise InputError(f"no sheet holds tests. {WANTED}")
    unused = [quoted(name) for name in book if name not in names]
    notes = [f"Sheets not used, which FILE#SHEET reads: {listed(unused)}."] * bool(unused)
    return [book[name] for name in names], notes


def _has_tests(sheet: Sheet) -> bool:
    return any(column_key(cell) in RESULT_COLUMNS for cell in coverage_header(sheet, RESULT_COLUMNS))


def _read_sheet(sheet: Sheet, attack: Attack) -> tuple[list[Outcome], list[str]]:
    if not _has_tests(sheet):
        raise InputError(f"there is no column of results. {WANTED}")
    if not TECHNIQUE_ID.search(sheet.text):
        raise InputError(f"no row holds an ATT&CK technique ID such as T1059.001. {WANTED}")
    table = coverage_table(sheet, RESULT_COLUMNS)
    result, status = table.column(*RESULT_COLUMNS), table.column("status")
    when, where = table.column(*DATE_COLUMNS), table.column(*PLATFORM_COLUMNS)
    table.refuse_crosses(result)
    notes = list(table.notes)
    identified, naming = identify(table, attack, notes)
    triggered = table.column("alerttriggered") if _is_vectr(table) else None
    if triggered is None:
        titles = [at for at, name in enumerate(table.header) if TEST_COLUMN.fullmatch(column_key(name))]
        notes += table.unused({*naming, *titles, result, status, when, where}, "the tests")

    orders = dates.orders_of(line.cell(when) for line, _ in identified)
    targets = {id_: live_ids(attack, id_) for _, ids in identified for id_ in ids}
    outcomes: list[Outcome] = []
    remarks: dict[str, list[Line]] = defaultdict(list)
    with Problems() as problems:
        for line, ids in identified:
            with problems.at(line.place):
                if not _was_run(line.cell(status), line.cell(result)):
                    remarks[NOT_RUN].append(line)
                    continue
                alerted, remark = (
                    (_alerted(line.cell(result)), "")
                    if triggered is None
                    else _in_vectr(line.cell(result), line.cell(triggered))
                )
                day = None if cells.is_blank(line.cell(when)) else dates.day(line.cell(when), orders)
                for text in filter(None, (remark, UNDATED * (when is not None and not day))):
                    remarks[text].append(line)
                named = [] if cells.is_blank(line.cell(where)) else [line.cell(where)]
                platform = next(iter(find_platforms(attack, named)), None)
                live = dict.fromkeys(target for id_ in ids for target in targets[id_])
                outcomes += [Outcome(id_, alerted, platform, day) for id_ in live]
    if not outcomes:
        raise InputError(f"no row holds the result of a test of a live technique of {attack.title}.")
    remapped = {id_: live for id_, live in sorted(targets.items()) if live and live != (id_,)}
    lost = {id_: why_not_live(attack, id_) for id_, live in sorted(targets.items()) if not live}
    notes += [f"{text}, {len(lines):,} in all: {listed(lines)}." for text, lines in remarks.items()]
    return outcomes, [*notes, *id_notes(remapped, lost, attack)]


def _was_run(status: str, result: str) -> bool:
    if name_key(status) in UNFINISHED or name_key(result) in NO_RESULT:
        return False
    if name_key(status) not in FINISHED and not cells.is_blank(status):
        raise InputError(f"the status is {quoted(status)}. Write completed or not run, or rename the column.")
    return not cells.is_blank(result) or name_key(result) == "none"


def _alerted(result: str) -> bool:
    """A word such as "passed" or "success" may be said of the attack or of the defence, so it is refused."""
    if name_key(result) in ALERTS | MISSES | {"none"}:
        return name_key(result) in ALERTS
    if cells.is_percentage(result) and (share := cells.number("the result", result)) in (0, 1):
        return bool(share)
    try:
        return cells.yes_or_no("the result", result)
    except InputError:
        raise InputError(
            f"the result is {quoted(result)}, which does not say whether this one test raised an alert. "
            "Write yes or no, with a row for each test."
        ) from None


def _in_vectr(outcome: str, triggered: str) -> tuple[bool, str]:
    """Whether it alerted, and any remark. A control may stop a test and tell nobody."""
    said = _alerted(triggered) if _was_run("", triggered) else None
    if name_key(outcome) == "blocked":
        return bool(said), BLOCKED * (not said)
    alerted = _alerted(outcome)
    return (alerted, "") if said in (None, alerted) else (False, AT_ODDS)
