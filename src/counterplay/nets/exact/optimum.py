"""The fully observed optimum, which no strategy of a player can beat.

It is found by value iteration, for a player that sees the whole marking and picks its rates afresh in every
state. The values run down from above, so whenever the iteration stops, each is an upper bound.
"""

import math
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.exact.graph import Graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.simulation.choices import LOG_BASE, change_size
from counterplay.nets.simulation.packed import Records
from counterplay.nets.simulation.rates import Objective

MOST_PRICING_WORK = 30_000_000  # edges times controlled transitions

MOST_SWEEPS = 200
MOST_INTERVALS, BISECTIONS = 16, 16
CLOSE_ENOUGH = 1e-3  # of what free changes would gain in a state

# An edge's rate is `added` plus a choice from `low` to `high`. A move away from `start` costs `price`.
OPTION = np.dtype([(name, "f8") for name in ("added", "low", "start", "high", "price", "gain")])


class Optimum:
    """`graph` is built with `player` free and without a strategy. The others keep to theirs."""

    def __init__(self, graph: Graph, player: str, values: Floats) -> None:
        self.graph, self.player, self.values = graph, player, values
        self._chain = Markov(graph, values)
        self._transitions = graph.edge_transitions()
        self._is_own: Bools = np.array([item.player == player for item in graph.rate_vector.order])[
            self._transitions
        ]
        rate_ids, own = graph.edges["rate_id"], self._is_own
        self._options = options = np.zeros(len(graph.edges), OPTION)
        options["added"] = np.where(own, graph.edges["added"], self._chain.uncut_rates)
        # Below `low`, modifiers hold the rate at 0.
        options["low"] = np.maximum(-options["added"], 0)
        options["start"] = np.maximum(values[rate_ids] * own, options["low"])
        options["high"] = np.maximum(graph.rate_vector.most[rate_ids] * own, options["low"])

    def bound(self) -> float:
        """On the player's reward.

        However a rate moves, the way from its first to its last value costs no less than one direct change.
        So each state charges that direct change, times the least chance that the rate never races again.
        """
        vector = self.graph.rate_vector
        objective = vector.reward_of(self.player)
        prices = (vector.packed.change_costs @ objective.costs)[self._transitions] * self._last_chances()
        tolerance = 1e-6 * abs(objective.goals).max()
        return float(self._best_values(objective, prices, tolerance)[self.graph.start])

    def free_play(self, objective: Objective) -> Markov:
        """The best play when changes cost nothing."""
        options = self._options
        values = self._best_values(objective, np.zeros(len(options)), 0.0)
        is_wanted = values[self.graph.edges["target"]] >= values[self.graph.sources()] * (1 - 1e-12)
        rates = options["added"] + np.where(is_wanted, options["high"], options["low"])
        return Markov(self.graph, self.values, rates)

    def _best_values(self, objective: Objective, prices: Floats, tolerance: float) -> Floats:
        graph, options = self.graph, self._options.copy()
        options["price"] = prices
        options["gain"] = -(graph.rate_vector.packed.fire_costs @ objective.costs)[self._transitions]
        gains = graph.won @ objective.goals - self._chain.change_costs(objective.costs)
        values = np.full(graph.states, np.maximum(objective.goals, 0).sum())
        choices = self._choices(options, gains, np.zeros(graph.states, np.bool_))
        _lower_values(choices, values, np.empty(graph.states), tolerance)
        return values

    def _last_chances(self) -> Floats:
        """[edge]: the least chance that its transition is never enabled after its state."""
        graph, sources = self.graph, self.graph.sources()
        chances, own = np.zeros(len(sources)), np.unique(self._transitions[self._is_own])
        for transition in own if len(own) * len(sources) <= MOST_PRICING_WORK else ():
            is_its = self._transitions == transition
            is_enabled = np.bincount(sources[is_its], minlength=graph.states) > 0
            choices = self._choices(self._options, np.zeros(graph.states), is_enabled)
            again = _lower_values(choices, np.ones(graph.states), np.empty(graph.states), 1e-4)
            chances[is_its] = np.maximum(1 - again[sources[is_its]], 0)
        return chances

    def _choices(self, options: Records, gains: Floats, is_pinned: Bools) -> Choices:
        graph = self.graph
        exponential, room = graph.rate_vector.packed.exponential, np.empty((3, MOST_INTERVALS))
        return Choices(
            graph.block_starts, graph.edge_starts, graph.edges, options, gains, is_pinned, exponential, room
        )


class Choices(NamedTuple):
    blocks: Ints
    starts: Ints
    edges: Records
    options: Records  # [edge]
    gains: Floats  # [state]
    is_pinned: Bools  # [state]: it keeps the value that it starts with
    exponential: bool
    intervals: Floats  # [3, MOST_INTERVALS]: room to work in


