"""The logs that a team collects: a plain list, a sheet, or DeTT&CT's data sources."""

import re
from functools import cache
from pathlib import Path

from counterplay.core.errors import InputError, did_you_mean, in_file, quoted
from counterplay.core.io.files import read_bytes
from counterplay.formats.coverage.dettect_sources import read_data_sources
from counterplay.formats.coverage.log_sheet import read_log_sheet
from counterplay.formats.coverage.reading import note
from counterplay.formats.kinds import looks_like_json, looks_like_xml
from counterplay.formats.tables.workbook import only_sheet
from counterplay.knowledge.attack import built_in_attack
from counterplay.knowledge.log_names import Log, logs_named, table
from counterplay.knowledge.logs import Logs

KINDS = "Logs are a list with one name on a line, a sheet, or DeTT&CT's data-source-administration file."
YAML_KEYS = re.compile(r"^(file_type|data_sources|techniques|logsource) *:", re.MULTILINE | re.IGNORECASE)
MOST_EXPLAINED = 20  # Looking for a near match is slow.


def read_logs(paths: list[Path]) -> tuple[Logs, list[str]]:
    names, platforms, notes = list[str](), list[str](), list[str]()
    for path in paths:
        with in_file(path):
            found, systems, said = _read(path)
        names, platforms, notes = [*names, *found], [*platforms, *systems], [*notes, *said]
    logs, names = Logs.of(names, platforms), list(dict.fromkeys(names))
    return logs, [*notes, *_on_unknown(names), *_on_readings(names, logs)]


def _read(path: Path) -> tuple[list[str], list[str], list[str]]:
    """Names, platforms and notes."""
    sheet = only_sheet(read_bytes(path))
    if looks_like_json(sheet.text) or looks_like_xml(sheet.text):
        raise InputError(f"this is {'XML' if looks_like_xml(sheet.text) else 'JSON'}. {KINDS}")
    if YAML_KEYS.search(sheet.text):
        names, platforms, notes = read_data_sources(sheet.text)
        return names, platforms, [*sheet.notes, *notes]
    names, notes = read_log_sheet(sheet)
    return names, [], notes


def _on_unknown(names: list[str]) -> list[str]:
    unknown = [name for name in names if not logs_named(name) or not all(map(_is_known, logs_named(name)))]
    return [
        *(
            f"The log {quoted(name)} is not one that we know, so it feeds only rules that use the same words."
            f"{_near(name)}"
            for name in unknown[:MOST_EXPLAINED]
        ),
        *note("More logs that we do not know", map(quoted, unknown[MOST_EXPLAINED:])),
    ]


def _on_readings(names: list[str], logs: Logs) -> list[str]:
    """Where a name counts for less, or for more, than its writer may think."""
    placed = {log.source for log in logs.had if log.platform}
    in_order = [log for name in names for log in logs_named(name)]
    groups = {
        "Read as only a part of a log, so rules that need the whole log do not count": [
            f"{quoted(name)} (of {log.source})"
            for name in names
            for log in logs_named(name)
            if log.entry.parts == "names" and not log.text and log.part not in ("", *table().kinds)
        ],
        "Taken to run on Windows alone; for another platform, add a line such as 'EDR on Linux'": [
            log.source for log in in_order if log.entry.role == "EDR" and log.source not in placed
        ],
        "Taken to hold on every platform; to narrow one, write as in 'process creation on Linux'": [
            log.name for log in in_order if not log.source and not log.platform
        ],
        "Not taken for any vendor's events; name the product too, such as 'CrowdStrike'": [
            log.source for log in in_order if log.source == "EDR"
        ],
        "Off by default, so not counted; if you collect it, add it as a line of its own": [
            event.name
            for log in logs.had
            if not log.part
            for event in (Log(log.source, code) for code in log.entry.opt_in)
            if not any(
                set(event.kinds) <= set(each.kinds) and each.platforms in ((), event.platforms)
                for each in logs.had
            )
        ],
    }
    return [each for what, items in groups.items() for each in note(what, items)]


def _near(name: str) -> str:
    """A remark may follow a known name, as in "Sysmon (pilot)"."""
    guesses = (name, name.partition("(")[0].strip(), name.partition(" ")[0])
    return next(filter(None, (did_you_mean(guess, _known_names(), 0.7) for guess in guesses)), "")


def _is_known(log: Log) -> bool:
    return not log.text or log.source in _in_attack()


@cache
def _in_attack() -> set[str]:
    return {log.source for name in _attack_names() for log in logs_named(name)}


def _attack_names() -> set[str]:
    return {name for technique in built_in_attack().techniques.values() for name in technique.log_sources}


@cache
def _known_names() -> list[str]:
    aliases = (name for source in table().sources.values() for name in source.names)
    return [*sorted(_attack_names()), *aliases, *table().kinds, *table().sources]
