"""The best placement that never moves, so that the attacker knows it. A MILP, grown a route at a time."""

import math
from collections.abc import Iterable

import numpy as np

from counterplay.core import linear
from counterplay.core.arrays import Floats
from counterplay.core.progress import Progress
from counterplay.decoys.interception.attacker import Attacker
from counterplay.decoys.interception.double_oracle import BoundedMix
from counterplay.decoys.interception.game_graph import GameGraph, Route
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import LEEWAY, Sites, affordable, fixed_mix

EXACT = 1e-6  # of the loss with no decoys
MOST_NODES = 2000
MOST_DETOURS = 30
TICKS_A_SOLVE, TICKS_AN_ITERATION = 2e7, 1e5


def best_fixed(
    graph: GameGraph,
    budget: float,
    rotating: BoundedMix,
    starts: Iterable[Sites],
    work_budget: WorkBudget,
    progress: Progress,
) -> BoundedMix:
    """It loses no more than any of `starts`, and can lose no less than the best mix."""
    if (
        len(rotating.mix.placements) == 1
        and rotating.value <= rotating.lower_bound + EXACT * rotating.undefended
    ):
        return rotating
    attacker = Attacker(graph, work_budget)
    program = _Program(graph, budget, rotating.undefended, work_budget)
    value, best = min((attacker.loss_against(sites), sites) for sites in [(), *starts])
    chosen, bound, claims = best, rotating.lower_bound, np.zeros(len(graph.entries))
    while value - bound > EXACT * rotating.undefended:
        # A placement must cut every route that is as good, so each round brings several that share few sites.
        grew = False
        for _ in range(min(len(chosen) + 1, MOST_DETOURS) if chosen else 3):
            response = attacker.good_response(fixed_mix(chosen), beam=1)
            missed = [
                route for route in response.routes if response.losses[route.entry] > claims[route.entry]
            ]
            grew |= program.add(missed, chosen)
            attacker.avoid(missed)
        value, best = min((value, best), (float(graph.shares @ response.losses), chosen))
        progress("The best fixed placement", work_budget.used)
        if not grew or work_budget.used >= 1 or value - bound <= EXACT * rotating.undefended:
            break
        if (solved := program.solve()) is None:
            break  # The best so far stands, and the gap shows what is not proved.
        chosen, claims, proved = solved
        bound = max(bound, proved)
    for site in best if len(best) <= MOST_DETOURS else ():
        fewer = tuple(other for other in best if other != site)
        best = fewer if attacker.loss_against(fewer) <= value else best
    response = Attacker(graph, work_budget).good_response(fixed_mix(best), beam=1)
    return rotating._replace(
        mix=fixed_mix(best), response=response, value=value, lower_bound=min(bound, value)
    )


class _Program:
    """The first columns are the entries' losses, as shares of `scale`. Row 0 is the budget."""

    def __init__(self, graph: GameGraph, budget: float, scale: float, work_budget: WorkBudget) -> None:
        self._graph, self._budget, self._scale, self._work_budget = graph, budget, scale, work_budget
        self._columns: dict[int, int] = {}  # by site
        self._cuts: set[tuple[Route, Sites]] = set()
        self._solver = linear.new_integer_solver(most_nodes=MOST_NODES, gap=EXACT / 2)
        linear.add_columns(self._solver, graph.shares, 0.0, np.inf)
        linear.add_row(self._solver, {}, -np.inf, LEEWAY)

    def add(self, routes: list[Route], chosen: Sites) -> bool:
        """Rows that hold for every placement, and are tight at `chosen`. Returns whether any is new."""
        known = len(self._cuts)
        for route in routes:
            catches = self._graph.catches_on(route)
            held = tuple(site for site in chosen if site in catches)
            if (route, held) in self._cuts:
                continue
            self._cuts.add((route, held))
            loss = self._graph.worth(route) / self._scale * math.prod(1 - catches[site] for site in held)
            # One more decoy lowers the loss by at most its catch.
            self._add_row(route, loss, 1.0, {site: catches[site] for site in catches if site not in held})
            if held:
                # The loss is convex in the decoys' strengths, so it lies above its tangent.
                strengths = {site: -math.log(max(1 - catch, 1e-300)) for site, catch in catches.items()}
                height = 1 + sum(strengths[site] for site in held)
                self._add_row(route, loss, height, {site: min(s, height) for site, s in strengths.items()})
        return len(self._cuts) > known

    def solve(self) -> tuple[Sites, Floats, float] | None:
        """A placement, the most that each entry loses by the rows so far, and a bound on the best loss.

        None if the solver failed, or met a limit before it had a placement.
        """
        found = linear.solve_within(self._solver, self._work_budget.clock_left + 0.1)
        self._work_budget.spend(TICKS_A_SOLVE + TICKS_AN_ITERATION * linear.iterations_of(self._solver))
        if found is None:
            return None
        chosen = (site for site, column in self._columns.items() if found.values[column] > 0.5)
        claims = (found.values[: len(self._graph.entries)] + EXACT / 4) * self._scale
        return affordable(chosen, self._graph.costs, self._budget), claims, found.bound * self._scale

    def _add_row(self, route: Route, loss: float, height: float, slopes: dict[int, float]) -> None:
        for site in slopes.keys() - self._columns.keys():
            self._columns[site] = linear.add_binary(self._solver, {0: self._graph.costs[site] / self._budget})
        weights = {route.entry: 1.0} | {self._columns[site]: loss * slope for site, slope in slopes.items()}
        linear.add_row(self._solver, weights, loss * height, np.inf)
