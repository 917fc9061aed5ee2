"""Which upgrades of the edges' own detection to buy, where the rest of a budget goes on decoys.

The attacker knows the upgrades, so each set is a game of its own. Branch and bound rests on one fact: no
upgrade and no decoy ever raises the loss.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from counterplay.core.arrays import Floats
from counterplay.core.progress import Progress, silent
from counterplay.decoys.interception.place import Interception
from counterplay.decoys.interception.work_budget import TICKS_A_SECOND, WorkBudget
from counterplay.decoys.mix import LEEWAY

Chosen = frozenset[int]

SHARE_A_GAME, SHARE_A_CLOSE_CALL = 0.02, 0.25  # of the work budget
TICKS_A_GAME, TICKS_AN_ARC = 3e5, 300
CLOSE = 1e-7  # of the loss with nothing bought


class Upgrades(NamedTuple):
    costs: list[float]
    detection: Callable[[Chosen], Floats]  # of each edge, with these bought


class Purchase(NamedTuple):
    chosen: Chosen
    value: float
    lower_bound: float  # of every way to spend the budget


class _Branch(NamedTuple):
    """The sets that hold `chosen` and at least one of `open`."""

    bound: float
    chosen: tuple[int, ...]
    open: tuple[int, ...]


class UpgradeSearch:
    """`game` has every upgrade. `decoys_for` turns what is left of the budget into the game's own budget."""

    def __init__(
        self,
        game: Interception,
        upgrades: Upgrades,
        budget: float,
        decoys_for: Callable[[float], float],
        work_budget: WorkBudget,
        progress: Progress,
    ) -> None:
        self.game, self.upgrades, self.budget, self.decoys_for = game, upgrades, budget, decoys_for
        self.work_budget, self.progress = work_budget, progress
        self._solved: dict[tuple[Chosen, float], tuple[float, float]] = {}
        self.best: Chosen = frozenset()
        self.value = math.inf
        self.bounds: dict[Chosen, float] = {}  # of the sets that were tried
        self.slack = CLOSE * self._solve(self.best, 0)[0]
        self.tried(self.best)
        everything = range(len(upgrades.costs))
        self.order = sorted(self._affordable(self.best, everything), key=self._worth_alone)

    def run(self, start: Chosen = frozenset()) -> Purchase:
        self.improve(start)
        bound, chosen = self.prove(), self.best
        for upgrade in sorted(chosen):  # A tie may hold one that buys nothing.
            if self.tried(chosen - {upgrade}) <= self.value + self.slack:
                chosen -= {upgrade}
        return Purchase(chosen, self.tried(chosen), bound)

    def tried(self, chosen: Chosen, share: float = SHARE_A_GAME) -> float:
        value, self.bounds[chosen] = self._solve(chosen, self._left(chosen), share)
        if value < self.value - self.slack:
            self.best, self.value = chosen, value
        return value

    def improve(self, start: Chosen) -> None:
        """Add the best upgrade while any fits. Then swap or drop one of the best set while that helps."""
        self.tried(start)
        chosen: Chosen = frozenset()
        while (fitting := self._affordable(chosen, self.order)) and self.work_budget.used < 0.3:
            chosen = min((chosen | {upgrade} for upgrade in fitting), key=self.tried)
        before = None
        while before != self.best:
            before = self.best
            for rest in [before, *(before - {upgrade} for upgrade in sorted(before))]:
                for moved in [rest, *(rest | {upgrade} for upgrade in self._affordable(rest, self.order))]:
                    if self.work_budget.used < 0.6:
                        self.tried(moved)

    def prove(self) -> float:
        """A loss that no way of spending goes below."""
        branches: list[_Branch] = []
        self._add(branches, 0.0, (), tuple(self.order))
        while branches and branches[0].bound < self.value - self.slack and self.work_budget.used < 1:
            bound, chosen, (first, *rest) = heapq.heappop(branches)
            self.tried(frozenset([*chosen, first]))
            self._add(branches, bound, (*chosen, first), tuple(rest))
            self._add(branches, bound, chosen, tuple(rest))
        for rival in sorted(self.bounds, key=self.bounds.__getitem__):
            if self.bounds[rival] < self.value - self.slack and self.work_budget.used < 1:
                self.tried(rival, SHARE_A_CLOSE_CALL)
        return min([*self.bounds.values(), *(branch.bound for branch in branches)])

    def _add(
        self, branches: list[_Branch], bound: float, chosen: tuple[int, ...], open_: tuple[int, ...]
    ) -> None:
        if fitting := self._affordable(frozenset(chosen), open_):
            # As if the price of the cheapest bought them all.
            left = self._left(frozenset(chosen)) - min(self.upgrades.costs[upgrade] for upgrade in fitting)
            bound = max(bound, self._solve(frozenset([*chosen, *fitting]), left)[1])
            heapq.heappush(branches, _Branch(bound, chosen, tuple(fitting)))

    def _worth_alone(self, upgrade: int) -> float:
        return self.tried(frozenset([upgrade])) if self.work_budget.used < 0.3 else math.inf

    def _left(self, chosen: Chosen) -> float:
        return self.budget * LEEWAY - math.fsum(self.upgrades.costs[upgrade] for upgrade in chosen)

    def _affordable(self, chosen: Chosen, upgrades: Iterable[int]) -> list[int]:
        left = self._left(chosen)
        return [at for at in upgrades if at not in chosen and self.upgrades.costs[at] <= left]

    def _solve(self, chosen: Chosen, left: float, share: float = SHARE_A_GAME) -> tuple[float, float]:
        """The loss, and a bound on it."""
        if (key := (chosen, self.decoys_for(max(left, 0)))) not in self._solved or share > SHARE_A_GAME:
            game, part = (
                self.game.with_detection(self.upgrades.detection(chosen)),
                self.work_budget.part(share),
            )
            found = game.rotating(key[1], part, silent)
            overhead = TICKS_A_GAME + TICKS_AN_ARC * len(game.small.tails)
            self.work_budget.spend(part.seconds_used * TICKS_A_SECOND + overhead)
            self.progress("Sharing the budget", self.work_budget.used)
            self._solved[key] = found.value, found.lower_bound
        return self._solved[key]
