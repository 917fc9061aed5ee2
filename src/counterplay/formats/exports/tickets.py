"""Work to do, as a CSV that ticket systems import: a row for each detection and each of today's decoys."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from counterplay.chains.results import FixPlan
from counterplay.core.errors import listed
from counterplay.core.io.seals import BLANK
from counterplay.core.text import amount, percent
from counterplay.decoys.results import DecoyPlan
from counterplay.formats import wording
from counterplay.formats.tables.writing import csv_text

HEADER = ("Summary", "Description", "Kind", "Order", "ATT&CK ID", "Effort")
LONGEST_SUMMARY = 250  # Jira refuses more than 255.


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
        description = (
            f"Raise the chance of an alert {wording.rise(pick)}. "
            f"It removes {wording.part(plan, pick.gain)} of {attacks}. "
            f"Used by: {listed(pick.actors, 6) or 'none on record; its use is inferred'}. "
            f"Log sources: {listed(pick.log_sources, 30) or 'ATT&CK names none'}."
        )
        yield [
            f"Detect {pick.technique} {pick.name}",
            description,
            kind,
            number,
            pick.technique,
            pick.effort,
        ]


def decoy_tickets(plan: DecoyPlan) -> Iterator[Row]:
    for number, decoy in enumerate(plan.deploy.descriptions, 1):
        description = (
            f"Deploy: {decoy}. The whole plan takes the expected "
            f"{'loss' if plan.game == 'interception' else 'pay-off'} from {amount(plan.undefended)} to "
            f"{amount(plan.value)}. Restrict this ticket: a decoy works only while its place is secret."
        )
        yield [f"Decoy: {decoy}"[:LONGEST_SUMMARY], description, "decoy", number, "", ""]
