"""The integer program that completes a test under its quotas."""

import numpy as np
from numpy.typing import NDArray

from cdcat._ext.common import Floats


def solve(
    matrix: NDArray[np.int8],
    low: Floats,
    high: Floats,
    stock: NDArray[np.number],
    whole: bool = True,
) -> Floats | None:
    from scipy.optimize import Bounds, LinearConstraint, milp
    from scipy.sparse import csc_array

    if (low > high).any():
        return None
    found = milp(
        # Overshooting the minima leaves slack, so that later swaps succeed without the solver.
        -matrix[low > 0].sum(axis=0, dtype=float),
        constraints=LinearConstraint(csc_array(matrix), low, high),
        integrality=np.full(len(stock), int(whole)),
        bounds=Bounds(0, stock),
        options={"mip_rel_gap": 0.2},
    )
    return found.x.round() if found.success else None
