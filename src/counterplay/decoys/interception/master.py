"""The game restricted to the routes and placements found so far, as an LP that HiGHS keeps warm."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.linear import NEGLIGIBLE, add_columns, iterations_of, new_solver, solve_to_optimality
from counterplay.core.progress import Progress
from counterplay.decoys.interception.attacker import Attacker, Response
from counterplay.decoys.interception.defender import RouteMix, quick_bound, route_mix
from counterplay.decoys.interception.game_graph import GameGraph, Route
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import Mix, Sites, affordable, systematic

SHARE_FOR_WARM_START = 0.5
SAMPLED_ORDERS = 2


class MasterOptimum(NamedTuple):
    mix: Mix
    losses: Floats  # [entry], over the known routes
    stakes: Floats  # [route]: the attacker's chance of it, times its loss with no decoy


class Master:
    """Minimise the entries' losses. Row 0 caps the placements' chances at 1; each route adds the row

        loss of its entry + its worth x the chance that the mix catches it >= its worth.

    Given a `budget`, each placement is one site, and row 0 caps their expected cost instead.
    Losses are shares of each entry's loss with no decoys, which keeps the LP well scaled.
    """

    def __init__(
        self, graph: GameGraph, undefended: Floats, work_budget: WorkBudget, budget: float | None = None
    ) -> None:
        self._graph, self._undefended, self._budget, self._work_budget = (
            graph,
            undefended,
            budget,
            work_budget,
        )
        self._stakes = graph.shares * undefended
        self.catches_on: dict[Route, dict[int, float]] = {}
        self._worth: list[float] = []
        self._placements: dict[Sites, None] = {}
        self._routes_on: dict[int, list[tuple[int, float]]] = defaultdict(list)  # with each one's catch
        self._placements_on: dict[int, list[tuple[int, float]]] = defaultdict(list)  # with each one's fill
        self._solver = new_solver()
        add_columns(self._solver, self._stakes / self._stakes.sum(), 0.0, np.inf)
        self._solver.addRow(-np.inf, 1.0, 0, [], [])

    def add_routes(self, routes: Iterable[Route]) -> list[Route]:
        """Returns those that are new."""
        graph, new = self._graph, [route for route in dict.fromkeys(routes) if route not in self.catches_on]
        for route in new:
            worth, catches = graph.worth(route) / self._undefended[route.entry], graph.catches_on(route)
            placements, caught = _caught(
                (holder, catch * fill)
                for site, catch in catches.items()
                for holder, fill in self._placements_on.get(site, ())
            )
            columns = np.append(len(graph.entries) + placements, route.entry)
            self._solver.addRow(worth, np.inf, len(columns), columns, np.append(worth * caught, 1.0))
            for site, catch in catches.items():
                self._routes_on[site].append((len(self._worth), catch))
            self.catches_on[route] = catches
            self._worth.append(worth)
        return new

    def add_better_routes(self, response: Response, losses: Floats) -> list[Route]:
        return self.add_routes(
            route for route in response.routes if response.losses[route.entry] > losses[route.entry]
        )

    def add_placement(self, placement: Sites) -> bool:
        """Returns whether it is new."""
        if placement in self._placements:
            return False
        fills = {site: count / self._graph.copies[site] for site, count in Counter(placement).items()}
        routes, caught = _caught(
            (route, catch * fill)
            for site, fill in fills.items()
            for route, catch in self._routes_on.get(site, ())
        )
        # A needless upper bound would take a share of the duals.
        price, most = (self._graph.costs[placement[0]] / self._budget, 1.0) if self._budget else (1.0, np.inf)
        values = np.append(np.array([self._worth[route] for route in routes]) * caught, price)
        self._solver.addCol(0.0, 0.0, most, len(values), np.append(1 + routes, 0), values)
        for site, fill in fills.items():
            self._placements_on[site].append((len(self._placements), fill))
        self._placements[placement] = None
        return True

    def solve(self) -> MasterOptimum:
        """The chance left over goes to the empty placement. Given a budget, it may be negative."""
        solver, entries = self._solver, len(self._graph.entries)
        solve_to_optimality(solver)
        size = solver.getNumNz() + 20 * (solver.getNumRow() + solver.getNumCol())
        self._work_budget.spend(1e6 + size * (50 + 1.5 * iterations_of(solver)))

        solution = solver.getSolution()
        columns = np.array(solution.col_value)
        used = np.flatnonzero(columns[entries:] > NEGLIGIBLE)
        known = list(self._placements)
        placements, chances = [known[index] for index in used], columns[entries + used]
        if self._budget or chances.sum() < 1 - NEGLIGIBLE:
            placements, chances = [*placements, ()], np.append(chances, 1 - chances.sum())
        mix, losses = Mix(placements, chances / chances.sum()), columns[:entries] * self._undefended
        return MasterOptimum(mix, losses, self._stakes_from(np.array(solution.row_dual[1:])))

    def attacks(self, stakes: Floats) -> RouteMix:
        """Its routes are those with a stake, in their order."""
        catches = list(self.catches_on.values())
        return route_mix(stakes[stakes > 0], [catches[row] for row in np.flatnonzero(stakes)], self._graph)

    def _stakes_from(self, duals: Floats) -> Floats:
        """The duals are the attacker's mix. Scaling them to be one exactly keeps the bounds sound."""
        entry = np.array([route.entry for route in self.catches_on], np.int64)
        stakes = np.where(duals > 1e-13, duals, 0.0) * self._stakes.sum()
        excess = np.bincount(entry, stakes)[entry] / self._stakes[entry].clip(1e-300)
        return np.asarray(stakes / np.maximum(excess, 1.0) * self._worth)


