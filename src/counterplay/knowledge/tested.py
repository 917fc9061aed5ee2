"""A coverage after its tests: which of them count where, and what becomes of parents."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import msgspec
import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.errors import listed
from counterplay.core.text import counted
from counterplay.knowledge.coverage import Coverage, Evidence, Tested
from counterplay.knowledge.measured import Measured, measured
from counterplay.knowledge.outcomes import Outcome, TeamLevel, Updated, as_array, tally
from counterplay.knowledge.posterior import Tally
from counterplay.knowledge.scales import TESTS_ALONE


def with_tests(
    before: Coverage, evidence: Evidence, *, more: tuple[int, int] = (0, 0), figures: Measured | None = None
) -> Coverage:
    """`before` is what the scores and rules say.

    With `more`, each technique has the chance that so many further alerts and misses of it alone would
    give. `figures` replace the built-in ones, so that a check can hold a round out.
    """
    attack, outcomes = before.attack, evidence.outcomes
    team = _Team(before, evidence, more, figures or measured())
    detection, doubt = team.after(before.detection, outcomes)
    runs, alerts = (
        Counter(at.technique for at in outcomes),
        Counter(at.technique for at in outcomes if at.alerted),
    )
    source = " + ".join(filter(None, (before.source, evidence.test_source))) or None
    return msgspec.structs.replace(
        before,
        detection=detection,
        doubt=dict(zip(attack.techniques, doubt.tolist(), strict=True)),
        by_platform=team.by_platform(),
        tested={id_: Tested(runs[id_], alerts[id_]) for id_ in sorted(runs)},
        estimated=frozenset(
            id_
            for id_, chance in detection.items()
            if id_ not in runs and (team.is_alone or chance != before.detection[id_])
        ),
        scale=TESTS_ALONE if team.is_alone else before.scale,
        source=source,
        notes=(*team.notes(), *before.notes),
    )


class _Team:
    def __init__(
        self, before: Coverage, evidence: Evidence, more: tuple[int, int], figures: Measured
    ) -> None:
        self.before, self.attack, self.outcomes = before, before.attack, evidence.outcomes
        self.more, self.is_alone = more, not (evidence.scores or evidence.rules)
        self.stated, rated = np.zeros((2, len(self.attack.techniques)))
        for source in evidence.scores:
            chances = as_array(source.detection, self.attack)
            is_stated = np.array(
                [source.scale.is_chance or id_ in source.stated for id_ in self.attack.techniques]
            )
            self.stated, rated = (
                np.maximum(self.stated, chances * is_stated),
                np.maximum(rated, chances * ~is_stated),
            )
        scales = [source.scale for source in evidence.scores] + [evidence.scale] * bool(evidence.rules)
        well_covered = max([figures.scales["count"][0], *(at.figures[0] for at in scales if at.is_tally)])
        self.level = TeamLevel(
            tally(self.outcomes, self.attack), np.maximum(rated, well_covered), self.attack, figures
        )
        self.rated_parents = {
            id_
            for source in evidence.scores
            for id_ in (source.stated if source.scale.is_tally else source.listed)
        }

    def after(self, prior: dict[str, float], outcomes: Sequence[Outcome]) -> tuple[dict[str, float], Floats]:
        tests = tally(outcomes, self.attack)
        tests = Tally(tests.alerts + self.more[0], tests.misses + self.more[1])
        updated = self._updated(self.level.expected if self.is_alone else as_array(prior, self.attack), tests)
        detection = dict(zip(self.attack.techniques, updated.detection.tolist(), strict=True))
        return detection if self.is_alone else self._with_parents(detection, outcomes), updated.doubt

    def _updated(self, prior: Floats, tests: Tally) -> Updated:
        """As without tests, a rule that gives more than a stated chance counts, and cannot lower it."""
        is_stated = (self.stated >= prior) & (
            (self.stated > 0) | (not self.before.scaled and not self.is_alone)
        )
        scaled = self.level.updated(prior, tests, is_stated=False)
        stated = self.level.updated(self.stated, tests, is_stated=True)
        is_stated |= (self.stated > 0) & (stated.detection > scaled.detection)
        return Updated(*(np.where(is_stated, *pair) for pair in zip(stated, scaled, strict=True)))

    def _with_parents(self, detection: dict[str, float], outcomes: Sequence[Outcome]) -> dict[str, float]:
        """A parent follows its sub-techniques as it does untested, unless its own tests say otherwise."""
        results = {(test.technique, test.alerted) for test in outcomes}
        for parent, children in self.attack.children.items():
            mean = fmean([detection[child] for child in children])
            if parent not in self.rated_parents and (parent, False) not in results:
                detection[parent] = max(detection[parent], mean)
            if parent not in self.before.listed and (parent, True) not in results:
                detection[parent] = min(detection[parent], mean)
        return detection

    def by_platform(self) -> dict[str, dict[str, float]]:
        priors = self.before.by_platform
        if not priors and any(test.platform for test in self.outcomes):
            priors = dict.fromkeys(self.attack.platforms, self.before.detection)
        homes = self._homes(priors) if priors else {}
        found = {}
        for name, prior in priors.items():
            there = [
                test
                for test in self.outcomes
                if test.platform == name
                or not (test.platform or (test.alerted and name not in homes[test.technique]))
            ]
            found[name] = prior if self._is_unwatched(name) else self.after(prior, there)[0]
        return found

    def _is_unwatched(self, platform: str) -> bool:
        """With tests alone, only an alert shows that the team watches a platform at all."""
        return self.is_alone and not any(
            at.alerted and at.platform in (platform, None) for at in self.outcomes
        )

    def _homes(self, priors: dict[str, dict[str, float]]) -> dict[str, set[str]]:
        """Where an alert that names no platform counts: where its prior, or else the team's, is highest."""
        overall = {name: sum(prior.values()) for name, prior in priors.items()}
        homes = {}
        for id_ in {test.technique for test in self.outcomes}:
            names = [name for name in self.attack.techniques[id_].platforms if name in priors] or list(priors)
            rank = {name: (priors[name][id_], 0 if priors[name][id_] else overall[name]) for name in names}
            best = max(rank.values())
            homes[id_] = {name for name in names if rank[name] == best}
        return homes

    def notes(self) -> list[str]:
        outcomes, before = self.outcomes, self.before
        days = sorted(test.date for test in outcomes if test.date)
        span = f", from {days[0]} to {days[-1]}" if days else ""
        techniques = counted(len({test.technique for test in outcomes}), "technique")
        notes = [
            f"Tests: {sum(test.alerted for test in outcomes):,} of {len(outcomes):,} alerted, on {techniques}"
            f"{span}. "
            + (
                "Every other technique is estimated, from the team's level and how hard it is to detect."
                if self.is_alone
                else "They outweigh the scores and rules. The team's level moves the untested techniques "
                "too, except those with a stated chance or with none."
            )
        ]
        unwatched = list(filter(self._is_unwatched, self.attack.platforms))
        if unwatched and any(test.platform for test in outcomes):
            notes.append(f"Platforms on which no test alerted, counted as 0: {listed(unwatched)}.")
        if before.by_platform and any(test.alerted and not test.platform for test in outcomes):
            notes.append(
                "A test with no platform counts on every platform if it missed, and if it alerted only where "
                "its technique is covered best. Add a platform column to say where each ran."
            )
        bare = sorted({at.technique for at in outcomes if not (at.alerted or before.detection[at.technique])})
        if bare and before.scaled and not self.is_alone:
            notes.append(
                f"Misses of techniques with no rule or score lower the team's level too: {listed(bare)}. "
                "To judge only the rules that you have, leave those tests out."
            )
        stated = dict(zip(self.attack.techniques, self.stated.tolist(), strict=True))
        claimed = [test for test in outcomes if stated[test.technique]]
        promised, kept = sum(stated[at.technique] for at in claimed), sum(at.alerted for at in claimed)
        if round(promised) > kept:
            notes.append(
                f"The chances that you stated promise {promised:.0f} of {counted(len(claimed), 'test')} an "
                f"alert, and {kept} had one. Those that were not tested may be too high as well."
            )
        return notes
