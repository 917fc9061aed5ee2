"""Work to do, as a CSV that ticket systems import: a row for each detection and each of today's decoys."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from counterplay.chains.results import FixPlan, Pick, PickLog
from counterplay.core.errors import listed
from counterplay.core.io.seals import BLANK
from counterplay.core.text import amount, percent
from counterplay.decoys.results import DecoyPlan
from counterplay.formats import wording
from counterplay.formats.tables.writing import csv_text

HEADER = ("Summary", "Description", "Kind", "Order", "ATT&CK ID", "Effort")
LONGEST_SUMMARY = 250  # Jira refuses more than 255.
SITE = "https://attack.mitre.org"
MOST_LOGS, MOST_CHANNELS = 6, 2


Row = list[object]


def tickets_text(*rows: Iterable[Row]) -> str:
    return csv_text(
        HEADER, ([summary, f"{description} ({BLANK})", *rest] for summary, description, *rest in chain(*rows))
    )


def network_tickets(detections: Iterable[Any]) -> Iterator[Row]:
    """Of a shared budget."""
    for number, item in enumerate(detections, 1):
        description = f"Raise the chance of an alert from {percent(item.before)} to {percent(item.after)}."
        yield [
            f"Detect {item.technique} {item.name}",
            description,
            "network detection",
            number,
            item.technique,
            item.cost,
        ]


def detection_tickets(plan: FixPlan) -> Iterator[Row]:
    yield from _pick_tickets(plan, "detection", "today's unseen attacks")
    if plan.last_line:
        attacks = "the attacks that exfiltrate or do damage unseen today, as a last line of defence"
        yield from _pick_tickets(plan.last_line, "last line", attacks)


def _pick_tickets(plan: FixPlan, kind: str, attacks: str) -> Iterator[Row]:
    for number, pick in enumerate(plan.picks, 1):
        rules = ", ".join(f"{rule.title} ({rule.file})" for rule in pick.rules)
        first = f"Enable: {rules}" if rules else wording.needs(pick)
        description = (
            f"Raise the chance of an alert {wording.rise(pick)}. "
            f"It removes {wording.part(plan, pick.gain)} of {attacks}. "
            f"Used by: {listed(pick.actors, 6) or 'none on record; its use is inferred'}. "
            f"{first}{'. ' * bool(first)}{_logs(pick)} {_links(pick)}"
        )
        yield [
            f"Detect {pick.technique} {pick.name}",
            description,
            kind,
            number,
            pick.technique,
            pick.effort,
        ]


def _logs(pick: Pick) -> str:
    """A pick that an earlier release saved has only the logs' names."""
    logs = pick.logs or [PickLog(name, (), None) for name in pick.log_sources]
    headings = {
        True: "Log sources whose events you collect",
        False: "Log sources that you lack",
        None: "Log sources",
    }
    groups = {
        heading: [log for log in logs if log.is_collected is state] for state, heading in headings.items()
    }
    return " ".join(f"{heading}: {_described(own)}." for heading, own in groups.items() if own) or (
        "Log sources: ATT&CK names none."
    )


def _described(logs: list[PickLog]) -> str:
    """Past the first few, names alone."""
    return ", ".join(
        f"{log.name} [{_channels(log)}]" if log.channels and at < MOST_LOGS else log.name
        for at, log in enumerate(logs)
    )


def _channels(log: PickLog) -> str:
    """Every event code, and then the first few channels that are in words."""
    coded = [channel for channel in log.channels if re.fullmatch(r"EventCode=[\d, ]+", channel)]
    codes = sorted({int(code) for channel in coded for code in re.findall(r"\d+", channel)})
    words = [each for each in log.channels if each not in coded]
    shown = [f"EventCode={', '.join(map(str, codes))}"] * bool(codes) + words[:MOST_CHANNELS]
    return " | ".join(shown + [f"{len(words) - MOST_CHANNELS} more"] * (len(words) > MOST_CHANNELS))


def _links(pick: Pick) -> str:
    """No full stop follows a link, as a tracker would take it for a part of the address."""
    technique = f"Technique: {SITE}/techniques/{pick.technique.replace('.', '/')}"
    return " ".join(
        [technique, *(f"Detection strategy: {SITE}/detectionstrategies/{id_}" for id_ in pick.strategies)]
    )


def decoy_tickets(plan: DecoyPlan) -> Iterator[Row]:
    for number, decoy in enumerate(plan.deploy.descriptions, 1):
        description = (
            f"Deploy: {decoy}. The whole plan takes the expected "
            f"{'loss' if plan.game == 'interception' else 'pay-off'} from {amount(plan.undefended)} to "
            f"{amount(plan.value)}. Restrict this ticket: a decoy works only while its place is secret."
        )
        yield [f"Decoy: {decoy}"[:LONGEST_SUMMARY], description, "decoy", number, "", ""]
