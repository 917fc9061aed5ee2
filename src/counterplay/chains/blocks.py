"""How an attacker who knows the coverage lets one technique serve several stages.

A block is a set of stages that one technique can serve. The attacker splits the stages into blocks.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from counterplay.core.arrays import Bools, Floats

LARGEST = 4  # No technique of ATT&CK has more tactics, and each further one doubles the blocks.


@dataclass(frozen=True)
class Blocks:
    stages: Bools  # [block, stage]; the single stages come first, in order

    @classmethod
    def of(cls, serves: Bools) -> Blocks:
        """`serves` is [stage, technique]."""
        found: set[tuple[int, ...]] = {(stage,) for stage in range(len(serves))}
        for served in {tuple(np.flatnonzero(column).tolist()) for column in np.unique(serves.T, axis=0)}:
            found.update(*(itertools.combinations(served, size) for size in range(2, LARGEST + 1)))
        stages = np.zeros((len(found), len(serves)), np.bool_)
        for row, block in zip(stages, sorted(found, key=lambda block: (len(block), block)), strict=True):
            row[list(block)] = True
        return cls(stages)

    @cached_property
    def _moves(self) -> list[tuple[int, int, int]]:
        """(stages served, block, stages then served), as bit masks. A move serves the first open stage."""
        masks = [sum(1 << int(stage) for stage in np.flatnonzero(block)) for block in self.stages]
        moves, waiting = [], {0}
        while waiting:
            waiting.remove(served := min(waiting))
            first_open = ~served & (served + 1)
            for block, mask in enumerate(masks):
                if mask & first_open and not mask & served:
                    moves.append((served, block, served | mask))
                    waiting.add(served | mask)
        return moves

    def _best(self, values: Floats) -> dict[int, Floats]:
        best = {0: np.zeros(values.shape[1:])}
        for served, block, then in self._moves:
            reached = best[served] + values[block]
            best[then] = np.maximum(reached, best[then], out=reached) if then in best else reached
        return best

    def best_sum(self, values: Floats) -> Floats:
        """The most that the blocks of a split add up to. `values` is [block, ...]."""
        best = self._best(values)
        return best[max(best)]

    def best_split(self, values: Floats) -> Bools:
        """[block, ...]: whether it is part of that split."""
        best, chosen = self._best(values), np.zeros(values.shape, np.bool_)
        pending = {max(best): np.ones(values.shape[1:], np.bool_)}
        for served, block, then in reversed(self._moves):
            taken = pending[then] & (best[served] + values[block] == best[then])
            pending[then] &= ~taken
            pending[served] = taken | pending.get(served, False)
            chosen[block] |= taken
        return chosen
