# Choosing the next item. Every function takes `barred`, the reasons that close an item to it,
# and returns -1 if no item is open.

cdef inline Py_ssize_t choose_item(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    cdef Py_ssize_t place, item = -1, step = lanes.step[lane]
    cdef int barred = GONE | VETOED | CAPPED | REJECTED
    lanes.dead_end = False
    if step < lanes.engine.start_items.shape[0]:
        for place in range(lanes.engine.start_items.shape[0]):
            if not lanes.closed[lane, lanes.engine.start_items[place]] & (GONE | VETOED):
                return lanes.engine.start_items[place]
    if step < lanes.engine.start_groups.shape[0]:
        item = pick_from(lanes, lane, &lanes.engine.start_groups[step], 1, barred)
    if item < 0:
        item = pick_from_bank(lanes, lane, barred)
    if item < 0 and lanes.engine.accept_rate:
        item = pick_from_bank(lanes, lane, barred & ~REJECTED)
    if item < 0 and lanes.engine.cap:
        item = least_exposed(lanes, lane)
        lanes.dead_end = True
    return item


cdef inline Py_ssize_t pick_from_bank(Lanes lanes, Py_ssize_t lane, int barred) noexcept nogil:
    cdef bint greedy = lanes.engine.pick == BEST and not lanes.engine.binary
    if (lanes.engine.random_start and lanes.step[lane] == 0) or (
        greedy and lanes.engine.index == RANDOM
    ):
        return draw_from_bank(lanes, lane, barred)
    if greedy and lanes.engine.index != CUSTOM:
        return search_best(lanes, lane, barred)
    return pick_from(lanes, lane, &lanes.engine.all_groups[0], lanes.engine.n_groups, barred)


cdef Py_ssize_t draw_from_bank(Lanes lanes, Py_ssize_t lane, int barred) noexcept nogil:
    cdef Py_ssize_t attempt, item
    for attempt in range(RANDOM_TRIES):
        item = <Py_ssize_t>(
            lanes.engine.n_items * uniform(lanes.key[lane], TRY, lanes.step[lane], attempt)
        )
        if not lanes.closed[lane, item] & barred:
            return item
    list_open(lanes, lane, &lanes.engine.all_groups[0], lanes.engine.n_groups, barred, -1, False)
    return draw_at_least(lanes, lane, -INFINITY)


cdef Py_ssize_t least_exposed(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    cdef Py_ssize_t place
    list_open(
        lanes, lane, &lanes.engine.all_groups[0], lanes.engine.n_groups, GONE | VETOED, -1, False
    )
    for place in range(lanes.n_candidates):
        lanes.scores[place] = -lanes.given[lanes.candidates[place]]
    return draw_at_least(lanes, lane, extreme(lanes, 1))


cdef inline Py_ssize_t search_best(Lanes lanes, Py_ssize_t lane, int barred) noexcept nogil:
    """Pick as if every item were scored, visiting only the groups whose bound reaches the best."""
    cdef Py_ssize_t group, first, width = lanes.width
    cdef const double* bounds = &lanes.bounds[0, lane]
    cdef double floor
    need_bounds(lanes)
    lanes.n_candidates = 0
    first = lanes.most_promising[lane]
    floor = visit_group(lanes, lane, first, barred, 0)
    if lanes.next_bound[lane] >= floor:
        for group in range(lanes.engine.n_groups):
            if bounds[group * width] >= floor and group != first:
                floor = visit_group(lanes, lane, group, barred, floor)
    return draw_at_least(lanes, lane, floor)


cdef inline double visit_group(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, int barred, double floor
) noexcept nogil:
    """List the group's open items that reach `floor`, and return it raised by their scores."""
    cdef Py_ssize_t first = lanes.engine.member_starts[group]
    cdef Py_ssize_t member, side = 0, end = lanes.engine.member_starts[group + 1]
    cdef double* scores = &lanes.scores[lanes.n_candidates]
    cdef double weight, score
    if group >= lanes.engine.n_two_level or lanes.engine.index == MI:
        if score_group(lanes, lane, group, floor, scores) >= floor:
            for member in range(first, end):
                if scores[member - first] >= floor:
                    floor = consider(
                        lanes, lane, lanes.engine.members[member], scores[member - first], barred, floor
                    )
        return floor
    if lanes.engine.index == GDI or lanes.engine.index == MPWKL:
        weight = lanes.weights[2 * group, lane] * lanes.weights[2 * group + 1, lane]
    else:
        side = reference_cell(lanes, lane, group)
        weight = lanes.weights[2 * group + 1 - side, lane]
    for member in range(first, end):
        score = weight * lanes.engine.gains[side, member]
        if score < floor:
            break
        floor = consider(lanes, lane, lanes.engine.ranked[side, member], score, barred, floor)
    return floor


cdef inline double consider(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t item, double score, int barred, double floor
) noexcept nogil:
    if lanes.closed[lane, item] & barred:
        return floor
    lanes.candidates[lanes.n_candidates] = item
    lanes.scores[lanes.n_candidates] = score
    lanes.n_candidates += 1
    return max(floor, tie_floor(score))


cdef Py_ssize_t pick_from(
    Lanes lanes, Py_ssize_t lane, const int64_t* groups, Py_ssize_t n_groups, int barred
) noexcept nogil:
    """Apply the exposure method to the open items of these groups."""
    cdef Py_ssize_t n_pooled = 0, stratum = -1
    if lanes.engine.binary:
        if lanes.engine.n_strata:
            stratum = <Py_ssize_t>(progress(lanes, lane) * lanes.engine.n_strata + TIE)
            stratum = min(stratum, lanes.engine.n_strata - 1)
            n_pooled = pool_most_balanced(lanes, lane, groups, n_groups, barred, stratum)
        if not n_pooled:
            stratum = -1
            n_pooled = pool_most_balanced(lanes, lane, groups, n_groups, barred, stratum)
        groups, n_groups = &lanes.pool[0], n_pooled
    list_open(lanes, lane, groups, n_groups, barred, stratum, lanes.engine.pick != UNIFORM)
    if not lanes.n_candidates:
        return -1
    return draw_at_least(lanes, lane, apply_method(lanes, lane))


cdef Py_ssize_t pool_most_balanced(
    Lanes lanes,
    Py_ssize_t lane,
    const int64_t* groups,
    Py_ssize_t n_groups,
    int barred,
    Py_ssize_t stratum,
) noexcept nogil:
    """Pool the groups with an open item and the lowest binary search index; return how many."""
    cdef Py_ssize_t place, group, n_seen = 0, n_pooled = 0
    cdef double floor = 0
    for place in range(n_groups):
        group = groups[place]
        if balance(lanes, lane, group) >= floor and any_open(lanes, lane, group, barred, stratum):
            floor = max(floor, tie_floor(balance(lanes, lane, group)))
            lanes.pool[n_seen] = group
            n_seen += 1
    for place in range(n_seen):
        lanes.pool[n_pooled] = lanes.pool[place]
        n_pooled += balance(lanes, lane, lanes.pool[place]) >= floor
    return n_pooled


cdef inline double balance(Lanes lanes, Py_ssize_t lane, Py_ssize_t group) noexcept nogil:
    """Return the mass on a group's lighter side: 0.5 - B, without the cancellation."""
    cdef Py_ssize_t cell = lanes.engine.first_mass + lanes.engine.split_cells[group]
    return min(lanes.work[cell, lane], lanes.work[cell + 1, lane])


cdef inline bint any_open(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t group, int barred, Py_ssize_t stratum
) noexcept nogil:
    cdef Py_ssize_t member
    for member in range(lanes.engine.member_starts[group], lanes.engine.member_starts[group + 1]):
        if is_open(lanes, lane, lanes.engine.members[member], barred, stratum):
            return True
    return False


cdef inline bint is_open(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t item, int barred, Py_ssize_t stratum
) noexcept nogil:
    return ((lanes.closed[lane, item] & barred) == 0) & (
        stratum < 0 or lanes.engine.strata[item] == stratum
    )


cdef inline void list_open(
    Lanes lanes,
    Py_ssize_t lane,
    const int64_t* groups,
    Py_ssize_t n_groups,
    int barred,
    Py_ssize_t stratum,
    bint scored,
) noexcept nogil:
    """Make the open items of these groups the candidates, with their scores or with zeros."""
    cdef int64_t* candidates = &lanes.candidates[0]
    cdef double* scores = &lanes.scores[0]
    cdef const int64_t* members
    cdef Py_ssize_t place, group, member, item, start, count = 0
    for place in range(n_groups):
        group, start = groups[place], count
        members = &lanes.engine.members[lanes.engine.member_starts[group]]
        if scored:
            score_group(lanes, lane, group, -INFINITY, scores + start)
        for member in range(lanes.engine.member_starts[group + 1] - lanes.engine.member_starts[group]):
            item = members[member]
            candidates[count], scores[count] = item, scores[start + member] if scored else 0
            count += is_open(lanes, lane, item, barred, stratum)
    lanes.n_candidates = count


cdef inline double extreme(Lanes lanes, double sign) noexcept nogil:
    """Return the candidates' largest score, or with a sign of -1 their smallest."""
    cdef double highest[TILE]
    cdef const double* scores = &lanes.scores[0]
    cdef Py_ssize_t tile, slot, n_tiles = lanes.n_candidates // TILE
    cdef double result = -INFINITY
    for slot in range(TILE):
        highest[slot] = -INFINITY
    for tile in range(n_tiles):
        for slot in range(TILE):
            highest[slot] = max(highest[slot], sign * scores[tile * TILE + slot])
    for slot in range(n_tiles * TILE, lanes.n_candidates):
        result = max(result, sign * scores[slot])
    for slot in range(TILE):
        result = max(result, highest[slot])
    return sign * result


cdef inline Py_ssize_t draw_at_least(Lanes lanes, Py_ssize_t lane, double floor) noexcept nogil:
    """Draw one of the candidates that reach `floor`.

    Each item has its own keyed draw and the highest wins, so their order plays no part.
    """
    cdef int64_t* candidates = &lanes.candidates[0]
    cdef const double* scores = &lanes.scores[0]
    cdef Py_ssize_t place, count = 0, chosen = -1
    cdef double draw, highest = -1
    for place in range(lanes.n_candidates):
        candidates[count] = candidates[place]
        count += scores[place] >= floor
    if count == 1:
        return candidates[0]
    for place in range(count):
        draw = uniform(lanes.key[lane], DRAW, lanes.step[lane], candidates[place])
        chosen = choose_int(draw > highest, candidates[place], chosen)
        highest = max(highest, draw)
    return chosen
