# The codes and keyed draws of `common.py`, where they are explained.

cdef enum:
    TILE = 8
    LANES = 16
    GENERAL = -1
    RANDOM_TRIES = 8

cdef enum:
    GONE = 1
    VETOED = 2
    CAPPED = 4
    SET_ASIDE = 8

cdef enum:
    EXAMINEES, ITEMS_GIVEN, SHARED_PAIRS, DEAD_ENDS, PRICE

cdef enum:
    GDI, MPWKL, PWKL, KL, MI, RANDOM, CUSTOM

cdef enum:
    BEST, UNIFORM, INTERVAL, PROGRESSIVE, RESTRICTED, PRICED

cdef enum:
    MAP, MLE, EAP

cdef enum:
    FIXED, PROFILE, ATTRIBUTE

cdef enum:
    GOING, THRESHOLD, MAX_ITEMS, EXHAUSTED

cdef enum:
    ANSWER, DRAW, TRY, ESTIMATE, NOISE, ACCEPT

# The kernels are built for finite numbers only, which lets a maximum be one vector instruction.
cdef extern from *:
    const double HUGE "1e300"
    const double CLOSED "-1e300"  # the score of a closed item, which no sum with a real one changes
    const double NEAR_NODE "0.15505102572168217"  # of `gauss_bound`
    const double FAR_NODE "0.6449489742783178"
    const double LEAST_OPEN "-1e200"  # every open item scores above it, and no closed one does

cdef double TIE = common.TIE
cdef double SLACK = common.SLACK
cdef double RESCALE = common.RESCALE
cdef double TINY = common.TINY
cdef double LOAN = 2.0 ** common.LOAN_BITS
cdef double LEAST_PRICE = common.LEAST_PRICE
cdef double MOST_PRICE = common.MOST_PRICE
cdef double PRICE_GAIN = common.PRICE_GAIN
cdef double DISCOUNT = common.DISCOUNT
cdef double PULL = common.PULL
cdef double WARM_UP = common.WARM_UP
cdef double SETTLED = common.SETTLED
cdef double LEEWAY = common.LEEWAY
cdef double STIFFNESS = common.STIFFNESS

# Arrays that never overlap. Saying so spares each vector loop a check at run time.
cdef extern from *:
    ctypedef double* Output "double* __restrict"
    ctypedef const double* Input "const double* __restrict"


cdef inline double uniform(
    uint64_t key, uint64_t stream, uint64_t step, uint64_t item
) noexcept nogil:
    """Return the draw in [0, 1) for a key, a purpose, a step and an item, as `common.uniform`."""
    cdef uint64_t mixed = (key + (stream << 56 | step << 28) + item) * 0x9E3779B97F4A7C15ULL
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((mixed ^ (mixed >> 31)) >> 11) * (1.0 / 9007199254740992.0)


cdef inline Py_ssize_t cell_of(int64_t profile, int64_t required, int64_t target) noexcept nogil:
    """Return a profile's cell on an item, as `common.cell_of`."""
    cdef Py_ssize_t cell = 0, unit = 1
    if target != GENERAL:
        return (profile & required) == target
    while required:
        cell += unit * ((profile & required & -required) != 0)
        required &= required - 1
        unit *= 2
    return cell


cdef inline void reduce_profiles(
    const int64_t* profiles, Py_ssize_t count, int64_t required, int64_t unit, int64_t* cells
) noexcept nogil:
    """Find `unit` times each profile's cell on a general item, as `common.reduced_profiles`.

    IN profiles (count); OUT cells (count).
    """
    cdef Py_ssize_t i
    cdef int64_t bit
    for i in range(count):
        cells[i] = 0
    while required:
        bit = required & -required
        for i in range(count):
            cells[i] += unit & -<int64_t>((profiles[i] & bit) != 0)
        required, unit = required ^ bit, unit * 2


cdef inline double tie_floor(double best) noexcept nogil:
    """Return the least value that ties with `best`, as `common.tie_floor`."""
    return best - TIE * fabs(best)
