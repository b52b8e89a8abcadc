# The highest of scores that Python computed. They may be -inf, which the kernels' arithmetic does
# not allow for, so they are compared as the integers that their bits spell.

cdef enum:
    RUN = 64  # items that share one entry of `run_tops`

cdef extern from *:
    const int64_t NO_SCORE "(-0x7FF0000000000000LL)"  # the rank of -inf


cdef inline int64_t rank_of(int64_t bits) noexcept nogil:
    """Return an integer that sorts as the double with these bits does."""
    return bits if bits >= 0 else INT64_MIN - bits


cdef inline int64_t top_rank(
    const int64_t* scores, const uint8_t* is_open, Py_ssize_t count
) noexcept nogil:
    """Return the highest rank among the open ones of `count` scores, or NO_SCORE."""
    cdef Py_ssize_t item
    cdef int64_t mask, top = NO_SCORE
    for item in range(count):
        mask = -<int64_t>is_open[item]  # no branch
        top = max(top, (rank_of(scores[item]) & mask) | (NO_SCORE & ~mask))
    return top


cdef Py_ssize_t pick_highest(
    const int64_t* scores,  # IN, by item: the bits of each double
    const uint8_t* is_open,  # IN, by item: 0 or 1
    const int64_t* slots,  # IN, by item
    Py_ssize_t n_items,
    uint64_t key,
    uint64_t step,
    int64_t* run_tops,  # scratch, one per RUN items
) noexcept nogil:
    """Return the item with the highest keyed draw among those that tie for the top, or -1."""
    cdef Py_ssize_t run, first, item, chosen = -1, n_runs = (n_items + RUN - 1) // RUN
    cdef int64_t top = NO_SCORE
    cdef double score, draw, highest_draw = -1
    for run in range(n_runs):
        first = run * RUN
        run_tops[run] = top_rank(scores + first, is_open + first, min(RUN, n_items - first))
        top = max(top, run_tops[run])
    if top == NO_SCORE:
        return -1
    top = rank_of(top)  # the bits again
    memcpy(&score, &top, sizeof(double))
    score = tie_floor(score)
    memcpy(&top, &score, sizeof(double))
    cdef int64_t floor = rank_of(top)
    for run in range(n_runs):
        if run_tops[run] < floor:
            continue
        for item in range(run * RUN, min((run + 1) * RUN, n_items)):
            if rank_of(scores[item]) >= floor and is_open[item]:
                draw = uniform(key, DRAW, step, slots[item])
                if draw > highest_draw:
                    chosen, highest_draw = item, draw
    return chosen
