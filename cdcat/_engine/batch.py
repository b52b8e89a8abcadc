"""Run many tests in chunks: across threads where their order does not matter, else in order."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._engine import drivers
from cdcat._engine.drivers import Answers, Chunk, Driver, Simulated
from cdcat._engine.prepared import prepare
from cdcat._engine.running import bytes_per_test, held_at_once
from cdcat._engine.seeds import examinee_keys
from cdcat._ext.common import LANES, Counts, Records
from cdcat._util.options import true_or_false
from cdcat.errors import LimitError

MAX_RESULT_BYTES = 2**33
MAX_SITTING_BYTES = 2**32
MAX_CHUNK = 8192
CHUNK_WORK = 2**29  # roughly operations; small enough that Ctrl-C is seen at once
SLOW_CHUNK = 64  # tests that Python steps one at a time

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


class Run:
    """The tests of one call of `simulate` or `replay`. `at_once` of them sit together."""

    def __init__(
        self,
        bank: ItemBank,
        design: Design,
        answers: Answers,
        seed: int,
        counts: Counts | None,
        at_once: int,
    ) -> None:
        self.bank, self.design, self.answers = bank, design, answers
        self.seed, self.counts = seed, counts
        self.prepared = prepare(bank, design)
        self.size = size = len(answers.truth if isinstance(answers, Simulated) else answers)
        refuse_oversized(size, bank, design)
        self.at_once = 1 if counts is None else min(at_once, size)  # only counts join the tests
        if self.at_once > (most := MAX_SITTING_BYTES // bytes_per_test(bank, design)):
            raise LimitError(f"at_once is {at_once:,}, and the limit on this bank is {most:,}")
        self.is_fixed = design.stop is None
        self.is_stepwise = not self.prepared.is_compiled or self.at_once > 1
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
        # A user's code need not be safe in threads, and the constraints' would gain nothing.
        if self.counts is not None or self.design.constraints or self.design.own_code:
            n_threads = 1
        chunk = self._chunk_size(n_threads)
        starts = iter(range(0, self.size, chunk))
        cancelled, lock = threading.Event(), threading.Lock()

        def work(advance: Callable[[int], object]) -> None:
            driver = self._new_driver(chunk)
            while not cancelled.is_set():
                with lock:
                    start = next(starts, None)
                if start is None:
                    return
                rows = slice(start, min(start + chunk, self.size))
                self._run_chunk(driver, rows)
                with lock:
                    advance(rows.stop - start)

        n_helpers = min(n_threads, -(-self.size // chunk)) - 1
        with progress_bar(self.size, progress) as advance:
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
        largest = MAX_CHUNK
        if n_threads > 1:  # several chunks each, so that the threads end together
            largest = min(largest, max(1024, self.size // (8 * n_threads)))
        if self.is_stepwise or self.design.constraints:
            size = min(largest, held_at_once(self.bank, self.design))
            if self.design.constraints or self.counts is not None:
                size = min(size, SLOW_CHUNK)
            return max(1, size // self.at_once) * self.at_once
        tables = self.prepared.tables
        step_work = len(tables.items.levels) + 16 * len(tables.profiles) + 4 * len(tables.plan.sums)
        largest = min(largest, CHUNK_WORK // (self.design.max_items * step_work))
        smallest = LANES if self.prepared.side_by_side(self.size) else 1
        return max(smallest, largest // LANES * LANES)

    def _new_driver(self, chunk_size: int) -> Driver:
        shared = self.bank, self.design, self.counts
        if self.is_stepwise:
            sitting = chunk_size if self.counts is None else self.at_once
            return partial(drivers.in_steps, *shared, sitting)
        if self.design.constraints:
            return partial(drivers.one_by_one, *shared)
        return drivers.in_kernels(*shared, self.size)

    def _run_chunk(self, driver: Driver, rows: slice) -> None:
        keys = examinee_keys(self.seed, rows.start, rows.stop - rows.start)
        records = self.records.view(rows)
        if not self.is_fixed:
            items, given = _step_arrays(len(keys), self.design.max_items)
            records = records._replace(items=items, answers=given)
        answers = self.answers
        if isinstance(answers, Simulated):
            if answers.sampler:
                answers.truth[rows] = answers.sampler(keys)
            answers = Simulated(answers.source, answers.truth[rows])
        else:
            answers = answers[rows]
        driver(Chunk(rows.start, keys, answers, records))
        if not self.is_fixed:
            used = slice(longest := int(records.lengths.max()))
            refuse_oversized(self.size, self.bank, self.design, longest)
            self.trimmed.append(
                (rows, records.items[:, used].copy(), records.answers[:, used].copy())
            )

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
def progress_bar(total: int, shown: Progress) -> Iterator[Callable[[int], object]]:
    if callable(shown):
        yield shown
        return
    if not true_or_false(shown, "progress"):
        yield lambda done: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit="test", unit_scale=True, delay=1, leave=False) as bar:
        yield bar.update
