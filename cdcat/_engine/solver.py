"""The integer program that completes a test under its quotas."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cdcat._ext.common import Floats
from cdcat.errors import DesignError, LimitError

if TYPE_CHECKING:
    import highspy

TIME_LIMIT = 20.0  # seconds; PostgreSQL lets a worker keep an exam's lock for 30


def _end_pool_before_fork() -> None:
    """Other code may have left HiGHS threads running, which a child can neither use nor end."""
    if "highspy" in sys.modules:
        sys.modules["highspy"].Highs.resetGlobalScheduler(True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_end_pool_before_fork)


def solve(
    matrix: NDArray[np.int8],
    low: Floats,
    high: Floats,
    stock: NDArray[np.number],
    whole: bool = True,
) -> Floats | None:
    """Return counts from 0 to `stock` with `low <= matrix @ counts <= high`, rounded.

    None means that there are none. If the solver cannot tell, that is an error.
    """
    import highspy

    if (low > high).any():
        return None
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("threads", 1)  # a forked child would wait for ever on a pool of threads
    solver.setOptionValue("time_limit", TIME_LIMIT)
    solver.setOptionValue("mip_rel_gap", 0.2)
    solver.passModel(_program(matrix, low, high, stock, whole))
    # HiGHS keeps one scheduler for each calling thread, and will not run on one of another size.
    # So ours neither meets that of other code in this thread, nor stays behind for it to meet.
    highspy.Highs.resetGlobalScheduler(False)
    solver.run()
    highspy.Highs.resetGlobalScheduler(False)

    if solver.getInfo().primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible:
        return np.round(solver.getSolution().col_value)
    status = solver.getModelStatus()
    if status == highspy.HighsModelStatus.kInfeasible:
        return None
    if status == highspy.HighsModelStatus.kTimeLimit:
        raise LimitError(
            f"the solver could not tell within its limit of {TIME_LIMIT:g} seconds whether a test "
            "can meet the constraints; use fewer or looser ones"
        )
    raise DesignError(f"the solver failed on the constraints: {solver.modelStatusToString(status)}")


def _program(
    matrix: NDArray[np.int8], low: Floats, high: Floats, stock: NDArray[np.number], whole: bool
) -> highspy.HighsLp:
    import highspy

    program = highspy.HighsLp()
    program.num_row_, program.num_col_ = matrix.shape
    # Overshooting the minima leaves slack, so that later swaps succeed without the solver.
    program.col_cost_ = -matrix[low > 0].sum(axis=0, dtype=float)
    program.col_lower_, program.col_upper_ = np.zeros(len(stock)), stock.astype(float)
    program.row_lower_, program.row_upper_ = low, high
    if whole:
        program.integrality_ = [highspy.HighsVarType.kInteger] * len(stock)
    rows, columns = np.nonzero(matrix)
    sparse = program.a_matrix_
    sparse.format_ = highspy.MatrixFormat.kRowwise
    sparse.start_ = np.searchsorted(rows, np.arange(len(matrix) + 1)).tolist()
    sparse.index_ = columns.tolist()
    sparse.value_ = matrix[rows, columns].tolist()
    return program
