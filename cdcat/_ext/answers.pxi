# The indices of groups with more than two answers. An item's score is a sum over its sets of
# terms, which `common.Terms` lists. The classes in `indices.py` are the definitions.

cdef void score_answers(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, double* scores
) noexcept nogil:
    """Run `score_answer_tiles` for the engine's index. OUT scores (members + TILE - 1)."""
    if lanes.engine.index == GDI:
        score_answer_tiles(lanes, lane, group, scores, GDI)
    elif lanes.engine.index == MPWKL:
        score_answer_tiles(lanes, lane, group, scores, MPWKL)
    elif lanes.engine.index == MI:
        score_answer_tiles(lanes, lane, group, scores, MI)
    else:
        score_answer_tiles(lanes, lane, group, scores, PWKL)


cdef inline void score_answer_tiles(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, Output scores, int index
) noexcept nogil:
    """Do what `score_tiles` does, adding up `share_from_means` over the sets of terms."""
    cdef double f_mean[TILE]
    cdef double g_mean[TILE]
    cdef double fg_mean[TILE]
    cdef double total[TILE]
    cdef Py_ssize_t start = lanes.engine.term_starts[group], stride = lanes.engine.strides[group]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t to_own = reference_cell(lanes, lane, group) * stride, width = lanes.width
    cdef const double* f = &lanes.engine.f_terms[0]
    cdef const double* g = f if index == GDI else &lanes.engine.g_terms[0]
    cdef const double* masses = &lanes.masses[lanes.engine.cell_starts[group], lane]
    cdef Py_ssize_t tile = 0, term, first, member
    lanes.reference_terms = start + to_own
    while tile < stride:
        for member in range(TILE):
            total[member] = 0
        for term in range(lanes.engine.n_terms[group]):
            first = start + term * n_cells * stride + tile
            average_tile(
                f, g, first, first + to_own, stride, masses, n_cells, width, f_mean, g_mean, fg_mean
            )
            for member in range(TILE):
                total[member] += share_from_means(
                    lanes,
                    index,
                    first + to_own + member,
                    f_mean[member],
                    g_mean[member],
                    fg_mean[member],
                )
            if index == MI:
                memcpy(&lanes.shifts[term, tile], f_mean, TILE * sizeof(double))
        for member in range(TILE):
            scores[tile + member] = max(0.0, total[member])
        tile += TILE


cdef inline double share_from_means(
    Lanes lanes, int index, Py_ssize_t own, double f_mean, double g_mean, double fg_mean
) noexcept nogil:
    """Return one set's share of an index. The reference cell's terms stand at `own`.

    With r the chance of the set's answer in that cell, and s = E df:
        GDI, MPWKL  E df dg - E df E dg
        PWKL, KL    -r E df
        MI          E dg - (log r + 1) s - ((r + s) log(1 + s / r) - s)
    MI takes `least_excess` for its last term, so its result is an upper bound.
    """
    if index == PWKL:
        return -lanes.engine.f_factors[own] * f_mean
    if index == MI:
        g_mean -= f_mean * lanes.engine.f_factors[own]
        return g_mean - least_excess(lanes.engine.f_terms[own], f_mean)
    return fg_mean - f_mean * (f_mean if index == GDI else g_mean)


cdef inline double least_excess(double chance, double shift) noexcept nogil:
    """Bound (r + s) log(1 + s / r) - s from below, by the rule of `least_divergence`.

    It is s^2 times the integral of (1 - t) / (r + t s) from 0 to 1.
    """
    return gauss_bound(shift, chance + NEAR_NODE * shift, chance + FAR_NODE * shift)


cdef double exact_answer_information(Lanes lanes, Py_ssize_t member, double bound) noexcept nogil:
    """Do what `exact_information` does, with the true value in place of each `least_excess`."""
    cdef Py_ssize_t term, group = lanes.scored_group
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t block = n_cells * lanes.engine.strides[group]
    cdef double chance, shift, shortfall = 0
    for term in range(lanes.engine.n_terms[group]):
        chance = lanes.engine.f_terms[lanes.reference_terms + term * block + member]
        shift = lanes.shifts[term, member]
        shortfall += (chance + shift) * log1p(shift / chance) - shift - least_excess(chance, shift)
    return max(0.0, bound - max(0.0, shortfall))
