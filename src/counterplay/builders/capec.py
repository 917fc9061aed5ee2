"""A CAPEC attack pattern as a PNPSC net, after Bearss and Petty: Explore, Experiment, Exploit and Goal."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from itertools import groupby
from statistics import fmean
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from counterplay.builders.settings import PlaySettings
from counterplay.builders.stages import Branch, Stage, staged_net
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import (
    InputError,
    Problems,
    in_file,
    listed,
    quoted,
    require_choice,
    require_range,
)
from counterplay.core.io.files import StrPath
from counterplay.core.text import percent
from counterplay.formats.mitre.capec import read_capec
from counterplay.formats.tables.capec_rates import RateRow, read_rate_sheet
from counterplay.knowledge.capec import PHASES, Capec, Pattern, Step
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import on_main_platforms
from counterplay.knowledge.remap import live_ids, why_not_live
from counterplay.nets.model.net import DEFAULT, Net, Transition
from counterplay.nets.model.validate import MAX_NUMBER

# Whether any one step passes its phase, as in the published nets, or all must be taken in order.
Steps = Literal["any", "all"]

GOAL, FROM_COVERAGE = "Goal", "coverage"
TITLE_LETTERS = 48
FROM_SHEET = "sheet"


class Assumptions(msgspec.Struct, frozen=True):
    """What CAPEC does not say."""

    steps: Steps
    detection: float
    success: float
    give_up: float
    block: float

    def __post_init__(self) -> None:
        require_choice("steps", self.steps, get_args(Steps))
        require_range("the chance of detection", self.detection, 0, 1)
        PlaySettings(0, self.success, self.give_up, self.block)  # It checks these three.

    def __str__(self) -> str:
        passing = (
            "Any one technique passes its phase" if self.steps == "any" else "Each step is taken in turn"
        )
        return (
            f"CAPEC gives no rates. By default an attempt works with chance {self.success:g} and raises an "
            f"alert with chance {self.detection:g}, an alert ends the attack with chance {self.block:g}, and "
            f"giving up has rate {self.give_up:g} against 1 for all attempts together. {passing}, and a "
            "technique that failed is not tried again."
        )


@checked
def net_from_capec(
    pattern: int | str,
    *,
    capec: Capec | None = None,
    rates: StrPath | None = None,
    coverage: Coverage | None = None,
    steps: Steps = "any",
    detection: float = defaults.CAPEC_DETECTION,
    success: float = defaults.SUCCESS,
    give_up: float = defaults.GIVE_UP,
    block: float = defaults.BLOCK,
) -> Net:
    """Build the net of a CAPEC attack pattern, with an attacker and a defender.

    Args:
        pattern: Its ID, as 63 or "CAPEC-63", or its name. It must have an execution flow.
        capec: The catalogue, from `read_capec`. By default it is the downloaded one.
        rates: The path of a sheet of rates, by transition. It overrides `coverage` and the defaults.
        coverage: Your coverage. It sets the chance of an alert in the last phase of a pattern that links to
            ATT&CK.
        steps: With "any", one technique of any step passes its phase. With "all", each step is taken in turn.
        detection: The chance that an attempt raises an alert.
        success: The chance that an attempt works, if it is not blocked.
        give_up: The rate of giving up, against 1 for all attempts together.
        block: The chance that an alert ends the attack.

    Returns:
        The net. CAPEC gives no rates, so each transition's `rate_source` says where its own is from.
    """
    assumed = Assumptions(steps, detection, success, give_up, block)
    capec = capec or read_capec()
    found = capec.find(pattern)
    if not found.steps:
        near = [capec.patterns[at].title for at in found.relatives if capec.patterns[at].steps]
        mend = (
            f"Related patterns have one: {listed(near, 5)}."
            if near
            else "The catalogue lists those with one."
        )
        lacks = "is deprecated, and has" if found.is_deprecated else "has"
        raise InputError(f"{found.title} {lacks} no execution flow to build a net from. {mend}")
    nets, notes = build_nets([found], assumed, coverage, rates)
    net = nets[found.id]
    return replace(net, notes=(*net.notes, *notes))


def build_nets(
    patterns: Iterable[Pattern], assumed: Assumptions, coverage: Coverage | None, rates: StrPath | None
) -> tuple[dict[int, Net], list[str]]:
    """The nets by pattern, and the notes on the sheet."""
    nets = {pattern.id: _build(pattern, assumed, coverage) for pattern in patterns}
    nets, notes = (nets, []) if rates is None else with_sheet(nets, rates)
    return {number: replace(net, notes=(*net.notes, _sources(net))) for number, net in nets.items()}, notes


def _sources(net: Net) -> str:
    counts = Counter(item.rate_source for item in net.transitions)
    return f"The rates, by rate_source: {listed(f'{count} {source}' for source, count in counts.items())}."


def _build(pattern: Pattern, assumed: Assumptions, coverage: Coverage | None) -> Net:
    stages, notes = _flow_stages(pattern, assumed), [str(assumed), *_oddities(pattern)]
    covered: set[str] = set()
    if coverage is not None:
        chance, note = _linked_detection(pattern, coverage)
        notes.append(note)
        for at, stage in enumerate(stages):
            # An ATT&CK technique names the attack itself, not the search that comes before it.
            if chance is not None and stage.title == pattern.steps[-1].phase:
                stages[at] = stage._replace(
                    branches=[way._replace(detection=chance) for way in stage.branches]
                )
                covered.update(f"{stage.key}/{way.key}/detect" for way in stage.branches)
    if pattern.consequences:
        stages.append(_goal_stage(pattern, assumed))
    start = " ".join(pattern.prerequisites) or "The attack can begin"
    net = staged_net(
        stages, success=assumed.success, give_up=assumed.give_up, block=assumed.block, start=start
    )
    marked = tuple(
        replace(item, rate_source=FROM_COVERAGE if item.name in covered else DEFAULT)
        for item in net.transitions
    )
    return replace(net, transitions=marked, name=pattern.title, notes=tuple(notes))


def _flow_stages(pattern: Pattern, assumed: Assumptions) -> list[Stage]:
    """Branch "2.3" is the third technique of a phase's second step. A step that lists none is its own."""
    numbers: Counter[str] = Counter()
    numbered = []
    for step in pattern.steps:
        numbers[step.phase] += 1
        numbered.append((numbers[step.phase], step))

    def stage_of(item: tuple[int, Step]) -> tuple[str, bool, int]:
        # An optional step shares no stage with a required one, which it would otherwise stand in for.
        return item[1].phase, item[1].is_optional, item[0] if assumed.steps == "all" else 0

    groups = [
        (phase, is_optional, list(group)) for (phase, is_optional, _), group in groupby(numbered, stage_of)
    ]
    sizes = Counter(phase for phase, _, _ in groups)
    return [
        Stage(
            phase if sizes[phase] == 1 else f"{phase}-{group[0][0]}",
            phase,
            _branches([way for number, step in group for way in _ways(number, step)], assumed),
            is_optional,
        )
        for phase, is_optional, group in groups
    ]


