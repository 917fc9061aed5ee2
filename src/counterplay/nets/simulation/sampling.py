"""The kernel that plays episodes and estimates a gradient by the score function (REINFORCE)."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.simulation import firing
from counterplay.nets.simulation.choices import change_slopes, follow_strategy, has_strategies, matching_rule
from counterplay.nets.simulation.firing import (
    Start,
    State,
    can_go_on,
    draw,
    fire,
    has_won,
    is_won,
    line_up,
    note_firing,
    restart,
    scramble,
    winner,
)
from counterplay.nets.simulation.packed import Indexes, PackedNet
from counterplay.nets.simulation.rates import Objective, RateVector
from counterplay.nets.simulation.simulate import RunContext

SLOPE, RETURN, USES = range(3)
FIRINGS_A_CHUNK = 100_000


class Ledger(NamedTuple):
    is_wanted: Bools  # [level]
    baselines: Floats  # [level]: about the mean return of the episodes that use it
    sums: Floats  # [SLOPE, RETURN or USES, level], over episodes
    # Room to work in.
    sources: Indexes  # [transition]: the level that it is at
    scores: Floats  # [level]: NaN until this episode uses it
    used: Indexes


def new_ledger(net: PackedNet, is_wanted: Bools, baselines: Floats) -> Ledger:
    levels, sources = len(is_wanted), np.arange(len(net.rates), dtype=np.uint32)
    sums, scores, used = np.zeros((3, levels)), np.full(levels, np.nan), np.zeros(levels, np.uint32)
    return Ledger(is_wanted, baselines, sums, sources, scores, used)


@bare_kernel
def sample_slopes(
    net: PackedNet,
    state: State,
    start: Start,
    objective: Objective,
    ledger: Ledger,
    firings: int,
    max_steps: int,
    seed: np.uint64,
) -> int:
    """Play whole episodes until about `firings` firings are done. Returns the number of episodes."""
    episodes, steps, won_at_start = 0, len(state.trail), is_won(net, start.marking)
    while firings > 0:
        key_count = restart(net, state, start, steps)
        for at in range(len(net.players.changing)):
            ledger.sources[net.players.changing[at]] = net.players.changing[at]
        stream, steps, used, seen_change = scramble(seed + np.uint64(episodes)), 0, 0, has_strategies(net)
        while steps < max_steps and not won_at_start:
            if seen_change and can_go_on(net, state, key_count):
                for player in range(len(state.rewards)):
                    rule = matching_rule(net, state, player)
                    if rule >= 0:
                        used = _note_changes(net, state, objective, ledger, rule, used)
                    follow_strategy(net, state, player, rule)
            stream, uniform = draw(stream)
            total = line_up(net, state, key_count)
            if total <= 0:
                break
            index = winner(state, total, uniform)
            used = _note_race(state, ledger, index, total, used)
            key_count = fire(net, state, key_count, index)
            note_firing(state, steps, index)
            steps += 1
            if net.transitions[index].marks_goal:
                break
            seen_change = net.transitions[index].is_observed

        outcome = 0.0
        for player in range(len(state.rewards)):
            outcome += objective.goals[player] * has_won(net, state.marking, player)
            outcome += objective.costs[player] * state.rewards[player]
        for at in range(used):
            level = ledger.used[at]
            ledger.sums[SLOPE, level] += (outcome - ledger.baselines[level]) * ledger.scores[level]
            ledger.sums[RETURN, level] += outcome
            ledger.sums[USES, level] += 1
            ledger.scores[level] = np.nan
        episodes += 1
        firings -= steps + 1
    return episodes


@inlined
def _add_score(ledger: Ledger, level: int, score: float, used: int) -> int:
    if np.isnan(ledger.scores[level]):
        ledger.scores[level], ledger.used[used] = 0.0, level
        used += 1
    ledger.scores[level] += score
    return used


@inlined
def _note_changes(
    net: PackedNet, state: State, objective: Objective, ledger: Ledger, rule: int, used: int
) -> int:
    """Change costs are smooth in the rates, so their slopes need no sampling."""
    for at in range(net.players.setting_starts[rule], net.players.setting_starts[rule + 1]):
        index, level = net.players.settings[at].index, len(net.rates) + at
        if ledger.is_wanted[level]:
            price = 0.0
            for player in range(len(state.rewards)):
                price += objective.costs[player] * net.change_costs[index, player]
            by_old, by_new = change_slopes(
                state.rates[index], net.players.settings[at].value, net.exponential
            )
            ledger.sums[SLOPE, ledger.sources[index]] -= price * by_old
            ledger.sums[SLOPE, level] -= price * by_new
            used = _add_score(ledger, level, 0.0, used)
        ledger.sources[index] = level
    return used


@inlined
def _note_race(state: State, ledger: Ledger, won: int, total: float, used: int) -> int:
    """Add the slopes of log(the winner's rate / the total rate)."""
    at, before = np.uint64(0), 0.0
    while before < total:
        index, rate = state.racing[at], state.cumulative[at] - before
        if rate > 0 and ledger.is_wanted[ledger.sources[index]]:
            used = _add_score(ledger, ledger.sources[index], (index == won) / rate - 1 / total, used)
        before = state.cumulative[at]
        at += np.uint64(1)
    return used


class Sample(NamedTuple):
    episodes: int
    slopes: Floats  # [level]: the mean
    returns: Floats  # [level]: summed over the episodes that used it
    uses: Floats


class Sampler:
    """Each call plays fresh episodes, and sharpens the baselines for the next."""

    def __init__(self, levels: RateVector, is_wanted: Bools, effort: RunContext) -> None:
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