def _caught(meetings: Iterable[tuple[int, float]]) -> tuple[Ints, Floats]:
    """From each meeting of a route and a decoy, the chance of an alert with each route (or placement)."""
    survival: dict[int, float] = {}
    for other, catch in meetings:
        survival[other] = survival.get(other, 1.0) * (1 - catch)
    return np.fromiter(survival, np.int64), 1 - np.fromiter(survival.values(), np.float64)


class WarmStart(NamedTuple):
    routes: list[Route]
    placements: list[Sites]
    lower_bound: float


def warm_start(attacker: Attacker, undefended: Response, budget: float, progress: Progress) -> WarmStart:
    """Solve the LP over each site's coverage, which bounds the loss from below and starts the double oracle.

    It counts a route as caught once for every decoy on it, so it is exact where no placement need hold two.
    """
    graph, work_budget = attacker.graph, attacker.work_budget
    master = Master(graph, undefended.losses, work_budget, budget)
    new = master.add_routes(undefended.routes)
    least, coverage = math.inf, {}
    while True:
        attacker.avoid(new)
        for site in (site for route in new for site in master.catches_on[route]):
            master.add_placement((site,))
        found = master.solve()
        for beam in (1, 3):
            response = attacker.good_response(found.mix, beam)
            if new := master.add_better_routes(response, found.losses + NEGLIGIBLE * undefended.losses):
                break
        if (loss := float(graph.shares @ response.losses)) < least or not new:
            least, coverage = loss, found.mix.coverage()
        progress("Placing decoys", work_budget.used)
        if not new or work_budget.used > SHARE_FOR_WARM_START:
            break
    orders, placements = np.random.default_rng(0), []
    for _ in range(SAMPLED_ORDERS):
        sites = orders.permutation(np.array(list(coverage), np.int64))
        sites = sites[
            np.argsort(graph.costs[sites], kind="stable")
        ]  # Then all placements cost about the same.
        for sampled in systematic(sites, np.array([coverage[site] for site in sites])).placements:
            placements.append(
                affordable(sorted(sampled, key=lambda site: -coverage[site]), graph.costs, budget)
            )
    return WarmStart(list(master.catches_on), placements, quick_bound(master.attacks(found.stakes), budget))
