"""HiGHS, as the engines use it."""

import highspy
import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats

NEGLIGIBLE = 1e-9


def new_solver() -> highspy.Highs:
    solver = highspy.Highs()
    solver.silent()
    for tolerance in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
        solver.setOptionValue(tolerance, NEGLIGIBLE)
    return solver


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


def require_optimal(solver: highspy.Highs) -> None:
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        raise RuntimeError(f"HiGHS ended with: {solver.modelStatusToString(solver.getModelStatus())}")
