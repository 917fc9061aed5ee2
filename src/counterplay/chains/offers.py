"""What a pick of each technique would be: a new detection to write, or rules to enable from a library."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from counterplay.chains.results import FixPlan
from counterplay.core.errors import InputError, require_range
from counterplay.core.text import counted
from counterplay.knowledge.attack import Attack, parent_of
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.evidence import coverage_of, evidence_of
from counterplay.knowledge.logs import names_a_log
from counterplay.knowledge.measured import reach_basis, within_reach
from counterplay.knowledge.remap import live_ids, named_techniques
from counterplay.knowledge.rules import Library, Rule, credits, meant
from counterplay.knowledge.scales import TESTS_ALONE

MOST_RULES = 8  # for one pick
WORTH_A_RULE = 0.02  # the least rise of a chance for which a further rule is named


class Offers(NamedTuple):
    today: Coverage
    each: Coverage  # with each technique as its own pick would leave it
    targets: dict[str, float]  # of the detections to write
    basis: dict[str, str]  # of each target that the user did not state
    rules: dict[str, tuple[Rule, ...]] | None  # None without a library
    notes: tuple[str, ...] = ()

    def taken(self, techniques: Iterable[str]) -> Coverage:
        """The coverage that the next run would read. A rule may serve other techniques than its pick's."""
        if self.rules is None:
            return self.today.raised({id_: self.targets[id_] for id_ in techniques})
        return _with_rules(self.today, dict.fromkeys(rule for id_ in techniques for rule in self.rules[id_]))


def offers_of(
    coverage: Coverage,
    to: float | None,
    exclude: Iterable[str],
    library: Library | None,
    platforms: Sequence[str],
) -> Offers:
    targets = _targets(coverage, to, exclude, parents=False)
    if library is None:
        basis = reach_basis(coverage.attack) if to is None else {}
        unstated: dict[str, str] = {id_: basis[id_] for id_ in basis.keys() - coverage.ceiling.keys()}
        return Offers(coverage, coverage.raised(targets), targets, unstated, None)
    if to is not None:
        raise InputError("a pick from `library=` reaches what its rules add, so it takes no `to=`.")
    if coverage.scale == TESTS_ALONE:
        raise InputError("`library=` adds to the rules that you run, so name those too, with `coverage=`.")
    evidence = evidence_of(coverage)
    deployed = {rule.key for rule in evidence.rules}
    new = [rule for rule in library.rules if rule.key not in deployed]
    fed = [rule for rule in new if not evidence.logs or (names_a_log(rule) and evidence.logs.feed(rule))]
    rules = _rules_to_enable(coverage, fed, targets, platforms)
    alone = [msgspec.structs.replace(rule, techniques=(id_,)) for id_, own in rules.items() for rule in own]
    notes = (
        *(f"Library: {note}" for note in library.notes),
        f"Of the library's {counted(len(library.rules), 'rule')}, you have {len(library.rules) - len(new):,} "
        f"already{f', and {len(new) - len(fed):,} read no log that you listed' * (fed != new)}.",
        "Picks are chosen by what their rules add to their own technique. A gain counts all that they add.",
    )
    return Offers(coverage, _with_rules(coverage, alone), {}, {}, rules, notes)


def once_done(coverage: Coverage, plan: FixPlan, library: Library | None) -> Coverage:
    if library is None:
        return coverage.raised(plan.chances)
    named = {(rule.title, rule.file) for pick in plan.picks for rule in pick.rules}
    return _with_rules(coverage, (rule for rule in library.rules if (rule.title, rule.file) in named))


def reachable_chances(
    coverage: Coverage, to: float | None, exclude: Iterable[str], *, parents: bool = False
) -> dict[str, float]:
    """What a new detection would raise each technique to."""
    return coverage.raised(_targets(coverage, to, exclude, parents)).detection


def _targets(coverage: Coverage, to: float | None, exclude: Iterable[str], parents: bool) -> dict[str, float]:
    """No one detection covers a technique that has sub-techniques, so only with `parents` have those any."""
    attack = coverage.attack
    if to is None:
        reach = within_reach(attack) | coverage.ceiling
    else:
        require_range("the chance to raise to (`to=`)", to, 0, 1)
        reach = {id_: min(to, coverage.ceiling.get(id_, 1.0)) for id_ in attack.techniques}
    kept = excluded_techniques(attack, exclude).union(() if parents else attack.children)
    return {id_: chance for id_, chance in reach.items() if id_ not in kept}


def excluded_techniques(attack: Attack, exclude: Iterable[str]) -> set[str]:
    named = named_techniques(attack, exclude, "exclude")
    return set(named).union(*(attack.children.get(parent, ()) for parent in named))


def rules_near(coverage: Coverage, technique: str, platform: str | None) -> list[Rule]:
    """The team's rules on a platform: for a technique, then for its parent, and then for its siblings."""
    parent, distance = parent_of(technique), dict[str, int]()
    for tag in {tag for rule in coverage.rules for tag in rule.techniques}:
        if kin := [id_ for id_ in live_ids(coverage.attack, tag) if id_.startswith(parent)]:
            distance[tag] = 0 if technique in kin else 1 if parent in kin else 2
    near = (
        rule
        for rule in coverage.rules
        if not distance.keys().isdisjoint(rule.techniques) and rule.runs_on(platform)
    )
    return sorted(near, key=lambda rule: min(distance.get(tag, 2) for tag in meant(rule.techniques)))


def _rules_to_enable(
    coverage: Coverage, library: list[Rule], techniques: Iterable[str], platforms: Sequence[str]
) -> dict[str, tuple[Rule, ...]]:
    """For each technique, the few rules that add most on the team's platforms. Specific ones come first."""
    attack, scale = coverage.attack, evidence_of(coverage).scale
    tagged, deployed = defaultdict[str, list[Rule]](list), defaultdict[str, list[tuple[Rule, float]]](list)
    for rule in sorted(
        library, key=lambda rule: (not rule.platforms, len(rule.techniques), rule.file, rule.title)
    ):
        for id_ in {live for tag in meant(rule.techniques) for live in live_ids(attack, tag)}:
            tagged[id_].append(rule)
    for rule in coverage.rules:
        for id_, credit in credits(rule, attack).items():
            deployed[id_].append((rule, credit))

    found = {}
    for id_ in filter(tagged.__contains__, techniques):
        places = (
            [name for name in platforms if name in attack.techniques[id_].platforms] if platforms else [None]
        )
        counts = {
            name: sum(credit for rule, credit in deployed[id_] if rule.runs_on(name)) for name in places
        }
        chosen, left = list[Rule](), tagged[id_]
        while left and len(chosen) < MOST_RULES:
            rises = {name: scale.chance(count + 1) - scale.chance(count) for name, count in counts.items()}
            # The first platforms are the commonest, so they are served first.
            name = next(
                (at for at in places if rises[at] >= WORTH_A_RULE and any(rule.runs_on(at) for rule in left)),
                "",
            )
            if name == "":
                break
            chosen.append(rule := next(rule for rule in left if rule.runs_on(name)))
            left = [other for other in left if other is not rule]
            counts = {at: count + rule.runs_on(at) for at, count in counts.items()}
        if chosen:
            found[id_] = tuple(chosen)
    return found


def _with_rules(coverage: Coverage, rules: Iterable[Rule]) -> Coverage:
    evidence = evidence_of(coverage)
    more = msgspec.structs.replace(evidence, rules=(*evidence.rules, *rules))
    return coverage_of(more, coverage.attack).on(coverage.platforms)
