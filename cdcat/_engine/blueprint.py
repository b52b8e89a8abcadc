"""Keep every test completable under its constraints.

Items that count toward the same quotas are one *type*. A test keeps a completion: how many more
items of each type would end it well. An item may be given if some completion includes it.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcat._bank.bank import ItemBank
from cdcat._bank.groups import item_groups
from cdcat._engine.solver import solve
from cdcat._ext.common import Floats, Ints, Rule, StopCode
from cdcat.constraints import Constraint, ContentRange, Quota
from cdcat.errors import DesignError

Flags = NDArray[np.bool_]


class Blueprint:
    """A design's quotas on one bank. The last are those of the start rule, then the length."""

    def __init__(self, bank: ItemBank, constraints: Sequence[Constraint], rule: Rule) -> None:
        per_constraint = [_in_service(constraint.quotas(bank), bank) for constraint in constraints]
        shortest = rule.max_items if rule.stop == StopCode.FIXED else rule.min_items
        lengths = shortest if shortest == rule.max_items else f"{shortest} to {rule.max_items}"
        in_service = np.flatnonzero(~bank.retired)
        length = Quota(f"a test of {lengths} items", in_service, shortest, rule.max_items)
        starts = _in_service(_start_quotas(bank, rule), bank)
        quotas = [*(quota for own in per_constraint for quota in own), *starts, length]
        _refuse_infeasible(quotas, len(bank), rule)
        self.soft_rows = slice(-1 - len(starts), None)
        self.start_rows = np.arange(len(quotas))[self.soft_rows][
            : len(rule.start_groups)
        ]  # by step

        self.type_of, self.matrix, self.low, self.high = _by_type(quotas, len(bank), rule.max_items)
        self.sizes = np.bincount(self.type_of)
        # No item serves two quotas of one family, so a family's shortfalls add up.
        families = []
        first = 0
        for constraint, own in zip(constraints, per_constraint, strict=True):
            rows = [first + row for row, quota in enumerate(own) if quota.low]
            families += [rows] if isinstance(constraint, ContentRange) else [[row] for row in rows]
            first += len(own)
        self.families = np.zeros((len(families), len(quotas)))
        for family, rows in zip(self.families, families, strict=True):
            family[rows] = 1
        self._solve = lru_cache(maxsize=max(16, 2**21 // sum(self.matrix.shape)))(
            self._solve_packed
        )

    def complete(self, shortfall: Floats, room: Floats, stock: Floats) -> Floats | None:
        """Return counts by type that fill the shortfalls within the room and stock, or None."""
        left = room[-1]  # clipping to it makes many tests' problems the same
        packed = np.concatenate([shortfall.clip(min=0), room.clip(max=left), stock.clip(max=left)])
        return self._solve(packed.tobytes())

    def _solve_packed(self, packed: bytes) -> Floats | None:
        n_quotas = len(self.matrix)
        low, high, stock = np.split(np.frombuffer(packed), [n_quotas, 2 * n_quotas])
        return solve(self.matrix, low, high, stock)


class Outlook(NamedTuple):
    """Where a test stands: by quota, what it still needs and may add; by type, its items."""

    shortfall: Floats
    room: Floats
    stock: Floats  # the items left
    rest: Floats  # the items of one completion


class Completion:
    """One test's way to a good end."""

    def __init__(self, blueprint: Blueprint, given: Sequence[int], excluded: Ints) -> None:
        self.blueprint = blueprint
        n_types = len(blueprint.sizes)
        gone = np.union1d(excluded, given).astype(np.intp)
        self.stock = blueprint.sizes - np.bincount(blueprint.type_of[gone], minlength=n_types) + 0.0
        used = blueprint.matrix[:, blueprint.type_of[list(given)]].sum(axis=1)
        self.shortfall, self.room = blueprint.low - used, blueprint.high - used
        self.ruled_out = np.zeros(n_types, dtype=bool)
        self.skipped: Floats | None = None  # by quota
        self.step = len(given)
        self.shortfall[blueprint.start_rows[: self.step]] = 0
        # Missing items may shorten a test or its start, as without constraints, but not its minima.
        soft = blueprint.soft_rows
        self.shortfall[soft] = np.minimum(self.shortfall[soft], blueprint.matrix[soft] @ self.stock)
        while (rest := blueprint.complete(self.shortfall, self.room, self.stock)) is None:
            if self.shortfall[-1] <= 0:
                raise DesignError("the items open to this examinee cannot meet the constraints")
            self.shortfall[-1] -= 1
        self.rest = rest

    def minima_met(self) -> bool:
        if self.skipped is None:
            return not (self.shortfall[:-1] > 0).any()
        return not (self.shortfall[:-1] > 0).any() and not self._types_for_skips().any()

    def note_skip(self, item: int) -> None:
        """A skipped item uses up room. A test that could stop makes up for it, if it still can."""
        counted = self.blueprint.matrix[:, self.blueprint.type_of[item]].astype(np.float64)
        counted[self.blueprint.soft_rows] = 0
        self.skipped = counted if self.skipped is None else self.skipped + counted

    def _types_for_skips(self) -> Flags:
        """Flag the types that could still serve a minimum that only skipped items meet."""
        assert self.skipped is not None
        matrix = self.blueprint.matrix
        is_wanted = (self.skipped > 0) & (self.shortfall + self.skipped > 0)
        is_possible: Flags = (self.stock > 0) & ~matrix[self.room <= 0].any(axis=0)
        return is_possible & matrix[is_wanted].any(axis=0)

    def candidates(self, wanted_only: bool) -> Flags:
        """Flag the items that no quick check rules out; if asked, only those a minimum needs."""
        blueprint, short = self.blueprint, self.shortfall[:-1] > 0
        open_types = ~self.ruled_out & ~blueprint.matrix[self.room <= 0].any(axis=0)
        if short.any():
            serving = blueprint.matrix[:-1][short]
            families = blueprint.families[:, :-1][:, short]
            urgent = families[families @ self.shortfall[:-1][short] >= self.room[-1]]
            open_types &= (urgent @ serving).all(axis=0)
            if wanted_only:
                open_types &= serving.any(axis=0)
        elif wanted_only and self.skipped is not None:
            open_types &= self._types_for_skips()
        return open_types[blueprint.type_of]

    def after(self, item: int) -> Outlook | None:
        """Return how the test would stand with this item, or rule its type out for this step."""
        kind = self.blueprint.type_of[item]
        counted = self.blueprint.matrix[:, kind]
        shortfall, room, stock = self.shortfall - counted, self.room - counted, self.stock.copy()
        stock[kind] -= 1
        # A start item has one turn. If the cap takes that from it, the test owes it no other.
        shortfall[self.blueprint.start_rows[self.step : self.step + 1]] = 0
        rest = self._swapped(kind, shortfall, room)
        if rest is None:
            rest = self.blueprint.complete(shortfall, room, stock)
        if rest is None:
            self.ruled_out[kind] = True
            return None
        return Outlook(shortfall, room, stock, rest)

    def advance(self, outlook: Outlook) -> None:
        """Take the item for which `after` gave this outlook."""
        self.shortfall, self.room, self.stock, self.rest = outlook
        self.step += 1
        # A restored test knows nothing of earlier refusals, and must pick the same.
        self.ruled_out[:] = False

    def _swapped(self, kind: int, shortfall: Floats, room: Floats) -> Floats | None:
        """Return the completion less one item, or unchanged, if that still ends the test well."""
        rest, dropped = self.rest.copy(), kind
        if not rest[kind]:
            planned = np.flatnonzero(rest)
            columns = self.blueprint.matrix[:, planned]
            totals = columns @ rest[planned]
            if ((totals >= shortfall) & (totals <= room)).all():
                return rest
            without = totals - columns.T
            fitting = planned[((without >= shortfall) & (without <= room)).all(axis=1)]
            if not len(fitting):
                return None
            dropped = fitting[0]
        rest[dropped] -= 1
        return rest


def _in_service(quotas: Iterable[Quota], bank: ItemBank) -> list[Quota]:
    kept = []
    for quota in quotas:
        is_retired = bank.retired[quota.items]
        note = f", of which {is_retired.sum()} retired" if is_retired.any() else ""
        description, items = quota.description + note, quota.items[~is_retired]
        kept.append(quota._replace(description=description, items=items))
    return kept


def _start_quotas(bank: ItemBank, rule: Rule) -> list[Quota]:
    quotas = [
        Quota(f"a start item for attribute {attribute!r}", np.flatnonzero(in_group), 1)
        for attribute, group in zip(bank.attributes, rule.start_groups, strict=False)
        for in_group in [item_groups(bank).group_of == group]
    ]
    if len(rule.start_items):
        quotas.append(Quota("the start items", rule.start_items, len(rule.start_items)))
    return quotas


def _by_type(
    quotas: Sequence[Quota], n_items: int, longest: int
) -> tuple[Ints, NDArray[np.int8], Floats, Floats]:
    """Return each item's type, the 0/1 matrix of quotas by types, and the quotas' bounds."""
    type_of = np.zeros(n_items, dtype=np.int64)
    for quota in quotas:
        type_of[quota.items] = np.unique(type_of[quota.items], return_inverse=True)[1] + (
            type_of.max() + 1
        )
    type_of = np.unique(type_of, return_inverse=True)[1]
    matrix = np.zeros((len(quotas), type_of.max() + 1), dtype=np.int8)
    for row, quota in zip(matrix, quotas, strict=True):
        row[type_of[quota.items]] = 1
    low = np.array([quota.low for quota in quotas], dtype=float)
    high = np.array(
        [longest if quota.high is None else quota.high for quota in quotas], dtype=float
    )
    return type_of, matrix, low, high


def _refuse_infeasible(quotas: list[Quota], n_items: int, rule: Rule) -> None:
    type_of, matrix, low, high = _by_type(quotas, n_items, rule.max_items)
    # With a share of each item in place of the item, the same problem tests the cap.
    shares = np.full(n_items, rule.cap or 1.0)
    shares[rule.start_items] = 1
    for problem, stock, whole in (
        ("no test meets the constraints", np.bincount(type_of) + 0.0, True),
        (f"max_exposure={rule.cap:g} is too low", np.bincount(type_of, shares), False),
    ):
        if solve(matrix, low, high, stock, whole) is not None:
            continue
        # Drop ever smaller runs of quotas that the conflict does not need.
        kept, run = np.arange(len(quotas)), len(quotas)
        while run > 1:
            run = (run + 1) // 2
            for dropped in np.split(kept, range(run, len(kept), run)):
                rows = np.setdiff1d(kept, dropped)
                if len(rows) and solve(matrix[rows], low[rows], high[rows], stock, whole) is None:
                    kept = rows
        reasons = "; ".join(quotas[row].description for row in kept[-10:])
        raise DesignError(f"{problem}. These cannot all hold: {reasons}")
