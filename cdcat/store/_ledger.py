"""An exam's exposure counts, as every worker must see them.

The steps are numbered, and each says how it left the counts. A worker remembers the counts as of
some step and reads only the steps since; a snapshot bounds how many those can be. After a backup is
restored, the same numbers go to other steps, so each step also has a random mark.
"""

import json
import secrets
from typing import Any, NamedTuple

import sqlalchemy as sql

from cdcat._bank.bank import ItemBank
from cdcat._run.counts import ExposureCounts
from cdcat.store._database import Transaction
from cdcat.store._schema import snapshots, steps

SNAPSHOT_EVERY = 500

_EXAM = sql.bindparam("exam_id", type_=sql.Integer)
# The fields of the last step's ID. As one joined table, they would take SQLite longer.
LAST_STEP = [
    sql.select(column)
    .where(steps.c.exam == _EXAM)
    .order_by(steps.c.serial.desc())
    .suffix_with("LIMIT 1")  # `limit` would make a parameter of the number
    .correlate(None)
    .scalar_subquery()
    for column in (steps.c.serial, steps.c.mark)
]
_BETWEEN = (
    sql.select(steps.c.mark, steps.c.item, steps.c.selections, steps.c.set_aside, steps.c.totals)
    .where(steps.c.exam == _EXAM)
    .where(steps.c.serial.between(sql.bindparam("first"), sql.bindparam("last")))
    .order_by(steps.c.serial)
)
_ADD_STEP = steps.insert()
_SNAPSHOT = sql.select(snapshots.c.serial, snapshots.c.counts).where(snapshots.c.exam == _EXAM)
_SET_SNAPSHOT = snapshots.update().where(snapshots.c.exam == _EXAM)


class StepId(NamedTuple):
    serial: int = 0
    mark: int | None = None  # the steps that release 0.1.0 completed have none


class Offer(NamedTuple):
    examinee: str
    item: str
    is_scored: bool
    set_aside: list[str]  # the items that failed the lottery on the way to this one


class Ledger:
    def __init__(self, exam_id: int, bank: ItemBank) -> None:
        self._exam_id, self._bank = exam_id, bank
        # Replaced whole and never changed, since threads share it.
        self._known = StepId(), ExposureCounts(bank)

    def counts(self, transaction: Transaction, last: StepId) -> ExposureCounts:
        """Return a private copy of the counts as of this step; without the lock, or a later one."""
        known, remembered = self._known
        if known.mark is not None and known == last:
            return self._advanced(remembered.tally, [])
        if known.mark is not None and 0 < last.serial - known.serial <= SNAPSHOT_EVERY:
            rows = self._steps(transaction, known.serial, last.serial)
            if rows and rows[0][0] == known.mark:
                return self._advanced(remembered.tally, rows[1:])
        [(serial, text)] = transaction.rows(_SNAPSHOT, exam_id=self._exam_id)
        return self._advanced(json.loads(text), self._steps(transaction, serial + 1, last.serial))

    def append(
        self, transaction: Transaction, last: StepId, offer: Offer, counts: ExposureCounts
    ) -> StepId:
        """Store an offer as the step after `last`, with the counts after it."""
        step = StepId(last.serial + 1, secrets.randbits(63))
        _, selections, totals = counts.tally
        own = float(selections[self._bank.position(offer.item)]) if offer.is_scored else None
        transaction.run(
            _ADD_STEP,
            exam=self._exam_id,
            examinee=offer.examinee,
            item=offer.item,
            serial=step.serial,
            mark=step.mark,
            selections=own,
            set_aside=json.dumps(offer.set_aside) if offer.set_aside else None,
            totals=json.dumps(totals.tolist()),
        )
        if step.serial % SNAPSHOT_EVERY == 0:
            transaction.run(
                _SET_SNAPSHOT, exam_id=self._exam_id, serial=step.serial, counts=snapshot(counts)
            )
        return step

    def remember(self, step: StepId, counts: ExposureCounts) -> None:
        """Keep counts that have been committed."""
        self._known = step, counts

    def _steps(self, transaction: Transaction, first: int, last: int) -> list[tuple[Any, ...]]:
        return transaction.rows(_BETWEEN, exam_id=self._exam_id, first=first, last=last)

    def _advanced(self, tally: Any, rows: list[tuple[Any, ...]]) -> ExposureCounts:
        """Return new counts: those of the tally, after these steps."""
        counts = ExposureCounts(self._bank)
        given, selections, totals = counts.tally
        given[:], selections[:], totals[:] = tally
        positions = self._bank.positions
        for _, item, own_selections, set_aside, _ in rows:
            for failed in json.loads(set_aside) if set_aside else ():
                selections[positions[failed]] += 1
            if own_selections is not None:
                given[positions[item]] += 1
                selections[positions[item]] = own_selections
        if rows:
            totals[:] = json.loads(rows[-1][-1])
        return counts


def snapshot(counts: ExposureCounts) -> str:
    return json.dumps([array.tolist() for array in counts.tally], separators=(",", ":"))
