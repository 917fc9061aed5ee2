"""Gradient ascent on the rates in players' rules."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.nets.effort import Effort
from counterplay.nets.exact.graph import Graph, OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.levels import Levels
from counterplay.nets.match import Match
from counterplay.nets.net import Strategy
from counterplay.nets.sampler import Sampler

STEPS = 150
FIRINGS_A_STEP = 400_000
MOST_STATES = 120_000  # Beyond about this, a sampled step takes less time than an exact one.
FIRST_STEP, LAST_STEP = 0.05, 0.001  # of a rate's range
# While climbing, no rate is 0: a race of nothing has no slope, and what never fires is never sampled.
EXACT_FLOOR, SAMPLED_FLOOR = 1e-4, 1e-2


class Climb:
    """Each of `players` follows the gradient of its own reward."""

    def __init__(
        self, match: Match, players: Sequence[str], effort: Effort, *, may_be_exact: bool = True
    ) -> None:
        self.match, self.players, self.effort = match, players, effort
        self.graph: Graph | None = None
        try:
            if may_be_exact:
                self.graph = build_graph(match, min(MOST_STATES, effort.max_states), free=players)
        except OutOfReach:
            pass
        self.levels = levels = self.graph.levels if self.graph else Levels(match)
        self._settings = {player: levels.settings_of(player) for player in players}
        self._samplers = {player: Sampler(levels, levels.mask_of(player), effort) for player in players}
        self._moving = np.flatnonzero(np.any([levels.mask_of(player) for player in players], axis=0))
        self._most = levels.most[self._moving]
        self._least = (EXACT_FLOOR if self.graph else SAMPLED_FLOOR) * self._most

    def run(self, task: str, start: Floats | None = None, *, costs_grow: bool = False) -> Floats:
        """Adam, with shrinking steps. Returns the values of all levels.

        Closing a branch may pay where slowing it a little does not. With `costs_grow`, changes are free
        at first, which crosses such valleys.
        """
        rates = self._moved((self.levels.values if start is None else start)[self._moving], 0.0)
        mean, square = np.zeros((2, len(rates)))
        for step, size in enumerate(np.geomspace(FIRST_STEP, LAST_STEP, STEPS)):
            self.effort.progress(task, step / STEPS)
            slopes = self._slopes(rates, min(1.0, (3 * step / STEPS) ** 2) if costs_grow else 1.0)
            mean += (slopes - mean) / min(step + 1, 3)
            square += (slopes**2 - square) / min(step + 1, 10)
            rates = self._moved(rates, size * mean / np.sqrt(square + 1e-30))
        return self._tidy(rates, digits=2)

    def settle(self, task: str) -> Floats:
        """Extragradient steps (Korpelevich) spiral in where plain ones circle a mixed equilibrium."""
        rates = self._moved(self.levels.values[self._moving], 0.0)
        steepest = np.full(len(rates), 1e-15)
        sizes = np.geomspace(2 * FIRST_STEP, LAST_STEP, STEPS // 2)
        for step, size in enumerate(np.pad(sizes, (STEPS, 0), "edge")):
            self.effort.progress(task, step / (STEPS + len(sizes)))
            ahead = rates
            for _ in range(2):
                slopes = self._slopes(ahead, 1.0)
                steepest = np.maximum(steepest, abs(slopes))
                ahead = self._moved(rates, size * slopes / steepest)
            rates = ahead
        return self._tidy(rates, digits=3)

    def playing(self, values: Floats) -> Match:
        match = self.match
        for player in self.players:
            match = match.playing(Strategy(player, self.levels.rules_of(player, values)))
        return match

    def _moved(self, rates: Floats, shares: Floats | float) -> Floats:
        return np.clip(rates + shares * self._most, self._least, self._most)

    def _values(self, rates: Floats) -> Floats:
        values = self.levels.values.copy()
        values[self._moving] = rates
        return values

    def _slopes(self, rates: Floats, cost_weight: float) -> Floats:
        values = self._values(rates)
        chain, slopes = Markov(self.graph, values) if self.graph else None, np.zeros(len(values))
        for player, own in self._settings.items():
            objective = self.levels.reward_of(player, cost_weight)
            if chain:
                slopes[own] = chain.gradient(objective)[own]
            else:
                slopes[own] = self._samplers[player].sample(values, objective, FIRINGS_A_STEP).slopes[own]
        return np.clip(np.nan_to_num(slopes.take(self._moving)), -1e100, 1e100)

    def _tidy(self, rates: Floats, digits: int) -> Floats:
        """Round, so that rates which hover at 0 or at their own value cost nothing."""
        most, hover = self._most, 4 * LAST_STEP * self._most
        own = self.levels.packed.rates[self.levels.transitions[self._moving]]
        rounded = np.minimum([float(f"{rate:.{digits}g}") for rate in rates], most)
        rounded = np.where(
            rates <= self._least + hover / 4, 0, np.where(rates >= most - hover, most, rounded)
        )
        return self._values(np.where(abs(rates - own) <= hover, own, rounded))
