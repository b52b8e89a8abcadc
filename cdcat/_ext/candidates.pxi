# The candidates of the lane that is choosing: listing them, and drawing one.
# Candidates are slots: places in `members`, where each group's items stand together.

cdef void list_candidates(
    Lanes lanes,
    Py_ssize_t lane,
    const int64_t* groups,
    Py_ssize_t n_groups,
    int barred,
    Py_ssize_t stratum,
    bint scored,
) noexcept nogil:
    """List the items of these groups, with their scores or zeros; closed ones get CLOSED."""
    cdef Py_ssize_t place = 0, first, size, count = 0
    while place < n_groups:
        # Neighbouring groups are finished as one run, so the loops over it are long.
        first, size = lanes.engine.member_starts[groups[place]], 0
        while place < n_groups and lanes.engine.member_starts[groups[place]] == first + size:
            if scored:
                write_scores(lanes, lane, groups[place], &lanes.scores[count + size])
            size = lanes.engine.member_starts[groups[place] + 1] - first
            place += 1
        if not scored:
            memset(&lanes.scores[count], 0, size * sizeof(double))
        finish_run(lanes, lane, first, size, barred, stratum, count)
        count += size
    lanes.n_candidates = count


cdef inline void finish_run(
    Lanes lanes,
    Py_ssize_t lane,
    Py_ssize_t first,
    Py_ssize_t size,
    int barred,
    Py_ssize_t stratum,
    Py_ssize_t start,
) noexcept nogil:
    cdef Output scores = &lanes.scores[start]
    cdef int64_t* candidates = &lanes.candidates[start]
    cdef const uint8_t* closed = &lanes.closed[lane, first]
    cdef const int64_t* strata
    cdef Py_ssize_t place
    for place in range(size):
        candidates[place] = first + place
    for place in range(size):
        scores[place] += CLOSED * min(closed[place] & barred, 1)
    if stratum >= 0:
        strata = &lanes.engine.strata[first]
        for place in range(size):
            scores[place] = scores[place] if strata[place] == stratum else CLOSED


cdef inline double best_score(Lanes lanes) noexcept nogil:
    cdef const double* scores = &lanes.scores[0]
    cdef Py_ssize_t place
    cdef double best = CLOSED
    for place in range(lanes.n_candidates):
        best = max(best, scores[place])
    return best


cdef inline double worst_open_score(Lanes lanes) noexcept nogil:
    cdef const double* scores = &lanes.scores[0]
    cdef Py_ssize_t place
    cdef double worst = HUGE
    for place in range(lanes.n_candidates):
        worst = min(worst, scores[place] - 2 * min(0.0, scores[place] - LEAST_OPEN))  # no branch
    return worst


cdef inline void forget_largest(Lanes lanes) noexcept nogil:
    cdef Py_ssize_t place
    for place in range(lanes.engine.n_best):
        lanes.largest[place] = LEAST_OPEN


cdef inline double note_score(Lanes lanes, double score) noexcept nogil:
    """Keep the `n_best` largest scores so far, and return the floor that the last of them sets."""
    cdef Py_ssize_t place, last = lanes.engine.n_best - 1
    cdef double kept
    for place in range(last + 1):
        kept = lanes.largest[place]
        lanes.largest[place], score = max(score, kept), min(score, kept)
    return tie_floor(lanes.largest[last])


cdef inline Py_ssize_t draw_at_least(Lanes lanes, Py_ssize_t lane, double floor) noexcept nogil:
    if lanes.n_candidates == 1 and lanes.scores[0] >= floor:
        return lanes.candidates[0]
    return draw_among_several(lanes, lane, floor)


cdef Py_ssize_t draw_among_several(Lanes lanes, Py_ssize_t lane, double floor) noexcept nogil:
    """Draw one of the candidates that reach `floor`, or return -1 if none does.

    Each has its own keyed draw and the highest wins, so their order plays no part.
    """
    cdef const int64_t* candidates = &lanes.candidates[0]
    cdef Output scores = &lanes.scores[0]
    cdef uint64_t key = lanes.key[lane], step = lanes.step[lane]
    cdef Py_ssize_t place, count, slot = last_at_least(lanes, floor, &count)
    cdef double draw
    if count <= 1:
        return slot
    for place in range(lanes.n_candidates):
        draw = uniform(key, DRAW, step, candidates[place])
        scores[place] = draw if scores[place] >= floor else -1
    return last_at_least(lanes, best_score(lanes), &count)


cdef inline Py_ssize_t last_at_least(Lanes lanes, double floor, Py_ssize_t* count) noexcept nogil:
    cdef const int64_t* candidates = &lanes.candidates[0]
    cdef const double* scores = &lanes.scores[0]
    cdef int64_t reaches, n_reaching = 0, last = -1
    cdef Py_ssize_t place
    for place in range(lanes.n_candidates):
        reaches = scores[place] >= floor
        n_reaching, last = n_reaching + reaches, max(last, candidates[place] | (reaches - 1))
    count[0] = n_reaching
    return last
