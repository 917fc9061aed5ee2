"""How misses go together: correlations in the probit model of `missed_at`, and runs of misses."""

from collections.abc import Sequence
from math import comb

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from counterplay.core.arrays import Floats
from counterplay.knowledge.measured import missed_at
from scripts.detection.corpus import Round
from scripts.detection.estimates import Figure, resamples

TERMS = 40  # of the tetrachoric series
LEVELS, LEVEL_WEIGHTS = np.polynomial.hermite_e.hermegauss(31)
LEVEL_WEIGHTS /= LEVEL_WEIGHTS.sum()

Predicted = Sequence[tuple[Round, Floats]]  # each round, with a probit for each of its steps


def across_tactics(round_: Round) -> Floats:
    """[step, step]: the weight of each pair that has only the team in common."""
    apart = (round_.tactics[:, None] != round_.tactics) & (round_.techniques[:, None] != round_.techniques)
    return np.asarray(apart / apart.sum(axis=1, keepdims=True))


def within_techniques(round_: Round) -> Floats:
    """The same for two steps of one technique. Each step counts once, or common techniques would decide."""
    alike = (round_.techniques[:, None] == round_.techniques) & ~np.eye(len(round_.techniques), dtype=bool)
    return np.asarray(alike / np.maximum(alike.sum(axis=1, keepdims=True), 1))


def _series(probits: Floats) -> Floats:
    """[term, step]: two steps' covariance is the sum over k of rho^(k + 1) x their k-th terms' product."""
    hermite = np.polynomial.hermite_e.hermevander(probits, TERMS - 1).T
    factorials = np.cumprod(np.arange(1.0, TERMS + 1))
    return np.asarray(hermite * np.exp(-(probits**2) / 2) / np.sqrt(2 * np.pi * factorials)[:, None])


def fit_correlation(predicted: Predicted, pairs: Sequence[Floats]) -> Figure:
    """The correlation that gives those pairs their observed covariance. Its error is over teams."""
    observed, expected = [], []
    for (round_, probits), weights in zip(predicted, pairs, strict=True):
        series = _series(probits)
        for alerts in round_.alerts:
            surprise, terms = np.nan_to_num(alerts - ndtr(probits)), series * np.isfinite(alerts)
            observed.append(surprise @ weights @ surprise)
            expected.append(((terms @ weights) * terms).sum(axis=1))

    def solved(teams: Floats) -> float:
        polynomial = np.polynomial.Polynomial([-teams @ observed, *teams @ np.array(expected)])
        return float(brentq(polynomial, -0.5, 0.99))

    others = [solved(teams) for teams in resamples(np.arange(len(observed)).astype(str))]
    return Figure(solved(np.ones(len(observed))), float(np.std(others)))


def fit_dependence(predicted: Predicted) -> tuple[Figure, Figure]:
    """`Measured.level` and `Measured.repeat`."""
    return (
        fit_correlation(predicted, [across_tactics(round_) for round_, _ in predicted]),
        fit_correlation(predicted, [within_techniques(round_) for round_, _ in predicted]),
    )


def all_missed(round_: Round, missed: Floats, steps: Floats, length: int) -> Floats:
    """For each row of `missed`, [row, step], the chance of missing a random run out of the marked steps.

    A run takes `length` tactics at random, and one step of each.
    """
    tactics = np.unique(round_.tactics[steps > 0])
    sums = np.zeros((length + 1, len(missed)))  # elementary symmetric polynomials
    sums[0] = 1
    for tactic in tactics:
        sums[1:] += sums[:-1] * missed[:, (steps > 0) & (round_.tactics == tactic)].mean(axis=1)
    return np.asarray(sums[length] / max(comb(len(tactics), length), 1))


def runs_missed(round_: Round, probits: Floats, correlation: float, length: int) -> Floats:
    """[team, 2]: the observed and the predicted share of runs that are missed, summed over scenarios."""
    at_level = missed_at(ndtr(probits), correlation, LEVELS)
    shares = np.zeros((len(round_.alerts), 2))
    for share, alerts in zip(shares, round_.alerts, strict=True):
        for scenario in np.unique(round_.scenarios):
            steps = np.isfinite(alerts) * (round_.scenarios == scenario) * 1.0
            share[0] += all_missed(round_, 1 - alerts[None], steps, length)[0]
            share[1] += LEVEL_WEIGHTS @ all_missed(round_, at_level, steps, length)
    return shares


def repeats_missed(round_: Round, probits: Floats, correlation: float) -> Floats:
    """The same for two steps of one technique."""
    weights, at_level = within_techniques(round_), missed_at(ndtr(probits), correlation, LEVELS)
    both = weights * ((at_level.T * LEVEL_WEIGHTS) @ at_level)
    missed, tried = np.nan_to_num(1 - round_.alerts), np.isfinite(round_.alerts)
    return np.stack([((missed @ weights) * missed).sum(axis=1), ((tried @ both) * tried).sum(axis=1)], axis=1)
