"""Detection rules of any format, and how they count."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from counterplay.knowledge.attack import Attack
from counterplay.knowledge.remap import live_ids
from counterplay.knowledge.scales import Scale


class Rule(msgspec.Struct, frozen=True):
    """A rule that raises alerts."""

    title: str
    file: str  # where the user finds it
    format: str  # such as "Sigma"
    key: str  # the same for a copy of it, and after it is moved or edited
    techniques: tuple[str, ...]  # as it is tagged, in any release
    platforms: tuple[str, ...] = ()  # ATT&CK's names for where it runs; none where that is not known
    logs: tuple[str, ...] = ()  # what it reads, in its format's own words; any one of them feeds it

    def runs_on(self, platform: str | None) -> bool:
        return platform is None or not self.platforms or platform in self.platforms


class Library(msgspec.Struct, frozen=True):
    """Rules that a team could deploy, from `read_library`.

    Attributes:
        rules: Those that would raise alerts.
        notes: What was passed over.
    """

    rules: tuple[Rule, ...]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Library of {len(self.rules)} rules>"


def credits(rule: Rule, attack: Attack) -> dict[str, float]:
    """How much of a rule it is for each live technique."""
    return {live: 1.0 for id_ in rule.techniques for live in live_ids(attack, id_)}


def rule_chances(
    rules: Iterable[Rule], scale: Scale, attack: Attack, platform: str | None = None
) -> dict[str, float]:
    """The chance of an alert for each live technique that has a rule there, or with no platform anywhere."""
    counts: dict[str, float] = defaultdict(float)
    for rule in rules:
        if rule.runs_on(platform):
            for id_, credit in credits(rule, attack).items():
                counts[id_] += credit
    return {id_: scale.chance(count) for id_, count in counts.items()}
