"""Run many tests in chunks: across threads where their order does not matter, else in order."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._engine.seeds import examinee_keys
from cdcat._engine.step import NO_ITEMS, LiveTest, Prepared, prepare
from cdcat._ext.common import LANES, Counts, Index, Ints, Items, Keys, Records, Stop, draw_answers
from cdcat.errors import LimitError, located

MAX_RESULT_BYTES = 2**33
MAX_CHUNK = 8192
CHUNK_WORK = 2**29  # roughly operations; small enough that Ctrl-C is seen at once
LANE_BYTES = 2**22  # side by side pays only while the lanes' work stays in the processor's cache


class Simulated(NamedTuple):
    """Answers drawn from `source`. If there is a sampler, it fills in `truth` on the way."""

    source: Items
    truth: Ints
    sampler: Callable[[Keys], Ints] | None = None


Answers = Simulated | NDArray[np.int8]  # or recorded ones: examinees by items, -1 for none
Progress = bool | Callable[[int], object]  # a bar, or a call with each chunk's number of tests


def refuse_oversized(n_examinees: int, bank: ItemBank, design: Design, longest: int = 0) -> None:
    """Refuse results past the limit. With a stopping rule, the `longest` test sets their size."""
    length = design.max_items if design.stop is None else max(design.min_items, longest)
    size = n_examinees * (5 * length + 8 * len(bank.attributes) + 25)
    if size > MAX_RESULT_BYTES:
        raise LimitError(
            f"the results of {n_examinees:,} examinees need {size >> 30:,} GiB and the limit "
            f"is {MAX_RESULT_BYTES // 2**30} GiB; run several smaller simulations, or a study"
        )


def side_by_side(prepared: Prepared, n_examinees: int) -> bool:
    return (
        n_examinees >= LANES // 2 and prepared.tables.plan.compiled_size * LANES * 8 <= LANE_BYTES
    )


class Run:
    """The tests of one call of `simulate` or `replay`."""

    def __init__(
        self, bank: ItemBank, design: Design, answers: Answers, seed: int, counts: Counts | None
    ) -> None:
        self.bank, self.design, self.answers = bank, design, answers
        self.seed, self.counts = seed, counts
        self.prepared = prepare(bank, design)
        self.size = size = len(answers.truth if isinstance(answers, Simulated) else answers)
        refuse_oversized(size, bank, design)
        self.is_fixed = self.prepared.rule.stop == Stop.FIXED
        self.is_stepwise = bool(design.constraints) or self.prepared.rule.index_code == Index.CUSTOM
        self.records = Records(
            *_step_arrays(size, design.max_items if self.is_fixed else 0),
            lengths=np.empty(size, dtype=np.int32),
            reasons=np.empty(size, dtype=np.int8),
            estimates=np.empty(size, dtype=np.int32),
            probabilities=np.empty(size),
            mastery=np.empty((size, len(bank.attributes))),
        )
        # With a stopping rule most tests end early, so a chunk keeps only the columns it used.
        self.trimmed: list[tuple[slice, NDArray[np.int32], NDArray[np.int8]]] = []

    def execute(self, n_threads: int, progress: Progress) -> Records:
        if self.is_stepwise or self.counts is not None:
            n_threads = 1
        chunk = self._chunk_size(n_threads)
        starts = iter(range(0, self.size, chunk))
        cancelled, lock = threading.Event(), threading.Lock()

        def work(advance: Callable[[int], object]) -> None:
            batch = None if self.is_stepwise else self._new_batch()
            while not cancelled.is_set():
                with lock:
                    start = next(starts, None)
                if start is None:
                    return
                rows = slice(start, min(start + chunk, self.size))
                self._run_chunk(batch, rows)
                with lock:
                    advance(rows.stop - start)

        n_helpers = min(n_threads, -(-self.size // chunk)) - 1
        with _progress_bar(self.size, progress) as advance:
            if n_helpers:
                # A pool per call, unlike a lasting one or OpenMP, is safe in a forked child.
                from concurrent.futures import ThreadPoolExecutor

                with ThreadPoolExecutor(n_helpers) as pool:
                    try:
                        helpers = [pool.submit(work, advance) for _ in range(n_helpers)]
                        work(advance)
                        for helper in helpers:
                            helper.result()
                    finally:
                        cancelled.set()
            else:
                work(advance)
        return self._assembled()

    def _chunk_size(self, n_threads: int) -> int:
        if self.is_stepwise:
            return 16
        tables = self.prepared.tables
        step_work = len(tables.items.levels) + 16 * len(tables.profiles) + 4 * len(tables.plan.sums)
        largest = min(MAX_CHUNK, CHUNK_WORK // (self.design.max_items * step_work))
        if n_threads > 1:  # several chunks each, so that the threads end together
            largest = min(largest, max(1024, self.size // (8 * n_threads)))
        smallest = LANES if side_by_side(self.prepared, self.size) else 1
        return max(smallest, largest // LANES * LANES)

    def _new_batch(self) -> Any:
        prepared = self.prepared
        wide = side_by_side(prepared, self.size)
        return prepared.kernels.Batch(prepared.engine, prepared.prior, self.counts, wide)

    def _run_chunk(self, batch: Any, rows: slice) -> None:
        keys = examinee_keys(self.seed, rows.start, rows.stop - rows.start)
        records = self.records.view(rows)
        if not self.is_fixed:
            items, given = _step_arrays(len(keys), self.design.max_items)
            records = records._replace(items=items, answers=given)
        answers = self.answers
        if isinstance(answers, Simulated) and answers.sampler:
            answers.truth[rows] = answers.sampler(keys)
        if batch is None:
            self._run_stepwise(keys, rows, records)
        elif isinstance(answers, Simulated):
            batch.simulate(keys, answers.source, answers.truth[rows], records)
        else:
            batch.replay(keys, answers[rows], records)
        if not self.is_fixed:
            used = slice(longest := int(records.lengths.max()))
            refuse_oversized(self.size, self.bank, self.design, longest)
            self.trimmed.append(
                (rows, records.items[:, used].copy(), records.answers[:, used].copy())
            )

    def _run_stepwise(self, keys: Keys, rows: slice, records: Records) -> None:
        if isinstance(self.answers, Simulated):
            source, truth, _ = self.answers
            table = draw_answers(
                source, keys[:, None], truth[rows, None], np.arange(len(self.bank))
            )
        else:
            table = self.answers[rows]
        records.items[:] = records.answers[:] = -1
        for row, (key, answers) in enumerate(zip(keys.tolist(), table, strict=True)):
            missing = np.flatnonzero(answers < 0) if answers.min() < 0 else NO_ITEMS
            with located(f"examinee in row {rows.start + row + 1}"):
                test = LiveTest(self.bank, self.design, key, self.counts, excluded=missing)
            test.kernel.enrol()
            given = []
            while (item := test.offer_next()) >= 0:
                test.record(item, int(answers[item]))
                given.append(item)
            records.items[row, : len(given)] = given
            records.answers[row, : len(given)] = answers[given]
            records.lengths[row], records.reasons[row] = len(given), test.reason
            report = test.kernel.report()
            records.estimates[row], records.probabilities[row], records.mastery[row] = report

    def _assembled(self) -> Records:
        longest = self.records.lengths.max()
        if self.is_fixed:
            items, answers = self.records.items[:, :longest], self.records.answers[:, :longest]
        else:
            items, answers = _step_arrays(self.size, longest)
            while self.trimmed:
                rows, own_items, own_answers = self.trimmed.pop()
                used = own_items.shape[1]
                items[rows, :used], answers[rows, :used] = own_items, own_answers
                items[rows, used:] = answers[rows, used:] = -1
        return self.records._replace(items=items, answers=answers)


def _step_arrays(n_examinees: int, length: int) -> tuple[NDArray[np.int32], NDArray[np.int8]]:
    return np.empty((n_examinees, length), np.int32), np.empty((n_examinees, length), np.int8)


@contextmanager
def _progress_bar(total: int, shown: Progress) -> Iterator[Callable[[int], object]]:
    if callable(shown):
        yield shown
        return
    if not shown:
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="test", unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update
