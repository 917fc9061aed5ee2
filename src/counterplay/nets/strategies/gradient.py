"""The default method: gradient ascent on the rates in a table of rules, from a coarse table to a fine one."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.nets.exact.graph import Graph, OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Rule, Strategy
from counterplay.nets.simulation.choices import LOG_BASE
from counterplay.nets.simulation.rates import RateVector
from counterplay.nets.simulation.sampling import Sampler
from counterplay.nets.simulation.simulate import RunContext
from counterplay.nets.strategies.evaluation import Gain, paired_comparison
from counterplay.nets.strategies.tables import DETAILS, RuleTables, strategy_for

WORTH_SAMPLING = 2e-3  # of the prize. Sampling would not find a smaller gain in a finer table.
SMALL_GRAPH_EDGES = 150_000
NOT_WORTH_A_RULE = 1e-6  # of the prize
JUMP_WORK = 12_000_000  # edges times jumps

STEPS = 150
FIRINGS_A_STEP = 400_000
MOST_STATES = 120_000  # Beyond about this, a sampled step takes less time than an exact one.
FIRST_STEP, LAST_STEP = 0.05, 0.001  # of a rate's range
FIRINGS_AT_STAKE = 100  # A change may be worth making to save firing costs.
# During an ascent, no rate is 0: a race of nothing has no slope, and what never fires is never sampled.
EXACT_FLOOR, SAMPLED_FLOOR = 1e-4, 1e-2


def gradient_strategy(match: Match, player: str, most_gain: float | None, context: RunContext) -> Strategy:
    """A table is kept only if it clearly beats the last, and the first must beat changing nothing.

    `most_gain` is the most that any strategy could gain, where that is known.
    """
    tables, may_be_exact = RuleTables(match, player, context), True
    tried: set[str] = set()
    left, prize = math.inf if most_gain is None else most_gain, match.net.player(player).prize
    best: tuple[Rule, ...] = ()
    for number, detail in enumerate(DETAILS, 1):
        if not Gain(left).is_clear(match, player):
            break
        rules = tables.refine(best, detail)
        if (rows := repr([rule.when for rule in rules])) in tried:
            continue
        ascent = GradientAscent(
            match.playing(Strategy(player, rules)), [player], context, may_be_exact=may_be_exact
        )
        if tried and not ascent.graph and left < WORTH_SAMPLING * prize:
            break
        may_be_exact, task = ascent.graph is not None, f"Tuning table {number} of {len(DETAILS)}"
        if ascent.graph:
            values, gain = _search_exactly(ascent, ascent.graph, task, is_first=not tried)
        else:
            values, gain = _search_by_sampling(ascent, task, is_first=not tried)
        if gain.is_clear(match, player):
            best, left = ascent.vector.rules_of(player, values), left - gain.value
        tried.add(rows)
    return strategy_for(match.net, player, tables.prune(best))


def _search_by_sampling(ascent: GradientAscent, task: str, *, is_first: bool) -> tuple[Floats, Gain]:
    ascents = ascent.from_all_starts(task) if is_first else ascent.run(task)
    gains = [
        paired_comparison(ascent.match, ascent.playing(values), ascent.players[0], ascent.context)
        for values in ascents
    ]
    return max(zip(ascents, gains, strict=True), key=lambda found: found[1])


def _search_exactly(
    ascent: GradientAscent, graph: Graph, task: str, *, is_first: bool
) -> tuple[Floats, Gain]:
    """Ascend, then try jumps that no gradient makes: a rule from another ascent, or a rate at an extreme."""
    vector, (player,) = graph.rate_vector, ascent.players
    objective, own = vector.reward_of(player), vector.settings_of(player)
    starts = (len(vector.order) + vector.packed.players.setting_starts).tolist()
    rules = [slice(first, end) for first, end in pairwise(starts) if own.start <= first < own.stop]
    best, chain = vector.values, Markov(graph, vector.values)
    before = reward = chain.value(objective)
    # The chain knows no step limit, so it would take rates so slow that real episodes are cut short.
    most_firings = max(ascent.context.max_steps / 20, chain.visits.sum())

    def jump(jumps: list[tuple[Floats, slice]], allowed_loss: float = 0.0) -> None:
        nonlocal best, reward
        for donor, part in jumps[: 2 + JUMP_WORK // (len(graph.edges) + SMALL_GRAPH_EDGES // 20)]:
            values = best.copy()
            values[part] = donor[part]
            if (values == best).all():
                continue
            with suppress(OutOfReach):
                chain = Markov(graph, values)
                if (
                    chain.visits.sum() <= most_firings
                    and (tried := chain.value(objective)) > reward - allowed_loss
                ):
                    best, reward = values, tried

    is_small = len(graph.edges) <= SMALL_GRAPH_EDGES
    ascents = ascent.from_all_starts(task) if is_small or is_first else ascent.run(task)
    jump([(donor, part) for part in (own, *rules) for donor in ascents])
    extremes = 0 * vector.most, vector.most, vector.packed.rates[vector.transitions]
    jump([(vector.most, own)])
    jump(
        [(donor, slice(rate_id, rate_id + 1)) for rate_id in range(own.start, own.stop) for donor in extremes]
    )
    if is_small and Gain(reward - before).is_clear(ascent.match, player):
        jump([(donor, own) for donor in ascent.run(task, best)])
    # A rule that goes back to what it was can be pruned, and a short table is easier to read.
    jump([(vector.values, rule) for rule in rules], NOT_WORTH_A_RULE * vector.net.player(player).prize)
    return best, Gain(reward - before)


class GradientAscent:
    """Each of `players` follows the gradient of its own reward. They come in the net's order."""

    def __init__(
        self, match: Match, players: Sequence[str], context: RunContext, *, may_be_exact: bool = True
    ) -> None:
        self.match, self.players, self.context = match, players, context
        self.graph: Graph | None = None
        if may_be_exact:
            with suppress(OutOfReach):
                graph = build_graph(match, min(MOST_STATES, context.max_states), free=players)
                self.graph = Markov(graph, graph.rate_vector.values).graph
        self.vector = vector = self.graph.rate_vector if self.graph else RateVector(match)
        self._settings = {player: vector.settings_of(player) for player in players}
        self._samplers = {player: Sampler(vector, vector.mask_of(player), context) for player in players}
        self._moving = np.flatnonzero(np.any([vector.mask_of(player) for player in players], axis=0))
        self._own = vector.packed.rates[vector.transitions[self._moving]]
        self._most = np.concatenate([_affordable(vector, player) for player in players])
        self._least = (EXACT_FLOOR if self.graph else SAMPLED_FLOOR) * self._most

    def from_all_starts(self, task: str) -> list[Floats]:
        """Ascents that cross the valleys which one from the present rates would not."""
        # Closing a branch may pay where slowing it a little does not.
        found = [*self.run(task), *self.run(task, costs_grow=True)]
        # Where modifiers hold a rate at 0 there is no slope, so come at it from above.
        if self.vector.packed.transitions["rounding"][self.vector.transitions[self._moving]].any():
            found += self.run(task, self.vector.most)
        return found

    def run(self, task: str, start: Floats | None = None, *, costs_grow: bool = False) -> list[Floats]:
        """Adam, with shrinking steps. With `costs_grow`, changes are free at first.

        Returns the whole rate vector: with the slowest rates closed and, if any were, with them open. A
        rate that nothing races against is best barely open.
        """
        rates = self._moved((self.vector.values if start is None else start)[self._moving], 0.0)
        mean, square = np.zeros((2, len(rates)))
        for step, size in enumerate(np.geomspace(FIRST_STEP, LAST_STEP, STEPS)):
            self.context.progress(task, step / STEPS)
            slopes = self._slopes(rates, min(1.0, (3 * step / STEPS) ** 2) if costs_grow else 1.0)
            mean += (slopes - mean) / min(step + 1, 3)
            square += (slopes**2 - square) / min(step + 1, 10)
            rates = self._moved(rates, size * mean / np.sqrt(square + 1e-30))
        closed = self._tidy(rates, digits=2)
        barely_open = np.where(closed == 0, _rounded(self._least, 2), closed)
        return [
            self._values(each)
            for each in ((closed, barely_open) if (closed != barely_open).any() else (closed,))
        ]

    def settle(self, task: str) -> Floats:
        """Extragradient steps (Korpelevich) spiral in where plain ones circle a mixed equilibrium."""
        rates = self._moved(self.vector.values[self._moving], 0.0)
        steepest = np.full(len(rates), 1e-15)
        sizes = np.geomspace(2 * FIRST_STEP, LAST_STEP, STEPS // 2)
        for step, size in enumerate(np.pad(sizes, (STEPS, 0), "edge")):
            self.context.progress(task, step / (STEPS + len(sizes)))
            ahead = rates
            for _ in range(2):
                slopes = self._slopes(ahead, 1.0)
                steepest = np.maximum(steepest, abs(slopes))
                ahead = self._moved(rates, size * slopes / steepest)
            rates = ahead
        return self._values(self._tidy(rates, digits=3))

    def playing(self, values: Floats) -> Match:
        match = self.match
        for player in self.players:
            match = match.playing(Strategy(player, self.vector.rules_of(player, values)))
        return match

    def _moved(self, rates: Floats, shares: Floats | float) -> Floats:
        return np.clip(rates + shares * self._most, self._least, self._most)

    def _values(self, rates: Floats) -> Floats:
        values = self.vector.values.copy()
        values[self._moving] = rates
        return values

    def _slopes(self, rates: Floats, cost_weight: float) -> Floats:
        values = self._values(rates)
        chain, slopes = None, np.zeros(len(values))
        with suppress(OutOfReach):  # Slow rates in a row can make a loop too slow to solve.
            chain = Markov(self.graph, values) if self.graph else None
        for player, own in self._settings.items():
            objective = self.vector.reward_of(player, cost_weight)
            if chain:
                slopes[own] = chain.gradient(objective)[own]
            else:
                slopes[own] = self._samplers[player].sample(values, objective, FIRINGS_A_STEP).slopes[own]
        return np.clip(np.nan_to_num(slopes.take(self._moving)), -1e100, 1e100)

    def _tidy(self, rates: Floats, digits: int) -> Floats:
        """Round, so that rates which hover at 0 or at their own value cost nothing."""
        most, hover = self._most, 4 * LAST_STEP * self._most
        rounded = np.where(rates >= most - hover, most, _rounded(rates, digits))
        rounded = np.where(rates <= self._least + hover / 4, 0, np.minimum(rounded, most))
        return np.where(abs(rates - self._own) <= hover, self._own, rounded)


def _rounded(rates: Floats, digits: int) -> Floats:
    return np.array([float(f"{rate:.{digits}g}") for rate in rates])


def _affordable(vector: RateVector, player: str) -> Floats:
    """For each of its settings, the maximum or, if lower, the rate that would cost all that is at stake."""
    net, objective, own = vector.packed, vector.reward_of(player), vector.settings_of(player)
    transitions = vector.transitions[own]
    stake = abs(objective.goals).sum() + FIRINGS_AT_STAKE * (net.fire_costs @ objective.costs).max()
    rates, prices = net.rates[transitions], (net.change_costs @ objective.costs)[transitions]
    units = np.divide(stake, prices, out=np.full(len(prices), np.inf), where=prices * stake > 0)
    highest = np.logaddexp(LOG_BASE * rates, np.log(units)) / LOG_BASE if net.exponential else rates + units
    affordable: Floats = np.minimum(vector.most[own], highest)
    return affordable
