"""What tests of a team's detections say about its chances of an alert."""

import datetime
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.knowledge import posterior
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.measured import Measured, normal_cdf, technique_effects
from counterplay.knowledge.posterior import Spread, Tally

HALVING_DAYS = 30  # Assumed: a result counts half once a test this much newer contradicts it.


class Outcome(msgspec.Struct, frozen=True):
    """Of one test."""

    technique: str  # a live one
    alerted: bool
    platform: str | None = None
    date: datetime.date | None = None


class Updated(NamedTuple):
    """[technique], in the order of `Attack.techniques`."""

    detection: Floats
    doubt: Floats  # the correlation through what is still unknown of the team's level


def tally(outcomes: Sequence[Outcome], attack: Attack) -> Tally:
    """Only a newer result to the contrary outweighs a test, or one more alert could lower a chance."""
    newest: dict[tuple[str, bool], datetime.date] = {}
    for test in outcomes:
        if test.date:
            key = test.technique, test.alerted
            newest[key] = max(newest.get(key, test.date), test.date)
    alerts, misses = dict.fromkeys(attack.techniques, 0.0), dict.fromkeys(attack.techniques, 0.0)
    for test in outcomes:
        contrary = newest.get((test.technique, not test.alerted))
        days = max((contrary - test.date).days, 0) if contrary and test.date else 0
        (alerts if test.alerted else misses)[test.technique] += 1 / (1 + days / HALVING_DAYS)
    return Tally(as_array(alerts, attack), as_array(misses, attack))


def as_array(chances: Mapping[str, float], attack: Attack) -> Floats:
    return np.array([chances.get(id_, 0.0) for id_ in attack.techniques])


class TeamLevel:
    """What all of a team's tests say of its level.

    `expected` is the chance that each test is held against, before its technique's effect. It must not rise
    with a new rule: an old miss would look worse, and every other technique would fall.
    """

    def __init__(self, tests: Tally, expected: Floats, attack: Attack, figures: Measured) -> None:
        self._figures = figures
        self._scaled, self._stated = (Spread.of(figures, is_scaled=each) for each in (True, False))
        effects = as_array(technique_effects(attack, figures), attack) * self._stated.stretch
        self._skills = self._scaled.skill(np.minimum(expected, 1 - figures.no_rule)) + effects
        tested = np.flatnonzero(tests.alerts + tests.misses)
        evidence = posterior.level_evidence(self._skills[tested], _rows(tests, tested), self._scaled)
        # The last row is that of all tests. Each other row leaves out those of one technique.
        self._weights = posterior.level_weights(evidence.sum(axis=0) - np.pad(evidence, ((0, 1), (0, 0))))
        self._row = np.full(len(expected), -1)
        self._row[tested] = np.arange(len(tested))

    @property
    def expected(self) -> Floats:
        """The prior of a team that has nothing but tests."""
        return normal_cdf(self._skills / self._scaled.stretch)

    def updated(self, prior: Floats, tests: Tally, *, is_stated: bool) -> Updated:
        """`tests` count for their own techniques. The level moves each chance that was not stated."""
        spread, surprise = self._stated if is_stated else self._scaled, self._figures.no_rule
        # A chance of 0 or 1 could never move, so a result that contradicts it first opens it to doubt.
        prior = np.where(tests.alerts > 0, np.maximum(prior, surprise), prior)
        prior = np.where(tests.misses > 0, np.minimum(prior, 1 - surprise), prior)
        left = posterior.level_variance(self._weights)[self._row]
        detection, doubt = prior.copy(), spread.correlation(left)
        is_open = (prior > 0) & (prior < 1)
        is_own = (tests.alerts + tests.misses > 0) | ((self._row >= 0) & (not is_stated))

        at = np.flatnonzero(is_open & is_own)
        weights = posterior.level_weights(np.zeros(1)) if is_stated else self._weights[self._row[at]]
        detection[at], variance = posterior.tested_chances(
            spread.skill(prior[at]), _rows(tests, at), weights, spread
        )
        doubt[at] = np.minimum(spread.correlation(left[at], variance), doubt[at])
        if not is_stated:
            at = np.flatnonzero(is_open & ~is_own)
            detection[at] = posterior.untested_chances(spread.skill(prior[at]), self._weights[-1], spread)
        return Updated(detection, doubt)


def _rows(tests: Tally, at: Ints) -> Tally:
    return Tally(tests.alerts[at], tests.misses[at])
