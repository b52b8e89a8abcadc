"""An exam's exposure counts, as every worker must see them.

The steps are numbered, and each says how it left the counts. A worker remembers the counts as of
some step and reads only the steps since; a snapshot bounds how many those can be.
"""

import json

import sqlalchemy as sql

from cdcat._bank.bank import ItemBank
from cdcat._run.counts import ExposureCounts
from cdcat.store._database import Transaction
from cdcat.store._schema import snapshots, steps

SNAPSHOT_EVERY = 500

_EXAM = sql.bindparam("exam_id", type_=sql.Integer)
LAST_SERIAL = sql.select(sql.func.coalesce(sql.func.max(steps.c.serial), sql.text("0"))).where(
    steps.c.exam == _EXAM
)
_BETWEEN = (
    sql.select(steps.c.item, steps.c.demand, steps.c.totals)
    .where(steps.c.exam == _EXAM)
    .where(steps.c.serial > sql.bindparam("known"), steps.c.serial <= sql.bindparam("last"))
    .order_by(steps.c.serial)
)
_ADD_STEP = steps.insert()
_SNAPSHOT = sql.select(snapshots.c.serial, snapshots.c.counts).where(snapshots.c.exam == _EXAM)
_SET_SNAPSHOT = snapshots.update().where(snapshots.c.exam == _EXAM)


class Ledger:
    def __init__(self, exam_id: int, bank: ItemBank) -> None:
        self._exam_id, self._bank = exam_id, bank
        self._known = 0, ExposureCounts(bank)  # replaced whole, never changed: threads share it

    def counts(self, transaction: Transaction, last: int) -> tuple[int, ExposureCounts]:
        """Return a step's number, `last` or later, and a private copy of the counts as of it."""
        known, remembered = self._known
        source = remembered.tally
        if not 0 <= last - known <= SNAPSHOT_EVERY:
            [(known, text)] = transaction.rows(_SNAPSHOT, exam_id=self._exam_id)
            source = json.loads(text)
        counts = ExposureCounts(self._bank)
        given, demand, totals = counts.tally
        given[:], demand[:], totals[:] = source
        if last > known:
            rows = transaction.rows(_BETWEEN, exam_id=self._exam_id, known=known, last=last)
            for item, new_demand, _ in rows:
                if new_demand is not None:
                    place = self._bank.position(item)
                    given[place] += 1
                    demand[place] = new_demand
            totals[:] = json.loads(rows[-1][2])
        return max(known, last), counts

    def append(
        self,
        transaction: Transaction,
        serial: int,
        examinee: str,
        item: str,
        is_scored: bool,
        counts: ExposureCounts,
    ) -> None:
        """Store an offer, and the counts after it."""
        _, demand, totals = counts.tally
        transaction.run(
            _ADD_STEP,
            exam=self._exam_id,
            examinee=examinee,
            item=item,
            serial=serial,
            demand=float(demand[self._bank.position(item)]) if is_scored else None,
            totals=json.dumps(totals.tolist()),
        )
        if serial % SNAPSHOT_EVERY == 0:
            transaction.run(
                _SET_SNAPSHOT, exam_id=self._exam_id, serial=serial, counts=snapshot(counts)
            )

    def remember(self, serial: int, counts: ExposureCounts) -> None:
        """Keep counts that have been committed."""
        self._known = serial, counts


def snapshot(counts: ExposureCounts) -> str:
    return json.dumps([array.tolist() for array in counts.tally], separators=(",", ":"))
