"""Our doubt about a team's level, which makes its misses go together.

At a known level, misses are independent. So each figure is worked out at a few levels, and then averaged.
"""

from statistics import NormalDist

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.measured import missed_at

CONFIDENCE = 0.8
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_END = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# Gauss-Hermite nodes, and then the two ends of the interval, which have no weight in the mean.
LEVELS = np.append(_NODES, [-_END, _END])
WEIGHTS = np.append(_WEIGHTS / _WEIGHTS.sum(), [0, 0])


def misses(detection: Floats, correlation: Floats) -> Floats:
    """[..., level]: the chance that a use raises no alert."""
    pairs, index = np.unique(detection + 1j * correlation, return_inverse=True)
    return np.asarray(missed_at(pairs.real, pairs.imag, LEVELS).T[index])


def mean(by_level: Floats) -> float:
    return min(float(by_level @ WEIGHTS), 1.0)


def interval(by_level: Floats) -> tuple[float, float]:
    """Of a figure that rises with the level. A rare event's mean can lie above it, and is then its end."""
    return min(float(by_level[-2]), mean(by_level)), max(float(by_level[-1]), mean(by_level))
