# The candidates of the lane that is choosing: listing them, and drawing one.
#
# The list is `candidates` (slots) and their `scores`, each `n_candidates` long. `barred` holds the
# reasons that close an item, and a `stratum` of -1 stands for any.

cdef void list_candidates(
    Lanes lanes,
    Py_ssize_t lane,
    const int64_t* groups,
    Py_ssize_t n_groups,
    int barred,
    Py_ssize_t stratum,
    bint scored,
) noexcept nogil:
    """Make every item of these groups a candidate, with its score if `scored`, or else with 0.

    IN groups (n_groups).
    Writes the list, where a closed item scores CLOSED.
    """
    cdef Py_ssize_t i = 0, first, size, count = 0
    while i < n_groups:
        # Neighbouring groups are listed together, so the loops over their slots are long.
        first, size = lanes.engine.member_starts[groups[i]], 0
        while i < n_groups and lanes.engine.member_starts[groups[i]] == first + size:
            if scored:
                write_scores(lanes, lane, groups[i], &lanes.scores[count + size])
            size = lanes.engine.member_starts[groups[i] + 1] - first
            i += 1
        if not scored:
            memset(&lanes.scores[count], 0, size * sizeof(double))
        list_slots(lanes, lane, first, size, barred, stratum, count)
        count += size
    lanes.n_candidates = count


cdef inline void list_slots(
    Lanes lanes,
    Py_ssize_t lane,
    Py_ssize_t first,
    Py_ssize_t size,
    int barred,
    Py_ssize_t stratum,
    Py_ssize_t start,
) noexcept nogil:
    """Make the `size` slots from `first` the candidates from `start`, and close those barred.

    Their `scores` must be written already. Reads `closed`; adds CLOSED to the score of a barred
    item, and gives it to an item outside the stratum.
    """
    cdef Output scores = &lanes.scores[start]
    cdef int64_t* candidates = &lanes.candidates[start]
    cdef const uint8_t* closed = &lanes.closed[lane, first]
    cdef const int64_t* strata
    cdef Py_ssize_t candidate
    for candidate in range(size):
        candidates[candidate] = first + candidate
    for candidate in range(size):
        scores[candidate] += CLOSED * min(closed[candidate] & barred, 1)
    if stratum >= 0:
        strata = &lanes.engine.strata[first]
        for candidate in range(size):
            scores[candidate] = scores[candidate] if strata[candidate] == stratum else CLOSED


cdef inline double best_score(Lanes lanes) noexcept nogil:
    """Return the largest of the candidates' `scores`, which is below LEAST_OPEN if none is open."""
    cdef const double* scores = &lanes.scores[0]
    cdef Py_ssize_t candidate
    cdef double best = CLOSED
    for candidate in range(lanes.n_candidates):
        best = max(best, scores[candidate])
    return best


cdef inline double worst_open_score(Lanes lanes) noexcept nogil:
    """Return the least of the open candidates' `scores`. A closed one's is mirrored far above 0."""
    cdef const double* scores = &lanes.scores[0]
    cdef Py_ssize_t candidate
    cdef double worst = HUGE
    for candidate in range(lanes.n_candidates):
        # no branch
        worst = min(worst, scores[candidate] - 2 * min(0.0, scores[candidate] - LEAST_OPEN))
    return worst


cdef inline void forget_top_scores(Lanes lanes) noexcept nogil:
    """Empty `top_scores`."""
    cdef Py_ssize_t i
    for i in range(lanes.engine.n_best):
        lanes.top_scores[i] = LEAST_OPEN


cdef inline double note_score(Lanes lanes, double score) noexcept nogil:
    """Keep the `n_best` largest scores in `top_scores`; return the least that ties with the last.

    Run `forget_top_scores` before the first.
    """
    cdef Py_ssize_t i, last = lanes.engine.n_best - 1
    cdef double kept
    for i in range(last + 1):
        kept = lanes.top_scores[i]
        lanes.top_scores[i], score = max(score, kept), min(score, kept)
    return tie_floor(lanes.top_scores[last])


cdef inline Py_ssize_t draw_at_least(Lanes lanes, Py_ssize_t lane, double floor) noexcept nogil:
    """Do as `draw_among_several`, sparing the call when there is one candidate."""
    if lanes.n_candidates == 1 and lanes.scores[0] >= floor:
        return lanes.candidates[0]
    return draw_among_several(lanes, lane, floor)


cdef Py_ssize_t draw_among_several(Lanes lanes, Py_ssize_t lane, double floor) noexcept nogil:
    """Return the slot of one of the candidates that reach `floor`, or -1 if none does.

    Each has its own keyed draw and the highest wins, so their order plays no part. The draws
    overwrite `scores`. It must agree with `engine_twin.Tests.pick`.
    """
    cdef const int64_t* candidates = &lanes.candidates[0]
    cdef Output scores = &lanes.scores[0]
    cdef uint64_t key = lanes.key[lane], step = lanes.step[lane]
    cdef Py_ssize_t candidate, count, slot = last_at_least(lanes, floor, &count)
    cdef double draw
    if count <= 1:
        return slot
    for candidate in range(lanes.n_candidates):
        draw = uniform(key, DRAW, step, candidates[candidate])
        scores[candidate] = draw if scores[candidate] >= floor else -1
    return last_at_least(lanes, best_score(lanes), &count)


cdef inline Py_ssize_t last_at_least(Lanes lanes, double floor, Py_ssize_t* count) noexcept nogil:
    """Return the highest slot among the candidates whose `scores` reach `floor`, or -1.

    OUT count (1): how many reach it.
    """
    cdef const int64_t* candidates = &lanes.candidates[0]
    cdef const double* scores = &lanes.scores[0]
    cdef int64_t reaches, n_reaching = 0, last = -1
    cdef Py_ssize_t candidate
    for candidate in range(lanes.n_candidates):
        reaches = scores[candidate] >= floor
        n_reaching, last = n_reaching + reaches, max(last, candidates[candidate] | (reaches - 1))
    count[0] = n_reaching
    return last
