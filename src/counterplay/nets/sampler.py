"""Sampled gradients over a match's levels, for where its graph is out of reach."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.nets import firing
from counterplay.nets.effort import Effort
from counterplay.nets.levels import Levels, Objective
from counterplay.nets.sampling import RETURN, SLOPE, USES, new_ledger, sample_slopes

FIRINGS_A_CHUNK = 100_000


class Sample(NamedTuple):
    episodes: int
    slopes: Floats  # [level]: the mean
    returns: Floats  # [level]: summed over the episodes that used it
    uses: Floats


class Sampler:
    """Each call plays fresh episodes, and sharpens the baselines for the next."""

    def __init__(self, levels: Levels, is_wanted: Bools, effort: Effort) -> None:
        self.levels, self.is_wanted, self.effort = levels, is_wanted, effort
        self._returns, self._uses = np.zeros((2, len(is_wanted)))

    def sample(self, values: Floats, objective: Objective, firings: int) -> Sample:
        net, effort = self.levels.packed_at(values), self.effort
        start, baselines = firing.start_of(net), self._returns / np.maximum(self._uses, 1)

        def play(count: int, random: np.random.Generator, _stop: StopFlag) -> tuple[int, Floats]:
            ledger, seed = new_ledger(net, self.is_wanted, baselines), random.integers(2**64, dtype=np.uint64)
            state = firing.new_state(net)
            return sample_slopes(
                net, state, start, objective, ledger, count, effort.max_steps, seed
            ), ledger.sums

        if firings <= FIRINGS_A_CHUNK:
            episodes, sums = play(firings, effort.random, np.zeros(1, np.bool_))
        else:
            seed, workers = effort.seed(), effort.workers
            chunks = run_chunks(play, total=firings, chunk_size=FIRINGS_A_CHUNK, seed=seed, workers=workers)
            with closing(chunks):
                counts, parts = zip(*chunks, strict=True)
            episodes, sums = sum(counts), np.sum(parts, axis=0)
        self._returns, self._uses = 0.8 * self._returns + sums[RETURN], 0.8 * self._uses + sums[USES]
        return Sample(episodes, sums[SLOPE] / episodes, sums[RETURN], sums[USES])
