# The selection indices, and bounds on them that let most items go unscored.

cdef inline const int64_t* references(Lanes lanes) noexcept nogil:
    """Return the place of the profile that each lane's terms are centred on.

    The KL indices are defined by the estimate. The others are centred on the leader, which keeps
    their digits when it holds nearly all the mass.
    """
    if lanes.engine.index == PWKL or lanes.engine.index == KL:
        need_estimates(lanes)
        return lanes.estimate
    need_leaders(lanes)
    return lanes.leader


cdef inline Py_ssize_t reference_cell(Lanes lanes, Py_ssize_t lane, Py_ssize_t group) noexcept nogil:
    return cell_of(
        lanes.engine.profiles[references(lanes)[lane]],
        lanes.engine.required[group],
        lanes.engine.targets[group],
    )


cdef double score_group(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, double floor, double* scores
) noexcept nogil:
    """Write the scores of a group's members, and return a number that none exceeds.

    A score under `floor` may be inexact. Up to TILE - 1 further places are overwritten.
    """
    cdef Py_ssize_t first_member = lanes.engine.member_starts[group]
    cdef Py_ssize_t member, n_members = lanes.engine.member_starts[group + 1] - first_member
    cdef int index = lanes.engine.index
    if index == RANDOM or index == CUSTOM:
        for member in range(n_members):
            scores[member] = (
                lanes.custom_scores[lanes.engine.members[first_member + member]]
                if index == CUSTOM else 1
            )
        return INFINITY
    # One copy of the loop per formula, each without the sums that it does not use.
    if index == GDI:
        return score_tiles(lanes, lane, group, n_members, floor, scores, GDI)
    if index == MPWKL:
        return score_tiles(lanes, lane, group, n_members, floor, scores, MPWKL)
    if index == MI:
        return score_tiles(lanes, lane, group, n_members, floor, scores, MI)
    return score_tiles(lanes, lane, group, n_members, floor, scores, PWKL)


cdef inline double score_tiles(
    Lanes lanes,
    Py_ssize_t lane,
    Py_ssize_t group,
    Py_ssize_t n_members,
    double floor,
    Output scores,
    int index,
) noexcept nogil:
    cdef double first_mean[TILE]
    cdef double second_mean[TILE]
    cdef double product_mean[TILE]
    cdef double highest[TILE]
    cdef Py_ssize_t start = lanes.engine.term_starts[group], stride = lanes.engine.strides[group]
    cdef const double* first = &lanes.engine.first[start]
    cdef const double* second = first if index == GDI else &lanes.engine.second[start]
    cdef const double* third = &lanes.engine.third[start]
    cdef const double* fourth = &lanes.engine.fourth[start]
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], lane]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t own = reference_cell(lanes, lane, group) * stride, width = lanes.width
    cdef Py_ssize_t tile = 0, cell, row, slot
    cdef double weight, first_gap, second_gap, score, shift, ceiling = 0
    for slot in range(TILE):
        highest[slot] = 0
    while tile < n_members:
        for slot in range(TILE):
            first_mean[slot] = second_mean[slot] = product_mean[slot] = 0
        for cell in range(n_cells):
            weight, row = weights[cell * width], cell * stride + tile
            for slot in range(TILE):
                first_gap = first[row + slot] - first[own + slot]
                second_gap = second[row + slot] - second[own + slot]
                first_mean[slot] += weight * first_gap
                second_mean[slot] += weight * second_gap
                product_mean[slot] += weight * first_gap * second_gap
        for slot in range(TILE):
            shift = first_mean[slot]
            if index == PWKL:
                score = -(third[own + slot] * shift + fourth[own + slot] * second_mean[slot])
            elif index == MI:
                score = second_mean[slot] - shift * third[own + slot]
                score -= least_divergence(first[own + slot], fourth[own + slot], shift)
            else:
                score = product_mean[slot] - shift * (shift if index == GDI else second_mean[slot])
            scores[tile + slot] = max(0.0, score)
            highest[slot] = max(highest[slot], score)
        if index == MI:  # logarithms are slow, so only the items still in the race get them
            for slot in range(min(TILE, n_members - tile)):
                if scores[tile + slot] >= floor:
                    score = second_mean[slot] - first_mean[slot] * third[own + slot]
                    score -= divergence(first[own + slot], fourth[own + slot], first_mean[slot])
                    scores[tile + slot] = max(0.0, score)
        tile, own = tile + TILE, own + TILE
    for slot in range(TILE):
        ceiling = max(ceiling, highest[slot])
    return ceiling


