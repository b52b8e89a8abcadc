"""Exposure counts that several live tests share."""

from __future__ import annotations

import copy
import threading
from typing import Any

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._ext.common import DEAD_ENDS, EXAMINEES, Counts, Floats, Ints
from cdcat._run.metrics import exposure_metrics


class ExposureCounts:
    """How often each item of a bank has been offered. Sessions in any thread may share one.

    An examinee counts from their first item, and an item from when it is offered. The engine
    updates `tally` in place, while a session holds `lock`.
    """

    def __init__(self, bank: ItemBank) -> None:
        self.bank = require_bank(bank)
        self.tally = Counts.empty(len(bank))
        self.lock = threading.RLock()

    @property
    def n_examinees(self) -> int:
        return int(self.tally.totals[EXAMINEES])

    @property
    def counts(self) -> Ints:
        """How many examinees saw each item, in the order of `bank.items`."""
        return self.tally.given.copy()

    @property
    def rates(self) -> Floats:
        return self.tally.given / max(self.n_examinees, 1)

    @property
    def dead_ends(self) -> int:
        """How often the cap left no item, so that the least exposed one was given."""
        return int(self.tally.totals[DEAD_ENDS])

    def summary(self) -> dict[str, float]:
        """Return the exposure metrics of `Result.summary`."""
        with self.lock:
            metrics = exposure_metrics(self.tally.given[~self.bank.retired], self.n_examinees)
            return {"n_examinees": self.n_examinees, **metrics, "dead_ends": self.dead_ends}

    def __reduce__(self) -> tuple[Any, ...]:
        return ExposureCounts, (self.bank,), {"tally": copy.deepcopy(self.tally)}

    def __repr__(self) -> str:
        return f"<ExposureCounts: {self.n_examinees:,} examinees, {len(self.bank):,} items>"