def _ways(number: int, step: Step) -> list[tuple[str, str, str]]:
    """Each one's key, title and whole text."""
    whole = f"{step.title}: {step.text}" if step.title else step.text
    if not step.techniques:
        return [(str(number), step.title or step.text, whole)]
    return [(f"{number}.{at}", text, f"{text} (Step: {whole})") for at, text in enumerate(step.techniques, 1)]


def _goal_stage(pattern: Pattern, assumed: Assumptions) -> Stage:
    ways = {}
    for at, (impact, scopes) in enumerate(pattern.consequences.items(), 1):
        key = "-".join(re.findall(r"[a-z]+", impact.partition("(")[0].casefold())) or "other"
        key += f"-{at}" * (key in ways)
        ways[key] = key, impact, f"{impact}, which harms {listed(scopes)}."
    return Stage(GOAL, GOAL, _branches([*ways.values()], assumed))


def _branches(ways: list[tuple[str, str, str]], assumed: Assumptions) -> list[Branch]:
    return [
        Branch(
            key,
            textwrap.shorten(title[:500], TITLE_LETTERS, placeholder="\u2026"),
            1 / len(ways),
            assumed.detection,
            text,
        )
        for key, title, text in ways
    ]


def _oddities(pattern: Pattern) -> list[str]:
    phases = [phase for phase, _ in groupby(step.phase for step in pattern.steps)]
    missing = " or ".join(phase for phase in PHASES if phase not in phases)
    found = {
        "CAPEC has deprecated this pattern.": pattern.is_deprecated,
        f"The pattern has no {missing} phase.": missing,
        f"The phases keep CAPEC's order: {listed(phases)}.": phases != sorted(phases, key=PHASES.index),
        "The pattern lists no consequences, so there is no Goal phase.": not pattern.consequences,
    }
    return [note for note, holds in found.items() if holds]


