# The highest of scores that Python computed. They may be -inf, which the kernels' arithmetic does
# not allow for, so they are compared as the integers that their bits spell.

cdef enum:
    BLOCK = 64  # Tuned: items that share one entry of `block_tops`

cdef extern from *:
    const int64_t NO_SCORE "(-0x7FF0000000000000LL)"  # `order_of` -inf


cdef inline int64_t order_of(int64_t bits) noexcept nogil:
    """Return an integer that sorts as the double with these bits does."""
    return bits if bits >= 0 else INT64_MIN - bits


cdef inline int64_t top_order(
    const int64_t* scores, const uint8_t* is_open, Py_ssize_t count
) noexcept nogil:
    """Return the highest `order_of` an open item's score, or NO_SCORE.

    IN scores (count): the bits of each double; IN is_open (count): 0 or 1.
    """
    cdef Py_ssize_t item
    cdef int64_t mask, top = NO_SCORE
    for item in range(count):
        mask = -<int64_t>is_open[item]  # no branch
        top = max(top, (order_of(scores[item]) & mask) | (NO_SCORE & ~mask))
    return top


cdef Py_ssize_t pick_highest(
    const int64_t* scores,
    const uint8_t* is_open,
    const int64_t* slots,
    Py_ssize_t n_items,
    uint64_t key,
    uint64_t step,
    int64_t* block_tops,
) noexcept nogil:
    """Return the item with the highest keyed draw among those that tie for the top, or -1.

    IN scores (n_items): the bits of each double; IN is_open, slots (n_items); OUT block_tops (one
    per BLOCK items), as scratch.
    It must agree with `engine_twin.Tests.pick`.
    """
    cdef Py_ssize_t block, first, item, chosen = -1, n_blocks = (n_items + BLOCK - 1) // BLOCK
    cdef int64_t top = NO_SCORE
    cdef double score, draw, highest_draw = -1
    for block in range(n_blocks):
        first = block * BLOCK
        block_tops[block] = top_order(scores + first, is_open + first, min(BLOCK, n_items - first))
        top = max(top, block_tops[block])
    if top == NO_SCORE:
        return -1
    top = order_of(top)  # the bits again
    memcpy(&score, &top, sizeof(double))
    score = tie_floor(score)
    memcpy(&top, &score, sizeof(double))
    cdef int64_t floor = order_of(top)
    for block in range(n_blocks):
        if block_tops[block] < floor:
            continue
        for item in range(block * BLOCK, min((block + 1) * BLOCK, n_items)):
            if order_of(scores[item]) >= floor and is_open[item]:
                draw = uniform(key, DRAW, step, slots[item])
                if draw > highest_draw:
                    chosen, highest_draw = item, draw
    return chosen
