# The indices. The classes of the same names in `indices.py` are the definitions.
#
# E is the mean over a group's cells, by their masses. `common.Terms` defines the terms f and g,
# and df and dg are those less their values in the reference cell.

cdef inline const int64_t* references(Lanes lanes) noexcept nogil:
    """Return the position of each lane's reference profile, finding it first if need be.

    The KL indices are defined by the `estimate`. The others measure from the top of `leaders`,
    which keeps their digits when it holds nearly all the mass.
    """
    if lanes.engine.index == PWKL or lanes.engine.index == KL:
        if not lanes.know_estimates:
            need_estimates(lanes)
        return lanes.estimate
    if not lanes.know_leaders:
        need_leaders(lanes)
    return lanes.leaders.position


cdef inline Py_ssize_t reference_cell(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group
) noexcept nogil:
    """Return the cell of a group that holds the lane's reference profile."""
    return cell_of(
        lanes.engine.profiles[references(lanes)[lane]],
        lanes.engine.required[group],
        lanes.engine.targets[group],
    )


cdef inline bint has_fixed_gains(Lanes lanes, Py_ssize_t group) noexcept nogil:
    """Return whether a group's scores are `two_level_mass` times gains that never change."""
    return group < lanes.engine.n_two_level and lanes.engine.index != MI


cdef inline double two_level_mass(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, Py_ssize_t* side
) noexcept nogil:
    """Return what multiplies a two-level group's gains, from its `masses` m_0 and m_1.

    That is m_0 m_1 for GDI and MPWKL, whose gains are the same from both sides. For the KL indices
    it is the mass of the cell without the reference.
    OUT side (1): the reference's cell, written for the KL indices only.
    """
    if lanes.engine.index == GDI or lanes.engine.index == MPWKL:
        return lanes.masses[2 * group, lane] * lanes.masses[2 * group + 1, lane]
    side[0] = reference_cell(lanes, lane, group)
    return lanes.masses[2 * group + 1 - side[0], lane]


