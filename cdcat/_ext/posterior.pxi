# The posterior: learning from answers, summing it onto cells, and the estimates.

cdef inline void begin_test(Lanes lanes, Py_ssize_t lane, uint64_t key) noexcept nogil:
    cdef Py_ssize_t profile, width = lanes.width
    cdef double* posterior = &lanes.work[0, lane]
    cdef const double* prior = &lanes.prior[0]
    for profile in range(lanes.engine.n_profiles):
        posterior[profile * width] = prior[profile]
    if lanes.n_updates[lane] >= lanes.engine.safe_updates:
        for profile in range(lanes.engine.n_profiles):
            lanes.loans[profile, lane] = 0
    lanes.key[lane], lanes.step[lane], lanes.n_updates[lane] = key, 0, 0
    lanes.answered_item[lane], lanes.earliest_stop[lane] = -1, lanes.engine.min_items


cdef void learn(Lanes lanes) noexcept nogil:
    """Multiply each lane's posterior by the likelihood of its answer, and renew the masses."""
    if lanes.width == 1:
        multiply_likelihoods(lanes, 1)
    else:
        multiply_likelihoods(lanes, LANES)
    renew_masses(lanes)


cdef void renew_masses(Lanes lanes) noexcept nogil:
    """Sum the posterior onto the cells, and forget what was found from the old one."""
    if lanes.width == 1:
        sum_masses(lanes, 1)
    else:
        sum_masses(lanes, LANES)
    lanes.know_leaders = lanes.know_estimates = lanes.know_bounds = False


cdef inline void multiply_likelihoods(Lanes lanes, Py_ssize_t width) noexcept nogil:
    cdef int64_t required[LANES]
    cdef int64_t target[LANES]
    cdef double missed[LANES]
    cdef double matched[LANES]
    cdef const double* likelihood
    cdef const int64_t* profiles = &lanes.engine.profiles[0]
    cdef double* posterior = &lanes.work[0, 0]
    cdef Py_ssize_t lane, item, profile
    cdef double scale
    for lane in range(width):
        item = lanes.answered_item[lane]
        required[lane], target[lane], missed[lane], matched[lane] = 0, 0, 1, 1
        if item < 0:
            continue
        scale = RESCALE if lanes.total[lane] * RESCALE < 1 else 1
        likelihood = &lanes.engine.likelihoods[lanes.answer[lane], lanes.engine.items.offsets[item]]
        required[lane] = lanes.engine.items.required[item]
        target[lane] = lanes.engine.items.targets[item]
        if target[lane] == GENERAL:
            multiply_general(lanes, lane, required[lane], likelihood)
            missed[lane] = scale
        else:
            missed[lane], matched[lane] = likelihood[0] * scale, likelihood[1] * scale
    for profile in range(lanes.engine.n_profiles):
        multiply_two_level(
            posterior + profile * width, profiles[profile], required, target, missed, matched, width
        )
    for lane in range(width):
        lanes.n_updates[lane] += lanes.answered_item[lane] >= 0
        lanes.answered_item[lane] = -1
        if lanes.n_updates[lane] >= lanes.engine.safe_updates:
            settle_loans(lanes, lane)


