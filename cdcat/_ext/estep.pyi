import numpy as np
from numpy.typing import NDArray

def expected_counts(
    table: NDArray[np.float64],
    log_prior: NDArray[np.float64],
    starts: NDArray[np.int64],
    rows: NDArray[np.int32],
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]: ...
def posteriors(
    table: NDArray[np.float64],
    log_prior: NDArray[np.float64],
    starts: NDArray[np.int64],
    rows: NDArray[np.int32],
) -> NDArray[np.float64]: ...
