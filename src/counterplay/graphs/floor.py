"""The lowest detection rate that any valid graph of a size has, by integer programming."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from highspy import HighsModelStatus
from scipy import sparse

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import listed
from counterplay.core.linear import add_columns, add_rows, new_solver, require_optimal
from counterplay.graphs.results import NoGraphs
from counterplay.graphs.space import Space, costs_of

# HiGHS stops at an absolute gap of 1e-6, which this turns into 1e-9 of detection.
COST_SCALE = 1e3


def detection_floor(space: Space, detection: Floats, size: int, seen: Sequence[str] = ()) -> float:
    """Over graphs that hold the techniques `seen`. `detection` is by node.

    The variables say which nodes follow the first, and which is the first. A unit of flow goes from the
    first node to each other one, between tactics, and passes only through tactics that hold a node.
    """
    arrays, count = space.arrays, len(space.nodes)
    tails, heads = np.nonzero(space.allowed[:-1])
    in_tactic, leaves, enters = (_incidence(of, space.tactics) for of in (arrays.tactic_of, tails, heads))
    in_technique, every = _incidence(arrays.technique_of, len(space.techniques)), np.ones((1, count))
    required = np.isin(space.techniques, seen).astype(np.float64)
    # The columns: later nodes, the first node, flow from later nodes, and flow from the first.
    rows: list[tuple[Any, ...]] = [
        ([every, None, None, None], size - 1, size - 1),
        ([None, every, None, None], 1, 1),
        ([in_technique, in_technique, None, None], required, 1),
        ([-in_tactic, None, enters - leaves, enters], 0, 0),
        ([-size * in_tactic, None, leaves, None], -np.inf, 0),
        ([None, -size * in_tactic, None, leaves], -np.inf, 0),
    ]
    heights = [1, 1, len(required), *[space.tactics] * 3]
    low, high = (
        np.concatenate(
            [np.broadcast_to(row[side], height) for row, height in zip(rows, heights, strict=True)]
        )
        for side in (1, 2)
    )
    chosen = _cheapest_choice(
        costs=np.tile(COST_SCALE * costs_of(detection), 2),
        allowed=np.append(np.ones(count), space.allowed[-1, arrays.tactic_of]),
        most_flow=size,
        rows=sparse.block_array([row[0] for row in rows], format="csr"),
        limits=(low, high),
    )
    if chosen is None:
        holding = f" holds {listed(seen)}" if seen else " exists"
        raise NoGraphs(
            f"no valid graph of {size} nodes{holding}. A graph has one first node, early in the matrix, and "
            f"its steps skip few tactics. Ask for {'more' if seen else 'fewer'} nodes."
        )
    return float(1 - np.prod(1 - detection[chosen.reshape(2, count).any(0)]))


def _cheapest_choice(
    costs: Floats, allowed: Floats, most_flow: int, rows: sparse.csr_array, limits: tuple[Floats, Floats]
) -> Bools | None:
    """The first columns are yes or no, and the rest are flows that cost nothing. None if no choice fits.

    `scipy.optimize.milp` is the same solver, but importing it would slow the start of every command here.
    """
    solver, choices = new_solver(), len(costs)
    add_columns(solver, costs, 0, allowed)
    add_columns(solver, np.zeros(rows.shape[1] - choices), 0, most_flow)
    add_rows(solver, rows, *limits)
    solver.changeColsIntegrality(choices, np.arange(choices), np.ones(choices, np.uint8))
    solver.setOptionValue("mip_rel_gap", 0)
    solver.run()
    if solver.getModelStatus() in (HighsModelStatus.kInfeasible, HighsModelStatus.kModelEmpty):
        return None
    require_optimal(solver)
    return np.array(solver.getSolution().col_value[:choices]) > 0.5


def _incidence(group_of: Ints, groups: int) -> sparse.csr_array:
    members = np.arange(len(group_of))
    return sparse.csr_array((np.ones(len(members)), (group_of, members)), shape=(groups, len(members)))
