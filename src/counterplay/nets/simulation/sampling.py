"""The kernel that plays episodes and estimates a gradient by the score function (REINFORCE)."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.simulation.choices import change_slopes
from counterplay.nets.simulation.episodes import play_on
from counterplay.nets.simulation.firing import (
    Start,
    State,
    has_won,
    is_won,
    new_state,
    restart,
    scramble,
    start_of,
)
from counterplay.nets.simulation.packed import Indexes, PackedNet
from counterplay.nets.simulation.rates import Objective, RateVector
from counterplay.nets.simulation.simulate import RunContext

SLOPE, RETURN, USES = range(3)
FIRINGS_A_CHUNK = 100_000


class ScoreSums(NamedTuple):
    """A rate's score is the slope, by that rate, of the log of the chance that the episode went as it did."""

    objective: Objective
    is_wanted: Bools  # [rate ID]
    baselines: Floats  # [rate ID]: about the mean return of the episodes that use it
    totals: Floats  # [SLOPE, RETURN or USES, rate ID], over episodes
    # Room to work in.
    rate_ids: Indexes  # [transition]: of its present rate
    scores: Floats  # [rate ID]: NaN until this episode uses it
    used: Indexes  # the IDs that this episode has used
    used_count: Ints  # one number


def new_score_sums(net: PackedNet, objective: Objective, is_wanted: Bools, baselines: Floats) -> ScoreSums:
    size, rate_ids = len(is_wanted), np.arange(len(net.rates), dtype=np.uint32)
    room = rate_ids, np.full(size, np.nan), np.zeros(size, np.uint32), np.zeros(1, np.int64)
    return ScoreSums(objective, is_wanted, baselines, np.zeros((3, size)), *room)


@bare_kernel
def sample_slopes(
    net: PackedNet, state: State, start: Start, sums: ScoreSums, firings: int, max_steps: int, seed: np.uint64
) -> int:
    """Play whole episodes until about `firings` firings are done. Returns the number of episodes."""
    episodes, steps, won_at_start = 0, len(state.history), is_won(net, start.marking)
    while firings > 0:
        key_count = restart(net, state, start, steps)
        for at in range(len(net.players.changing)):
            sums.rate_ids[net.players.changing[at]] = net.players.changing[at]
        stream, steps, sums.used_count[0] = scramble(seed + np.uint64(episodes)), 0, 0
        if not won_at_start:
            _, _, _, steps, _ = play_on(
                net, state, key_count, stream, max_steps, sums, _note_changes, _note_race, None, None
            )

        outcome = 0.0
        for player in range(len(state.rewards)):
            outcome += sums.objective.goals[player] * has_won(net, state.marking, player)
            outcome += sums.objective.costs[player] * state.rewards[player]
        for at in range(sums.used_count[0]):
            rate_id = sums.used[at]
            sums.totals[SLOPE, rate_id] += (outcome - sums.baselines[rate_id]) * sums.scores[rate_id]
            sums.totals[RETURN, rate_id] += outcome
            sums.totals[USES, rate_id] += 1
            sums.scores[rate_id] = np.nan
        episodes += 1
        firings -= steps + 1
    return episodes


@inlined
def _add_score(sums: ScoreSums, rate_id: int, score: float) -> None:
    if np.isnan(sums.scores[rate_id]):
        sums.scores[rate_id], sums.used[np.uint32(sums.used_count[0])] = 0.0, rate_id
        sums.used_count[0] += 1
    sums.scores[rate_id] += score


@inlined
def _note_changes(net: PackedNet, state: State, sums: ScoreSums, rule: int) -> None:
    """Change costs are smooth in the rates, so their slopes need no sampling."""
    for at in range(net.players.setting_starts[rule], net.players.setting_starts[rule + 1]):
        index, rate_id = net.players.settings[at].index, len(net.rates) + at
        if sums.is_wanted[rate_id]:
            price = 0.0
            for player in range(len(state.rewards)):
                price += sums.objective.costs[player] * net.change_costs[index, player]
            by_old, by_new = change_slopes(
                state.rates[index], net.players.settings[at].value, net.exponential
            )
            sums.totals[SLOPE, sums.rate_ids[index]] -= price * by_old
            sums.totals[SLOPE, rate_id] -= price * by_new
            _add_score(sums, rate_id, 0.0)
        sums.rate_ids[index] = rate_id


@inlined
def _note_race(state: State, sums: ScoreSums, won: int, total: float) -> None:
    """Add the slopes of log(the winner's rate / the total rate)."""
    at, before = np.uint64(0), 0.0
    while before < total:
        index, rate = state.racing[at], state.cumulative[at] - before
        if rate > 0 and sums.is_wanted[sums.rate_ids[index]]:
            _add_score(sums, sums.rate_ids[index], (index == won) / rate - 1 / total)
        before = state.cumulative[at]
        at += np.uint64(1)


class Sample(NamedTuple):
    episodes: int
    slopes: Floats  # [rate ID]: the mean
    returns: Floats  # [rate ID]: summed over the episodes that used it
    uses: Floats


class Sampler:
    """Each call plays fresh episodes, and sharpens the baselines for the next."""

    def __init__(self, vector: RateVector, is_wanted: Bools, context: RunContext) -> None:
        self.vector, self.is_wanted, self.context = vector, is_wanted, context
        self._returns, self._uses = np.zeros((2, len(is_wanted)))

    def sample(self, values: Floats, objective: Objective, firings: int) -> Sample:
        net, context = self.vector.packed_at(values), self.context
        start, baselines = start_of(net), self._returns / np.maximum(self._uses, 1)

        def play(count: int, random: np.random.Generator, _stop: StopFlag) -> tuple[int, Floats]:
            sums, state = new_score_sums(net, objective, self.is_wanted, baselines), new_state(net)
            seed = random.integers(2**64, dtype=np.uint64)
            return sample_slopes(net, state, start, sums, count, context.max_steps, seed), sums.totals

        if firings <= FIRINGS_A_CHUNK:
            episodes, sums = play(firings, context.random, np.zeros(1, np.bool_))
        else:
            seed, workers = context.seed(), context.workers
            chunks = run_chunks(play, total=firings, chunk_size=FIRINGS_A_CHUNK, seed=seed, workers=workers)
            with closing(chunks):
                counts, parts = zip(*chunks, strict=True)
            episodes, sums = sum(counts), np.sum(parts, axis=0)
        self._returns, self._uses = 0.8 * self._returns + sums[RETURN], 0.8 * self._uses + sums[USES]
        return Sample(episodes, sums[SLOPE] / episodes, sums[RETURN], sums[USES])
