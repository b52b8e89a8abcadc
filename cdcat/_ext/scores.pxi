# The selection indices.

cdef inline const int64_t* references(Lanes lanes) noexcept nogil:
    """Return the place of the profile that each lane's terms are centred on.

    The KL indices are defined by the estimate. The others are centred on the leader, which keeps
    their digits when it holds nearly all the mass.
    """
    if lanes.engine.index == PWKL or lanes.engine.index == KL:
        if not lanes.know_estimates:
            need_estimates(lanes)
        return lanes.estimate
    if not lanes.know_leaders:
        need_leaders(lanes)
    return lanes.leaders.place


cdef inline Py_ssize_t reference_cell(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group
) noexcept nogil:
    return cell_of(
        lanes.engine.profiles[references(lanes)[lane]],
        lanes.engine.required[group],
        lanes.engine.targets[group],
    )


cdef inline bint is_two_level(Lanes lanes, Py_ssize_t group) noexcept nogil:
    """Whether a group's scores are one weight times fixed gains."""
    return group < lanes.engine.n_two_level and lanes.engine.index != MI


cdef inline double two_level_weight(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, Py_ssize_t* side
) noexcept nogil:
    """Return that weight, and say which side's gains it multiplies."""
    if lanes.engine.index == GDI or lanes.engine.index == MPWKL:
        return lanes.weights[2 * group, lane] * lanes.weights[2 * group + 1, lane]
    side[0] = reference_cell(lanes, lane, group)
    return lanes.weights[2 * group + 1 - side[0], lane]


cdef inline void write_scores(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, Output scores
) noexcept nogil:
    """Write the exact scores of a group's members, and junk in up to TILE - 1 further places."""
    cdef Py_ssize_t member, tile, side = 0, first = lanes.engine.member_starts[group]
    cdef Py_ssize_t n_members = lanes.engine.member_starts[group + 1] - first
    cdef const double* gains
    cdef double weight
    if lanes.engine.index == RANDOM:
        for member in range(n_members):
            scores[member] = 1
    elif lanes.engine.index == CUSTOM:
        for member in range(n_members):
            scores[member] = lanes.custom_scores[lanes.engine.members[first + member]]
    elif is_two_level(lanes, group):
        weight = two_level_weight(lanes, lane, group, &side)
        gains = &lanes.engine.gains[side, first]
        for tile in range((n_members + TILE - 1) // TILE):
            scale(scores + tile * TILE, gains + tile * TILE, weight)
    else:
        score_group(lanes, lane, group, scores)
        if lanes.engine.index == MI:
            for member in range(n_members):
                scores[member] = exact_information(lanes, member, scores[member])


cdef inline void scale(Output out, Input values, double factor) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(TILE):
        out[place] = factor * values[place]


cdef inline void score_group(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, double* scores
) noexcept nogil:
    """Score a group from its cells.

    MI's logarithms are slow, so it gets a close upper bound here, for `exact_information` to mend.
    """
    # One copy of the loop per formula, each without the sums that it does not use.
    if lanes.engine.index == GDI:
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
    """Average each term's gap from its value at the reference, for TILE items at a time."""
    cdef double first_mean[TILE]
    cdef double second_mean[TILE]
    cdef double product_mean[TILE]
    cdef Py_ssize_t start = lanes.engine.term_starts[group], stride = lanes.engine.strides[group]
    cdef Py_ssize_t n_cells = lanes.engine.cell_starts[group + 1] - lanes.engine.cell_starts[group]
    cdef Py_ssize_t own = start + reference_cell(lanes, lane, group) * stride, width = lanes.width
    cdef const double* first = &lanes.engine.first[0]
    cdef const double* second = first if index == GDI else &lanes.engine.second[0]
    cdef const double* weights = &lanes.weights[lanes.engine.cell_starts[group], lane]
    cdef Output shifts = &lanes.shifts[0]
    cdef Py_ssize_t tile = 0, pair, row, item
    cdef double even, odd, first_even, first_odd, second_even, second_odd
    lanes.reference_terms = own
    while tile < stride:
        for item in range(TILE):
            first_mean[item] = second_mean[item] = product_mean[item] = 0
        # Two cells a turn halve the wait for each running sum; `max` lets those stay in registers.
        for pair in range(max(n_cells >> 1, 1)):
            even, odd = weights[2 * pair * width], weights[(2 * pair + 1) * width]
            row = start + 2 * pair * stride + tile
            for item in range(TILE):
                first_even = even * (first[row + item] - first[own + item])
                first_odd = odd * (first[row + stride + item] - first[own + item])
                second_even = second[row + item] - second[own + item]
                second_odd = second[row + stride + item] - second[own + item]
                first_mean[item] += first_even + first_odd
                second_mean[item] += even * second_even + odd * second_odd
                product_mean[item] += first_even * second_even + first_odd * second_odd
        for item in range(TILE):
            scores[tile + item] = score_from_means(
                lanes, index, own + item, first_mean[item], second_mean[item], product_mean[item]
            )
            if index == MI:
                shifts[tile + item] = first_mean[item]
        tile, own = tile + TILE, own + TILE


cdef inline double score_from_means(
    Lanes lanes, int index, Py_ssize_t own, double first, double second, double product
) noexcept nogil:
    """Finish an index from the mean gaps of its terms, whose reference values stand at `own`."""
    cdef double score
    if index == PWKL:
        score = -(lanes.engine.third[own] * first + lanes.engine.fourth[own] * second)
    elif index == MI:
        score = second - first * lanes.engine.third[own]
        score -= least_divergence(lanes.engine.first[own], lanes.engine.fourth[own], first)
    else:
        score = product - first * (first if index == GDI else second)
    return max(0.0, score)


cdef inline double least_divergence(double success, double failure, double shift) noexcept nogil:
    """Bound KL(success + shift || success) from below.

    It is shift^2 times the integral of (1 - t) / variance(success + t shift) from 0 to 1, which
    the two-point Gauss rule underestimates. The rule's nodes are (4 -+ 6^0.5) / 10, and its weights
    (9 +- 6^0.5) / 36.
    """
    cdef double near = 0.15505102572168217 * shift, far = 0.6449489742783178 * shift
    near, far = (success + near) * (failure - near), (success + far) * (failure - far)
    return shift * shift * (0.3180413817439772 * far + 0.18195861825602283 * near) / (near * far)


cdef double exact_information(Lanes lanes, Py_ssize_t member, double bound) noexcept nogil:
    """Return the MI of a member of the group that was scored last."""
    cdef double success = lanes.engine.first[lanes.reference_terms + member]
    cdef double failure = lanes.engine.fourth[lanes.reference_terms + member]
    cdef double shift = lanes.shifts[member]
    cdef double divergence = (
        (success + shift) * log1p(shift / success) + (failure - shift) * log1p(-shift / failure)
    )
    return max(0.0, bound - max(0.0, divergence - least_divergence(success, failure, shift)))
