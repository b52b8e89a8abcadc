# Upper bounds on each group's scores, found for all lanes at once, so that most go unscored.

cdef void renew_bounds(Lanes lanes) noexcept nogil:
    if lanes.width == 1:
        find_bounds(lanes, 1)
    else:
        find_bounds(lanes, LANES)
    lanes.know_bounds = True


cdef inline void find_bounds(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Bound the scores in each group, and note each lane's two highest bounds."""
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
            if width == 1:  # alone, a lane would only score the items twice
                bounds[0] = HUGE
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
        lanes.best_bounds.second[lane] = max(lanes.best_bounds.second[lane], others[lane])


cdef inline void bound_two_level(
    Lanes lanes,
    Py_ssize_t group,
    bint paired,
    const int64_t* reference,
    Output bounds,
    Py_ssize_t width,
) noexcept nogil:
    cdef const double* weights = &lanes.weights[2 * group, 0]
    cdef double from_missed = lanes.engine.ranked_gains[0, lanes.engine.member_starts[group]]
    cdef double from_matched = lanes.engine.ranked_gains[1, lanes.engine.member_starts[group]]
    cdef int64_t required = lanes.engine.required[group], target = lanes.engine.targets[group]
    cdef Py_ssize_t lane
    cdef double if_missed, if_matched
    if paired:
        for lane in range(width):
            bounds[lane] = weights[lane] * weights[width + lane] * from_missed
    else:
        for lane in range(width):
            if_missed = weights[width + lane] * from_missed
            if_matched = weights[lane] * from_matched
            bounds[lane] = if_matched if (reference[lane] & required) == target else if_missed


cdef inline void bound_by_pairs(
    Lanes lanes, Py_ssize_t group, Output bounds, Py_ssize_t width
) noexcept nogil:
    """GDI and MPWKL sum a gain over each pair of cells; take the group's best for every pair."""
    cdef double even[LANES]
    cdef double odd[LANES]
    cdef double bound[LANES]
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], 0]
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
                even[lane] += weights[other * width + lane] * gaps[cell * n_cells + other]
                odd[lane] += weights[other * width + lane] * gaps[(cell + 1) * n_cells + other]
        for lane in range(width):
            bound[lane] += weights[cell * width + lane] * even[lane]
            bound[lane] += weights[(cell + 1) * width + lane] * odd[lane]
    for lane in range(width):
        bounds[lane] = bound[lane]


cdef inline void bound_by_flatness(
    Lanes lanes, Py_ssize_t group, Output bounds, Py_ssize_t width
) noexcept nogil:
    """GDI is at most the largest mass times an item's sum of squares, which is tight early on."""
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], 0]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef double heaviest[LANES]
    cdef Py_ssize_t cell, lane
    for lane in range(width):
        heaviest[lane] = 0
    for cell in range(max(n_cells, 1)):
        for lane in range(width):
            heaviest[lane] = max(heaviest[lane], weights[cell * width + lane])
    for lane in range(width):
        bounds[lane] = min(bounds[lane], heaviest[lane] * lanes.engine.sums_of_squares[group])


cdef inline void bound_by_reference(
    Lanes lanes, Py_ssize_t group, const int64_t* reference, Output bounds, Py_ssize_t width
) noexcept nogil:
    """The other indices sum a gain from the reference to each cell; take the group's best."""
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], 0]
    cdef const double* gaps = &lanes.engine.gaps[lanes.engine.gap_starts[group]]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef int64_t rows[LANES]
    cdef double bound[LANES]
    cdef Py_ssize_t cell, lane
    reduce_profiles(reference, width, lanes.engine.required[group], n_cells, rows)
    for lane in range(width):
        bound[lane] = 0
    for cell in range(n_cells):
        for lane in range(width):
            bound[lane] += weights[cell * width + lane] * gaps[rows[lane] + cell]
    for lane in range(width):
        bounds[lane] = bound[lane]


cdef void bound_by_members(
    Lanes lanes, Py_ssize_t group, const int64_t* reference, double* bounds
) noexcept nogil:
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
    """Score a few items for all lanes at once. Uncentred sums lose digits, so this only bounds."""
    cdef double mass[LANES]
    cdef double first_sum[LANES]
    cdef double second_sum[LANES]
    cdef double product_sum[LANES]
    cdef double remaining[LANES]
    cdef int64_t rows[LANES]
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], 0]
    cdef const double* first = &lanes.engine.first[0]
    cdef const double* second = &lanes.engine.second[0]
    cdef const uint8_t* closed = &lanes.closed[0, 0]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t stride = lanes.engine.strides[group], start = lanes.engine.term_starts[group]
    cdef int64_t required = lanes.engine.required[group], target = lanes.engine.targets[group]
    cdef Py_ssize_t slot, cell, lane, own
    cdef double first_term, second_term, score
    cdef bint paired = index == GDI or index == MPWKL
    if not paired and target == GENERAL:
        reduce_profiles(reference, LANES, required, stride, rows)
    elif not paired:
        for lane in range(LANES):
            rows[lane] = stride & -<int64_t>((reference[lane] & required) == target)
    for lane in range(LANES):
        bounds[lane] = 0
    for slot in range(lanes.engine.member_starts[group], lanes.engine.member_starts[group + 1]):
        for lane in range(LANES):
            mass[lane] = first_sum[lane] = second_sum[lane] = product_sum[lane] = 0
            remaining[lane] = ~closed[lane * lanes.engine.n_items + slot] & GONE
        for cell in range(max(n_cells, 1)):
            first_term, second_term = first[start + cell * stride], second[start + cell * stride]
            for lane in range(LANES):
                mass[lane] += weights[cell * LANES + lane]
                first_sum[lane] += weights[cell * LANES + lane] * first_term
                second_sum[lane] += weights[cell * LANES + lane] * second_term
                product_sum[lane] += weights[cell * LANES + lane] * (first_term * second_term)
        for lane in range(LANES):
            own = start if paired else start + rows[lane]
            if not paired:
                first_sum[lane] -= mass[lane] * first[own]
                second_sum[lane] -= mass[lane] * second[own]
            score = score_from_means(
                lanes, index, own, first_sum[lane], second_sum[lane], product_sum[lane]
            )
            score += 1e-13 * n_cells * (1 if paired else mass[lane])  # more than rounding can lose
            bounds[lane] = max(bounds[lane], score * remaining[lane])
        start += 1
