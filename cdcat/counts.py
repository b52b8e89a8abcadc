"""Exposure counts that several live tests share."""

from __future__ import annotations

import copy
import threading
from typing import Any

import numpy as np

from cdcat._ext.common import DEAD_ENDS, EXAMINEES, FIRST_PRICE, PRICE, Counts, Floats, Ints
from cdcat.bank import ItemBank, require_bank
from cdcat.metrics import exposure_metrics


class ExposureCounts:
    """How often each item of a bank has been offered. Sessions in any thread may share one.

    An examinee counts from their first item, and an item from when it is offered.
    """

    def __init__(self, bank: ItemBank) -> None:
        self.bank = require_bank(bank)
        self._arrays = Counts(
            np.zeros(len(bank), np.int64), np.zeros(len(bank)), np.zeros(PRICE + 1)
        )
        self._arrays.totals[PRICE] = FIRST_PRICE
        self._lock = threading.RLock()

    @property
    def n_examinees(self) -> int:
        return int(self._arrays.totals[EXAMINEES])

    @property
    def counts(self) -> Ints:
        """How many examinees saw each item, in the order of `bank.items`."""
        return self._arrays.given.copy()

    @property
    def rates(self) -> Floats:
        return self._arrays.given / max(self.n_examinees, 1)

    @property
    def dead_ends(self) -> int:
        """How often the cap left no item, so that the least exposed one was given."""
        return int(self._arrays.totals[DEAD_ENDS])

    def summary(self) -> dict[str, float]:
        """Return the exposure metrics of `Result.summary`."""
        with self._lock:
            metrics = exposure_metrics(self._arrays.given, self.n_examinees)
            return {"n_examinees": self.n_examinees, **metrics, "dead_ends": self.dead_ends}

    def __reduce__(self) -> tuple[Any, ...]:
        return ExposureCounts, (self.bank,), {"_arrays": copy.deepcopy(self._arrays)}

    def __repr__(self) -> str:
        return f"<ExposureCounts: {self.n_examinees:,} examinees, {len(self.bank):,} items>"
