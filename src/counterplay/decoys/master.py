"""The game restricted to the routes and placements found so far, as an LP that HiGHS keeps warm."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import highspy
import numpy as np

from counterplay.core.arrays import Floats, Ints, starts_of
from counterplay.decoys.allowance import Allowance
from counterplay.decoys.arena import Arena
from counterplay.decoys.attacker import Response
from counterplay.decoys.defender import Threat
from counterplay.decoys.mix import Mix, Placement, Route

NEGLIGIBLE = 1e-9


class Equilibrium(NamedTuple):
    mix: Mix
    losses: Floats  # [entry], over the known routes
    threat: Threat


class Master:
    """Minimise the entries' losses. Row 0 caps the placements' chances at `total`; each route adds the row

        loss of its entry + its worth x the chance that the mix catches it >= its worth.

    Losses are shares of each entry's loss with no decoys, which keeps the LP well scaled.
    """

    def __init__(self, arena: Arena, undefended: Floats, total: float, allowance: Allowance) -> None:
        self._arena, self._undefended, self._total, self._allowance = arena, undefended, total, allowance
        self._stakes = arena.shares * undefended
        self.edges_of: dict[Route, list[int]] = {}  # where a decoy could catch each route
        self._worth: list[float] = []
        self._placements: dict[Placement, None] = {}
        self._routes_on: dict[int, list[int]] = defaultdict(list)
        self._placements_on: dict[int, list[int]] = defaultdict(list)
        self._solver = highspy.Highs()
        self._solver.silent()
        for tolerance in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
            self._solver.setOptionValue(tolerance, NEGLIGIBLE)
        for stake in self._stakes / self._stakes.sum():
            self._solver.addCol(stake, 0.0, np.inf, 0, [], [])
        self._solver.addRow(-np.inf, total, 0, [], [])

    def add_routes(self, routes: Iterable[Route]) -> list[Route]:
        """Returns those that are new."""
        arena, new = self._arena, [route for route in routes if route not in self.edges_of]
        for route in new:
            arcs = list(route.arcs)
            end = arena.heads[arcs[-1]] if arcs else arena.entries[route.entry]
            worth = arena.values[end] * arena.passes[arcs].prod() / self._undefended[route.entry]
            edges = [edge for edge in arena.edge_of[arcs].tolist() if arena.catches[edge] > 0]
            placements, caught = self._caught(edges, self._placements_on)
            columns = np.append(len(arena.entries) + placements, route.entry)
            self._solver.addRow(worth, np.inf, len(columns), columns, np.append(worth * caught, 1.0))
            for edge in edges:
                self._routes_on[edge].append(len(self._worth))
            self.edges_of[route] = edges
            self._worth.append(worth)
        return new

    def add_better_routes(self, response: Response, losses: Floats) -> list[Route]:
        return self.add_routes(
            route for route in response.routes if response.losses[route.entry] > losses[route.entry]
        )

    def add_placement(self, placement: Placement) -> bool:
        """Returns whether it is new."""
        if placement in self._placements:
            return False
        routes, caught = self._caught(placement, self._routes_on)
        values = np.append(np.array([self._worth[route] for route in routes]) * caught, 1.0)
        most = 1.0 if self._total > 1 else np.inf  # A needless bound would take a share of the duals.
        self._solver.addCol(0.0, 0.0, most, len(values), np.append(1 + routes, 0), values)
        for edge in placement:
            self._placements_on[edge].append(len(self._placements))
        self._placements[placement] = None
        return True

    def solve(self) -> Equilibrium:
        """The chance left over goes to the empty placement. Where `total` is above 1, it may be negative."""
        solver, entries = self._solver, len(self._arena.entries)
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            solver.clearSolver()  # The LP is feasible and bounded, so the kept basis went wrong.
            solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(f"HiGHS ended with: {solver.modelStatusToString(solver.getModelStatus())}")
        size = solver.getNumNz() + 20 * (solver.getNumRow() + solver.getNumCol())
        self._allowance.spend(1e6 + size * (50 + 1.5 * max(solver.getInfo().simplex_iteration_count, 0)))

        solution = solver.getSolution()
        columns = np.array(solution.col_value)
        used = np.flatnonzero(columns[entries:] > NEGLIGIBLE)
        known = list(self._placements)
        placements, chances = [known[index] for index in used], columns[entries + used]
        if self._total > 1 or chances.sum() < 1 - NEGLIGIBLE:
            placements, chances = [*placements, ()], np.append(chances, 1 - chances.sum())
        threat = self._threat(np.array(solution.row_dual[1:]))
        return Equilibrium(
            Mix(placements, chances / chances.sum()), columns[:entries] * self._undefended, threat
        )

    def _caught(self, edges: Iterable[int], others_on: dict[int, list[int]]) -> tuple[Ints, Floats]:
        """The routes (or placements) that meet `edges`, and the chance of an alert with each."""
        survival: dict[int, float] = {}
        for edge in edges:
            passes = 1 - float(self._arena.catches[edge])
            for other in others_on.get(edge, ()):
                survival[other] = survival.get(other, 1.0) * passes
        return np.fromiter(survival, np.int64), 1 - np.fromiter(survival.values(), np.float64)

    def _threat(self, duals: Floats) -> Threat:
        """The duals are the attacker's mix. Scaling them to be one exactly keeps the bounds sound."""
        known = list(self.edges_of)
        rows = np.flatnonzero(duals > 1e-13)
        entry = np.array([known[row].entry for row in rows], np.int64)
        stakes = duals[rows] * self._stakes.sum()
        excess = np.bincount(entry, stakes)[entry] / self._stakes[entry].clip(1e-300)
        crossing: dict[int, list[int]] = defaultdict(list)
        for position, row in enumerate(rows):
            for edge in self.edges_of[known[row]]:
                crossing[edge].append(position)
        edges = sorted(crossing)
        return Threat(
            stakes=stakes / np.maximum(excess, 1.0) * np.array(self._worth)[rows],
            edges=np.array(edges, np.int64),
            catches=self._arena.catches[edges],
            starts=starts_of(crossing[edge] for edge in edges),
            routes=np.array([route for edge in edges for route in crossing[edge]], np.int64),
        )
