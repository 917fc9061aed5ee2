"""The coverage that was lost between two assessments, and the rules that went."""

import math
from collections.abc import Iterable, Iterator

import msgspec

from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import CoverageSummary
from counterplay.knowledge.remap import live_ids
from counterplay.knowledge.rules import Rule

# Beside tests, any change moves our estimate of the team's level, and so every chance a little.
DRIFT = 0.02


class Lost(msgspec.Struct, frozen=True):
    technique: str
    platform: str | None  # where it fell most, if chances differ by platform
    old: float
    new: float


class GoneRule(msgspec.Struct, frozen=True):
    title: str
    file: str
    techniques: tuple[str, ...]  # that it no longer serves
    why: str


def chances_on(coverage: CoverageSummary, platform: str, attack: Attack | None) -> dict[str, float]:
    """Under the IDs of `attack`, if it is known."""
    return carried(coverage.detection | coverage.by_platform.get(platform, {}), attack)


def carried(detection: dict[str, float], attack: Attack | None) -> dict[str, float]:
    """Under the IDs of another release."""
    if attack is None:
        return detection
    moved: dict[str, float] = {}
    for id_, chance in detection.items():
        moved |= {live: max(chance, moved.get(live, 0)) for live in live_ids(attack, id_)}
    return moved


def lost_coverage(
    old: CoverageSummary, new: CoverageSummary, platforms: Iterable[str], attack: Attack | None
) -> tuple[Lost, ...]:
    """Each technique that is detected worse on any of `platforms`, the largest fall first."""
    places = list(platforms) if old.by_platform or new.by_platform else []
    without_a_rule = {id_ for rule in gone_rules(old, new) for id_ in rule.techniques}
    found: list[Lost] = []
    for place in places or [""]:
        now = chances_on(new, place, None)
        for id_, was in chances_on(old, place, attack).items():
            least = DRIFT if new.tested and id_ not in without_a_rule else 0
            runs_there = not (place and attack) or attack.techniques[id_].runs_on((place, "PRE"))
            if runs_there and was - least > now.get(id_, was) and not math.isclose(was, now[id_]):
                found.append(Lost(id_, place or None, was, now[id_]))
    worst: dict[str, Lost] = {}
    for item in sorted(found, key=lambda item: item.new - item.old):
        worst.setdefault(item.technique, item)
    return tuple(worst.values())


def gone_rules(old: CoverageSummary, new: CoverageSummary) -> Iterator[GoneRule]:
    now, dead = {rule.key: rule for rule in new.rules}, {rule.key for rule in new.dead_rules}
    for rule in old.rules:
        if rule.key not in now:
            why = "its log is not collected" if rule.key in dead else "deleted, or switched off"
            yield GoneRule(rule.title, rule.file, rule.techniques, why)
        elif lost := _no_longer_served(rule, now[rule.key]):
            yield GoneRule(rule.title, now[rule.key].file, lost, "its tags or platforms changed")


def _no_longer_served(old: Rule, new: Rule) -> tuple[str, ...]:
    if not all(map(new.runs_on, old.platforms or ("",))):
        return old.techniques
    return tuple(id_ for id_ in old.techniques if id_ not in new.techniques)