def _linked_detection(pattern: Pattern, coverage: Coverage) -> tuple[float | None, str]:
    """The mean chance of detection over the pattern's ATT&CK techniques, and a note that says so."""
    attack = coverage.attack
    live = {technique: live_ids(attack, technique) for technique in pattern.techniques}
    detection = on_main_platforms(coverage).detection
    chances = {now: detection[now] for successors in live.values() for now in successors}
    gone = [f"{technique} is {why_not_live(attack, technique)}" for technique, now in live.items() if not now]
    left_out = f" Left out: {listed(gone)}." * bool(gone)
    if not chances:
        return None, f"The pattern links to no live ATT&CK technique, so the coverage is not used.{left_out}"
    mean, each = (
        fmean(chances.values()),
        listed(f"{now} {percent(chance)}" for now, chance in chances.items()),
    )
    phase = pattern.steps[-1].phase
    return (
        mean,
        f"An attempt in {phase} raises an alert with chance {mean:.3g}, the mean of {each}.{left_out}",
    )


def with_sheet(nets: Mapping[int, Net], path: StrPath) -> tuple[dict[int, Net], list[str]]:
    """The nets, by pattern, and notes. A row that is meant for one of them must set a rate."""
    sheet, used = read_rate_sheet(path), set[RateRow]()
    rated = {}
    with in_file(path), Problems() as problems:
        for number, net in nets.items():
            rows = [row for row in sheet.rows if row.pattern in (None, number)]
            transitions = []
            for item in net.transitions:
                matching = [row for row in rows if fnmatchcase(item.name.casefold(), row.transition)]
                used.update(matching)
                with problems.at(f"CAPEC-{number}, transition {quoted(item.name)}"):
                    transitions.append(_rated(item, matching) if matching else item)
            rated[number] = replace(net, transitions=tuple(transitions))
        for row in sheet.rows:
            meant = (
                nets.values() if row.pattern is None else [nets[row.pattern]] if row.pattern in nets else []
            )
            if meant and row not in used:
                names = (item.name for net in meant for item in net.transitions)
                problems.add_unknown(row.place, "transition", row.transition, names)
    others = [row.place for row in sheet.rows if row not in used]
    return rated, sheet.notes + [f"Rows of the rate sheet for other patterns: {listed(others)}."] * bool(
        others
    )


def _rated(item: Transition, rows: list[RateRow]) -> Transition:
    """The most specific row counts, so the order of the rows does not matter."""

    def specificity(row: RateRow) -> tuple[bool, int, int]:
        whole_parts = sum("*" not in part for part in row.transition.split("/"))
        return row.pattern is not None, whole_parts, len(row.transition.replace("*", ""))

    best = max(rows, key=specificity)
    for row in rows:
        if specificity(row) == specificity(best) and row.rate != best.rate:
            raise InputError(
                f"{best.place} and {row.place} fit it equally well. Add a row with its full name."
            )
    require_range(f"the rate on {best.place}", best.rate, 0, MAX_NUMBER)
    most = max(item.max_rate, best.rate) if item.player else item.max_rate
    return replace(item, rate=best.rate, max_rate=most, rate_source=FROM_SHEET)
