"""The fast paths of the test step. docs/kernels.md explains them and their words."""

cimport cython
from libc.math cimport ceil, exp, fabs, log1p, pow, sqrt, trunc
from libc.stdint cimport INT64_MIN, int8_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from cdcat._ext import common

include "constants.pxi"
include "state.pxi"
include "posterior.pxi"
include "estimates.pxi"
include "scores.pxi"
include "answers.pxi"
include "bounds.pxi"
include "candidates.pxi"
include "exposure.pxi"
include "selection.pxi"
include "pick.pxi"
include "tests.pxi"


cdef inline void note_answer(
    Lanes lanes, Py_ssize_t lane, Py_ssize_t item, Py_ssize_t answer
) noexcept nogil:
    """Close an item, and leave its answer (-1 for none) for the next `learn`.

    Writes `closed`, `answered_item` and `answer`.
    """
    lanes.closed[lane, lanes.engine.slots[item]] |= GONE
    lanes.answered_item[lane], lanes.answer[lane] = item if answer >= 0 else -1, answer


cdef inline int draw_answer(
    Source source, uint64_t key, int64_t profile, Py_ssize_t item
) noexcept nogil:
    """Return the code in whose chance a keyed draw falls, counting down from the last code."""
    cdef Py_ssize_t code, cell = cell_of(profile, source.required[item], source.targets[item])
    cdef Py_ssize_t level = source.offsets[item] + cell
    cdef double draw = uniform(key, ANSWER, 0, item)
    cdef int answer = 0
    if source.chances.shape[0] == 2:
        return draw < source.levels[level]
    for code in range(source.chances.shape[0] - 1, 0, -1):
        draw -= source.chances[code, level]
        answer += draw < 0
    return answer


def draw_answers(
    source, const uint64_t[::1] keys, const int64_t[::1] truth, const int64_t[::1] items
):
    """Return each examinee's answer to one item, as `common.draw_answers` does.

    IN keys, truth, items (examinees).
    """
    cdef Source unpacked = Source(source)
    cdef Py_ssize_t row
    result = np.empty(items.shape[0], dtype=np.int8)
    cdef int8_t[::1] answers = result
    for row in range(items.shape[0]):
        answers[row] = draw_answer(unpacked, keys[row], truth[row], items[row])
    return result


@cython.final
cdef class Test(Lanes):
    """One test, step by step, under a design whose parts are all compiled.

    It must agree with `Stepper` in `_engine/step.py`, on a batch of one.
    """

    def __init__(self, Engine engine, prior, counts, uint64_t key):
        if engine.index == CUSTOM:
            raise ValueError("an index without a kernel runs on Tests")
        super().__init__(engine, prior, counts, 1)
        self.key[0] = key
        learn(self)

    def enrol(self):
        """Count this examinee."""
        if self.counting:
            self.totals[EXAMINEES] += 1

    def close(self, items, uint8_t reason):
        """Close these items to this test: as GONE, or as SET_ASIDE."""
        self.closed.base[0, np.asarray(self.engine.slots)[items]] |= reason

    def stop_reason(self):
        """Return why the test ends here, or GOING."""
        return stop_reason(self, 0)

    def choose(self, const uint8_t[::1] allowed=None):
        """Return the next item, or -1. Nothing is counted until `offer`.

        IN allowed (items), optional: 0 closes an item for this choice alone.
        """
        cdef Py_ssize_t slot, chosen, n_items = self.engine.n_items
        if allowed is not None and allowed.shape[0] != n_items:
            raise ValueError("expected one flag per item")
        if self.counting:
            read_counts(self, 0)
        if allowed is not None:
            for slot in range(n_items):
                self.closed[0, slot] |= VETOED * (allowed[self.engine.members[slot]] == 0)
        chosen = choose_slot(self, 0)
        if allowed is not None:
            for slot in range(n_items):
                self.closed[0, slot] &= ~VETOED
        return self.engine.members[chosen] if chosen >= 0 else -1

    def record(self, Py_ssize_t item, int answer, bint is_step=True):
        """Learn from an answer's code, or close a skipped item with -1."""
        self.check_item(item)
        if answer >= self.engine.likelihoods.shape[0]:
            raise IndexError(answer)
        note_answer(self, 0, item, answer)
        self.step[0] += is_step
        if answer < 0:  # only answers count toward `min_items`, and only an answer ends a test
            self.earliest_stop[0] = max(self.earliest_stop[0], self.step[0]) + 1
        learn(self)

    def posterior(self):
        """Return weight / total for each profile, with its loans repaid."""
        scaled = np.divide(self.work[:self.engine.n_profiles, 0], self.total[0])
        return np.ldexp(scaled, -common.LOAN_BITS * self.loans.base[:, 0], out=scaled)

    def report(self):
        """Return the estimate's position among the profiles, its probability, and the mastery."""
        cdef Py_ssize_t first = self.engine.first_mastery
        need_estimates(self)
        mastery = np.minimum(self.work[first:first + self.engine.n_attributes, 0], 1)
        return self.estimate[0], self.work[self.estimate[0], 0] / self.total[0], mastery


