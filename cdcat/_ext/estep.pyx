"""The E-step of calibration: posteriors over profiles, and the expected counts that follow.

Each row of `table` holds the log probability of one answer to one item, by profile. Examinee
i gave the answers rows[starts[i]:starts[i + 1]], so missing answers cost nothing.
"""

from libc.math cimport log
from libc.stdint cimport int32_t, int64_t

import numpy as np

cdef enum:
    LANES = 8  # independent partial results, so that reductions vectorise


def expected_counts(
    const double[:, ::1] table,
    const double[::1] log_prior,
    const int64_t[::1] starts,
    const int32_t[::1] rows,
):
    """Return the log-likelihood, and the posteriors summed by row of `table` and over everyone."""
    cdef Py_ssize_t n_profiles = _checked_width(table, log_prior), examinee, answer
    by_row, overall = _aligned_zeros(table.shape[0], n_profiles), _aligned_zeros(1, n_profiles)[0]
    cdef double[:, ::1] counts = by_row, logs = _aligned_zeros(table.shape[0], n_profiles)
    cdef double[::1] sizes = overall, scratch = _aligned_zeros(1, n_profiles)[0]
    cdef double* posterior = &scratch[0]
    cdef double log_likelihood = 0
    logs[...] = table
    with nogil:
        for examinee in range(starts.shape[0] - 1):
            _log_joint(logs, log_prior, rows, starts[examinee], starts[examinee + 1], posterior)
            log_likelihood += _normalise(posterior, n_profiles)
            _add(&sizes[0], posterior, n_profiles)
            for answer in range(starts[examinee], starts[examinee + 1]):
                _add(&counts[rows[answer], 0], posterior, n_profiles)
    return log_likelihood, by_row, overall


def posteriors(
    const double[:, ::1] table,
    const double[::1] log_prior,
    const int64_t[::1] starts,
    const int32_t[::1] rows,
):
    """Return each examinee's posterior over the profiles."""
    cdef Py_ssize_t n_profiles = _checked_width(table, log_prior), examinee
    result = np.empty((starts.shape[0] - 1, n_profiles))
    cdef double[:, ::1] out = result
    cdef double* posterior
    with nogil:
        for examinee in range(out.shape[0]):
            posterior = &out[examinee, 0]
            _log_joint(table, log_prior, rows, starts[examinee], starts[examinee + 1], posterior)
            _normalise(posterior, n_profiles)
    return result


cdef _aligned_zeros(Py_ssize_t n_rows, Py_ssize_t n_columns):
    """Return zeros that start on a cache line: a vector that straddles two loads slowly."""
    padded = np.zeros(n_rows * n_columns + 8)
    first = -padded.ctypes.data % 64 // 8
    return padded[first:first + n_rows * n_columns].reshape(n_rows, n_columns)


cdef Py_ssize_t _checked_width(const double[:, ::1] table, const double[::1] log_prior) except -1:
    if table.shape[1] != log_prior.shape[0]:
        raise ValueError("table and log_prior differ in their number of profiles")
    return table.shape[1]


cdef inline void _log_joint(
    const double[:, ::1] table,
    const double[::1] log_prior,
    const int32_t[::1] rows,
    Py_ssize_t answer,
    Py_ssize_t end,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t n_profiles = table.shape[1], profile
    cdef const double *first
    cdef const double *second
    cdef const double *third
    cdef const double *fourth
    for profile in range(n_profiles):
        out[profile] = log_prior[profile]
    while answer + 4 <= end:  # four answers a pass save three stores in four
        first, second = &table[rows[answer], 0], &table[rows[answer + 1], 0]
        third, fourth = &table[rows[answer + 2], 0], &table[rows[answer + 3], 0]
        for profile in range(n_profiles):
            out[profile] += (first[profile] + second[profile]) + (third[profile] + fourth[profile])
        answer += 4
    while answer < end:
        _add(out, &table[rows[answer], 0], n_profiles)
        answer += 1


cdef inline double _normalise(double* values, Py_ssize_t size) noexcept nogil:
    """Turn log weights into probabilities in place, and return the log of their total."""
    cdef double peaks[LANES]
    cdef double totals[LANES]
    cdef double peak = values[0], total = 0, scale
    cdef Py_ssize_t n_blocks = size // LANES, block, lane, place
    for lane in range(LANES):
        peaks[lane], totals[lane] = peak, 0
    for block in range(n_blocks):
        for lane in range(LANES):
            peaks[lane] = max(peaks[lane], values[block * LANES + lane])
    for lane in range(LANES):
        peak = max(peak, peaks[lane])
    for place in range(n_blocks * LANES, size):
        peak = max(peak, values[place])

    for place in range(size):
        values[place] = _exp(values[place] - peak)

    for block in range(n_blocks):
        for lane in range(LANES):
            totals[lane] += values[block * LANES + lane]
    for lane in range(LANES):
        total += totals[lane]
    for place in range(n_blocks * LANES, size):
        total += values[place]
    scale = 1 / total
    for place in range(size):
        values[place] *= scale
    return peak + log(total)


cdef inline double _exp(double exponent) noexcept nogil:
    """exp(max(exponent, -64)) to 13 digits, for exponent <= 0. Unlike libm's, it vectorises."""
    cdef double x = max(exponent, -64.0) * (1.0 / 256)
    cdef double y = 1.0 / 40320 + x * (1.0 / 362880 + x * (1.0 / 3628800 + x * (1.0 / 39916800)))
    y = 1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720 + x * (1.0 / 5040 + x * y)))
    y = 1 + x * (1 + x * (0.5 + x * (1.0 / 6 + x * y)))
    return _fourth_power(_fourth_power(_fourth_power(_fourth_power(y))))


cdef inline double _fourth_power(double value) noexcept nogil:
    return (value * value) * (value * value)


cdef inline void _add(double* total, const double* values, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(size):
        total[place] += values[place]
