# The exposure methods, and the counts that some of them keep.

cdef double progress(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return how far the test has come, from 0 to 1: by length, or by certainty if ahead."""
    cdef double share = <double>lanes.step[lane] / lanes.engine.max_items
    cdef double flat = 0.5 if lanes.engine.stop == ATTRIBUTE else 1.0 / lanes.engine.n_profiles
    if lanes.engine.stop != FIXED and lanes.engine.threshold > flat:
        share = max(share, (certainty(lanes, lane) - flat) / (lanes.engine.threshold - flat))
    return 1 if share > 1 - TIE else share


cdef inline double apply_method(Lanes lanes, Py_ssize_t lane, double best) noexcept nogil:
    """Rework the candidates' scores; return the floor that an item must reach to be drawn."""
    cdef int pick = lanes.engine.pick
    cdef double spread, floor = LEAST_OPEN
    cdef Py_ssize_t place
    if pick == UNIFORM:
        return 0
    if pick == BEST:
        forget_largest(lanes)
        for place in range(lanes.n_candidates):
            if lanes.scores[place] > floor:
                floor = note_score(lanes, lanes.scores[place])
        return floor
    if pick == INTERVAL:
        spread = best - worst_open_score(lanes)
        spread *= pow(1 - progress(lanes, lane), lanes.engine.beta)
        return tie_floor(best) - spread * (1 + TIE)
    if pick == PRICED:
        charge_prices(lanes, lane)
    else:
        blend_with_noise(lanes, lane, best)
    return tie_floor(best_score(lanes))


# The next two see the whole bank or one group, so their candidates are consecutive slots.

cdef void blend_with_noise(Lanes lanes, Py_ssize_t lane, double best) noexcept nogil:
    cdef Output scores = &lanes.scores[0]
    cdef Py_ssize_t place, first = lanes.candidates[0]
    cdef Input seen = &lanes.seen[first]
    cdef double share = progress(lanes, lane), per_count = 0, blend
    cdef double noise = (1 - share) * best, weight = lanes.engine.beta * share
    cdef uint64_t key = lanes.key[lane], step = lanes.step[lane]
    if lanes.engine.pick == RESTRICTED:
        per_count = 1 / (lanes.engine.cap * lanes.totals[EXAMINEES])
    for place in range(lanes.n_candidates):
        blend = noise * uniform(key, NOISE, step, first + place) + weight * max(scores[place], 0.0)
        scores[place] = blend * (1 - seen[place] * per_count) + min(scores[place], 0.0)


cdef void charge_prices(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    cdef Output scores = &lanes.scores[0]
    cdef Input seen = &lanes.seen[lanes.candidates[0]]
    cdef double worth, net, price = lanes.totals[PRICE] / (whole_tests(lanes) + 1 + WARM_UP)
    cdef Py_ssize_t place
    need_leaders(lanes)
    worth = exp(DISCOUNT * (progress(lanes, lane) - 1))
    worth /= sqrt(sqrt(max(lanes.leaders.second[lane] / lanes.leaders.top[lane], TINY)))
    for place in range(lanes.n_candidates):
        net = worth * max(scores[place], 0.0) - price * seen[place]
        scores[place] = net + min(scores[place], 0.0)


cdef inline double whole_tests(Lanes lanes) noexcept nogil:
    """Return how many other tests the items so far amount to; see `Tally.whole_tests`."""
    cdef double others = lanes.totals[EXAMINEES] - 1
    if lanes.engine.stop != FIXED:
        return others
    return min(others, trunc(lanes.totals[ITEMS_GIVEN] / lanes.engine.max_items))


cdef inline double mean_length(Lanes lanes) noexcept nogil:
    """Return the length of the others' tests. There must be others."""
    if lanes.engine.stop == FIXED:
        return lanes.engine.max_items
    return max(1.0, lanes.totals[ITEMS_GIVEN] / (lanes.totals[EXAMINEES] - 1))


cdef inline double overlap_so_far(Lanes lanes) noexcept nogil:
    return 2 * lanes.totals[SHARED_PAIRS] / max(1.0, lanes.totals[ITEMS_GIVEN] * whole_tests(lanes))


cdef void adjust_price(Lanes lanes, double count) noexcept nogil:
    """Raise the price after an item that many others have seen, and lower it after a fresh one."""
    cdef double others = whole_tests(lanes)
    cdef double length, even, goal, miss, change
    if others < 1:
        return
    length = mean_length(lanes)
    even = min(1.0, length / lanes.engine.n_in_service)
    goal = lanes.engine.goal if lanes.engine.goal else min(2 * even, (1 + even) / 2)
    miss = count / others - goal + 2 * (overlap_so_far(lanes) - goal)
    miss /= max(min(goal - even, 1 - goal), 0.05 * goal)
    change = PRICE_GAIN * miss / (length * sqrt(others + WARM_UP))
    lanes.totals[PRICE] *= 1 + change if change > 0 else 1 / (1 - change)
    lanes.totals[PRICE] = min(max(lanes.totals[PRICE], LEAST_PRICE), MOST_PRICE)


cdef inline bint admit_and_count(Lanes lanes, Py_ssize_t lane, Py_ssize_t slot) noexcept nogil:
    """Count a chosen item as given, unless the lottery sets it aside; return whether it is."""
    if not lanes.counting:
        return True
    if not admit(lanes, lane, slot):
        return False
    count_item(lanes, lanes.engine.members[slot])
    return True


cdef inline bint admit(Lanes lanes, Py_ssize_t lane, Py_ssize_t slot) noexcept nogil:
    """Hold Sympson-Hetter's lottery for a chosen item: count its selection, or set it aside too."""
    cdef Py_ssize_t item = lanes.engine.members[slot]
    cdef double n_examinees, draw
    cdef bint passes
    if not lanes.engine.accept_rate or lanes.closed[lane, slot] & SET_ASIDE:
        return True
    n_examinees, draw = lanes.totals[EXAMINEES], uniform(lanes.key[lane], ACCEPT, 0, slot)
    passes = lanes.listed or (
        not lanes.closed[lane, slot] & CAPPED
        and lanes.given[item] + TIE < lanes.engine.accept_rate * n_examinees
        and draw * lanes.selections[item] < lottery_target(lanes, item) * (whole_tests(lanes) + 1)
    )
    lanes.selections[item] += 1
    if not passes:
        lanes.closed[lane, slot] |= SET_ASIDE
    return passes


cdef double lottery_target(Lanes lanes, Py_ssize_t item) noexcept nogil:
    """Return the rate; while the overlap is too high, an item's exposure drawn toward even use."""
    cdef double even, exposure, overlap, goal = lanes.engine.goal
    if not goal or overlap_so_far(lanes) <= goal + TIE:
        return lanes.engine.accept_rate
    overlap, exposure = overlap_so_far(lanes), lanes.given[item] / (whole_tests(lanes) + 1)
    even = min(goal, mean_length(lanes) / lanes.engine.n_in_service)
    if exposure <= even + TIE:
        return lanes.engine.accept_rate
    return even + (exposure - even) * pow((goal - even) / (overlap - even), PULL)


cdef void read_counts(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Note each item's count in `seen`, and close those at the cap."""
    cdef uint8_t* closed = &lanes.closed[lane, 0]
    cdef double* seen = &lanes.seen[0]
    cdef const int64_t* members = &lanes.engine.members[0]
    cdef const int64_t* given = &lanes.given[0]
    cdef double limit = ceil(lanes.engine.cap * lanes.totals[EXAMINEES] - TIE)
    cdef Py_ssize_t slot, n_items = lanes.engine.n_items
    for slot in range(n_items):
        seen[slot] = given[members[slot]]
    if lanes.engine.cap:
        for slot in range(n_items):
            closed[slot] = (closed[slot] & ~CAPPED) | CAPPED * (seen[slot] >= limit)
        if lanes.step[lane] >= lanes.engine.start_groups.shape[0]:
            reserve_start_items(lanes, closed, limit)


cdef void reserve_start_items(Lanes lanes, uint8_t* closed, double limit) noexcept nogil:
    """Keep enough of each start group under the cap for those who begin before it next rises."""
    cdef Py_ssize_t place, slot, first, end
    cdef double spare
    for place in range(lanes.engine.start_groups.shape[0]):
        first = lanes.engine.member_starts[lanes.engine.start_groups[place]]
        end = lanes.engine.member_starts[lanes.engine.start_groups[place] + 1]
        spare = 0
        for slot in range(first, end):
            spare += max(0.0, limit - lanes.seen[slot]) * (lanes.engine.retired[slot] == 0)
        if spare <= ceil(1 / lanes.engine.cap):
            for slot in range(first, end):
                closed[slot] |= CAPPED


cdef void count_item(Lanes lanes, Py_ssize_t item) noexcept nogil:
    lanes.totals[ITEMS_GIVEN] += 1
    lanes.totals[SHARED_PAIRS] += lanes.given[item]
    lanes.totals[DEAD_ENDS] += lanes.dead_end
    if lanes.engine.pick == PRICED:
        adjust_price(lanes, lanes.given[item])
    lanes.given[item] += 1
