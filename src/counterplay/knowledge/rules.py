"""Detection rules of any format, and how they count."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from counterplay.knowledge.attack import Attack, parent_of
from counterplay.knowledge.measured import measured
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
    part_files: tuple[str, ...] = ()  # of a correlation: the other files that it needs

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


def meant(tags: tuple[str, ...]) -> list[str]:
    """Without each parent that stands beside its own sub-technique, since that is only its address."""
    addresses = {parent_of(id_) for id_ in tags if "." in id_}
    return [id_ for id_ in tags if id_ not in addresses]


def credits(rule: Rule, attack: Attack) -> dict[str, float]:
    """How much of a rule it is for each live technique. A bare parent earns its sub-techniques a little."""
    return _credits(rule.techniques, rule.platforms, attack)


def _credits(tags: tuple[str, ...], platforms: tuple[str, ...], attack: Attack) -> dict[str, float]:
    groups = [live_ids(attack, id_) for id_ in meant(tags)]
    # An old ID can turn out to be a sub-technique. One of v19 can stand for a parent and its children alike.
    addresses = {parent_of(id_) for group in groups for id_ in group if parent_of(id_) not in group}
    own = {id_: 1.0 for group in groups for id_ in group if id_ not in addresses}
    narrowed = {parent_of(id_) for id_ in own if "." in id_}
    return own | {
        child: measured().parent_credit
        for id_ in own
        if id_ not in narrowed
        for child in attack.children.get(id_, ())
        if attack.techniques[child].runs_on(platforms)
    }


def rule_chances(
    rules: Iterable[Rule], scale: Scale, attack: Attack, platform: str | None = None
) -> dict[str, float]:
    """The chance of an alert for each live technique that has a rule there, or with no platform anywhere."""
    counts: dict[str, float] = defaultdict(float)
    alike = Counter((rule.techniques, rule.platforms) for rule in rules if rule.runs_on(platform))
    # Sums in one order give the same chance to the last digit, however the files are arranged.
    for (tags, platforms), times in sorted(alike.items()):
        for id_, credit in _credits(tags, platforms, attack).items():
            counts[id_] += times * credit
    return {id_: scale.chance_of_rules(count) for id_, count in counts.items()}
