"""The NumPy twin of estep.pyx, which documents the arguments."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float64]

BLOCK_CELLS = 2**18


def expected_counts(
    table: Floats, log_prior: Floats, starts: NDArray[np.int64], rows: NDArray[np.int32]
) -> tuple[float, Floats, Floats]:
    log_likelihood, by_row, overall = 0.0, np.zeros(table.shape), np.zeros(len(log_prior))
    step = max(BLOCK_CELLS // len(log_prior), len(table))
    for first in range(0, len(starts) - 1, step):
        given = _indicators(starts[first : first + step + 1], rows, len(table))
        posterior, log_totals = _normalised(given @ table + log_prior)
        log_likelihood += log_totals.sum()
        by_row += given.T @ posterior
        overall += posterior.sum(axis=0)
    return log_likelihood, by_row, overall


def posteriors(
    table: Floats, log_prior: Floats, starts: NDArray[np.int64], rows: NDArray[np.int32]
) -> Floats:
    return _normalised(_indicators(starts, rows, len(table)) @ table + log_prior)[0]


def _indicators(starts: NDArray[np.int64], rows: NDArray[np.int32], n_rows: int) -> csr_array:
    own = rows[starts[0] : starts[-1]]
    return csr_array((np.ones(len(own)), own, starts - starts[0]), shape=(len(starts) - 1, n_rows))


def _normalised(values: Floats) -> tuple[Floats, Floats]:
    peaks = values.max(axis=1, keepdims=True)
    values -= peaks
    np.exp(np.maximum(values, -64, out=values), out=values)
    totals = values.sum(axis=1, keepdims=True)
    values /= totals
    return values, peaks + np.log(totals)
