"""HiGHS, as the engines use it."""

from collections.abc import Mapping
from typing import NamedTuple

import highspy
import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats

NEGLIGIBLE = 1e-9
# After these, an integer program's bound holds. The limit on nodes ends as a limit on solutions.
SOUND_ENDINGS = (
    highspy.HighsModelStatus.kOptimal,
    highspy.HighsModelStatus.kSolutionLimit,
    highspy.HighsModelStatus.kTimeLimit,
)


class Incumbent(NamedTuple):
    values: Floats  # [column]
    bound: float  # no answer has a lower objective


def new_solver() -> highspy.Highs:
    solver = highspy.Highs()
    solver.silent()
    for tolerance in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
        solver.setOptionValue(tolerance, NEGLIGIBLE)
    return solver


def new_integer_solver(*, most_nodes: int, gap: float) -> highspy.Highs:
    """It stops after `most_nodes`, or once its answer is within the absolute `gap` of its bound."""
    solver = highspy.Highs()
    solver.silent()
    for name, value in (("mip_max_nodes", most_nodes), ("mip_rel_gap", 0.0), ("mip_abs_gap", gap)):
        solver.setOptionValue(name, value)
    return solver


def add_binary(solver: highspy.Highs, weights: Mapping[int, float]) -> int:
    """Add a column of 0 or 1 that costs nothing, with its weight in some rows. Returns its number."""
    column: int = solver.getNumCol()
    solver.addCol(0.0, 0.0, 1.0, len(weights), list(weights), list(weights.values()))
    solver.changeColIntegrality(column, highspy.HighsVarType.kInteger)
    return column


def add_row(solver: highspy.Highs, weights: Mapping[int, float], least: float, most: float) -> None:
    solver.addRow(least, most, len(weights), list(weights), list(weights.values()))


def add_columns(solver: highspy.Highs, costs: Floats, least: Floats | float, most: Floats | float) -> int:
    """Add columns that stand in no row yet. Returns the number of the first."""
    first: int = solver.getNumCol()
    solver.addCols(len(costs), costs, least + 0 * costs, most + 0 * costs, 0, [], [], [])
    return first


def add_rows(solver: highspy.Highs, rows: csr_array, least: Floats | float, most: Floats | float) -> None:
    zeros = np.zeros(rows.shape[0])
    solver.addRows(len(zeros), least + zeros, most + zeros, rows.nnz, rows.indptr, rows.indices, rows.data)


def solve_to_optimality(solver: highspy.Highs) -> None:
    """For an LP that is feasible and bounded, where any other ending means that the kept basis went wrong."""
    solver.run()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        solver.clearSolver()
        solver.run()
    require_optimal(solver)


def solve_within(solver: highspy.Highs, seconds: float) -> Incumbent | None:
    """For an integer program. None if the solver failed, or met a limit before it had an answer."""
    solver.setOptionValue("time_limit", seconds)
    solver.run()
    info = solver.getInfo()
    has_answer = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
    if solver.getModelStatus() not in SOUND_ENDINGS or not has_answer:
        return None
    return Incumbent(np.array(solver.getSolution().col_value), info.mip_dual_bound)


def iterations_of(solver: highspy.Highs) -> int:
    """Of the simplex method, in the last run."""
    return max(int(solver.getInfo().simplex_iteration_count), 0)


def require_optimal(solver: highspy.Highs) -> None:
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"HiGHS ended with: {solver.modelStatusToString(solver.getModelStatus())}")
