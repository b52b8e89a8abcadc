# The exposure methods, and the counts that some of them keep.
#
# The classes in `exposure.py`, `Tally` in `_design/tally.py` and `Chooser` in
# `_engine/selection.py` are the definitions. x is the progress through the test, from 0 to 1.

cdef double progress(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Return x: step / max_items, or how far `certainty` has come toward the threshold if further.

    It must agree with `State.progress`.
    """
    cdef double share = <double>lanes.step[lane] / lanes.engine.max_items
    cdef double flat = 0.5 if lanes.engine.stop == ATTRIBUTE else 1.0 / lanes.engine.n_profiles
    if lanes.engine.stop != FIXED and lanes.engine.threshold > flat:
        share = max(share, (certainty(lanes, lane) - flat) / (lanes.engine.threshold - flat))
    return 1 if share > 1 - TIE else share


cdef inline double apply_method(Lanes lanes, Py_ssize_t lane, double best) noexcept nogil:
    """Do as the method's `rescore`; return the floor that a candidate must reach to be drawn.

    Run `list_candidates` first; `best` is their `best_score`. The floor is
        UNIFORM   0, which every open candidate reaches
        BEST      the `n_best`th score
        INTERVAL  best - (best - worst) (1 - x)^beta
        others    the best of the `scores`, once they are rewritten
    """
    cdef int pick = lanes.engine.pick
    cdef double spread, floor = LEAST_OPEN
    cdef Py_ssize_t candidate
    if pick == UNIFORM:
        return 0
    if pick == BEST:
        forget_top_scores(lanes)
        for candidate in range(lanes.n_candidates):
            if lanes.scores[candidate] > floor:
                floor = note_score(lanes, lanes.scores[candidate])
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


cdef void blend_with_noise(Lanes lanes, Py_ssize_t lane, double best) noexcept nogil:
    """Rewrite `scores` as (1 - x) best U + beta x score, with U a keyed draw.

    RESTRICTED multiplies that by 1 - exposure / cap, so run `read_counts` first. The candidates
    must be consecutive slots, as the bank's or one group's are. It must agree with `rescore` of
    `Progressive` and `RestrictiveProgressive`.
    """
    cdef Output scores = &lanes.scores[0]
    cdef Py_ssize_t candidate, first = lanes.candidates[0]
    cdef Input seen = &lanes.seen[first]
    cdef double share = progress(lanes, lane), per_count = 0, blend
    cdef double noise = (1 - share) * best, weight = lanes.engine.beta * share
    cdef uint64_t key = lanes.key[lane], step = lanes.step[lane]
    if lanes.engine.pick == RESTRICTED:
        per_count = 1 / (lanes.engine.cap * lanes.totals[EXAMINEES])
    for candidate in range(lanes.n_candidates):
        blend = (
            noise * uniform(key, NOISE, step, first + candidate)
            + weight * max(scores[candidate], 0.0)
        )
        scores[candidate] = blend * (1 - seen[candidate] * per_count) + min(scores[candidate], 0.0)


cdef void charge_prices(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Rewrite `scores` as worth * score - price * count, as `Priced.rescore` does.

    The worth is exp(DISCOUNT (x - 1)) (top / runner-up)^(1/4), from the `leaders`. Reads `totals`
    and `seen`, so run `read_counts` first. The candidates must be consecutive slots.
    """
    cdef Output scores = &lanes.scores[0]
    cdef Input seen = &lanes.seen[lanes.candidates[0]]
    cdef double worth, net, price = lanes.totals[PRICE] / (whole_tests(lanes) + 1 + WARM_UP)
    cdef Py_ssize_t candidate
    need_leaders(lanes)
    worth = exp(DISCOUNT * (progress(lanes, lane) - 1))
    worth /= sqrt(sqrt(max(lanes.leaders.runner_up[lane] / lanes.leaders.top[lane], TINY)))
    for candidate in range(lanes.n_candidates):
        net = worth * max(scores[candidate], 0.0) - price * seen[candidate]
        scores[candidate] = net + min(scores[candidate], 0.0)


cdef inline double whole_tests(Lanes lanes) noexcept nogil:
    """Return how many other tests the items in `totals` amount to, as `Tally.whole_tests`."""
    cdef double others = lanes.totals[EXAMINEES] - 1
    if lanes.engine.stop != FIXED:
        return others
    return min(others, trunc(lanes.totals[ITEMS_GIVEN] / lanes.engine.max_items))


cdef inline double mean_length(Lanes lanes) noexcept nogil:
    """Return the length of the others' tests, as `Tally.length`. There must be others."""
    if lanes.engine.stop == FIXED:
        return lanes.engine.max_items
    return max(1.0, lanes.totals[ITEMS_GIVEN] / (lanes.totals[EXAMINEES] - 1))


cdef inline double overlap_so_far(Lanes lanes) noexcept nogil:
    """Return 2 shared pairs / (items given * `whole_tests`), from `totals`, as `Tally.overlap`."""
    return 2 * lanes.totals[SHARED_PAIRS] / max(1.0, lanes.totals[ITEMS_GIVEN] * whole_tests(lanes))


cdef void adjust_price(Lanes lanes, double count) noexcept nogil:
    """Raise the price after an item that many others have seen, and lower it after a fresh one.

    `count` is how many others have. Writes `totals[PRICE]`; the other totals must include the item
    already. It must agree with `Priced.note_given`.
    """
    cdef double others = whole_tests(lanes)
    cdef double length, even, goal, miss, change
    if others < 1:
        return
    length = mean_length(lanes)
    even = min(1.0, length / lanes.engine.n_in_service)
    goal = lanes.engine.goal if lanes.engine.goal else min(2 * even, (1 + even) / 2)
    miss = count / others - goal + 2 * (overlap_so_far(lanes) - goal)
    if lanes.engine.stop != FIXED and others >= SETTLED:
        miss += STIFFNESS * max(0.0, overlap_so_far(lanes) - LEEWAY * goal)
    miss /= max(min(goal - even, 1 - goal), 0.05 * goal)
    change = PRICE_GAIN * miss / (length * sqrt(others + WARM_UP))
    lanes.totals[PRICE] *= 1 + change if change > 0 else 1 / (1 - change)
    lanes.totals[PRICE] = min(max(lanes.totals[PRICE], LEAST_PRICE), MOST_PRICE)


cdef inline bint admit_and_count(Lanes lanes, Py_ssize_t lane, Py_ssize_t slot) noexcept nogil:
    """Count a chosen item as given, unless the lottery sets it aside; return whether it is given.

    The last `choose_slot` must be this lane's, since `admit` and `count_item` read its flags.
    """
    if not lanes.counting:
        return True
    if not admit(lanes, lane, slot):
        return False
    count_item(lanes, lanes.engine.members[slot])
    return True


cdef inline bint admit(Lanes lanes, Py_ssize_t lane, Py_ssize_t slot) noexcept nogil:
    """Hold Sympson-Hetter's lottery for a chosen item, and return whether it passes.

    An item under the cap, which is at most the rate, passes with chance `allowance` / its
    selections. Reads `from_start_list` and the counts; writes `selections`, and SET_ASIDE to
    `closed` on failure. It must agree with `Chooser._passes_lottery` and `SympsonHetter.admits`.
    """
    cdef Py_ssize_t item = lanes.engine.members[slot]
    cdef double draw
    cdef bint passes
    if not lanes.engine.accept_rate or lanes.closed[lane, slot] & SET_ASIDE:
        return True
    draw = uniform(lanes.key[lane], ACCEPT, 0, slot)
    passes = lanes.from_start_list or (
        not lanes.closed[lane, slot] & CAPPED
        and draw * lanes.selections[item] < allowance(lanes, item)
    )
    lanes.selections[item] += 1
    if not passes:
        lanes.closed[lane, slot] |= SET_ASIDE
    return passes


cdef double allowance(Lanes lanes, Py_ssize_t item) noexcept nogil:
    """Return how often the lottery aims to have given an item, as `SympsonHetter._allowance`.

    That is the rate times the examinees. While the overlap is above its goal, an item used more
    than evenly gets this many per whole test:
        even + (exposure - even) ((goal - even) / (overlap - even))^PULL
    Reads the counts.
    """
    cdef double even, exposure, overlap, n_tests, goal = lanes.engine.goal
    cdef double plain = lanes.engine.accept_rate * lanes.totals[EXAMINEES]
    if not goal or overlap_so_far(lanes) <= goal + TIE:
        return plain
    overlap, n_tests = overlap_so_far(lanes), whole_tests(lanes) + 1
    exposure = lanes.given[item] / n_tests
    even = min(goal, mean_length(lanes) / lanes.engine.n_in_service)
    if exposure <= even + TIE:
        return plain
    return (even + (exposure - even) * pow((goal - even) / (overlap - even), PULL)) * n_tests


cdef void read_counts(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Copy `given` to `seen`, and mark the items at ceil(cap * examinees) as CAPPED in `closed`.

    It must agree with `Chooser.capped_items`.
    """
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
    """Keep enough of each start group under the cap for those who begin before it next rises.

    A group with at most ceil(1 / cap) uses left under `limit` is CAPPED whole.
    IN and OUT closed (slots).
    Reads `seen`.
    """
    cdef Py_ssize_t i, slot, first, end
    cdef double spare
    for i in range(lanes.engine.start_groups.shape[0]):
        first = lanes.engine.member_starts[lanes.engine.start_groups[i]]
        end = lanes.engine.member_starts[lanes.engine.start_groups[i] + 1]
        spare = 0
        for slot in range(first, end):
            spare += max(0.0, limit - lanes.seen[slot]) * (lanes.engine.retired[slot] == 0)
        if spare <= ceil(1 / lanes.engine.cap):
            for slot in range(first, end):
                closed[slot] |= CAPPED


cdef void count_item(Lanes lanes, Py_ssize_t item) noexcept nogil:
    """Add an item to `given` and `totals`, as `Tally.count` does, and adjust the price.

    Reads `dead_end`.
    """
    lanes.totals[ITEMS_GIVEN] += 1
    lanes.totals[SHARED_PAIRS] += lanes.given[item]
    lanes.totals[DEAD_ENDS] += lanes.dead_end
    if lanes.engine.pick == PRICED:
        adjust_price(lanes, lanes.given[item])
    lanes.given[item] += 1
