"""The two players' strategies, in an arena's indexes."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats

Placement = tuple[int, ...]  # edges, rising


class Route(NamedTuple):
    entry: int  # position in `Arena.entries`
    arcs: tuple[int, ...]


class Mix(NamedTuple):
    placements: list[Placement]
    chances: Floats

    def coverage(self) -> dict[int, float]:
        """The chance that each edge holds a decoy."""
        covered: dict[int, float] = {}
        for placement, chance in zip(self.placements, self.chances.tolist(), strict=True):
            for edge in placement:
                covered[edge] = min(covered.get(edge, 0.0) + chance, 1.0)
        return covered

    def topped_up(self, decoys: int, others: list[int]) -> "Mix":
        """Put spare decoys on the mix's busiest edges, then on `others`. That never adds loss."""
        covered = self.coverage()
        busiest = sorted(covered, key=lambda edge: -covered[edge])
        merged: dict[Placement, float] = {}
        for placement, chance in zip(self.placements, self.chances, strict=True):
            full = tuple(sorted([*dict.fromkeys([*placement, *busiest, *others])][:decoys]))
            merged[full] = merged.get(full, 0.0) + chance
        return Mix(list(merged), np.array(list(merged.values())))


NO_DECOYS = Mix([()], np.ones(1))
