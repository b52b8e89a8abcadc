# What the kernels read (`Engine`) and what they change (`Lanes`).
#
# Any helper may read the `Engine`, which never changes, and a lane's `key` and `step`. Its
# docstring names what else of `Lanes` it reads and writes, and marks array arguments IN or OUT.

@cython.final
cdef class Source:
    """`common.Items`, unpacked."""

    cdef const int64_t[::1] required, targets, offsets
    cdef const double[::1] levels
    cdef const double[:, ::1] chances

    def __init__(self, items):
        self.required, self.targets, self.offsets, self.levels, self.chances = items


@cython.final
cdef class Engine:
    """`common.Tables` and `common.Rule`, unpacked once and shared by every test and thread."""

    cdef:
        Py_ssize_t n_profiles, n_attributes, n_items, n_groups, n_two_level, n_leading, safe_updates
        Py_ssize_t zero, first_mass, first_mastery, work_size
        Source items
        const int64_t[::1] profiles, members, slots, member_starts, required, targets, cell_starts
        const int64_t[::1] all_groups, split_cells, term_starts, strides, gap_starts, n_terms
        const int64_t[:, ::1] ranked
        const int32_t[:, ::1] sums, pairs, singles
        const double[::1] f_terms, g_terms, f_factors, failures, gaps, sums_of_squares
        const double[:, ::1] likelihoods, gains, ranked_gains

        int index, estimator, stop, pick
        bint random_start, binary
        Py_ssize_t min_items, max_items, n_best, n_strata, n_in_service
        double threshold, runner_up, cap, beta, accept_rate, goal
        const int64_t[::1] start_items, start_groups, strata
        const uint8_t[::1] retired  # by slot: GONE or 0

    def __init__(self, tables, rule):
        self.profiles, self.n_attributes = tables.profiles, tables.n_attributes
        self.items, self.likelihoods = Source(tables.items), tables.likelihoods
        self.safe_updates = tables.safe_updates
        self.members, self.member_starts = tables.members, tables.member_starts
        self.required, self.targets = tables.required, tables.targets
        self.cell_starts, self.split_cells = tables.cell_starts, tables.split_cells
        self.sums, self.pairs, self.singles, self.zero = tables.plan[:4]
        self.work_size = tables.plan.compiled_size
        self.first_mass = self.work_size - (tables.plan.size - tables.plan.first_mass)
        self.f_terms, self.g_terms, self.f_factors, self.failures = tables.terms
        self.term_starts, self.strides = tables.term_starts, tables.strides
        self.n_terms = tables.n_terms
        self.ranked, self.ranked_gains = tables.ranked, tables.ranked_gains
        self.gains, self.slots = tables.gains, tables.slots
        self.gaps, self.gap_starts = tables.gaps, tables.gap_starts
        self.sums_of_squares = tables.sums_of_squares

        self.n_profiles, self.n_items = len(tables.profiles), len(tables.members)
        self.n_groups = len(tables.required)
        self.n_two_level = np.count_nonzero(tables.targets != common.GENERAL)
        # `search_best` starts in one of the first `n_leading` groups. It prunes most if that
        # group's bound is tight, which the two-level groups' are and the `gaps` are not.
        is_loose = (tables.targets == common.GENERAL) & (tables.gap_starts >= 0)
        if is_loose.any() and self.n_two_level > 0:
            self.n_leading = self.n_two_level
        else:
            self.n_leading = self.n_groups
        self.all_groups = np.arange(self.n_groups, dtype=np.int64)
        self.first_mastery = self.first_mass + tables.cell_starts[self.n_groups]

        self.index, self.estimator, self.stop = rule.index_code, rule.estimator, rule.stop
        self.min_items, self.max_items = rule.min_items, rule.max_items
        self.threshold, self.runner_up = rule.threshold, rule.runner_up
        self.start_items, self.start_groups = rule.start_items, rule.start_groups
        self.random_start, self.cap = rule.random_start, rule.cap
        self.pick, self.beta, self.n_best = rule.pick, rule.beta, rule.n_best
        self.binary, self.n_strata = rule.binary, rule.n_strata
        self.strata = rule.strata[tables.members] if rule.n_strata else rule.strata
        self.accept_rate, self.goal = rule.accept_rate, rule.goal
        self.retired = rule.retired[tables.members] * np.uint8(GONE)
        self.n_in_service = self.n_items - np.count_nonzero(rule.retired)


# Each lane's two largest values, and the position of the top one.
cdef struct Largest:
    double top[LANES]
    double runner_up[LANES]
    int64_t position[LANES]


