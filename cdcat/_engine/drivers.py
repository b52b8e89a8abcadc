"""Three ways to run a chunk of tests from start to end. They give the same tests."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._engine.live import NO_ITEMS, Beginning, live_test
from cdcat._engine.prepared import prepare
from cdcat._engine.running import Running
from cdcat._engine.step import Stepper
from cdcat._ext.common import GONE, Counts, Ints, Items, Keys, Reason, Records, draw_answers
from cdcat.errors import located


class Simulated(NamedTuple):
    """Answers drawn from `source`. If there is a sampler, it fills in `truth` on the way."""

    source: Items
    truth: Ints
    sampler: Callable[[Keys], Ints] | None = None


Answers = Simulated | NDArray[np.int8]  # or recorded ones: examinees by items, -1 for none


class Chunk(NamedTuple):
    first: int  # the row of its first examinee in the whole run
    keys: Keys
    answers: Answers
    records: Records  # to be filled in


Driver = Callable[[Chunk], None]


def in_kernels(bank: ItemBank, design: Design, counts: Counts | None, n_tests: int) -> Driver:
    """Run whole tests in the kernels, which takes compiled parts and no constraints."""
    prepared = prepare(bank, design)
    is_wide = prepared.side_by_side(n_tests)
    batch = prepared.kernels.Batch(prepared.engine, prepared.prior, counts, is_wide)

    def run(chunk: Chunk) -> None:
        if isinstance(chunk.answers, Simulated):
            batch.simulate(chunk.keys, chunk.answers.source, chunk.answers.truth, chunk.records)
        else:
            batch.replay(chunk.keys, chunk.answers, chunk.records)

    return run


def one_by_one(bank: ItemBank, design: Design, counts: Counts | None, chunk: Chunk) -> None:
    """Run live tests, which is the quickest way to hold compiled parts to constraints."""
    first, keys, table, records = chunk
    if isinstance(table, Simulated):
        items = np.arange(len(bank))
        table = draw_answers(table.source, keys[:, None], table.truth[:, None], items)
    records.items[:] = records.answers[:] = -1
    for row, (key, answers) in enumerate(zip(keys.tolist(), table, strict=True)):
        missing = np.flatnonzero(answers < 0) if answers.min() < 0 else NO_ITEMS
        with located(f"examinee in row {first + row + 1}"):
            test = live_test(bank, design, Beginning(key, counts, excluded=missing))
        test.enrol()
        given = []
        while (item := test.offer_next()) >= 0:
            test.record(item, int(answers[item]))
            given.append(item)
        records.items[row, : len(given)] = given
        records.answers[row, : len(given)] = answers[given]
        records.lengths[row], records.reasons[row] = len(given), test.reason
        records.estimates[row], records.probabilities[row], records.mastery[row] = test.report()


def in_steps(
    bank: ItemBank, design: Design, counts: Counts | None, at_once: int, chunk: Chunk
) -> None:
    """Run any design, in sittings of `at_once` tests that take each step together."""
    tests = Running(bank, design, chunk.keys, counts)
    stepper, size = Stepper(tests), len(chunk.keys)
    recorded = None if isinstance(chunk.answers, Simulated) else chunk.answers
    if design.constraints:
        for row in range(size):
            missing = NO_ITEMS if recorded is None else np.flatnonzero(recorded[row] < 0)
            with located(f"examinee in row {chunk.first + row + 1}"):
                stepper.seat(row, missing)
    elif recorded is not None:
        tests.arrays.closed[recorded < 0] = GONE
    for first in range(0, size, at_once):
        _hold_sitting(stepper, np.arange(first, min(first + at_once, size)), chunk)
    chunk.records.items[:], chunk.records.answers[:] = tests.items, tests.answers


def _hold_sitting(stepper: Stepper, rows: Ints, chunk: Chunk) -> None:
    tests, records, given = stepper.tests, chunk.records, chunk.answers
    draw = tests.prepared.kernels.draw_answers

    def finish(ended: Ints, reasons: Ints | int) -> None:
        records.lengths[ended], records.reasons[ended] = tests.step, reasons
        report = tests.report(ended)
        records.estimates[ended], records.probabilities[ended], records.mastery[ended] = report

    tests.begin()
    if tests.tally:
        tests.tally.enrol(len(rows))
    while len(rows):
        reasons = stepper.stop_reasons(rows)
        if (has_ended := reasons != Reason.GOING).any():
            finish(rows[has_ended], reasons[has_ended])
            if not len(rows := rows[~has_ended]):
                return
        items = stepper.next_items(rows)
        if (has_ended := items < 0).any():
            finish(rows[has_ended], Reason.EXHAUSTED)
            rows, items = rows[~has_ended], items[~has_ended]
            if not len(rows):
                return
        if isinstance(given, Simulated):
            answers = draw(given.source, chunk.keys[rows], given.truth[rows], items)
        else:
            answers = given[rows, items]
        tests.record(rows, items, answers)
