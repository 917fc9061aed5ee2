"""The defender's strategies. A site is where one decoy goes, and has the number of its first edge."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints

Sites = tuple[int, ...]  # one placement, rising

# Sums of costs such as 0.1 + 0.2 must not miss a budget by rounding.
LEEWAY = 1 + 1e-12


class Mix(NamedTuple):
    placements: list[Sites]
    chances: Floats

    def coverage(self) -> dict[int, float]:
        """The chance that each site holds a decoy."""
        covered: dict[int, float] = {}
        for placement, chance in zip(self.placements, self.chances.tolist(), strict=True):
            for site in placement:
                covered[site] = min(covered.get(site, 0.0) + chance, 1.0)
        return covered

    def topped_up(self, costs: Floats, budget: float, others: Iterable[int]) -> Mix:
        """Spend what is left on the mix's busiest sites, then on `others`."""
        covered = self.coverage()
        spare = [*sorted(covered, key=lambda site: -covered[site]), *others]
        return merged(
            (affordable([*sites, *spare], costs, budget) for sites in self.placements), self.chances
        )


def fixed_mix(sites: Iterable[int]) -> Mix:
    return Mix([tuple(sorted(set(sites)))], np.ones(1))


NO_DECOYS = fixed_mix(())


def merged(placements: Iterable[Sites], chances: Floats) -> Mix:
    total: dict[Sites, float] = {}
    for placement, chance in zip(placements, chances.tolist(), strict=True):
        total[placement] = total.get(placement, 0.0) + chance
    return Mix(list(total), np.array(list(total.values())))


def affordable(wanted: Iterable[int], costs: Floats, budget: float) -> Sites:
    """Each of `wanted` in turn, if what is left of the budget pays for it."""
    taken, left = [], budget * LEEWAY
    for site in dict.fromkeys(wanted):
        if costs[site] <= left:
            taken.append(site)
            left -= costs[site]
    return tuple(sorted(taken))


def systematic(sites: Ints, coverage: Floats) -> Mix:
    """Systematic sampling: lay the chances end to end, and take the sites under a comb with teeth 1 apart.

    The mix has just this coverage, and no placement holds more than its sum, rounded up.
    """
    ends = np.cumsum(coverage)
    cuts = np.unique(np.r_[0, np.round(ends % 1, 9), 1])
    teeth = np.arange(math.ceil(coverage.sum() - 1e-7))
    combs = np.searchsorted(ends, (cuts[1:] + cuts[:-1])[:, None] / 2 + teeth)
    placements = (tuple(sorted(set(sites[comb[comb < len(sites)]].tolist()))) for comb in combs)
    return merged(placements, np.diff(cuts))