cdef class Lanes:
    """One test in progress, or LANES of them side by side.

    Arrays of numbers have the lane as their last axis, so a loop over lanes is a vector
    instruction. Helpers take `width` as an argument, which lets the compiler build each for 1 and
    for LANES from the same source.
    """

    cdef:
        Engine engine
        Py_ssize_t width
        const double[::1] prior  # (profiles)
        double[:, ::1] work  # (addresses, width): the weights, then scratch, then the masses
        # (masses, width): a view of the end of `work`. KL gives every profile a weight of 1, so
        # for KL this is a fixed copy that holds each cell's number of profiles.
        double[:, ::1] masses
        int32_t[:, ::1] loans  # (profiles, width)
        uint8_t[:, ::1] closed  # (width, slots): why an item is closed, or 0

        uint64_t key[LANES]
        Py_ssize_t step[LANES]
        Py_ssize_t earliest_stop[LANES]  # the first step at which the stopping rule applies
        Py_ssize_t n_updates[LANES]  # the answers learnt so far
        double total[LANES]  # of the weights
        Py_ssize_t answered_item[LANES]  # -1 where there is nothing to learn
        Py_ssize_t answer[LANES]

        # Found for all lanes at once when the first asks, and forgotten by `renew_masses`.
        bint know_leaders, know_estimates, know_bounds
        Largest leaders, best_bounds  # of the weights, and of `bounds`
        int64_t estimate[LANES]  # a position among the profiles
        double[:, ::1] bounds, likelihood  # (groups, width); (profiles, width), for MLE only

        # Scratch for the one lane that is choosing.
        const double* custom_scores  # (items): the scores of an index that has no kernel
        Py_ssize_t n_candidates
        int64_t[::1] candidates, pool  # slots; groups that binary search keeps
        double[::1] scores, group_scores  # by candidate; by member of the group being visited
        double[::1] top_scores  # (n_best), from the highest down
        # Left by the last group scored, for `exact_information`.
        double[:, ::1] shifts  # (sets of terms, members): E df
        Py_ssize_t scored_group
        Py_ssize_t reference_terms  # where the reference cell's terms begin
        bint dead_end, from_start_list  # whether the last choice passed the cap, or was listed

        bint counting  # whether there are `common.Counts`, which are these three arrays
        int64_t[::1] given
        double[::1] selections, totals
        double[::1] seen  # `given` by slot, as of the last `read_counts`

    def __init__(self, Engine engine not None, prior, counts, Py_ssize_t width):
        if len(prior) != engine.n_profiles or (counts and len(counts.given) != engine.n_items):
            raise ValueError("the prior or the counts do not belong to this engine")
        self.engine, self.width, self.prior = engine, width, prior
        self.work = common.aligned_zeros(engine.work_size * width).reshape(-1, width)
        self.bounds = common.aligned_zeros(engine.n_groups * width).reshape(-1, width)
        self.loans = np.zeros((engine.n_profiles, width), dtype=np.int32)
        self.likelihood = np.empty((engine.n_profiles * (engine.estimator == MLE), width))
        self.closed = np.empty((width, engine.n_items), dtype=np.uint8)
        self.candidates = np.empty(engine.n_items + 1, dtype=np.int64)
        self.scores = np.empty(engine.n_items + TILE)
        self.group_scores = np.empty(engine.n_items + TILE)
        self.shifts = np.empty((engine.likelihoods.shape[0], engine.n_items + TILE))
        self.seen = np.zeros(engine.n_items)
        self.pool = np.empty(engine.n_groups, dtype=np.int64)
        self.top_scores = np.empty(engine.n_best)
        self.counting = counts is not None
        if self.counting:
            self.given, self.selections, self.totals = counts
        self.masses = self.work[engine.first_mass:]
        if engine.index == KL:
            self.work[:engine.n_profiles] = 1
            sum_masses(self, self.width)
            self.masses = np.multiply(self.masses, engine.n_profiles)
        for lane in range(width):
            begin_test(self, lane, 0)
            reopen_items(self, lane)

    def offer(self, Py_ssize_t item):
        """Count the item that the first lane last chose, or set it aside and return False.

        It must agree with `Chooser.offer`.
        """
        self.check_item(item)
        return admit_and_count(self, 0, self.engine.slots[item])

    cdef int check_item(self, Py_ssize_t item) except -1:
        if not 0 <= item < self.engine.n_items:
            raise IndexError(item)
        return 0


cdef inline void reopen_items(Lanes lanes, Py_ssize_t lane) noexcept nogil:
    """Write a lane's `closed` afresh: every item is open but the retired ones."""
    memcpy(&lanes.closed[lane, 0], &lanes.engine.retired[0], lanes.engine.n_items)
