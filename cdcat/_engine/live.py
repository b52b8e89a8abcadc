"""One test, one item at a time. Items are positions in the bank."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._engine.blueprint import Completion
from cdcat._engine.prepared import Prepared, prepare
from cdcat._engine.running import Running
from cdcat._engine.step import Stepper
from cdcat._engine.tables import floored_prior
from cdcat._ext.common import GONE, SET_ASIDE, Counts, Floats, Ints, Reason

NO_ITEMS: Ints = np.zeros(0, dtype=np.int64)
ONLY_ROW: Ints = np.zeros(1, dtype=np.int64)


class Beginning(NamedTuple):
    """What a test starts from."""

    key: int
    counts: Counts | None = None
    prior: Floats | None = None
    excluded: Ints = NO_ITEMS  # never offered
    given: Sequence[int] = ()  # offered before the test was resumed; the caller repeats `record`
    set_aside: Sequence[int] = ()  # those that have failed Sympson-Hetter's lottery


class LiveTest(ABC):
    reason: int = Reason.GOING
    set_aside: list[int]

    def offer_next(self) -> int:
        """Choose the next item and count its exposure, or set `reason` and return -1."""
        self.reason = self.stop_reason()
        if self.reason:
            return -1
        if (item := self._choose()) < 0:
            self.reason = Reason.EXHAUSTED
            return -1
        return item

    @abstractmethod
    def enrol(self) -> None:
        """Count this examinee."""

    @abstractmethod
    def stop_reason(self) -> int:
        """Return why the test ends here, as far as that shows without choosing an item."""

    @abstractmethod
    def record(self, item: int, answer: int, is_step: bool = True) -> None:
        """Learn from an answer of 0 or 1, or close a skipped item with -1."""

    @abstractmethod
    def posterior(self) -> Floats: ...

    @abstractmethod
    def report(self) -> tuple[int, float, Floats]:
        """Return the estimate's position among the profiles, its probability, and the mastery."""

    @abstractmethod
    def _choose(self) -> int: ...


def live_test(bank: ItemBank, design: Design, beginning: Beginning) -> LiveTest:
    prepared = prepare(bank, design)
    prior = prepared.prior if beginning.prior is None else floored_prior(beginning.prior)
    if prepared.is_compiled:
        return _CompiledTest(prepared, prior, beginning)
    keys = np.array([beginning.key], dtype=np.uint64)
    return _SteppedTest(Running(bank, design, keys, beginning.counts, prior), beginning)


class _SteppedTest(LiveTest):
    """A batch of one."""

    def __init__(self, tests: Running, beginning: Beginning) -> None:
        self._tests, self._stepper = tests, Stepper(tests)
        self._stepper.seat(0, beginning.excluded, beginning.given)
        self.set_aside = self._stepper.set_aside
        self.set_aside += beginning.set_aside
        tests.arrays.closed[0, self.set_aside] |= SET_ASIDE

    def enrol(self) -> None:
        if self._tests.tally:
            self._tests.tally.enrol(1)

    def stop_reason(self) -> int:
        return int(self._stepper.stop_reasons(ONLY_ROW)[0])

    def record(self, item: int, answer: int, is_step: bool = True) -> None:
        take = self._tests.record if is_step else self._tests.learn
        take(ONLY_ROW, np.array([item], dtype=np.int64), np.array([answer], dtype=np.int8))
        if answer < 0:
            self._stepper.note_skip(0, item)

    def posterior(self) -> Floats:
        posterior: Floats = self._tests.posterior(ONLY_ROW)[0]
        return posterior

    def report(self) -> tuple[int, float, Floats]:
        estimates, probabilities, mastery = self._tests.report(ONLY_ROW)
        return int(estimates[0]), float(probabilities[0]), mastery[0]

    def _choose(self) -> int:
        return int(self._stepper.next_items(ONLY_ROW)[0])


class _CompiledTest(LiveTest):
    """The fast path, for a design whose parts are all compiled."""

    def __init__(self, prepared: Prepared, prior: Floats, beginning: Beginning) -> None:
        key, counts, _, excluded, given, set_aside = beginning
        self._kernel: Any = prepared.kernels.Test(prepared.engine, prior, counts, key)
        blueprint = prepared.blueprint
        self._completion = Completion(blueprint, given, excluded) if blueprint else None
        if self._completion is None:  # a call through Python would cost a tenth of a step
            self.record = self._kernel.record  # type: ignore[method-assign]
            self.stop_reason = self._kernel.stop_reason  # type: ignore[method-assign]
        if len(excluded):
            self._kernel.close(excluded, GONE)
        self.set_aside = list(set_aside)
        if set_aside:
            self._kernel.close(np.array(set_aside), SET_ASIDE)

    def enrol(self) -> None:
        self._kernel.enrol()

    def stop_reason(self) -> int:
        reason: int = self._kernel.stop_reason()
        if reason and self._completion and not self._completion.minima_met():
            return Reason.GOING
        return reason

    def record(self, item: int, answer: int, is_step: bool = True) -> None:
        self._kernel.record(item, answer, is_step)
        if answer < 0 and self._completion:
            self._completion.note_skip(item)

    def posterior(self) -> Floats:
        posterior: Floats = self._kernel.posterior()
        return posterior

    def report(self) -> tuple[int, float, Floats]:
        report: tuple[int, float, Floats] = self._kernel.report()
        return report

    def _choose(self) -> int:
        kernel, completion = self._kernel, self._completion
        item: int
        if completion is None:
            while (item := kernel.choose()) >= 0 and not kernel.offer(item):
                self.set_aside.append(item)
            return item
        only_minima_left = bool(kernel.stop_reason())
        while (item := kernel.choose(completion.candidates(only_minima_left).view(np.uint8))) >= 0:
            if outlook := completion.after(item):
                if kernel.offer(item):
                    completion.advance(outlook)
                    break
                self.set_aside.append(item)
        return item
