"""The fully observed optimum, which no strategy of a player can beat."""

import numpy as np

from counterplay.core.arrays import Bools, Floats
from counterplay.nets.exact.graph import Graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.exact.optimum_kernel import MOST_INTERVALS, OPTION, Choices, lower_values
from counterplay.nets.simulation.rates import Objective
from counterplay.nets.simulation.records import Records

MOST_PRICING_WORK = 30_000_000  # edges times controlled transitions


class Optimum:
    """`graph` is built with `player` free and without a strategy. The others keep to theirs."""

    def __init__(self, graph: Graph, player: str, values: Floats) -> None:
        self.graph, self.player, self.values = graph, player, values
        self._chain = Markov(graph, values)
        self._transitions = graph.edge_transitions()
        self._is_own: Bools = np.array([item.player == player for item in graph.levels.order])[
            self._transitions
        ]
        levels, own = graph.edges["level"], self._is_own
        self._options = options = np.zeros(len(graph.edges), OPTION)
        options["added"] = np.where(own, graph.edges["added"], self._chain.uncut_rates)
        # Below `low`, modifiers hold the rate at 0.
        options["low"] = np.maximum(-options["added"], 0)
        options["start"] = np.maximum(values[levels] * own, options["low"])
        options["high"] = np.maximum(graph.levels.most[levels] * own, options["low"])

    def bound(self) -> float:
        """On the player's reward.

        However a rate moves, the way from its first to its last value costs no less than one direct change.
        So each state charges that direct change, times the least chance that the rate never races again.
        """
        levels = self.graph.levels
        objective = levels.reward_of(self.player)
        prices = (levels.packed.change_costs @ objective.costs)[self._transitions] * self._last_chances()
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
        options["gain"] = -(graph.levels.packed.fire_costs @ objective.costs)[self._transitions]
        gains = graph.won @ objective.goals - self._chain.change_costs(objective.costs)
        values = np.full(graph.states, np.maximum(objective.goals, 0).sum())
        choices = self._choices(options, gains, np.zeros(graph.states, np.bool_))
        lower_values(choices, values, np.empty(graph.states), tolerance)
        return values

    def _last_chances(self) -> Floats:
        """[edge]: the least chance that its transition is never enabled after its state."""
        graph, sources = self.graph, self.graph.sources()
        chances, own = np.zeros(len(sources)), np.unique(self._transitions[self._is_own])
        for transition in own if len(own) * len(sources) <= MOST_PRICING_WORK else ():
            is_its = self._transitions == transition
            is_enabled = np.bincount(sources[is_its], minlength=graph.states) > 0
            choices = self._choices(self._options, np.zeros(graph.states), is_enabled)
            again = lower_values(choices, np.ones(graph.states), np.empty(graph.states), 1e-4)
            chances[is_its] = np.maximum(1 - again[sources[is_its]], 0)
        return chances

    def _choices(self, options: Records, gains: Floats, is_pinned: Bools) -> Choices:
        graph = self.graph
        exponential, room = graph.levels.packed.exponential, np.empty((3, MOST_INTERVALS))
        return Choices(
            graph.block_starts, graph.edge_starts, graph.edges, options, gains, is_pinned, exponential, room
        )