cdef inline double divergence(double success, double failure, double shift) noexcept nogil:
    """Return KL(success + shift || success)."""
    return (success + shift) * log1p(shift / success) + (failure - shift) * log1p(-shift / failure)


cdef inline double least_divergence(double success, double failure, double shift) noexcept nogil:
    """Bound `divergence` from below, by the inequality behind Bernstein's."""
    return 4.5 * shift * shift / ((3 * success + shift) * (3 * failure - shift))


cdef inline void need_bounds(Lanes lanes) noexcept nogil:
    if not lanes.know_bounds:
        if lanes.width == 1:
            find_bounds(lanes, 1)
        else:
            find_bounds(lanes, LANES)
        lanes.know_bounds = True


cdef inline void find_bounds(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Bound the scores in each group, and note each lane's two highest bounds."""
    cdef int64_t reference[LANES]
    cdef int64_t place[LANES]
    cdef double top[LANES]
    cdef double second[LANES]
    cdef double* bounds
    cdef Py_ssize_t group, lane
    cdef bint paired = lanes.engine.index == GDI or lanes.engine.index == MPWKL
    for lane in range(width):
        reference[lane] = 0 if paired else lanes.engine.profiles[references(lanes)[lane]]
    for group in range(lanes.engine.n_groups):
        bounds = &lanes.bounds[group, 0]
        if group < lanes.engine.n_two_level:
            bound_two_level(lanes, group, paired, reference, bounds, width)
        elif lanes.engine.gap_starts[group] < 0:
            for lane in range(width):
                bounds[lane] = INFINITY
        elif paired:
            bound_by_pairs(lanes, group, bounds, width)
        else:
            bound_by_reference(lanes, group, reference, bounds, width)
    for lane in range(width):
        top[lane], second[lane], place[lane] = 0, 0, 0
    for group in range(lanes.engine.n_groups):
        bounds = &lanes.bounds[group, 0]
        for lane in range(width):
            place[lane] = choose_int(bounds[lane] > top[lane], group, place[lane])
            second[lane] = max(second[lane], min(bounds[lane], top[lane]))
            top[lane] = max(top[lane], bounds[lane])
    for lane in range(width):
        lanes.most_promising[lane], lanes.next_bound[lane] = place[lane], second[lane]


cdef inline void bound_two_level(
    Lanes lanes,
    Py_ssize_t group,
    bint paired,
    const int64_t* reference,
    Output bounds,
    Py_ssize_t width,
) noexcept nogil:
    cdef const double* weights = &lanes.weights[2 * group, 0]
    cdef double from_missed = lanes.engine.gains[0, lanes.engine.member_starts[group]]
    cdef double from_matched = lanes.engine.gains[1, lanes.engine.member_starts[group]]
    cdef int64_t required = lanes.engine.required[group], target = lanes.engine.targets[group]
    cdef Py_ssize_t lane
    cdef double if_missed, if_matched
    if paired:
        for lane in range(width):
            bounds[lane] = weights[lane] * weights[width + lane] * from_missed
    else:
        for lane in range(width):
            if_missed, if_matched = weights[width + lane] * from_missed, weights[lane] * from_matched
            bounds[lane] = if_matched if (reference[lane] & required) == target else if_missed


cdef inline void bound_by_pairs(
    Lanes lanes, Py_ssize_t group, Output bounds, Py_ssize_t width
) noexcept nogil:
    """GDI and MPWKL sum a gain over each pair of cells; take the group's best for every pair."""
    cdef double partial[LANES]
    cdef double bound[LANES]
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], 0]
    cdef const double* gaps = &lanes.engine.gaps[lanes.engine.gap_starts[group]]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t cell, other, lane
    for lane in range(width):
        bound[lane] = 0
    for cell in range(1, n_cells):
        for lane in range(width):
            partial[lane] = 0
        for other in range(cell):
            for lane in range(width):
                partial[lane] += weights[other * width + lane] * gaps[cell * n_cells + other]
        for lane in range(width):
            bound[lane] += weights[cell * width + lane] * partial[lane]
    for lane in range(width):
        bounds[lane] = bound[lane]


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
    for lane in range(width):
        rows[lane] = n_cells * cell_of(reference[lane], lanes.engine.required[group], GENERAL)
        bound[lane] = 0
    for cell in range(n_cells):
        for lane in range(width):
            bound[lane] += weights[cell * width + lane] * gaps[rows[lane] + cell]
    for lane in range(width):
        bounds[lane] = bound[lane]