@bare_kernel
def _lower_values(choices: Choices, values: Floats, onward: Floats, tolerance: float) -> Floats:
    """Lower `values`. Returns `onward`, filled with the best mean value of each state's successors."""
    for block in range(len(choices.blocks) - 1):
        for _ in range(MOST_SWEEPS):
            moved, loops = 0.0, choices.blocks[block + 1] - choices.blocks[block] > 1
            for state in range(choices.blocks[block + 1] - 1, choices.blocks[block] - 1, -1):
                onward[state] = _best(choices, values, state)
                value = values[state] if choices.is_pinned[state] else choices.gains[state] + onward[state]
                moved = max(moved, values[state] - value)
                values[state] = min(values[state], value)
                for at in range(choices.starts[state], choices.starts[state + 1]):
                    loops |= choices.edges[at].target == state
            if moved <= tolerance or not loops:
                break
    return onward


@inlined
def _worth(choices: Choices, values: Floats, at: int) -> float:
    return choices.options[at].gain + values[choices.edges[at].target]  # type: ignore[no-any-return]


@inlined
def _best(choices: Choices, values: Floats, state: int) -> float:
    """At least the most that the mean worth of the race, less the price of its rates, can be."""
    first, end = choices.starts[state], choices.starts[state + 1]
    slowest = total = weighted = price = 0.0
    for at in range(first, end):
        option = choices.options[at]
        slowest += option.added + option.low
        total += option.added + option.start
        weighted += (option.added + option.start) * _worth(choices, values, at)
        price += option.price
    as_is = weighted / total if total > 0 else 0.0
    # With free changes, just the edges worth more than the mean run at full rate (Dinkelbach).
    best = as_is if slowest > 0 else max(as_is, 0.0)
    while True:
        rates = weighted = 0.0
        for at in range(first, end):
            option, worth = choices.options[at], _worth(choices, values, at)
            rate = option.added + (option.high if worth > best else option.low)
            rates, weighted = rates + rate, weighted + rate * worth
        if not (rates > 0 and weighted / rates > best):
            break
        best = weighted / rates
    if price == 0 or best <= as_is:
        return best
    return min(best, _priced_bound(choices, values, first, end, as_is, best, total or 1.0))


@inlined
def _priced_bound(
    choices: Choices, values: Floats, first: int, end: int, as_is: float, best: float, total: float
) -> float:
    """Branch and bound on the race's mean worth, which lies from `as_is` to `best`."""
    lows, highs, bounds = choices.intervals[0], choices.intervals[1], choices.intervals[2]
    lows[0], highs[0], worst, reached = as_is, best, 0, as_is
    for fresh in range(1, len(bounds)):
        lows[fresh], highs[fresh] = (lows[worst] + highs[worst]) / 2, highs[worst]
        highs[worst] = lows[fresh]
        for at in (worst, fresh):
            bounds[at], middle = _interval_bound(choices, values, first, end, lows[at], highs[at], total)
            reached = max(reached, middle)
        for at in range(fresh + 1):
            worst = at if bounds[at] > bounds[worst] else worst
        if bounds[worst] - reached <= CLOSE_ENOUGH * (best - as_is):
            break
    return max(as_is, bounds[worst])


@inlined
def _interval_bound(
    choices: Choices, values: Floats, first: int, end: int, low: float, high: float, total: float
) -> tuple[float, float]:
    """A bound on mean - price for means from `low` to `high`, and about what the middle one gives.

    Any multiplier bounds the least price of a mean from below. The mean less that bound is convex, and so
    peaks at an end.
    """
    least, most, middle = 1e-4 / total, 1e4 / total, (low + high) / 2
    for _ in range(BISECTIONS):
        multiplier = math.sqrt(least * most)
        is_enough = _relaxed(choices, values, first, end, middle, multiplier)[1] >= 0
        least, most = (least, multiplier) if is_enough else (multiplier, most)
    at_low = low - _relaxed(choices, values, first, end, low, most)[0]
    at_high = high - _relaxed(choices, values, first, end, high, most)[0]
    return max(at_low, at_high), middle - _relaxed(choices, values, first, end, middle, most)[0]


@inlined
def _relaxed(
    choices: Choices, values: Floats, first: int, end: int, mean: float, multiplier: float
) -> tuple[float, float]:
    """The least of price - multiplier * surplus over all rates, and the surplus over `mean` there."""
    paid = surplus = 0.0
    for at in range(first, end):
        option, advantage = choices.options[at], _worth(choices, values, at) - mean
        pull, rate = multiplier * advantage, option.start
        if pull < -option.price:
            rate = option.low
        elif pull > 0 and choices.exponential and option.price > 0:
            rate = min(max(math.log(pull / (option.price * LOG_BASE)) / LOG_BASE, rate), option.high)
        elif pull > option.price:
            rate = option.high
        if option.price > 0:
            paid += option.price * change_size(option.start, rate, choices.exponential)
        surplus += (option.added + rate) * advantage
    return paid - multiplier * surplus, surplus
