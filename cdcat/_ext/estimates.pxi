# What a posterior says: its leaders, the estimate, and whether the test may stop.
# `_design/estimators.py` and `_design/stopping.py` have the definitions.

cdef void need_leaders(Lanes lanes) noexcept nogil:
    """Write the two largest weights of each lane to `leaders`, unless they are known."""
    if not lanes.know_leaders:
        find_two_largest(
            &lanes.work[0, 0], lanes.engine.n_profiles, lanes.width, &lanes.leaders
        )
        lanes.know_leaders = True


cdef void need_estimates(Lanes lanes) noexcept nogil:
    """Write each lane's `estimate`, unless they are known."""
    if not lanes.know_estimates:
        if lanes.width == 1:
            find_estimates(lanes, 1)
        else:
            find_estimates(lanes, LANES)
        lanes.know_estimates = True


cdef void find_two_largest(
    const double* values, Py_ssize_t n_rows, Py_ssize_t width, Largest* found
) noexcept nogil:
    """Find each lane's two largest values, and the row of the top one.

    IN values (n_rows, width), none negative; OUT found.
    `width` is 1 or LANES.
    """
    cdef Py_ssize_t lane
    if width > 1:
        scan_rows(values, n_rows, LANES, found)
    elif n_rows % (4 * LANES):
        scan_rows(values, n_rows, 1, found)
    else:  # scan one long column as if it were LANES, and merge them
        scan_rows(values, n_rows // LANES, LANES, found)
        found.position[0] *= LANES
        for lane in range(1, LANES):
            if found.top[lane] > found.top[0]:
                found.position[0] = found.position[lane] * LANES + lane
            found.runner_up[0] = max(
                found.runner_up[0], found.runner_up[lane], min(found.top[0], found.top[lane])
            )
            found.top[0] = max(found.top[0], found.top[lane])


cdef inline void scan_rows(
    const double* values, Py_ssize_t n_rows, Py_ssize_t width, Largest* found
) noexcept nogil:
    """The loop of `find_two_largest`. IN values (n_rows, width); OUT found."""
    cdef double top[LANES]
    cdef double runner_up[LANES]
    cdef int64_t position[LANES]
    cdef Py_ssize_t row, lane
    cdef double value
    for lane in range(width):
        top[lane], runner_up[lane], position[lane] = 0, 0, 0
    for row in range(n_rows):
        for lane in range(width):
            value = values[row * width + lane]
            position[lane] = max(position[lane], row & -<int64_t>(value > top[lane]))  # no branch
            runner_up[lane] = max(runner_up[lane], min(value, top[lane]))
            top[lane] = max(top[lane], value)
    for lane in range(width):
        found.top[lane], found.runner_up[lane] = top[lane], runner_up[lane]
        found.position[lane] = position[lane]


cdef inline void find_estimates(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Write `estimate`: the largest weight for MAP, or weight / prior for MLE.

    MAP also writes `leaders`, and MLE writes `likelihood`. EAP takes `expected_profile`.
    """
    cdef Largest likeliest
    cdef Py_ssize_t lane, profile
    if lanes.engine.estimator == EAP:
        for lane in range(width):
            lanes.estimate[lane] = expected_profile(lanes, lane)
    elif lanes.engine.estimator == MLE:
        for profile in range(lanes.engine.n_profiles):
            for lane in range(width):
                lanes.likelihood[profile, lane] = lanes.work[profile, lane] / lanes.prior[profile]
        find_two_largest(&lanes.likelihood[0, 0], lanes.engine.n_profiles, width, &likeliest)
        draw_among_largest(lanes, &lanes.likelihood[0, 0], &likeliest, width)
    else:
        need_leaders(lanes)
        draw_among_largest(lanes, &lanes.work[0, 0], &lanes.leaders, width)


cdef inline void draw_among_largest(
    Lanes lanes, const double* values, const Largest* largest, Py_ssize_t width
) noexcept nogil:
    """Write `estimate`: the position of each lane's largest value, drawn among those that tie.

    IN values (profiles, width), and largest, which `find_two_largest` found in them.
    It must agree with `estimators._drawn_among_largest`.
    """
    cdef double floor[LANES]
    cdef int64_t ahead[LANES]  # first the number of tied profiles, then how many to pass over
    cdef int64_t position[LANES]
    cdef Py_ssize_t profile, lane, n_tied_lanes = 0
    for lane in range(width):
        lanes.estimate[lane] = largest.position[lane]
        floor[lane], ahead[lane], position[lane] = tie_floor(largest.top[lane]), 0, 0
        n_tied_lanes += largest.runner_up[lane] >= floor[lane]
    if not n_tied_lanes:
        return
    for profile in range(lanes.engine.n_profiles):
        for lane in range(width):
            ahead[lane] += values[profile * width + lane] >= floor[lane]
    for lane in range(width):
        ahead[lane] = <int64_t>(
            ahead[lane] * uniform(lanes.key[lane], ESTIMATE, lanes.step[lane], 0)
        )
    for profile in range(lanes.engine.n_profiles):
        for lane in range(width):
            ahead[lane] -= values[profile * width + lane] >= floor[lane]
            position[lane] += ahead[lane] >= 0
    for lane in range(width):
        lanes.estimate[lane] = position[lane]


cdef Py_ssize_t expected_profile(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return the position of the profile that masters each attribute more likely than not.

    Reads the mastery. It must agree with `EAP.estimate`.
    """
    cdef int64_t mask = 0
    cdef Py_ssize_t attribute, middle, low = 0, high = lanes.engine.n_profiles - 1
    for attribute in range(lanes.engine.n_attributes):
        mask = 2 * mask + (lanes.work[lanes.engine.first_mastery + attribute, lane] > 0.5 + TIE)
    while low < high:
        middle = (low + high) // 2
        if lanes.engine.profiles[middle] < mask:
            low = middle + 1
        else:
            high = middle
    return low


cdef double certainty(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return the probability that the stopping rule compares with its threshold.

    That is the largest posterior for PROFILE, which calls `need_leaders`. For ATTRIBUTE it is the
    least max(m, 1 - m) over the mastery m, as `stopping.least_certainty`.
    """
    cdef double mastery, least = 1
    cdef Py_ssize_t attribute
    if lanes.engine.stop == PROFILE:
        need_leaders(lanes)
        return lanes.leaders.top[lane] / lanes.total[lane]
    for attribute in range(lanes.engine.n_attributes):
        mastery = lanes.work[lanes.engine.first_mastery + attribute, lane]
        least = min(least, max(mastery, 1 - mastery))
    return least


cdef inline int stop_reason(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return THRESHOLD, MAX_ITEMS or GOING, as `Stepper.stop_reasons` does without constraints.

    Reads `earliest_stop`, `total`, and the `leaders` that `certainty` has just found.
    """
    if (
        lanes.engine.stop != FIXED
        and lanes.step[lane] >= lanes.earliest_stop[lane]
        and certainty(lanes, lane) >= lanes.engine.threshold - SLACK
        and (
            lanes.engine.stop == ATTRIBUTE
            or lanes.leaders.runner_up[lane] / lanes.total[lane] <= lanes.engine.runner_up + SLACK
        )
    ):
        return THRESHOLD
    return MAX_ITEMS if lanes.step[lane] >= lanes.engine.max_items else GOING
