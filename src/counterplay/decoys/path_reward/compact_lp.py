"""The LP over each arc's coverage and each node's potential, for any number of decoys and entries.

A potential is at most the cheapest way on from its node. Few arcs are ever on a cheapest path, so an arc's
row joins the LP only when a path through it undercuts the solution so far.
The rows' duals are the attacker's flow.
"""

import math
import time

import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats, Ints
from counterplay.core.linear import NEGLIGIBLE, add_columns, add_rows, new_solver, solve_to_optimality
from counterplay.core.progress import Progress, silent
from counterplay.decoys.path_reward.game import Game, Profile
from counterplay.decoys.path_reward.paths import cheapest_onward, cheapest_path, cheapest_so_far

FIRST_ARCS = 500
GROWTH = 0.3


def solve_lp(game: Game, seconds: float = math.inf, progress: Progress = silent) -> Profile:
    """After `seconds`, it stops at the end of a round, with strategies that are legal but not yet best."""
    topology, deadline = game.topology, time.perf_counter() + seconds
    scale = max(np.abs(game.bare).max(initial=0), game.gain.max(initial=0)) or 1.0
    game = game._replace(
        bare=game.bare / scale, gain=game.gain / scale, placement_cost=game.placement_cost / scale
    )
    program = _Program(game)
    profile, claims = Profile(*np.zeros((2, len(game.bare)))), np.zeros(len(topology.entries))
    while True:
        costs = game.bare + game.gain * profile.coverage
        onward = cheapest_onward(topology, costs)
        undercut = topology.entries[onward[topology.entries] < claims - NEGLIGIBLE]
        is_new = np.zeros(len(costs), np.bool_)
        for entry in undercut.tolist():
            is_new[cheapest_path(topology, costs, onward, entry)] = True
        if not (is_new & ~program.is_known).any() or (len(program.arcs) and time.perf_counter() > deadline):
            return profile
        slack = cheapest_so_far(topology, costs, -claims)[topology.tails] + costs + onward[topology.heads]
        unknown = np.flatnonzero(~program.is_known)
        is_new[unknown[np.argsort(slack[unknown])[: max(FIRST_ARCS, int(GROWTH * len(program.arcs)))]]] = True
        program.add(np.flatnonzero(is_new & ~program.is_known))
        profile, claims = program.solve()
        progress("Placing decoys", len(program.arcs) / len(costs))


class _Program:
    """The first columns are the entries' pay-offs, at most 0 since the attacker may back off."""

    def __init__(self, game: Game) -> None:
        self._game, self._solver, topology = game, new_solver(), game.topology
        self.is_known = np.zeros(len(game.bare), np.bool_)
        self.arcs: Ints = np.empty(0, np.int64)
        self._covers: Ints = np.empty(0, np.int64)  # the column of each of `arcs`
        self._potentials = np.full(len(topology.is_target), -1)  # each node's column
        self._solver.addRow(-np.inf, game.decoys, 0, [], [])
        add_columns(self._solver, -topology.shares, -np.inf, 0.0)
        self._add_nodes(topology.entries)
        ones = np.ones(len(topology.entries))
        self._add_rows([np.arange(len(ones)), self._potentials[topology.entries]], [ones, -ones], 0 * ones)

    def add(self, arcs: Ints) -> None:
        game, count = self._game, len(arcs)
        tails, heads = game.topology.tails[arcs], game.topology.heads[arcs]
        self._add_nodes(np.append(tails, heads))
        covers, ones = self._solver.getNumCol() + np.arange(count), np.ones(count)
        most, costs = 1.0 * (game.gain[arcs] > 0), game.placement_cost * ones
        self._solver.addCols(
            count, costs, 0 * ones, most, count, np.arange(count), np.zeros(count, int), ones
        )
        columns = [self._potentials[tails], self._potentials[heads], covers]
        self._add_rows(columns, [ones, -ones, -game.gain[arcs]], game.bare[arcs])
        self.is_known[arcs] = True
        self.arcs, self._covers = np.append(self.arcs, arcs), np.append(self._covers, covers)

    def solve(self) -> tuple[Profile, Floats]:
        solve_to_optimality(self._solver)
        solution, entries = self._solver.getSolution(), len(self._game.topology.entries)
        columns, profile = np.array(solution.col_value), Profile(*np.zeros((2, len(self.is_known))))
        profile.coverage[self.arcs] = columns[self._covers].clip(0, 1)
        profile.flow[self.arcs] = np.maximum(-np.array(solution.row_dual[1 + entries :]), 0)
        return profile, columns[:entries]

    def _add_nodes(self, nodes: Ints) -> None:
        new = np.unique(nodes[self._potentials[nodes] < 0])
        most = np.where(self._game.topology.is_target[new], 0.0, np.inf)
        self._potentials[new] = add_columns(self._solver, np.zeros(len(new)), -np.inf, most) + np.arange(
            len(new)
        )

    def _add_rows(self, columns: list[Ints], values: list[Floats], most: Floats) -> None:
        starts = np.arange(len(most) + 1) * len(columns)
        rows = csr_array((np.column_stack(values).ravel(), np.column_stack(columns).ravel(), starts))
        add_rows(self._solver, rows, -np.inf, most)
