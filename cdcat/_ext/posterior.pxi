# The posterior: learning from answers, and summing the weights onto cells.
# `engine_twin.py` has the definitions.

cdef inline void begin_test(Lanes lanes, Py_ssize_t lane, uint64_t key) noexcept nogil:
    """Start a test in a lane: its weights become the prior.

    Resets `loans`, `key`, `step`, `n_updates`, `answered_item` and `earliest_stop`, but not
    `closed`. The masses are stale until the next `learn`.
    """
    cdef Py_ssize_t profile, width = lanes.width
    cdef double* weights = &lanes.work[0, lane]
    cdef const double* prior = &lanes.prior[0]
    for profile in range(lanes.engine.n_profiles):
        weights[profile * width] = prior[profile]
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
    """Sum the weights onto the cells, and forget the leaders, estimates and bounds."""
    if lanes.width == 1:
        sum_masses(lanes, 1)
    else:
        sum_masses(lanes, LANES)
    lanes.know_leaders = lanes.know_estimates = lanes.know_bounds = False


cdef inline void multiply_likelihoods(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Apply Bayes' rule in each lane: weight_c *= P(answer | profile c).

    Reads `answered_item`, `answer` and `total`, which must be that of the present weights: a total
    below 1 / RESCALE scales the lane up by RESCALE. Writes the weights, `n_updates` and `loans`,
    and clears `answered_item`. It must agree with `engine_twin.Tests.learn`.
    """
    cdef int64_t required[LANES]
    cdef int64_t target[LANES]
    cdef double missed[LANES]
    cdef double matched[LANES]
    cdef const double* likelihood
    cdef const int64_t* profiles = &lanes.engine.profiles[0]
    cdef double* weights = &lanes.work[0, 0]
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
            weights + profile * width, profiles[profile], required, target, missed, matched, width
        )
    for lane in range(width):
        lanes.n_updates[lane] += lanes.answered_item[lane] >= 0
        lanes.answered_item[lane] = -1
        if lanes.n_updates[lane] >= lanes.engine.safe_updates:
            settle_loans(lanes, lane)


cdef inline void multiply_two_level(
    Output weights,
    int64_t profile,
    const int64_t* required,
    const int64_t* target,
    Input missed,
    Input matched,
    Py_ssize_t width,
) noexcept nogil:
    """Multiply a profile's weights by `matched` if profile & required == target, else `missed`.

    IN required, target, missed, matched (width); IN and OUT weights (width).
    """
    cdef Py_ssize_t lane
    cdef double if_missed, if_matched
    for lane in range(width):
        if_missed, if_matched = missed[lane], matched[lane]
        weights[lane] *= if_matched if (profile & required[lane]) == target[lane] else if_missed


cdef void multiply_general(
    Lanes lanes, Py_ssize_t lane, int64_t required, const double* likelihood
) noexcept nogil:
    """Multiply one lane's weights by the likelihood of each profile's cell on a general item.

    IN likelihood (cells).
    The cells are found 64 at a time, so that they fit on the stack.
    """
    cdef int64_t cells[64]
    cdef const int64_t* profiles = &lanes.engine.profiles[0]
    cdef double* weights = &lanes.work[0, lane]
    cdef Py_ssize_t first = 0, size, offset, width = lanes.width
    while first < lanes.engine.n_profiles:
        size = min(64, lanes.engine.n_profiles - first)
        reduce_profiles(profiles + first, size, required, 1, cells)
        for offset in range(size):
            weights[(first + offset) * width] *= likelihood[cells[offset]]
        first += size


cdef void settle_loans(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Multiply a weight below TINY by LOAN, and take a loan back from one above TINY * LOAN.

    Writes the weights and `loans`. A profile's true weight is weight / LOAN^loans.
    """
    cdef Py_ssize_t profile
    for profile in range(lanes.engine.n_profiles):
        if lanes.work[profile, lane] < TINY:
            lanes.work[profile, lane] *= LOAN
            lanes.loans[profile, lane] += 1
        elif lanes.loans[profile, lane] and lanes.work[profile, lane] > TINY * LOAN:
            lanes.work[profile, lane] /= LOAN
            lanes.loans[profile, lane] -= 1


cdef inline void add(Output out, Input left, Input right, Py_ssize_t size) noexcept nogil:
    """out = left + right. IN left, right (size); OUT out (size)."""
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = left[i] + right[i]


cdef inline void multiply(Output out, Input factors, Py_ssize_t size) noexcept nogil:
    """out *= factors. IN factors (size); IN and OUT out (size)."""
    cdef Py_ssize_t i
    for i in range(size):
        out[i] *= factors[i]


cdef inline void sum_masses(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Carry out the plan: each mass is the sum of its profiles' weights, over the total.

    Reads the weights; writes the rest of `work`, and `total`. The sums must equal those of
    `engine_twin.run_plan` to the last bit.
    """
    cdef double* work = &lanes.work[0, 0]
    cdef const double* left
    cdef const double* right
    cdef double inverse[LANES]
    cdef const int32_t* operands
    cdef Py_ssize_t address, lane
    if not lanes.engine.singles.shape[0]:
        add_ranges(lanes, width)
    else:
        operands = &lanes.engine.singles[0, 0]
        for address in range(lanes.engine.zero + 1, lanes.engine.work_size):
            left, right = work + operands[0] * width, work + operands[1] * width
            # Not `add`: clang 14 takes its promise of no overlap to span this whole loop.
            for lane in range(width):
                work[address * width + lane] = left[lane] + right[lane]
            operands += 2
    for lane in range(width):
        lanes.total[lane] = lanes.work[lanes.engine.first_mastery + lanes.engine.n_attributes, lane]
        inverse[lane] = 1 / lanes.total[lane]
    for address in range(lanes.engine.first_mass, lanes.engine.work_size):
        multiply(work + address * width, inverse, width)


cdef inline void add_ranges(Lanes lanes, Py_ssize_t width) noexcept nogil:
    """Carry out a plan in its form `Plan.sums`, which adds whole ranges of `work` at a time."""
    cdef double* work = &lanes.work[0, 0]
    cdef const int32_t* sums = &lanes.engine.sums[0, 0]
    cdef const int32_t* pairs
    cdef Py_ssize_t _, out, left, right, length, i, low, high
    for _ in range(lanes.engine.sums.shape[0]):
        out, left, right, length = sums[0], sums[1], sums[2], sums[3]
        if sums[4] >= 0:
            pairs = &lanes.engine.pairs[sums[4], 0]
            for i in range(length):
                low, high = pairs[2 * i], pairs[2 * i + 1]
                low = left + low if (left | low) >= 0 else lanes.engine.zero
                high = right + high if (right | high) >= 0 else lanes.engine.zero
                add(work + (out + i) * width, work + low * width, work + high * width, width)
        elif length == 1:
            add(work + out * width, work + left * width, work + right * width, width)
        else:
            add(work + out * width, work + left * width, work + right * width, length * width)
        sums += 5
