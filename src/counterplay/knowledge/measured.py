"""What measurements say about detection: how misses go together, and what a new detection can reach."""

from functools import cache
from importlib import resources
from statistics import NormalDist

import msgspec
import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack


class Measured(msgspec.Struct, frozen=True):
    """The first three are correlations between two steps, in the probit model of `missed_at`."""

    level: float  # through the team's unknown level
    level_and_scale: float  # the same, where a scale turned scores into chances
    repeat: float  # of two uses of one technique, the level included


@cache
def measured() -> Measured:
    table = resources.files("counterplay.knowledge").joinpath("data", "detection.json")
    return msgspec.json.decode(table.read_bytes(), type=Measured)


def missed_at(detection: Floats, correlation: float, levels: Floats) -> Floats:
    """[level, technique]: the chance of a miss at a team that is so many standard deviations below average.

    Over a standard normal level, it averages 1 - detection.
    """
    normal, (chances, index) = NormalDist(), np.unique(detection, return_inverse=True)
    shared, own = correlation**0.5, (1 - correlation) ** 0.5
    missed = [
        [normal.cdf((shared * level - normal.inv_cdf(d)) / own) if 0 < d < 1 else 1 - d for d in chances]
        for level in levels
    ]
    return np.array(missed, np.float64)[:, index]


def within_reach(attack: Attack) -> dict[str, float]:
    """The chance of an alert that a new detection of each technique can be expected to reach."""
    return dict.fromkeys(attack.techniques, 0.8)