cdef inline void multiply_two_level(
    Output posterior,
    int64_t profile,
    const int64_t* required,
    const int64_t* target,
    Input missed,
    Input matched,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t lane
    cdef double if_missed, if_matched
    for lane in range(width):
        if_missed, if_matched = missed[lane], matched[lane]
        posterior[lane] *= if_matched if (profile & required[lane]) == target[lane] else if_missed


cdef void multiply_general(
    Lanes lanes, Py_ssize_t lane, int64_t required, const double* likelihood
) noexcept nogil:
    cdef int64_t cells[64]
    cdef const int64_t* profiles = &lanes.engine.profiles[0]
    cdef double* posterior = &lanes.work[0, lane]
    cdef Py_ssize_t first = 0, size, offset, width = lanes.width
    while first < lanes.engine.n_profiles:
        size = min(64, lanes.engine.n_profiles - first)
        reduce_profiles(profiles + first, size, required, 1, cells)
        for offset in range(size):
            posterior[(first + offset) * width] *= likelihood[cells[offset]]
        first += size


cdef void settle_loans(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    cdef Py_ssize_t profile
    for profile in range(lanes.engine.n_profiles):
        if lanes.work[profile, lane] < TINY:
            lanes.work[profile, lane] *= LOAN
            lanes.loans[profile, lane] += 1
        elif lanes.loans[profile, lane] and lanes.work[profile, lane] > TINY * LOAN:
            lanes.work[profile, lane] /= LOAN
            lanes.loans[profile, lane] -= 1


cdef inline void add(Output out, Input left, Input right, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(size):
        out[place] = left[place] + right[place]


cdef inline void multiply(Output out, Input factors, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(size):
        out[place] *= factors[place]


cdef inline void sum_masses(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Carry out the plan, and normalise the masses."""
    cdef double* work = &lanes.work[0, 0]
    cdef const double* left
    cdef const double* right
    cdef double inverse[LANES]
    cdef const int32_t* places
    cdef Py_ssize_t row, lane
    if not lanes.engine.singles.shape[0]:
        add_rows(lanes, width)
    else:
        places = &lanes.engine.singles[0, 0]
        for row in range(lanes.engine.zero + 1, lanes.engine.work_size):
            left, right = work + places[0] * width, work + places[1] * width
            # Not `add`: clang 14 takes its promise of no overlap to span this whole loop.
            for lane in range(width):
                work[row * width + lane] = left[lane] + right[lane]
            places += 2
    for lane in range(width):
        lanes.total[lane] = lanes.work[lanes.engine.first_mastery + lanes.engine.n_attributes, lane]
        inverse[lane] = 1 / lanes.total[lane]
    for row in range(lanes.engine.first_mass, lanes.engine.work_size):
        multiply(work + row * width, inverse, width)


cdef inline void add_rows(Lanes lanes, Py_ssize_t width) noexcept nogil:
    cdef double* work = &lanes.work[0, 0]
    cdef const int32_t* sums = &lanes.engine.sums[0, 0]
    cdef const int32_t* pairs
    cdef Py_ssize_t _, out, left, right, length, row, low, high
    for _ in range(lanes.engine.sums.shape[0]):
        out, left, right, length = sums[0], sums[1], sums[2], sums[3]
        if sums[4] >= 0:
            pairs = &lanes.engine.pairs[sums[4], 0]
            for row in range(length):
                low, high = pairs[2 * row], pairs[2 * row + 1]
                low = left + low if (left | low) >= 0 else lanes.engine.zero
                high = right + high if (right | high) >= 0 else lanes.engine.zero
                add(work + (out + row) * width, work + low * width, work + high * width, width)
        elif length == 1:
            add(work + out * width, work + left * width, work + right * width, width)
        else:
            add(work + out * width, work + left * width, work + right * width, length * width)
        sums += 5


cdef void need_leaders(Lanes lanes) noexcept nogil:
    if not lanes.know_leaders:
        find_two_largest(
            &lanes.work[0, 0], lanes.engine.n_profiles, lanes.width, &lanes.leaders
        )
        lanes.know_leaders = True


cdef void need_estimates(Lanes lanes) noexcept nogil:
    if not lanes.know_estimates:
        if lanes.width == 1:
            find_estimates(lanes, 1)
        else:
            find_estimates(lanes, LANES)
        lanes.know_estimates = True


cdef void find_two_largest(
    const double* values, Py_ssize_t n_rows, Py_ssize_t width, Largest* found
) noexcept nogil:
    """Find each lane's two largest values, none negative, and the row of the first."""
    cdef Py_ssize_t lane
    if width > 1:
        scan_rows(values, n_rows, LANES, found)
    elif n_rows % (4 * LANES):
        scan_rows(values, n_rows, 1, found)
    else:  # scan one long column as if it were LANES, and merge them
        scan_rows(values, n_rows // LANES, LANES, found)
        found.place[0] *= LANES
        for lane in range(1, LANES):
            if found.top[lane] > found.top[0]:
                found.place[0] = found.place[lane] * LANES + lane
            found.second[0] = max(
                found.second[0], found.second[lane], min(found.top[0], found.top[lane])
            )
            found.top[0] = max(found.top[0], found.top[lane])


cdef inline void scan_rows(
    const double* values, Py_ssize_t n_rows, Py_ssize_t width, Largest* found
) noexcept nogil:
    cdef double top[LANES]
    cdef double second[LANES]
    cdef int64_t place[LANES]
    cdef Py_ssize_t row, lane
    cdef double value
    for lane in range(width):
        top[lane], second[lane], place[lane] = 0, 0, 0
    for row in range(n_rows):
        for lane in range(width):
            value = values[row * width + lane]
            place[lane] = max(place[lane], row & -<int64_t>(value > top[lane]))  # no branch
            second[lane] = max(second[lane], min(value, top[lane]))
            top[lane] = max(top[lane], value)
    for lane in range(width):
        found.top[lane], found.second[lane] = top[lane], second[lane]
        found.place[lane] = place[lane]


cdef inline void find_estimates(Lanes lanes, Py_ssize_t width) noexcept nogil:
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
    """Make each lane's estimate its largest value, or a draw among those that tie for it."""
    cdef double floor[LANES]
    cdef int64_t ahead[LANES]  # first the number of tied profiles, then how many to pass over
    cdef int64_t place[LANES]
    cdef Py_ssize_t profile, lane, n_tied_lanes = 0
    for lane in range(width):
        lanes.estimate[lane] = largest.place[lane]
        floor[lane], ahead[lane], place[lane] = tie_floor(largest.top[lane]), 0, 0
        n_tied_lanes += largest.second[lane] >= floor[lane]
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
            place[lane] += ahead[lane] >= 0
    for lane in range(width):
        lanes.estimate[lane] = place[lane]


cdef Py_ssize_t expected_profile(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return the place of the profile that masters each attribute more likely than not."""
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
    """Return the probability that the stopping rule compares with its threshold."""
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
    if (
        lanes.engine.stop != FIXED
        and lanes.step[lane] >= lanes.earliest_stop[lane]
        and certainty(lanes, lane) >= lanes.engine.threshold - SLACK
        and (
            lanes.engine.stop == ATTRIBUTE
            or lanes.leaders.second[lane] / lanes.total[lane] <= lanes.engine.runner_up + SLACK
        )
    ):
        return THRESHOLD
    return MAX_ITEMS if lanes.step[lane] >= lanes.engine.max_items else GOING
