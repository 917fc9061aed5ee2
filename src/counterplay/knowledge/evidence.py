"""From a team's scores, rules, logs and tests to one coverage."""

from collections.abc import Sequence

import msgspec

from counterplay.core.errors import listed
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Coverage, Evidence, Row, build_coverage, combine, with_parents
from counterplay.knowledge.logs import DeadRule, by_log, dead_rules, names_a_log
from counterplay.knowledge.rules import Rule, meant, rule_chances
from counterplay.knowledge.tested import with_tests


def coverage_of(evidence: Evidence, attack: Attack) -> Coverage:
    """To see what a change would do, replace part of `coverage.evidence` and call this again."""
    coverage = before_tests(evidence, attack)
    return with_tests(coverage, evidence) if evidence.outcomes else coverage


def before_tests(evidence: Evidence, attack: Attack) -> Coverage:
    live = [rule for rule in evidence.rules if not evidence.logs or evidence.logs.feed(rule)]
    dead = dead_rules(evidence.rules, evidence.logs) if evidence.logs else ()
    sources = [*evidence.scores, *([_of_rules(live, evidence, attack)] if evidence.rules else [])]
    coverage = combine(sources) if sources else _of_nothing(evidence, attack)
    by_platform = {}
    if any(rule.platforms for rule in live):
        by_platform = {name: _on(name, live, evidence, attack) for name in attack.platforms}
    return msgspec.structs.replace(
        coverage,
        by_platform=by_platform,
        rules=tuple(live),
        dead_rules=dead,
        evidence=evidence,
        notes=(*coverage.notes, *(_on_logs(live, dead) if evidence.logs else ()), *evidence.notes),
    )


def after_more_tests(coverage: Coverage, alerts: int, misses: int) -> Coverage:
    """Each technique with the chance that these further tests of it alone would give it."""
    evidence = evidence_of(coverage)
    return with_tests(before_tests(evidence, coverage.attack), evidence, more=(alerts, misses))


def evidence_of(coverage: Coverage) -> Evidence:
    """A coverage that was built from scores is its own evidence."""
    return coverage.evidence or Evidence((coverage,))


def _of_nothing(evidence: Evidence, attack: Attack) -> Coverage:
    return msgspec.structs.replace(build_coverage([], evidence.scale, attack), notes=())


def _of_rules(rules: Sequence[Rule], evidence: Evidence, attack: Attack) -> Coverage:
    # The rows only sort out the IDs. The chances come from the rules.
    ids = {id_ for tags in {rule.techniques for rule in rules} for id_ in meant(tags)}
    rows = [Row(id_, id_, 1) for id_ in sorted(ids)]
    return msgspec.structs.replace(
        build_coverage(rows, evidence.scale, attack, evidence.rule_notes),
        detection=_by_rules(None, rules, evidence, attack),
        source=evidence.rule_source,
    )


def _by_rules(
    platform: str | None, rules: Sequence[Rule], evidence: Evidence, attack: Attack
) -> dict[str, float]:
    chances = dict.fromkeys(attack.techniques, 0.0) | rule_chances(rules, evidence.scale, attack, platform)
    return with_parents(chances, attack, ())


def _on(platform: str, rules: Sequence[Rule], evidence: Evidence, attack: Attack) -> dict[str, float]:
    """A score does not say where it holds, so it holds on every platform."""
    detection = _by_rules(platform, rules, evidence, attack)
    for source in evidence.scores:
        detection = {id_: max(chance, source.detection[id_]) for id_, chance in detection.items()}
    rated = {id_ for source in evidence.scores if not source.scale.is_tally for id_ in source.listed}
    return with_parents(detection, attack, rated)


def _on_logs(live: Sequence[Rule], dead: Sequence[DeadRule]) -> list[str]:
    groups = listed(f"{log} ({len(rules):,})" for log, rules in by_log(dead).items())
    unnamed = [rule.title for rule in live if not names_a_log(rule)]
    notes = [
        (dead, f"Dead rules, whose logs are not collected, {len(dead):,} in all. They lack: {groups}."),
        (
            unnamed,
            f"Rules that name no log, and so still count, {len(unnamed):,} in all: {listed(unnamed, 3)}.",
        ),
    ]
    return [note for applies, note in notes if applies]
