"""The probit model of a team's alerts, and its posterior on a grid. docs/evidence.md gives the method.

A test alerts with chance Phi(skill). A technique's skill is its prior mean, plus the team's level, which all
techniques share, plus an effect of its own. Both are normal, with the variances that `Measured` implies.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.measured import Measured, normal_cdf, probit

LEVELS = np.linspace(-6, 6, 121)  # in standard deviations above average
SHIFTS = np.linspace(-9, 9, 145)  # of a skill from its prior mean


class Tally(NamedTuple):
    """[technique]: its tests, of which one that was outweighed counts as a fraction."""

    alerts: Floats
    misses: Floats


class Spread(NamedTuple):
    """The variances of the two parts of a skill."""

    level: float
    own: float

    @staticmethod
    def of(figures: Measured, *, is_scaled: bool) -> Spread:
        own, shared = (figures.repeat - figures.level) / (1 - figures.repeat), figures.correlation(is_scaled)
        return Spread((1 + own) * shared / (1 - shared), own)

    @property
    def stretch(self) -> float:
        """From the probit of a chance to the mean skill that gives it."""
        return float(np.sqrt(1 + self.level + self.own))

    def skill(self, chances: Floats) -> Floats:
        return probit(chances) * self.stretch

    def correlation(self, level_left: Floats | float, skill_left: Floats | None = None) -> Floats:
        """Of a technique's alerts with the level, squared, were the posterior normal.

        `level_left` is the share of the level's variance that the other techniques' tests leave, and
        `skill_left` the variance of the skill after its own.
        """
        level = self.level * np.asarray(level_left)
        skill, slope = level + self.own if skill_left is None else skill_left, level / (level + self.own)
        return np.asarray(slope * skill**2 / (self.own + slope * skill) / (1 + skill))


def level_evidence(skills: Floats, tally: Tally, spread: Spread) -> Floats:
    """[technique, level]: the log-likelihood of its tests, up to a constant."""
    return np.log(_likelihood(skills, tally)[0] @ _kernel(spread).T)


def level_weights(evidence: Floats) -> Floats:
    """[..., level]: the posterior."""
    logs = evidence - LEVELS**2 / 2
    return _normalised(np.exp(logs - logs.max(axis=-1, keepdims=True)))


def level_variance(weights: Floats) -> Floats:
    return _variance(weights, LEVELS)


def untested_chances(skills: Floats, weights: Floats, spread: Spread) -> Floats:
    """The chance is one smooth function of the prior skill, so each distinct skill is worked out once."""
    distinct, at = np.unique(skills, return_inverse=True)
    return np.asarray(np.exp(_log_cdf(distinct[:, None] + SHIFTS)) @ _normalised(weights @ _kernel(spread)))[
        at
    ]


def tested_chances(skills: Floats, tally: Tally, weights: Floats, spread: Spread) -> tuple[Floats, Floats]:
    """Each technique's chance, and its skill's variance. `weights` must leave its own tests out."""
    likelihood, chances = _likelihood(skills, tally)
    posterior = _normalised(likelihood * (weights @ _kernel(spread)))
    return (posterior * chances).sum(axis=1), _variance(posterior, SHIFTS)


def _likelihood(skills: Floats, tally: Tally) -> tuple[Floats, Floats]:
    """[technique, shift]: of its tests, and of one more alert."""
    alert, miss = _log_cdf(skills[:, None] + SHIFTS), _log_cdf(-skills[:, None] - SHIFTS)
    logs = tally.alerts[:, None] * alert + tally.misses[:, None] * miss
    return np.exp(logs - logs.max(axis=1, keepdims=True)), np.exp(alert)


@cache
def _kernel(spread: Spread) -> Floats:
    """[level, shift]: the density of the shift at that level."""
    return np.asarray(np.exp(-((SHIFTS - spread.level**0.5 * LEVELS[:, None]) ** 2) / (2 * spread.own)))


@cache
def _table() -> tuple[Floats, Floats]:
    points = np.linspace(-20, 20, 4001)
    return points, np.log(normal_cdf(points))


def _log_cdf(points: Floats) -> Floats:
    """From a table, since NumPy has no error function."""
    return np.asarray(np.interp(points, *_table()))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def _variance(weights: Floats, points: Floats) -> Floats:
    return np.asarray(weights @ points**2 - (weights @ points) ** 2)