cdef inline void write_scores(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, Output scores
) noexcept nogil:
    """Find the exact scores of a group's members, as the index's `scores` method does.

    OUT scores (members + TILE - 1), with junk after the members.
    Reads `masses`, or `custom_scores` for an index without a kernel.
    """
    cdef Py_ssize_t member, tile, side = 0, first = lanes.engine.member_starts[group]
    cdef Py_ssize_t n_members = lanes.engine.member_starts[group + 1] - first
    cdef const double* gains
    cdef double mass
    if lanes.engine.index == RANDOM:
        for member in range(n_members):
            scores[member] = 1
    elif lanes.engine.index == CUSTOM:
        for member in range(n_members):
            scores[member] = lanes.custom_scores[lanes.engine.members[first + member]]
    elif has_fixed_gains(lanes, group):
        mass = two_level_mass(lanes, lane, group, &side)
        gains = &lanes.engine.gains[side, first]
        for tile in range((n_members + TILE - 1) // TILE):
            scale(scores + tile * TILE, gains + tile * TILE, mass)
    else:
        score_group(lanes, lane, group, scores)
        if lanes.engine.index == MI:
            for member in range(n_members):
                scores[member] = exact_information(lanes, member, scores[member])


cdef inline void scale(Output out, Input values, double factor) noexcept nogil:
    """out = factor * values. IN values (TILE); OUT out (TILE)."""
    cdef Py_ssize_t i
    for i in range(TILE):
        out[i] = factor * values[i]


cdef inline void score_group(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, double* scores
) noexcept nogil:
    """Run `score_tiles` for the engine's index. OUT scores (members + TILE - 1).

    MI's logarithms are slow, so it gets a close upper bound here, for `exact_information` to mend.
    """
    lanes.scored_group = group
    # One copy of the loop per formula, each without the sums that it does not use.
    if lanes.engine.n_terms[group]:
        score_answers(lanes, lane, group, scores)
    elif lanes.engine.index == GDI:
        score_tiles(lanes, lane, group, scores, GDI)
    elif lanes.engine.index == MPWKL:
        score_tiles(lanes, lane, group, scores, MPWKL)
    elif lanes.engine.index == MI:
        score_tiles(lanes, lane, group, scores, MI)
    else:
        score_tiles(lanes, lane, group, scores, PWKL)


cdef inline void score_tiles(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, Output scores, int index
) noexcept nogil:
    """Find E df, E dg and E df dg for TILE members at a time, and turn them into scores.

    OUT scores (members + TILE - 1).
    Reads `masses`. Writes `reference_terms` and, for MI, `shifts`, which `exact_information` reads.
    """
    cdef double f_mean[TILE]
    cdef double g_mean[TILE]
    cdef double fg_mean[TILE]
    cdef Py_ssize_t start = lanes.engine.term_starts[group], stride = lanes.engine.strides[group]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t own = start + reference_cell(lanes, lane, group) * stride, width = lanes.width
    cdef const double* f = &lanes.engine.f_terms[0]
    cdef const double* g = f if index == GDI else &lanes.engine.g_terms[0]
    cdef const double* masses = &lanes.masses[lanes.engine.cell_starts[group], lane]
    cdef Output shifts = &lanes.shifts[0, 0]
    cdef Py_ssize_t tile = 0, member
    lanes.reference_terms = own
    while tile < stride:
        average_tile(
            f, g, start + tile, own, stride, masses, n_cells, width, f_mean, g_mean, fg_mean
        )
        for member in range(TILE):
            scores[tile + member] = score_from_means(
                lanes, index, own + member, f_mean[member], g_mean[member], fg_mean[member]
            )
            if index == MI:
                shifts[tile + member] = f_mean[member]
        tile, own = tile + TILE, own + TILE


cdef inline void average_tile(
    const double* f,  # IN: the terms of cell c stand at `first + c * stride`,
    const double* g,  # and those of the reference cell at `own`
    Py_ssize_t first,
    Py_ssize_t own,
    Py_ssize_t stride,
    const double* masses,  # IN (n_cells, width), from the lane's first
    Py_ssize_t n_cells,
    Py_ssize_t width,
    double* f_mean,  # OUT (TILE): E df
    double* g_mean,  # OUT (TILE): E dg
    double* fg_mean,  # OUT (TILE): E df dg
) noexcept nogil:
    """Average one set of terms over the cells, for TILE members."""
    cdef Py_ssize_t pair, at, member
    cdef double even, odd, f_even, f_odd, g_even, g_odd
    for member in range(TILE):
        f_mean[member] = g_mean[member] = fg_mean[member] = 0
    # Two cells a turn halve the wait for each running sum; `max` lets those stay in registers.
    for pair in range(max(n_cells >> 1, 1)):
        even, odd = masses[2 * pair * width], masses[(2 * pair + 1) * width]
        at = first + 2 * pair * stride
        for member in range(TILE):
            f_even = even * (f[at + member] - f[own + member])
            f_odd = odd * (f[at + stride + member] - f[own + member])
            g_even = g[at + member] - g[own + member]
            g_odd = g[at + stride + member] - g[own + member]
            f_mean[member] += f_even + f_odd
            g_mean[member] += even * g_even + odd * g_odd
            fg_mean[member] += f_even * g_even + f_odd * g_odd


cdef inline double score_from_means(
    Lanes lanes, int index, Py_ssize_t own, double f_mean, double g_mean, double fg_mean
) noexcept nogil:
    """Return an index from E df, E dg and E df dg. The reference cell's terms stand at `own`.

    With r the item's level in that cell:
        GDI, MPWKL  E df dg - E df E dg
        PWKL, KL    -(r E df + (1 - r) E dg)
        MI          E dg - logit(r) E df - KL(r + E df || r)
    MI takes `least_divergence` for its last term, so its result is an upper bound.
    """
    cdef double score
    if index == PWKL:
        score = -(lanes.engine.f_factors[own] * f_mean + lanes.engine.failures[own] * g_mean)
    elif index == MI:
        score = g_mean - f_mean * lanes.engine.f_factors[own]
        score -= least_divergence(lanes.engine.f_terms[own], lanes.engine.failures[own], f_mean)
    else:
        score = fg_mean - f_mean * (f_mean if index == GDI else g_mean)
    return max(0.0, score)


cdef inline double least_divergence(double success, double failure, double shift) noexcept nogil:
    """Bound KL(success + shift || success) from below.

    It is shift^2 times the integral of (1 - t) / variance(success + t shift) from 0 to 1, which
    `gauss_bound` underestimates.
    """
    cdef double near = NEAR_NODE * shift, far = FAR_NODE * shift
    near, far = (success + near) * (failure - near), (success + far) * (failure - far)
    return gauss_bound(shift, near, far)


cdef inline double gauss_bound(double shift, double near, double far) noexcept nogil:
    """Return shift^2 times the two-point Gauss rule for the integral of (1 - t) / v(t).

    `near` and `far` are v at the nodes, (4 -+ 6^0.5) / 10. The weights are (9 +- 6^0.5) / 36.
    """
    return shift * shift * (0.3180413817439772 * far + 0.18195861825602283 * near) / (near * far)


cdef double exact_information(Lanes lanes, Py_ssize_t member, double bound) noexcept nogil:
    """Return a member's MI: its `bound`, with the true KL in place of `least_divergence`.

    Reads `reference_terms` and `shifts`, so its group must be the last that `score_group` scored.
    """
    cdef double success = lanes.engine.f_terms[lanes.reference_terms + member]
    cdef double failure = lanes.engine.failures[lanes.reference_terms + member]
    cdef double divergence, shift = lanes.shifts[0, member]
    if lanes.engine.n_terms[lanes.scored_group]:
        return exact_answer_information(lanes, member, bound)
    divergence = (
        (success + shift) * log1p(shift / success) + (failure - shift) * log1p(-shift / failure)
    )
    return max(0.0, bound - max(0.0, divergence - least_divergence(success, failure, shift)))
