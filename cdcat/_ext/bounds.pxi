# Upper bounds on each group's scores, found for all lanes at once, so that most go unscored.
# A bound has no Python definition: it may be loose, but no open item's score may exceed it.
#
# m_c is the mass of cell c, r is the reference's cell, and G(c, d) is the largest gain between
# two cells among the group's items, from `gaps`. Every helper here reads `masses`.

cdef void renew_bounds(Lanes lanes) noexcept nogil:
    """Run `find_bounds`, and note in `know_bounds` that they hold until the masses change."""
    if lanes.width == 1:
        find_bounds(lanes, 1)
    else:
        find_bounds(lanes, LANES)
    lanes.know_bounds = True


cdef inline void find_bounds(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Write each group's `bounds`, and the two highest of each lane to `best_bounds`.

    The top one is the highest among the `n_leading` groups. The runner-up is the highest of all the
    others, so it may exceed the top.
    """
    cdef int64_t reference[LANES]
    cdef double* bounds
    cdef double others[LANES]
    cdef Py_ssize_t group, lane
    cdef bint paired = lanes.engine.index == GDI or lanes.engine.index == MPWKL
    for lane in range(width):
        others[lane] = 0
        reference[lane] = 0 if paired else lanes.engine.profiles[references(lanes)[lane]]
    for group in range(lanes.engine.n_groups):
        bounds = &lanes.bounds[group, 0]
        if lanes.engine.gap_starts[group] < 0:
            # Alone, a lane would only score the items twice. `bound_by_members` needs binary items.
            if width == 1 or lanes.engine.n_terms[group]:
                for lane in range(width):
                    bounds[lane] = HUGE
            else:
                bound_by_members(lanes, group, reference, bounds)
        elif group < lanes.engine.n_two_level:
            bound_two_level(lanes, group, paired, reference, bounds, width)
        elif paired:
            bound_by_pairs(lanes, group, bounds, width)
            if lanes.engine.index == GDI:
                bound_by_flatness(lanes, group, bounds, width)
        else:
            bound_by_reference(lanes, group, reference, bounds, width)
    find_two_largest(&lanes.bounds[0, 0], lanes.engine.n_leading, width, &lanes.best_bounds)
    for group in range(lanes.engine.n_leading, lanes.engine.n_groups):
        for lane in range(width):
            others[lane] = max(others[lane], lanes.bounds[group, lane])
    for lane in range(width):
        lanes.best_bounds.runner_up[lane] = max(lanes.best_bounds.runner_up[lane], others[lane])


cdef inline void bound_two_level(
    Lanes lanes,
    Py_ssize_t group,
    bint paired,
    const int64_t* reference,
    Output bounds,
    Py_ssize_t width,
) noexcept nogil:
    """Bound by `two_level_mass` times the group's largest gain.

    IN reference (width): profiles; OUT bounds (width).
    `paired` is true for GDI and MPWKL.
    """
    cdef const double* masses = &lanes.masses[2 * group, 0]
    cdef double from_missed = lanes.engine.ranked_gains[0, lanes.engine.member_starts[group]]
    cdef double from_matched = lanes.engine.ranked_gains[1, lanes.engine.member_starts[group]]
    cdef int64_t required = lanes.engine.required[group], target = lanes.engine.targets[group]
    cdef Py_ssize_t lane
    cdef double if_missed, if_matched
    if paired:
        for lane in range(width):
            bounds[lane] = masses[lane] * masses[width + lane] * from_missed
    else:
        for lane in range(width):
            if_missed = masses[width + lane] * from_missed
            if_matched = masses[lane] * from_matched
            bounds[lane] = if_matched if (reference[lane] & required) == target else if_missed


cdef inline void bound_by_pairs(
    Lanes lanes, Py_ssize_t group, Output bounds, Py_ssize_t width
) noexcept nogil:
    """Bound GDI or MPWKL by the sum of m_c m_d G(c, d) over d < c. OUT bounds (width)."""
    cdef double even[LANES]
    cdef double odd[LANES]
    cdef double bound[LANES]
    cdef const double* masses = &lanes.masses[lanes.engine.cell_starts[group], 0]
    cdef const double* gaps = &lanes.engine.gaps[lanes.engine.gap_starts[group]]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t cell, other, lane
    for lane in range(width):
        bound[lane] = 0
    for cell in range(0, n_cells, 2):  # two cells share each load of another's mass
        for lane in range(width):
            even[lane], odd[lane] = 0, 0
        for other in range(max(cell, 0) + 1):
            for lane in range(width):
                even[lane] += masses[other * width + lane] * gaps[cell * n_cells + other]
                odd[lane] += masses[other * width + lane] * gaps[(cell + 1) * n_cells + other]
        for lane in range(width):
            bound[lane] += masses[cell * width + lane] * even[lane]
            bound[lane] += masses[(cell + 1) * width + lane] * odd[lane]
    for lane in range(width):
        bounds[lane] = bound[lane]


cdef inline void bound_by_flatness(
    Lanes lanes, Py_ssize_t group, Output bounds, Py_ssize_t width
) noexcept nogil:
    """Lower a bound on GDI to the largest m_c times `sums_of_squares`, which is tight early on.

    IN and OUT bounds (width).
    Run `bound_by_pairs` first.
    """
    cdef const double* masses = &lanes.masses[lanes.engine.cell_starts[group], 0]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef double heaviest[LANES]
    cdef Py_ssize_t cell, lane
    for lane in range(width):
        heaviest[lane] = 0
    for cell in range(max(n_cells, 1)):
        for lane in range(width):
            heaviest[lane] = max(heaviest[lane], masses[cell * width + lane])
    for lane in range(width):
        bounds[lane] = min(bounds[lane], heaviest[lane] * lanes.engine.sums_of_squares[group])


cdef inline void bound_by_reference(
    Lanes lanes, Py_ssize_t group, const int64_t* reference, Output bounds, Py_ssize_t width
) noexcept nogil:
    """Bound PWKL, KL or MI by the sum of m_c G(r, c).

    IN reference (width): profiles; OUT bounds (width).
    """
    cdef const double* masses = &lanes.masses[lanes.engine.cell_starts[group], 0]
    cdef const double* gaps = &lanes.engine.gaps[lanes.engine.gap_starts[group]]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef int64_t own_starts[LANES]
    cdef double bound[LANES]
    cdef Py_ssize_t cell, lane
    reduce_profiles(reference, width, lanes.engine.required[group], n_cells, own_starts)
    for lane in range(width):
        bound[lane] = 0
    for cell in range(n_cells):
        for lane in range(width):
            bound[lane] += masses[cell * width + lane] * gaps[own_starts[lane] + cell]
    for lane in range(width):
        bounds[lane] = bound[lane]


cdef void bound_by_members(
    Lanes lanes, Py_ssize_t group, const int64_t* reference, double* bounds
) noexcept nogil:
    """Run `score_across_lanes` for the engine's index. IN reference (LANES); OUT bounds (LANES)."""
    if lanes.engine.index == GDI:
        score_across_lanes(lanes, group, reference, bounds, GDI)
    elif lanes.engine.index == MPWKL:
        score_across_lanes(lanes, group, reference, bounds, MPWKL)
    elif lanes.engine.index == MI:
        score_across_lanes(lanes, group, reference, bounds, MI)
    else:
        score_across_lanes(lanes, group, reference, bounds, PWKL)


cdef inline void score_across_lanes(
    Lanes lanes, Py_ssize_t group, const int64_t* reference, Output bounds, int index
) noexcept nogil:
    """Bound a small group by the best score of its members that are not GONE, in all lanes at once.

    IN reference (LANES): profiles; OUT bounds (LANES).
    Reads `closed`. It sums the terms themselves and not df and dg, which loses digits, so it adds a
    margin and is only a bound.
    """
    cdef double mass[LANES]
    cdef double f_sum[LANES]
    cdef double g_sum[LANES]
    cdef double fg_sum[LANES]
    cdef double remaining[LANES]
    cdef int64_t own_starts[LANES]
    cdef const double* masses = &lanes.masses[lanes.engine.cell_starts[group], 0]
    cdef const double* f = &lanes.engine.f_terms[0]
    cdef const double* g = &lanes.engine.g_terms[0]
    cdef const uint8_t* closed = &lanes.closed[0, 0]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t stride = lanes.engine.strides[group], start = lanes.engine.term_starts[group]
    cdef int64_t required = lanes.engine.required[group], target = lanes.engine.targets[group]
    cdef Py_ssize_t slot, cell, lane, own
    cdef double f_term, g_term, score
    cdef bint paired = index == GDI or index == MPWKL
    if not paired and target == GENERAL:
        reduce_profiles(reference, LANES, required, stride, own_starts)
    elif not paired:
        for lane in range(LANES):
            own_starts[lane] = stride & -<int64_t>((reference[lane] & required) == target)
    for lane in range(LANES):
        bounds[lane] = 0
    for slot in range(lanes.engine.member_starts[group], lanes.engine.member_starts[group + 1]):
        for lane in range(LANES):
            mass[lane] = f_sum[lane] = g_sum[lane] = fg_sum[lane] = 0
            remaining[lane] = ~closed[lane * lanes.engine.n_items + slot] & GONE
        for cell in range(max(n_cells, 1)):
            f_term, g_term = f[start + cell * stride], g[start + cell * stride]
            for lane in range(LANES):
                mass[lane] += masses[cell * LANES + lane]
                f_sum[lane] += masses[cell * LANES + lane] * f_term
                g_sum[lane] += masses[cell * LANES + lane] * g_term
                fg_sum[lane] += masses[cell * LANES + lane] * (f_term * g_term)
        for lane in range(LANES):
            own = start if paired else start + own_starts[lane]
            if not paired:
                f_sum[lane] -= mass[lane] * f[own]
                g_sum[lane] -= mass[lane] * g[own]
            score = score_from_means(
                lanes, index, own, f_sum[lane], g_sum[lane], fg_sum[lane]
            )
            score += 1e-13 * n_cells * (1 if paired else mass[lane])  # more than rounding can lose
            bounds[lane] = max(bounds[lane], score * remaining[lane])
        start += 1
