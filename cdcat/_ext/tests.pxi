# The kernels of the step that Python drives, for designs with parts that have no compiled path.

@cython.final
cdef class Tests(Lanes):
    """Works on `common.TestArrays`, whose rows it copies into its lanes for the length of a call.

    `rows` always says which tests are meant. `engine_twin.Tests` defines `learn`, `mastery` and
    `pick`; the parts and `_engine/selection.py` define the rest.
    """

    cdef:
        const uint64_t[::1] test_keys
        double[:, ::1] test_weights
        int32_t[:, ::1] test_loans
        uint8_t[:, ::1] test_closed

    def __init__(self, Engine engine, prior, counts, arrays, bint side_by_side):
        super().__init__(engine, prior, counts, LANES if side_by_side else 1)
        self.test_keys, self.test_weights, self.test_loans, self.test_closed = arrays
        if (arrays.weights.shape[1], arrays.closed.shape[1]) != (engine.n_profiles, engine.n_items):
            raise ValueError("the arrays differ in shape")

    def learn(
        self,
        const int64_t[::1] rows,
        const int64_t[::1] items,
        const int8_t[::1] answers,
        Py_ssize_t n_earlier,
    ):
        """Multiply each test's weights by the likelihood of an answer, after `n_earlier` others.

        IN rows, items, answers (tests).
        Writes those rows of the weights and the loans.
        """
        cdef Py_ssize_t first = 0, lane, n_lanes, row, profile
        cdef bint may_borrow = n_earlier + 1 >= self.engine.safe_updates
        while first < rows.shape[0]:
            n_lanes = self.load_weights(rows, first)
            for lane in range(n_lanes):
                self.answered_item[lane] = items[first + lane]
                self.answer[lane], self.n_updates[lane] = answers[first + lane], n_earlier
                for profile in range(self.engine.n_profiles if may_borrow else 0):
                    self.loans[profile, lane] = self.test_loans[rows[first + lane], profile]
            self.sum_weights()
            if self.width == 1:
                multiply_likelihoods(self, 1)
            else:
                multiply_likelihoods(self, LANES)
            for lane in range(n_lanes):
                row = rows[first + lane]
                for profile in range(self.engine.n_profiles):
                    self.test_weights[row, profile] = self.work[profile, lane]
                for profile in range(self.engine.n_profiles if may_borrow else 0):
                    self.test_loans[row, profile] = self.loans[profile, lane]
            first += n_lanes

    def mastery(self, const int64_t[::1] rows):
        """Return the mastery (tests, attributes) and the weights' totals. IN rows (tests)."""
        cdef Py_ssize_t first = 0, lane, n_lanes, attribute
        result = np.empty((rows.shape[0], self.engine.n_attributes)), np.empty(rows.shape[0])
        cdef double[:, ::1] mastery = result[0]
        cdef double[::1] totals = result[1]
        while first < rows.shape[0]:
            n_lanes = self.load_weights(rows, first)
            renew_masses(self)
            for lane in range(n_lanes):
                totals[first + lane] = self.total[lane]
                for attribute in range(self.engine.n_attributes):
                    mastery[first + lane, attribute] = min(
                        1.0, self.work[self.engine.first_mastery + attribute, lane]
                    )
            first += n_lanes
        return result

    def item_scores(self, const int64_t[::1] rows, const int64_t[::1] estimates):
        """Return the engine's index (tests, items), as its class's `scores` does.

        IN rows, estimates (tests).
        Only the KL indices need `estimates`; it may be None otherwise.
        """
        cdef Py_ssize_t first = 0, lane, n_lanes, item
        cdef const int64_t* groups = &self.engine.all_groups[0]
        cdef const int64_t* slots = &self.engine.slots[0]
        cdef const double* by_slot = &self.scores[0]
        cdef double* by_item
        result = np.empty((rows.shape[0], self.engine.n_items))
        cdef double[:, ::1] scores = result
        while first < rows.shape[0]:
            n_lanes = self.load_weights(rows, first)
            renew_masses(self)
            self.know_estimates = estimates is not None
            for lane in range(n_lanes):
                if estimates is not None:
                    self.estimate[lane] = estimates[first + lane]
                list_candidates(self, lane, groups, self.engine.n_groups, 0, -1, True)
                by_item = &scores[first + lane, 0]
                for item in range(self.engine.n_items):
                    by_item[item] = by_slot[slots[item]]
            first += n_lanes
        return result

    def choose(
        self, const int64_t[::1] rows, Py_ssize_t step, const double[:, ::1] scores, bint offering
    ):
        """Return each test's next item, or -1, as `Chooser.choose` does.

        IN rows (tests); IN scores (tests, items), or None if the index has a kernel.
        If `offering`, each item is admitted and counted before the next test chooses, as in
        `Chooser.choose_and_count`; that writes the counts, and SET_ASIDE to the tests' `closed`.
        """
        cdef Py_ssize_t first = 0, lane, n_lanes, slot
        if self.engine.index == CUSTOM and (
            scores is None
            or (scores.shape[0], scores.shape[1]) != (rows.shape[0], self.engine.n_items)
        ):
            raise ValueError("expected one score per test and item")
        result = np.empty(rows.shape[0], dtype=np.int64)
        cdef int64_t[::1] items = result
        while first < rows.shape[0]:
            n_lanes = self.load_weights(rows, first)
            renew_masses(self)
            for lane in range(n_lanes):
                self.key[lane], self.step[lane] = self.test_keys[rows[first + lane]], step
                self.load_closed(lane, rows[first + lane])
            for lane in range(n_lanes):
                if self.engine.index == CUSTOM:
                    self.custom_scores = &scores[first + lane, 0]
                if self.counting:
                    read_counts(self, lane)
                slot = choose_slot(self, lane)
                while offering and slot >= 0 and not admit_and_count(self, lane, slot):
                    self.test_closed[rows[first + lane], self.engine.members[slot]] |= SET_ASIDE
                    slot = choose_slot(self, lane)
                items[first + lane] = self.engine.members[slot] if slot >= 0 else -1
            first += n_lanes
        return result

    def pick(
        self,
        const int64_t[::1] rows,
        Py_ssize_t step,
        const double[:, ::1] scores,
        const uint8_t[:, ::1] is_open,
    ):
        """Return each test's open item with the top score, drawn among ties; -1 if none has one.

        IN rows (tests); IN scores, is_open (tests, items).
        """
        cdef Py_ssize_t i, n_items = self.engine.n_items
        if not (
            (scores.shape[0], scores.shape[1])
            == (is_open.shape[0], is_open.shape[1])
            == (rows.shape[0], n_items)
        ):
            raise ValueError("the arrays differ in shape")
        result = np.empty(rows.shape[0], dtype=np.int64)
        cdef int64_t[::1] items = result
        for i in range(rows.shape[0]):
            items[i] = pick_highest(
                <const int64_t*>&scores[i, 0],
                &is_open[i, 0],
                &self.engine.slots[0],
                n_items,
                self.test_keys[rows[i]],
                step,
                &self.candidates[0],
            )
        return result

    cdef Py_ssize_t load_weights(self, const int64_t[::1] rows, Py_ssize_t first) except -1:
        """Copy the weights of the tests from `rows[first]` on into the lanes; return how many.

        `total` and the masses are stale until `sum_weights` or `renew_masses`.
        """
        cdef Py_ssize_t lane, profile, width = self.width
        cdef Py_ssize_t n_lanes = min(width, rows.shape[0] - first)
        cdef const double* weights
        cdef double* work = &self.work[0, 0]
        for lane in range(n_lanes):
            weights = &self.test_weights[rows[first + lane], 0]
            for profile in range(self.engine.n_profiles):
                work[profile * width + lane] = weights[profile]
        return n_lanes

    cdef void sum_weights(self) noexcept:
        """Set `total` alone, which is all that an update reads of the masses."""
        cdef Py_ssize_t lane, profile
        for lane in range(self.width):
            self.total[lane] = 0
        for profile in range(self.engine.n_profiles):
            for lane in range(self.width):
                self.total[lane] += self.work[profile, lane]

    cdef void load_closed(self, Py_ssize_t lane, Py_ssize_t row) noexcept:
        """Copy a test's flags, which go by item, into a lane, where they go by slot."""
        cdef const uint8_t* by_item = &self.test_closed[row, 0]
        cdef uint8_t* by_slot = &self.closed[lane, 0]
        cdef const int64_t* slots = &self.engine.slots[0]
        cdef Py_ssize_t item, first = 0, n_items = self.engine.n_items
        cdef uint64_t eight_flags
        memset(by_slot, 0, n_items)
        while first + 8 <= n_items:  # few items are closed, so pass over eight at a time
            memcpy(&eight_flags, by_item + first, 8)
            if eight_flags:
                for item in range(8):
                    by_slot[slots[first + item]] = by_item[first + item]
            first += 8
        for item in range(first, n_items):
            by_slot[slots[item]] = by_item[item]
