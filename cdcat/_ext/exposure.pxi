# The exposure methods, and the counts that some of them keep.

cdef double progress(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return how far the test has come, from 0 to 1: by length or by certainty, if that is ahead."""
    cdef double share = <double>lanes.step[lane] / lanes.engine.max_items
    cdef double flat = 0.5 if lanes.engine.stop == ATTRIBUTE else 1.0 / lanes.engine.n_profiles
    if lanes.engine.stop != FIXED and lanes.engine.threshold > flat:
        share = max(share, (certainty(lanes, lane) - flat) / (lanes.engine.threshold - flat))
    return 1 if share > 1 - TIE else share


cdef double apply_method(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Rework the candidates' scores; return the floor that an item must reach to be drawn."""
    cdef int pick = lanes.engine.pick
    cdef double best, spread
    if pick == UNIFORM:
        return -INFINITY
    if pick == TOP_N:
        return tie_floor(nth_largest(lanes))
    if pick == INTERVAL:
        best = extreme(lanes, 1)
        spread = (best - extreme(lanes, -1)) * pow(1 - progress(lanes, lane), lanes.engine.beta)
        return tie_floor(best) - spread * (1 + TIE)
    if pick == PROGRESSIVE or pick == RESTRICTED:
        blend_with_noise(lanes, lane)
    elif pick == PRICED:
        charge_prices(lanes, lane)
    return tie_floor(extreme(lanes, 1))


cdef double nth_largest(Lanes lanes) noexcept nogil:
    cdef double* largest = &lanes.largest[0]
    cdef Py_ssize_t candidate, place, last = min(lanes.engine.n_best, lanes.n_candidates) - 1
    for place in range(last + 1):
        largest[place] = -INFINITY
    for candidate in range(lanes.n_candidates):
        if lanes.scores[candidate] > largest[last]:
            place = last
            while place and largest[place - 1] < lanes.scores[candidate]:
                largest[place] = largest[place - 1]
                place -= 1
            largest[place] = lanes.scores[candidate]
    return largest[last]


cdef void blend_with_noise(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    cdef Output scores = &lanes.scores[0]
    cdef const int64_t* candidates = &lanes.candidates[0]
    cdef const int64_t* given
    cdef double share = progress(lanes, lane), per_count
    cdef double noise = (1 - share) * extreme(lanes, 1), weight = lanes.engine.beta * share
    cdef uint64_t key = lanes.key[lane], step = lanes.step[lane]
    cdef Py_ssize_t place
    for place in range(lanes.n_candidates):
        scores[place] = noise * uniform(key, NOISE, step, candidates[place]) + weight * scores[place]
    if lanes.engine.pick == RESTRICTED:
        given, per_count = &lanes.given[0], 1 / (lanes.engine.cap * lanes.totals[EXAMINEES])
        for place in range(lanes.n_candidates):
            scores[place] *= 1 - given[candidates[place]] * per_count


cdef void charge_prices(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    cdef Output scores = &lanes.scores[0]
    cdef const int64_t* candidates = &lanes.candidates[0]
    cdef const int64_t* given = &lanes.given[0]
    cdef double worth, price = lanes.totals[PRICE] / (lanes.totals[EXAMINEES] + WARM_UP)
    cdef Py_ssize_t place
    need_leaders(lanes)
    worth = exp(DISCOUNT * (progress(lanes, lane) - 1))
    worth /= sqrt(sqrt(max(lanes.runner_up[lane] / lanes.top[lane], TINY)))
    for place in range(lanes.n_candidates):
        scores[place] = worth * scores[place] - price * given[candidates[place]]


cdef void adjust_price(Lanes lanes, double count) noexcept nogil:
    """Raise the price after an item that many others have seen, and lower it after a fresh one."""
    cdef double others = lanes.totals[EXAMINEES] - 1, n_given = lanes.totals[ITEMS_GIVEN]
    cdef double length, even, goal, overlap, miss, change
    if others < 1:
        return
    length = lanes.engine.max_items if lanes.engine.stop == FIXED else max(1.0, n_given / others)
    even = min(1.0, length / lanes.engine.n_items)
    goal = lanes.engine.goal if lanes.engine.goal else min(2 * even, (1 + even) / 2)
    overlap = 2 * lanes.totals[SHARED_PAIRS] / (n_given * others)
    miss = count / others - goal + 2 * (overlap - goal)
    miss /= max(min(goal - even, 1 - goal), 0.05 * goal)
    change = PRICE_GAIN * miss / (length * sqrt(others + WARM_UP))
    lanes.totals[PRICE] *= 1 + change if change > 0 else 1 / (1 - change)
    lanes.totals[PRICE] = min(max(lanes.totals[PRICE], LEAST_PRICE), MOST_PRICE)


cdef void close_exposed(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Close the items at the cap, and those that Sympson-Hetter rejects for this examinee."""
    cdef uint8_t* closed = &lanes.closed[lane, 0]
    cdef const int64_t* given = &lanes.given[0]
    cdef const double* demand = &lanes.demand[0]
    cdef int64_t limit = <int64_t>ceil(lanes.engine.cap * lanes.totals[EXAMINEES] - TIE)
    cdef double allowed = lanes.engine.accept_rate * lanes.totals[EXAMINEES]
    cdef uint64_t key = lanes.key[lane]
    cdef Py_ssize_t item, n_items = lanes.engine.n_items
    if lanes.engine.cap:
        for item in range(n_items):
            closed[item] = (closed[item] & ~CAPPED) | CAPPED * (given[item] >= limit)
    if lanes.engine.accept_rate:
        for item in range(n_items):
            closed[item] = (closed[item] & ~REJECTED) | REJECTED * (
                uniform(key, ACCEPT, 0, item) * demand[item] >= allowed
            )


cdef void count_item(Lanes lanes, Py_ssize_t item) noexcept nogil:
    cdef double allowed = lanes.engine.accept_rate * lanes.totals[EXAMINEES]
    lanes.totals[ITEMS_GIVEN] += 1
    lanes.totals[SHARED_PAIRS] += lanes.given[item]
    lanes.totals[DEAD_ENDS] += lanes.dead_end
    if lanes.engine.pick == PRICED:
        adjust_price(lanes, lanes.given[item])
    if allowed:
        # An item accepted with chance k stands for 1 / k selections.
        lanes.demand[item] += max(1.0, lanes.demand[item] / allowed)
        lanes.demand[item] = min(lanes.demand[item], 2 * lanes.totals[EXAMINEES])
    lanes.given[item] += 1
