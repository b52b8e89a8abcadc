# Choosing the next item. `Chooser` in `_engine/selection.py` is the definition.
#
# `barred` holds the reasons that close an item. A helper that chooses reads `closed`, overwrites
# the candidates, and returns a slot, or -1 if no item is open.

cdef inline Py_ssize_t choose_slot(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Choose from the start list, else the start group, else the bank, else past the cap.

    The masses must be current; with counts, run `read_counts` first. Writes `from_start_list` and
    `dead_end`, for `admit_and_count`. It must agree with `Chooser.choose`.
    """
    cdef Py_ssize_t i, listed, slot = -1, step = lanes.step[lane]
    cdef const int64_t* group
    # Sympson-Hetter selects an item at the cap too, and counts that. Once it has set every item
    # aside, the best under the cap is given after all.
    cdef bint lottery = lanes.engine.accept_rate > 0
    cdef int barred = GONE | VETOED | (SET_ASIDE if lottery else CAPPED)
    lanes.dead_end = lanes.from_start_list = False
    if step < lanes.engine.start_items.shape[0]:
        for i in range(lanes.engine.start_items.shape[0]):
            listed = lanes.engine.slots[lanes.engine.start_items[i]]
            if not lanes.closed[lane, listed] & (GONE | VETOED):
                lanes.from_start_list = True
                return listed
    if step < lanes.engine.start_groups.shape[0]:
        group = &lanes.engine.start_groups[step]
        slot = pick_from(lanes, lane, group, 1, barred)
        if slot < 0 and lottery:
            slot = pick_from(lanes, lane, group, 1, GONE | VETOED | CAPPED)
    if slot < 0:
        slot = pick_from_bank(lanes, lane, barred)
    if slot < 0 and lottery:
        slot = pick_from_bank(lanes, lane, GONE | VETOED | CAPPED)
    if slot < 0 and lanes.engine.cap:
        slot = least_exposed(lanes, lane)
        lanes.dead_end = True
    return slot


cdef inline Py_ssize_t pick_from_bank(Lanes lanes, Py_ssize_t lane, int barred) noexcept nogil:
    """Choose from the whole bank, in the quickest way that the design allows."""
    cdef bint greedy = lanes.engine.pick == BEST and not lanes.engine.binary
    if (lanes.engine.random_start and lanes.step[lane] == 0) or (
        greedy and lanes.engine.index == RANDOM
    ):
        return draw_from_bank(lanes, lane, barred)
    if greedy and lanes.engine.index != CUSTOM:
        return search_best(lanes, lane, barred)
    return pick_from(lanes, lane, &lanes.engine.all_groups[0], lanes.engine.n_groups, barred)


cdef Py_ssize_t draw_from_bank(Lanes lanes, Py_ssize_t lane, int barred) noexcept nogil:
    """Draw evenly among the open items, as `Chooser._drawn`: a few times blindly, then by list."""
    cdef Py_ssize_t attempt, slot
    cdef double draw
    for attempt in range(RANDOM_TRIES):
        draw = uniform(lanes.key[lane], TRY, lanes.step[lane], attempt)
        slot = lanes.engine.slots[<Py_ssize_t>(lanes.engine.n_items * draw)]
        if not lanes.closed[lane, slot] & barred:
            return slot
    list_candidates(
        lanes, lane, &lanes.engine.all_groups[0], lanes.engine.n_groups, barred, -1, False
    )
    return draw_at_least(lanes, lane, 0)


cdef Py_ssize_t least_exposed(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Choose the least used item by `seen`, past the cap, as `Chooser._least_exposed`."""
    cdef Py_ssize_t candidate
    list_candidates(
        lanes, lane, &lanes.engine.all_groups[0], lanes.engine.n_groups, GONE | VETOED, -1, False
    )
    for candidate in range(lanes.n_candidates):
        lanes.scores[candidate] -= lanes.seen[candidate]
    return draw_at_least(lanes, lane, max(best_score(lanes), LEAST_OPEN))


cdef inline Py_ssize_t search_best(Lanes lanes, Py_ssize_t lane, int barred) noexcept nogil:
    """Choose as `pick_from` does under BEST, but score only groups whose bound reaches the floor.

    The floor is the least score that can still be drawn, and it rises as groups are visited. Reads
    `bounds` and `best_bounds`, which it renews if they are stale.
    """
    cdef int64_t reaching
    cdef Py_ssize_t start, group, first, width = lanes.width
    cdef const double* bounds = &lanes.bounds[0, lane]
    cdef double floor
    if not lanes.know_bounds:
        renew_bounds(lanes)
    lanes.n_candidates = 0
    forget_top_scores(lanes)
    first = lanes.best_bounds.position[lane]
    floor = visit_group(lanes, lane, first, barred, 0)
    if lanes.best_bounds.runner_up[lane] >= floor:
        for start in range(0, lanes.engine.n_groups, 62):
            reaching = reaching_bits(
                bounds + start * width, width, lanes.engine.n_groups - start, floor
            )
            while reaching:
                group, reaching = start + lowest_bit(reaching), reaching & (reaching - 1)
                if bounds[group * width] >= floor and group != first:
                    floor = visit_group(lanes, lane, group, barred, floor)
    return draw_at_least(lanes, lane, floor)


cdef inline int64_t reaching_bits(
    const double* values, Py_ssize_t stride, Py_ssize_t count, double floor
) noexcept nogil:
    """Set bit i if value i reaches `floor`. A branch on each value could not be predicted.

    IN values (count, stride), of which it reads the first column.
    It stops after 62 values, which keeps the bits clear of the sign.
    """
    cdef int64_t i, bits = 0
    for i in range(min(count, 62)):
        bits |= <int64_t>(values[i * stride] >= floor) << i
    return bits


cdef inline Py_ssize_t lowest_bit(int64_t bits) noexcept nogil:
    """Return the number of the lowest set bit, which is the exponent of that bit as a double."""
    cdef double power = bits & -bits
    memcpy(&bits, &power, sizeof(double))
    return (bits >> 52) - 1023


cdef inline double visit_group(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, int barred, double floor
) noexcept nogil:
    """List the group's open items that reach `floor`, and return it raised by their scores.

    Adds to the candidates, and overwrites `group_scores`. Fixed gains are sorted, so that scan ends
    at the first item below the floor.
    """
    cdef Py_ssize_t first = lanes.engine.member_starts[group]
    cdef int64_t reaching
    cdef Py_ssize_t start, member, slot, side = 0, end = lanes.engine.member_starts[group + 1]
    cdef double* scores = &lanes.group_scores[0]
    cdef double mass, score
    if has_fixed_gains(lanes, group):
        mass = two_level_mass(lanes, lane, group, &side)
        for slot in range(first, end):
            score = mass * lanes.engine.ranked_gains[side, slot]
            if score < floor:
                break
            floor = consider(lanes, lane, lanes.engine.ranked[side, slot], score, barred, floor)
        return floor
    score_group(lanes, lane, group, scores)
    if lanes.engine.index == MI:
        floor = consider_likely_best(lanes, lane, first, end - first, barred, scores, floor)
    for start in range(0, end - first, 62):
        reaching = reaching_bits(scores + start, 1, end - first - start, floor)
        while reaching:
            member, reaching = start + lowest_bit(reaching), reaching & (reaching - 1)
            score = scores[member]
            if lanes.engine.index == MI and score >= floor:
                score = exact_information(lanes, member, score)
            if score >= floor:
                floor = consider(lanes, lane, first + member, score, barred, floor)
    return floor


cdef inline double consider_likely_best(
    Lanes lanes,
    Py_ssize_t lane,
    Py_ssize_t first,
    Py_ssize_t n_members,
    int barred,
    Output bounds,
    double floor,
) noexcept nogil:
    """Take the MI of the open member with the top bound first, which spares most others'.

    Run `score_group` first.
    IN and OUT bounds (n_members): its result, in which this closes that member and the barred ones.
    Returns the new floor.
    """
    cdef const uint8_t* closed = &lanes.closed[lane, first]
    cdef Py_ssize_t member, best = 0
    cdef double top = CLOSED
    for member in range(n_members):
        bounds[member] += CLOSED * min(closed[member] & barred, 1)
        top = max(top, bounds[member])
    if top < floor:
        return floor
    for member in range(n_members):
        best = max(best, member & -<Py_ssize_t>(bounds[member] == top))
    bounds[best] = CLOSED
    return consider(lanes, lane, first + best, exact_information(lanes, best, top), barred, floor)


cdef inline double consider(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t slot, double score, int barred, double floor
) noexcept nogil:
    """Add a slot to the candidates unless `closed` bars it, and return the new floor."""
    if lanes.closed[lane, slot] & barred:
        return floor
    lanes.candidates[lanes.n_candidates] = slot
    lanes.scores[lanes.n_candidates] = score
    lanes.n_candidates += 1
    return max(floor, tie_floor(score) if lanes.engine.n_best == 1 else note_score(lanes, score))


cdef Py_ssize_t pick_from(
    Lanes lanes, Py_ssize_t lane, const int64_t* groups, Py_ssize_t n_groups, int barred
) noexcept nogil:
    """Apply the exposure method to the open items of these groups, as `Chooser._best` does.

    IN groups (n_groups).
    Binary search first narrows them to `pool`, within stratum floor(x n_strata) if that has an open
    item, as `exposure._in_stratum`.
    """
    cdef Py_ssize_t n_pooled = 0, stratum = -1
    cdef double best
    if lanes.engine.binary:
        if lanes.engine.n_strata:
            stratum = <Py_ssize_t>(progress(lanes, lane) * lanes.engine.n_strata + TIE)
            stratum = min(stratum, lanes.engine.n_strata - 1)
            n_pooled = pool_most_balanced(lanes, lane, groups, n_groups, barred, stratum)
        if not n_pooled:
            stratum = -1
            n_pooled = pool_most_balanced(lanes, lane, groups, n_groups, barred, stratum)
        groups, n_groups = &lanes.pool[0], n_pooled
    list_candidates(lanes, lane, groups, n_groups, barred, stratum, lanes.engine.pick != UNIFORM)
    best = best_score(lanes)
    if best < LEAST_OPEN:
        return -1
    return draw_at_least(lanes, lane, apply_method(lanes, lane, best))


cdef Py_ssize_t pool_most_balanced(
    Lanes lanes,
    Py_ssize_t lane,
    const int64_t* groups,
    Py_ssize_t n_groups,
    int barred,
    Py_ssize_t stratum,
) noexcept nogil:
    """Write to `pool` the groups with an open item and the top `balance`; return how many.

    IN groups (n_groups).
    It must agree with `exposure._most_even_splits`.
    """
    cdef Py_ssize_t i, group, n_seen = 0, n_pooled = 0
    cdef double floor = 0
    for i in range(n_groups):
        group = groups[i]
        if balance(lanes, lane, group) >= floor and any_open(lanes, lane, group, barred, stratum):
            floor = max(floor, tie_floor(balance(lanes, lane, group)))
            lanes.pool[n_seen] = group
            n_seen += 1
    for i in range(n_seen):
        lanes.pool[n_pooled] = lanes.pool[i]
        n_pooled += balance(lanes, lane, lanes.pool[i]) >= floor
    return n_pooled


cdef inline double balance(Lanes lanes, Py_ssize_t lane, Py_ssize_t group) noexcept nogil:
    """Return the mass on a group's lighter side, from `work`.

    That is 0.5 less the binary search index, without the cancellation.
    """
    cdef Py_ssize_t address = lanes.engine.first_mass + lanes.engine.split_cells[group]
    return min(lanes.work[address, lane], lanes.work[address + 1, lane])


cdef inline bint any_open(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, int barred, Py_ssize_t stratum
) noexcept nogil:
    """Return whether `closed` leaves the group an item in the stratum."""
    cdef Py_ssize_t slot
    for slot in range(lanes.engine.member_starts[group], lanes.engine.member_starts[group + 1]):
        if not lanes.closed[lane, slot] & barred and (
            stratum < 0 or lanes.engine.strata[slot] == stratum
        ):
            return True
    return False
