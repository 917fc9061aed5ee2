"""What measurements say about detection: how often rules alert, how misses go together, and what a new
detection can reach. `scripts/fit_detection.py` fits the figures, and docs/evidence.md gives the method.
"""

import math
from functools import cache
from importlib import resources
from statistics import NormalDist, fmean
from typing import Literal

import msgspec
import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack, parent_of
from counterplay.knowledge.remap import live_ids

ReachBasis = Literal["technique", "parent", "tactic", "overall"]
# SciPy has both, but takes longer to import than a ranking takes.
_INVERSE, _ERFC = np.frompyfunc(NormalDist().inv_cdf, 1, 1), np.frompyfunc(math.erfc, 1, 1)


class Reach(msgspec.Struct, frozen=True):
    """The chance that a new detection reaches, by the nearest thing to its technique that was tested."""

    techniques: dict[str, float]
    parents: dict[str, float]  # for the untested members of a parent's family
    tactics: dict[str, float]
    overall: float


class Measured(msgspec.Struct, frozen=True):
    """The first three are correlations between two steps, in the probit model of `missed_at`."""

    level: float  # through the team's unknown level
    level_and_scale: float  # the same, where a scale turned scores into chances
    repeat: float  # of two uses of one technique, the level included
    scales: dict[str, tuple[float, ...]]  # the default figures of those scales that were measured
    parent_credit: float  # what a rule tagged with a bare parent is worth to each sub-technique, in rules
    reach: Reach
    effects: Reach  # laid out alike: how many probits easier to detect than the average step
    no_rule: float  # how often a test of a technique with no rule of its own alerts all the same

    def correlation(self, is_scaled: bool) -> float:
        return self.level_and_scale if is_scaled else self.level


@cache
def measured() -> Measured:
    table = resources.files("counterplay.knowledge").joinpath("data", "detection.json")
    return msgspec.json.decode(table.read_bytes(), type=Measured)


def missed_at(detection: Floats, correlation: Floats | float, levels: Floats) -> Floats:
    """[level, technique]: the chance of a miss at a team that is so many standard deviations below average.

    Over a standard normal level, it averages 1 - detection.
    """
    is_sure = (detection <= 0) | (detection >= 1)
    threshold = probit(np.where(is_sure, 0.5, detection))
    latent = (np.sqrt(correlation) * np.asarray(levels)[:, None] - threshold) / np.sqrt(1 - correlation)
    return np.where(is_sure, 1 - detection, normal_cdf(latent))


def probit(chances: Floats) -> Floats:
    return np.asarray(_INVERSE(chances), np.float64)


def normal_cdf(points: Floats) -> Floats:
    return np.asarray(_ERFC(points / -math.sqrt(2)), np.float64) / 2


def technique_effects(attack: Attack, figures: Measured) -> dict[str, float]:
    return {id_: effect for id_, (effect, _) in _reached(attack, figures.effects).items()}


def within_reach(attack: Attack) -> dict[str, float]:
    """The chance of an alert that a new detection of each technique can be expected to reach.

    Each is a whole percentage, so that a user can enter exactly what a pick shows.
    """
    return {id_: chance for id_, (chance, _) in _reached(attack, measured().reach).items()}


def reach_basis(attack: Attack) -> dict[str, ReachBasis]:
    """What each figure of `within_reach` rests on. Only with "technique" was the technique itself tested."""
    return {id_: basis for id_, (_, basis) in _reached(attack, measured().reach).items()}


def _reached(attack: Attack, reach: Reach) -> dict[str, tuple[float, ReachBasis]]:
    # Of two tested techniques that a later release merges, the lower comes last and counts.
    lowest_last = sorted(reach.techniques.items(), key=lambda item: -item[1])
    tested = {live: chance for id_, chance in lowest_last for live in live_ids(attack, id_)}
    found: dict[str, tuple[float, ReachBasis]] = {}
    for id_, technique in attack.techniques.items():
        if id_ in tested:
            found[id_] = tested[id_], "technique"
        elif parent_of(id_) in reach.parents:
            found[id_] = reach.parents[parent_of(id_)], "parent"
        elif not reach.tactics.keys().isdisjoint(technique.tactics):
            mean = fmean([reach.tactics.get(tactic, reach.overall) for tactic in technique.tactics])
            found[id_] = round(mean, 2), "tactic"
        else:
            found[id_] = reach.overall, "overall"
    return found