@cython.final
cdef class Batch(Lanes):
    """Many tests whose parts are all compiled. With counts they run one at a time, in order.

    It must agree with `in_steps` in `_engine/drivers.py`. A lane whose test ends takes the next
    examinee at once, so the lanes may be at different steps.
    """

    cdef:
        const uint64_t[::1] keys
        const int64_t[::1] truth
        Source source
        const int8_t[:, ::1] recorded
        bint replaying
        int32_t[:, ::1] items
        int8_t[:, ::1] answers
        int32_t[::1] lengths, estimates
        int8_t[::1] reasons
        double[::1] probabilities
        double[:, ::1] mastery
        Py_ssize_t examinee[LANES]  # its row in the arrays above, or -1 for an idle lane
        Py_ssize_t n_begun

    def __init__(self, Engine engine, prior, counts, bint side_by_side):
        if engine.index == CUSTOM:
            raise ValueError("an index without a kernel runs on Tests")
        super().__init__(engine, prior, counts, LANES if side_by_side and counts is None else 1)

    def simulate(self, keys, source, truth, records):
        """Test examinees with the profiles `truth`, who answer by the levels in `source`.

        IN keys, truth (examinees); OUT records (a row per examinee).
        """
        if (len(truth), len(source.required), len(source.chances)) != (
            len(keys), self.engine.n_items, self.engine.likelihoods.shape[0]
        ):
            raise ValueError("the arrays differ in shape")
        self.source, self.truth, self.replaying = Source(source), truth, False
        self.run(keys, records)

    def replay(self, keys, recorded, records):
        """Test examinees whose answers are `recorded`, with -1 where there is none.

        IN keys (examinees), recorded (examinees, items); OUT records (a row per examinee).
        """
        if recorded.shape != (len(keys), self.engine.n_items):
            raise ValueError("the arrays differ in shape")
        if recorded.max(initial=0) >= self.engine.likelihoods.shape[0]:
            raise IndexError("an answer is no code")
        self.recorded, self.replaying = recorded, True
        self.run(keys, records)

    def retrace(
        self, const uint64_t[::1] keys, const int32_t[:, :] items, const int8_t[:, :] answers
    ):
        """Return the estimate after each step of finished tests, as `Retraced.estimates` does.

        IN keys (tests), items, answers (tests, steps; -1 past a test's end).
        """
        if np.max(answers, initial=0) >= self.engine.likelihoods.shape[0]:
            raise IndexError("an answer is no code")
        result = np.empty((items.shape[0], items.shape[1]), dtype=np.int32)
        cdef int32_t[:, ::1] estimates = result
        cdef Py_ssize_t first = 0, n_lanes, lane, step
        with nogil:
            while first < keys.shape[0]:
                n_lanes = min(self.width, keys.shape[0] - first)
                for lane in range(n_lanes):
                    begin_test(self, lane, keys[first + lane])
                learn(self)
                for step in range(items.shape[1]):
                    for lane in range(n_lanes):
                        self.answered_item[lane] = items[first + lane, step]
                        self.answer[lane] = max(answers[first + lane, step], 0)
                        self.step[lane] += items[first + lane, step] >= 0
                    learn(self)
                    need_estimates(self)
                    for lane in range(n_lanes):
                        estimates[first + lane, step] = self.estimate[lane]
                first += n_lanes
        return result

    cdef run(self, keys, records):
        """Fill in `records`: the lanes learn together, then each takes a step, until all end."""
        if any([len(array) != len(keys) for array in records]) or (
            (records.items.shape[1], records.answers.shape[1], records.mastery.shape[1])
            != (self.engine.max_items, self.engine.max_items, self.engine.n_attributes)
        ):
            raise ValueError("the arrays differ in shape")
        self.keys, self.n_begun = keys, 0
        self.items, self.answers, self.lengths, self.reasons = records[:4]
        self.estimates, self.probabilities, self.mastery = records[4:]
        cdef Py_ssize_t lane, n_busy = 0
        with nogil:
            for lane in range(self.width):
                n_busy += self.seat_next(lane)
            while n_busy:
                learn(self)
                for lane in range(self.width):
                    if self.examinee[lane] >= 0 and not self.take_step(lane):
                        n_busy -= not self.seat_next(lane)

    cdef inline bint seat_next(self, Py_ssize_t lane) noexcept nogil:
        """Begin the next examinee's test in a lane; return False if there is no one left.

        Writes what `begin_test` does, `examinee`, `n_begun`, `closed` and `totals`. It relies on
        `finish` to have reopened the items of the lane's last test.
        """
        cdef Py_ssize_t slot, examinee = self.n_begun
        cdef const int64_t* members = &self.engine.members[0]
        cdef const uint8_t* retired = &self.engine.retired[0]
        cdef const int8_t* recorded
        cdef uint8_t* closed = &self.closed[lane, 0]
        if examinee == self.keys.shape[0]:
            self.examinee[lane] = -1
            return False
        self.examinee[lane], self.n_begun = examinee, examinee + 1
        begin_test(self, lane, self.keys[examinee])
        if self.replaying:
            recorded = &self.recorded[examinee, 0]
            for slot in range(self.engine.n_items):
                closed[slot] = GONE * (recorded[members[slot]] < 0) | retired[slot]
        elif self.engine.accept_rate:  # otherwise `finish` has reopened the few that were closed
            reopen_items(self, lane)
        if self.counting:
            self.totals[EXAMINEES] += 1
        return True

    cdef inline bint take_step(self, Py_ssize_t lane) noexcept nogil:
        """Give one item, or end the test and return False.

        Run `learn` first. Writes a step of `items` and `answers`, `step`, the counts, and what
        `note_answer` does.
        """
        cdef Py_ssize_t item, slot = -1
        cdef Py_ssize_t examinee = self.examinee[lane], step = self.step[lane]
        cdef int answer, reason = stop_reason(self, lane)
        if reason == GOING:
            # During a test only its own items' counts change, which only start groups care about.
            if self.counting and (step == 0 or self.engine.start_groups.shape[0]):
                read_counts(self, lane)
            while True:
                slot = choose_slot(self, lane)
                if slot < 0 or admit_and_count(self, lane, slot):
                    break
        if slot < 0:
            self.finish(lane, EXHAUSTED if reason == GOING else reason)
            return False
        item = self.engine.members[slot]
        if self.replaying:
            answer = self.recorded[examinee, item]
        else:
            answer = draw_answer(self.source, self.key[lane], self.truth[examinee], item)
        note_answer(self, lane, item, answer)
        self.items[examinee, step], self.step[lane] = item, step + 1
        self.answers[examinee, step] = answer
        return True

    cdef inline void finish(self, Py_ssize_t lane, int reason) noexcept nogil:
        """Write the examinee's row of the records, and reopen the items given in `closed`."""
        cdef Py_ssize_t step, attribute, examinee = self.examinee[lane]
        need_estimates(self)
        self.lengths[examinee], self.reasons[examinee] = self.step[lane], reason
        self.estimates[examinee] = self.estimate[lane]
        self.probabilities[examinee] = self.work[self.estimate[lane], lane] / self.total[lane]
        for attribute in range(self.engine.n_attributes):
            self.mastery[examinee, attribute] = min(
                1.0, self.work[self.engine.first_mastery + attribute, lane]
            )
        for step in range(self.step[lane]):
            self.closed[lane, self.engine.slots[self.items[examinee, step]]] = 0
        for step in range(self.step[lane], self.engine.max_items):
            self.items[examinee, step] = self.answers[examinee, step] = -1
