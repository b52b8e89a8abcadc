"""The NumPy twin of `engine.pyx`: the same step, on whole arrays, with every item scored."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._ext import common, selection_twin
from cdcat._ext.common import Counts, Floats, Ints, Items, Keys, Reason, Records
from cdcat._ext.posterior_twin import Engine, Lanes

__all__ = ["Batch", "Engine", "Test"]

BLOCK_CELLS = 2**24


class Test:
    def __init__(self, engine: Engine, prior: Floats, counts: Counts | None, key: int) -> None:
        self._lanes = Lanes(engine, prior, counts, np.array([key], dtype=np.uint64))

    def enrol(self) -> None:
        if self._lanes.counts:
            self._lanes.counts.totals[common.EXAMINEES] += 1

    def close(self, items: Ints, reason: int) -> None:
        self._lanes.closed[0, items] |= reason

    def stop_reason(self) -> int:
        return int(self._lanes.stop_reasons()[0])

    def choose(self, scores: Floats | None = None, allowed: NDArray[np.uint8] | None = None) -> int:
        lanes = self._lanes
        selection_twin.read_counts(lanes)
        if allowed is not None:
            lanes.closed[0, allowed == 0] |= common.VETOED
        item = selection_twin.choose_items(lanes, scores)[0]
        lanes.closed &= ~np.uint8(common.VETOED)
        return int(item)

    def offer(self, item: int) -> bool:
        if admitted := selection_twin.admit(self._lanes, item):
            selection_twin.count_item(self._lanes, item)
        return admitted

    def record(self, item: int, answer: int, is_step: bool = True) -> None:
        self._lanes.learn(np.array([item]), np.array([answer]), is_step)
        if answer < 0:
            self._lanes.earliest_stop = max(self._lanes.earliest_stop, self._lanes.step) + 1

    def posterior(self) -> Floats:
        lanes = self._lanes
        return np.ldexp(lanes.posterior[0] / lanes.total[0], -common.LOAN_BITS * lanes.loans[0])

    def report(self) -> tuple[int, float, Floats]:
        places, probabilities, mastery = self._lanes.report(np.array([0]))
        return int(places[0]), float(probabilities[0]), mastery[0]

    def item_scores(self) -> Floats:
        return self._lanes.scores(np.array([0]), self._lanes.references()[0])[0]


class Batch:
    def __init__(
        self, engine: Engine, prior: Floats, counts: Counts | None, side_by_side: bool
    ) -> None:
        self.engine, self.prior, self.counts = engine, prior, counts

    def simulate(self, keys: Keys, source: Items, truth: Ints, records: Records) -> None:
        def answer(rows: Ints, items: Ints) -> NDArray[np.int8]:
            return common.draw_answers(source, keys[rows], truth[rows], items)

        for rows, lanes in self._blocks(keys):
            self._run(rows, lanes, answer, records)

    def replay(self, keys: Keys, recorded: NDArray[np.int8], records: Records) -> None:
        for rows, lanes in self._blocks(keys):
            lanes.closed[recorded[rows] < 0] = common.GONE
            self._run(rows, lanes, lambda rows, items: recorded[rows, items], records)

    def retrace(
        self, keys: Keys, items: NDArray[np.int32], answers: NDArray[np.int8]
    ) -> NDArray[np.int32]:
        estimates = np.empty(items.shape, dtype=np.int32)
        for rows, lanes in self._blocks(keys):
            latest = lanes.estimates()
            for step in range(items.shape[1]):
                lanes.learn(items[rows, step], answers[rows, step])
                latest = np.where(items[rows, step] >= 0, lanes.estimates(), latest)
                estimates[rows, step] = latest
        return estimates

    def _blocks(self, keys: Keys) -> Iterator[tuple[Ints, Lanes]]:
        tables = self.engine.tables
        size = (
            1
            if self.counts
            else max(1, BLOCK_CELLS // max(len(tables.members), 4 * tables.plan.size))
        )
        for start in range(0, len(keys), size):
            rows = np.arange(start, min(start + size, len(keys)))
            yield rows, Lanes(self.engine, self.prior, self.counts, keys[rows])

    def _run(
        self, rows: Ints, lanes: Lanes, answer: Callable[[Ints, Ints], Any], records: Records
    ) -> None:
        records.items[rows] = records.answers[rows] = -1
        if self.counts:
            self.counts.totals[common.EXAMINEES] += 1

        def finish(reasons: Ints) -> NDArray[np.bool_]:
            ended = np.flatnonzero(reasons)
            if len(ended):
                done = rows[ended]
                records.lengths[done], records.reasons[done] = lanes.step, reasons[ended]
                report = lanes.report(ended)
                records.estimates[done], records.probabilities[done], records.mastery[done] = report
                lanes.keep(reasons == 0)
            return reasons == 0

        while len(rows := rows[finish(lanes.stop_reasons())]):
            selection_twin.read_counts(lanes)
            items = selection_twin.choose_items(lanes)
            while items[0] >= 0 and not selection_twin.admit(lanes, items[0]):
                items = selection_twin.choose_items(lanes)
            going = finish(np.where(items < 0, Reason.EXHAUSTED, Reason.GOING))
            rows, items = rows[going], items[going]
            if not len(rows):
                return
            selection_twin.count_item(lanes, items[0])
            answers = answer(rows, items)
            records.items[rows, lanes.step], records.answers[rows, lanes.step] = items, answers
            lanes.learn(items, answers)
