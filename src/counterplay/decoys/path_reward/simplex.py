"""A dual simplex made for this game, for many small games on one topology.

    minimise  shares . losses + placement cost x the sum of the coverage
    so that   an entry's loss + the cost of any path from it >= 0,
              sum of coverage <= decoys,   coverage <= 1.

All costs are positive, so the origin is dual feasible. No path is listed: the cheapest one is the most
violated row. The tableau keeps a row only for each basic variable, of which there are about five.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import bare_kernel, inlined
from counterplay.decoys.path_reward.game import Game, Profile, Topology
from counterplay.decoys.path_reward.paths import sweep_back, trace

MOST_PIVOTS = 300
TINY = 1e-11


class _Tableau(NamedTuple):
    """A variable is an arc's coverage or, after those, an entry's loss. Column 0 holds the constants."""

    rows: Floats  # [row, column]: each basic variable, in terms of the columns
    objective: Floats  # [column]
    cut: Floats  # [column]: the violated constraint, which must come up to 0
    ratios: Floats  # [column]
    in_row: Ints  # [row]: its variable
    in_column: Ints  # [column]: its variable, or -1 - the pivot at which a constraint's slack came
    place: Ints  # [variable]: its column, or -1 - its row
    paths: Ints  # [pivot, step]
    lengths: Ints  # [pivot]: 0 for a constraint that is not a path
    costs: Floats  # [arc]
    onward: Floats  # [node]


def solve_batch(games: Game) -> Profile:
    """The answers are unchecked. A game that takes too many pivots is left where it stood."""
    topology = games.topology
    arcs, nodes = len(topology.tails), len(topology.is_target)
    variables = arcs + len(topology.entries)
    tableau = _Tableau(
        rows=np.empty((min(variables, MOST_PIVOTS), variables + 1)),
        objective=np.empty(variables + 1),
        cut=np.empty(variables + 1),
        ratios=np.empty(variables + 1),
        in_row=np.empty(variables + 1, np.int64),
        in_column=np.empty(variables + 1, np.int64),
        place=np.empty(variables + 1, np.int64),
        paths=np.empty((MOST_PIVOTS, nodes), np.int64),
        lengths=np.empty(MOST_PIVOTS, np.int64),
        costs=np.empty(arcs),
        onward=np.empty(nodes),
    )
    profile = Profile(*np.zeros((2, *games.bare.shape)))
    _solve_each(games, tableau, *profile)
    return profile


@bare_kernel
def _solve_each(games: Game, tableau: _Tableau, coverage: Floats, flow: Floats) -> None:
    topology, arcs = games.topology, len(games.topology.tails)
    for game in range(len(coverage)):
        bare, gain, basics = games.bare[game], games.gain[game], 0
        tableau.objective[0] = 0.0
        for variable in range(len(tableau.objective) - 1):
            tableau.in_column[variable + 1], tableau.place[variable] = variable, variable + 1
            price = games.placement_cost if variable < arcs else topology.shares[variable - arcs]
            tableau.objective[variable + 1] = price
        for pivot in range(MOST_PIVOTS):
            tableau.lengths[pivot] = 0
            found, negative_row = _cut_from_bounds(tableau, basics, arcs, games.decoys)
            if not (found or _cut_from_path(topology, bare, gain, tableau, basics, pivot)):
                break
            basics = _pivot(tableau, basics, negative_row, pivot)

        for row in range(basics):
            if tableau.in_row[row] < arcs:
                coverage[game, tableau.in_row[row]] = min(max(tableau.rows[row, 0], 0.0), 1.0)
        for column in range(1, len(tableau.objective)):
            came = -1 - tableau.in_column[column]
            if came >= 0:
                for step in range(tableau.lengths[came]):
                    flow[game, tableau.paths[came, step]] += tableau.objective[column]


@inlined
def _cut_from_bounds(tableau: _Tableau, basics: int, arcs: int, decoys: int) -> tuple[bool, int]:
    """Whether a bound is violated, and the row of the variable if it is below 0."""
    lowest, highest, least, most, placed = -1, -1, -TINY, 1 + TINY, 0.0
    for row in range(basics):
        value = tableau.rows[row, 0]
        if value < least:
            lowest, least = row, value
        if tableau.in_row[row] < arcs:
            placed += value
            if value > most:
                highest, most = row, value
    if lowest >= 0:
        _start_cut(tableau, 0.0)
        _add_to_cut(tableau, tableau.in_row[lowest], 1.0)
    elif placed > decoys + TINY:
        _start_cut(tableau, decoys)
        for column in range(1, len(tableau.cut)):
            tableau.cut[column] = -1.0 if 0 <= tableau.in_column[column] < arcs else 0.0
        for row in range(basics):
            if tableau.in_row[row] < arcs:
                _add_to_cut(tableau, tableau.in_row[row], -1.0)
    elif highest >= 0:
        _start_cut(tableau, 1.0)
        _add_to_cut(tableau, tableau.in_row[highest], -1.0)
    else:
        return False, -1
    return True, lowest


@inlined
def _cut_from_path(
    topology: Topology, bare: Floats, gain: Floats, tableau: _Tableau, basics: int, pivot: int
) -> bool:
    costs, arcs = tableau.costs, len(bare)
    for arc in range(arcs):
        costs[arc] = bare[arc]
    for row in range(basics):
        variable = tableau.in_row[row]
        if variable < arcs:
            costs[variable] += gain[variable] * tableau.rows[row, 0]
    sweep_back(topology, costs, tableau.onward)
    worst, least = -1, 0.0
    for entry in range(len(topology.entries)):
        place = tableau.place[arcs + entry]
        loss = tableau.rows[-1 - place, 0] if place < 0 else 0.0
        slack = tableau.onward[topology.entries[entry]] + loss * (1 + TINY) + TINY
        if slack < least:
            worst, least = entry, slack
    if worst < 0:
        return False
    path = tableau.paths[pivot]
    tableau.lengths[pivot] = trace(topology, costs, tableau.onward, topology.entries[worst], path)
    _start_cut(tableau, 0.0)
    _add_to_cut(tableau, arcs + worst, 1.0)
    for step in range(tableau.lengths[pivot]):
        tableau.cut[0] += bare[path[step]]
        _add_to_cut(tableau, path[step], gain[path[step]])
    return True


@inlined
def _start_cut(tableau: _Tableau, constant: float) -> None:
    for column in range(len(tableau.cut)):
        tableau.cut[column] = 0.0
    tableau.cut[0] = constant


@inlined
def _add_to_cut(tableau: _Tableau, variable: int, factor: float) -> None:
    place = tableau.place[variable]
    if place >= 0:
        tableau.cut[place] += factor
    else:
        _add_scaled(tableau.cut, tableau.rows[-1 - place], factor)


@inlined
def _add_scaled(total: Floats, row: Floats, factor: float) -> None:
    for column in range(len(total)):
        total[column] += factor * row[column]


@inlined
def _pivot(tableau: _Tableau, basics: int, leaving_row: int, pivot: int) -> int:
    """The cut's slack replaces the column that mends it most cheaply. Returns the new count of rows."""
    cut, objective, ratios = tableau.cut, tableau.objective, tableau.ratios
    for column in range(len(cut)):
        ratios[column] = objective[column] / cut[column] if cut[column] > TINY else np.inf
    entering, least = 0, np.inf
    for column in range(1, len(cut)):
        if ratios[column] < least:
            entering, least = column, ratios[column]
    if entering == 0:
        return basics

    factor, variable = 1 / cut[entering], tableau.in_column[entering]
    cut[entering] = -1.0
    for column in range(len(cut)):
        cut[column] *= -factor
    tableau.in_column[entering] = -1 - pivot
    staying = basics - 1 if leaving_row >= 0 else basics
    if leaving_row >= 0:
        leaving = tableau.in_row[leaving_row]
        _set_row(tableau, leaving_row, tableau.in_row[staying], tableau.rows[staying])
        tableau.in_column[entering], tableau.place[leaving] = leaving, entering
    _substitute(objective, entering, cut)
    for row in range(staying):
        _substitute(tableau.rows[row], entering, cut)
    if variable < 0:
        return staying
    _set_row(tableau, staying, variable, cut)
    return staying + 1


@inlined
def _substitute(row: Floats, column: int, expression: Floats) -> None:
    weight, row[column] = row[column], 0.0
    _add_scaled(row, expression, weight)


@inlined
def _set_row(tableau: _Tableau, row: int, variable: int, values: Floats) -> None:
    tableau.in_row[row], tableau.place[variable] = variable, -1 - row
    target = tableau.rows[row]
    for column in range(len(values)):
        target[column] = values[column]
