"""Diversity, and where it starts to fall as the temperature drops."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.estimates import Estimate, estimate_of
from counterplay.graphs.batch import Graphs
from counterplay.graphs.model import SweepPoint

TEMPERATURES = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 1.0)


def diversity_of(graphs: Graphs) -> float:
    return diversity_among(graphs.keys(), graphs.total).mean


def diversity_among(keys: Sequence[bytes], lot: int) -> Estimate:
    """The share of distinct keys in a lot, over as many full lots as there are."""
    is_first = []
    for start in range(0, max(len(keys) - lot, 0) + 1, lot):
        firsts: dict[bytes, int] = {}
        is_first += [
            float(firsts.setdefault(key, at) == at) for at, key in enumerate(keys[start : start + lot])
        ]
    return estimate_of(is_first)


def knee_of(sweep: Sequence[SweepPoint]) -> SweepPoint:
    """The point furthest above the chord of diversity over log temperature. Ties go to the more diverse."""
    heat = np.log([point.temperature for point in sweep])
    diversity = np.array([point.diversity for point in sweep])
    above = diversity - np.interp(heat, heat[[0, -1]], diversity[[0, -1]])
    return sweep[int((above + 1e-9 * diversity).argmax())]
