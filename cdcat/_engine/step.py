"""The test step as Python drives it: the kernels, plus a user's own index and the constraints."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._design.design import Design, IndexFunction, require_design
from cdcat._engine.blueprint import Blueprint, Completion
from cdcat._engine.rule import prepare_rule
from cdcat._engine.tables import floored_prior, prepare_tables
from cdcat._ext.backend import kernels
from cdcat._ext.common import GONE, SET_ASIDE, Counts, Floats, Ints, Pick, Reason
from cdcat._util.labelled import aligned, read_only
from cdcat.errors import DesignError

NO_ITEMS: Ints = np.zeros(0, dtype=np.int64)
KEPT_DESIGNS = 32
MAX_SCORE = 1e100


class Prepared:
    """A design on a bank, checked and ready to run. Tests and threads share it."""

    def __init__(self, bank: ItemBank, design: Design, module: Any) -> None:
        self.kernels = module
        self.rule = prepare_rule(bank, design)
        self.blueprint = (
            Blueprint(bank, design.constraints, self.rule) if design.constraints else None
        )
        self.tables = prepare_tables(bank, self.rule.index_code, self.rule.binary)
        self.prior = bank.derived("prior", lambda: floored_prior(bank.prior))
        self.engine = module.Engine(self.tables, self.rule)


def prepare(bank: ItemBank, design: Design) -> Prepared:
    kept: dict[Any, Prepared] = require_bank(bank).derived("designs", dict)
    # Every function is the same to the kernels, and a user's may not be hashable.
    options = tuple(vars(require_design(design)).values())
    module = kernels("engine")
    key = (module, *(True if callable(option) else option for option in options))
    prepared = kept.get(key)
    if prepared is None:
        if len(kept) >= KEPT_DESIGNS:
            kept.clear()
        prepared = kept[key] = Prepared(bank, design, module)
    return prepared


def custom_scores(index: IndexFunction, bank: ItemBank, posterior: Floats) -> Floats:
    """Call a user's index, and check what it returns."""
    name = "the result of the index function"
    returned = index(bank, read_only(posterior))
    if np.ndim(returned) == 0 and not isinstance(returned, dict):
        raise DesignError(f"{name} must be one score per item, not {returned!r}")
    scores = aligned(returned, name, bank.items, error=DesignError)
    for item in np.flatnonzero(~(abs(scores) <= MAX_SCORE))[:1]:
        found = f"{scores[item]} for item {bank.items[item]!r}"
        raise DesignError(f"{name} is {found}; scores must lie within ±{MAX_SCORE:g}")
    return np.ascontiguousarray(scores)


class LiveTest:
    """One test, one item at a time. Items are places in the bank.

    `given` lists the items that a test being resumed has already offered; the caller then repeats
    their `record` calls. `excluded` items are never offered. `set_aside` lists those that have
    failed Sympson-Hetter's lottery.
    """

    def __init__(
        self,
        bank: ItemBank,
        design: Design,
        key: int,
        counts: Counts | None = None,
        prior: Floats | None = None,
        excluded: Ints = NO_ITEMS,
        given: Sequence[int] = (),
        set_aside: Sequence[int] = (),
    ) -> None:
        prepared = prepare(bank, design)
        prior = prepared.prior if prior is None else floored_prior(prior)
        self.kernel = prepared.kernels.Test(prepared.engine, prior, counts, key)
        self.record = self.kernel.record
        self.reason: int = Reason.GOING
        self._bank, self._pick = bank, prepared.rule.pick
        self._index = None if isinstance(design.index, str) else design.index
        self._unit = 1.0
        if self._index is not None and self._pick == Pick.PRICED:
            # The price has a ceiling, so an index of large numbers is scaled down to meet it.
            self._unit = max(1.0, abs(custom_scores(self._index, bank, bank.prior)).max() / 10)
        blueprint = prepared.blueprint
        self._completion = Completion(blueprint, given, excluded) if blueprint else None
        if len(excluded):
            self.kernel.close(excluded, GONE)
        self.set_aside = list(set_aside)
        if set_aside:
            self.kernel.close(np.array(set_aside), SET_ASIDE)

    def stop_reason(self) -> int:
        """Return why the test ends here, as far as that shows without choosing an item."""
        reason: int = self.kernel.stop_reason()
        if reason and self._completion and not self._completion.minima_met():
            return Reason.GOING
        return reason

    def offer_next(self) -> int:
        """Choose the next item and count its exposure, or set `reason` and return -1."""
        self.reason = self.stop_reason()
        if self.reason:
            return -1
        scores = None if self._index is None else self._scores(self._index)
        item: int
        if self._completion is None:
            while (item := self.kernel.choose(scores)) >= 0 and not self.kernel.offer(item):
                self.set_aside.append(item)
        else:
            item = self._choose_within(self._completion, scores)
        if item < 0:
            self.reason = Reason.EXHAUSTED
        return item

    def _scores(self, index: IndexFunction) -> Floats:
        scores = custom_scores(index, self._bank, self.kernel.posterior())
        if self._pick in (Pick.PROGRESSIVE, Pick.RESTRICTED, Pick.PRICED):
            # These methods take 0 to mean no information.
            return (scores - min(scores.min(), 0)) / self._unit
        return scores

    def _choose_within(self, completion: Completion, scores: Floats | None) -> int:
        only_minima_left = bool(self.kernel.stop_reason())
        while True:
            allowed = completion.candidates(only_minima_left)
            item: int = self.kernel.choose(scores, allowed.view(np.uint8))
            if item < 0:
                return item
            if outlook := completion.after(item):
                if self.kernel.offer(item):
                    completion.advance(outlook)
                    return item
                self.set_aside.append(item)
