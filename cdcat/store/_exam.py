"""One exam in a store: its examinees' tests, and the reports on them."""

from __future__ import annotations

import copy
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import UUID

import numpy as np
import sqlalchemy as sql

from cdcat._bank.bank import MAX_ANSWER_CELLS, ItemBank
from cdcat._bank.codes import NO_ANSWER, RIGHT_OR_WRONG, Scale, labelled_table
from cdcat._design.design import Design
from cdcat._run.background import (
    SKIPPED,
    Background,
    Pilot,
    Steps,
    checked_answer,
    checked_background,
    checked_id,
    scale_of,
)
from cdcat._run.counts import ExposureCounts
from cdcat._run.diagnosis import Diagnosis, default_certainty, diagnosis_table
from cdcat._run.saved import canonical
from cdcat._run.session import Session, Step
from cdcat._util.options import as_label
from cdcat.errors import LimitError, SessionError
from cdcat.store._database import Database, Transaction
from cdcat.store._errors import StoreError
from cdcat.store._forks import between_forks
from cdcat.store._ledger import LAST_STEP, Ledger, Offer, StepId
from cdcat.store._schema import exams, sessions, steps

if TYPE_CHECKING:
    import pandas as pd

NO_BACKGROUND = "{}"
_NOTHING_KNOWN = Background(None, {}, ())

Examinee = str | int | UUID

_EXAM = sql.bindparam("exam_id", type_=sql.Integer)
_EXAMINEE = sql.bindparam("examinee_id", type_=sql.Text)
_COLUMNS = (*steps.c["serial", "item", "answer", "set_aside", "mark"], sessions.c.background)
# Starting from the exam's row gives its last step for a new examinee too, in one statement.
_ONE_TEST = (
    sql.select(*_COLUMNS, *LAST_STEP)
    .select_from(exams)
    .outerjoin(sessions, (sessions.c.exam == exams.c.id) & (sessions.c.examinee == _EXAMINEE))
    .outerjoin(steps, (steps.c.exam == exams.c.id) & (steps.c.examinee == _EXAMINEE))
    .where(exams.c.id == _EXAM)
)
_ALL_TESTS = (
    sql.select(*_COLUMNS, sessions.c.examinee)
    .select_from(sessions.outerjoin(steps))
    .where(sessions.c.exam == _EXAM)
    .order_by(steps.c.serial.is_(None), steps.c.serial, sessions.c.examinee)
)
_ADD_SESSION = sessions.insert()
_ANSWER = steps.update().where(
    steps.c.exam == _EXAM,
    steps.c.examinee == _EXAMINEE,
    steps.c.item == sql.bindparam("item_id"),
    steps.c.answer.is_(None),
)


@dataclass(slots=True)
class _Test:
    background: str | None  # None if the examinee is new
    steps: Steps = field(default_factory=dict)
    set_aside: list[str] = field(default_factory=list)
    is_marked: bool = True  # false if release 0.1.0 completed the last step

    def add(
        self, item: str | None, answer: int | None, set_aside: str | None, mark: int | None
    ) -> None:
        """Take in a row of the steps; a test without steps has one row of NULLs."""
        if item is not None:
            self.steps[item], self.is_marked = answer, mark is not None
        if set_aside is not None:
            self.set_aside.extend(json.loads(set_aside))


class Exam:
    """A bank and a design, given to many examinees. `Store.exam` makes one.

    Each call is one transaction: once it returns it is on disk, and repeating it is harmless.
    """

    def __init__(
        self,
        database: Database,
        exam_id: int,
        name: str,
        design: Design,
        seed: int,
        bank: ItemBank,
        pilot: Pilot,
        ledger: Ledger,
    ) -> None:
        self.name, self.bank, self.design, self.seed = name, bank, design, seed
        self._database, self._id, self._pilot, self._ledger = database, exam_id, pilot, ledger

    @between_forks
    def start(
        self,
        examinee: Examinee,
        *,
        prior: Any = None,
        answers: Any = None,
        exclude: Iterable[object] = (),
    ) -> None:
        """Say what is known of an examinee, as for `Session`, before their first item."""
        examinee = checked_id(examinee, "examinee")
        known = checked_background(self.bank, self._pilot, prior, answers, exclude)
        background = canonical(known.to_dict())
        self._session(examinee, _Test(background))  # refuses what the constraints rule out
        with self._database.transaction(self._id) as transaction:
            stored = self._read(transaction, examinee)[0].background
            if stored is None:
                self._add(transaction, examinee, background)
            elif stored != background:
                raise SessionError(
                    f"examinee {examinee!r} has already started, with another prior, other earlier "
                    "answers or other exclusions"
                )

    @between_forks
    def next_item(self, examinee: Examinee) -> str | None:
        """Start or resume a test: return the ID of the item to ask, or None at the end."""
        examinee = checked_id(examinee, "examinee")
        with self._database.transaction(self._id) as transaction:
            test, last = self._read(transaction, examinee)
            if None in test.steps.values():
                return next(reversed(test.steps))
            if test.background is None:
                self._add(transaction, examinee, NO_BACKGROUND)
            counts = self._ledger.counts(transaction, last)
            session = self._session(examinee, test, counts)
            item = session.next_item()
            if item is None:
                return None
            set_aside = session.set_aside[len(test.set_aside) :]
            offer = Offer(examinee, item, item not in self._pilot.members, set_aside)
            step = self._ledger.append(transaction, last, offer, counts)
        self._ledger.remember(step, counts)
        return item

    def answer(
        self, examinee: Examinee, item: object, response: object = None, *, correct: object = None
    ) -> None:
        """Record an answer to the pending item, as `Session.answer` does.

        The same answer again changes nothing.
        """
        item = as_label(item, "item", SessionError)
        if item not in self.bank.positions and item not in self._pilot.members:
            raise _not_offered(checked_id(examinee, "examinee"), checked_id(item, "item"))
        self._close(examinee, item, checked_answer(self.bank, item, response, correct))

    def skip(self, examinee: Examinee, item: object) -> None:
        """Pass over the pending item, as `Session.skip` does."""
        self._close(examinee, item, SKIPPED)

    @between_forks
    def diagnosis(self, examinee: Examinee, certainty: float | None = None) -> Diagnosis:
        """Return an examinee's result so far, as `Session.diagnosis` does."""
        return self._diagnosis(*self._begun(examinee), self.counts(), certainty)

    @between_forks
    def history(self, examinee: Examinee) -> list[Step]:
        """Return an examinee's answers in order, as `Session.history` does."""
        return self._session(*self._begun(examinee)).history()

    @between_forks
    def counts(self) -> ExposureCounts:
        """Return a copy of the exposure counts."""
        with self._database.transaction() as transaction:
            return self._ledger.counts(transaction, self._last_step(transaction))

    @between_forks
    def summary(self) -> dict[str, float]:
        """Return the number of examinees and the exposure metrics of `Result.summary`."""
        return self.counts().summary()

    @between_forks
    def responses(self) -> pd.DataFrame:
        """Return scores and options as examinees by items, pilot items last, with NaN for none."""
        import pandas as pd

        tests = self._all_tests()
        items = list(dict.fromkeys((*self.bank.items, *self._pilot.items)))
        if len(tests) * len(items) > MAX_ANSWER_CELLS:
            raise LimitError(
                f"a table of {len(tests):,} examinees by {len(items):,} items is past the limit of "
                f"{MAX_ANSWER_CELLS:,} cells; the table {steps.name} holds the same answers"
            )
        column = {item: place for place, item in enumerate(items)}
        table = np.full((len(tests), len(items)), NO_ANSWER, dtype=np.int8)
        for row, test in zip(table, tests.values(), strict=True):
            for item, answer in test.steps.items():
                if answer is not None:
                    row[column[item]] = answer
        scales = [scale_of(self.bank, item) for item in items]
        return labelled_table(table, scales, pd.Index(list(tests), name="examinee"), items)

    def diagnoses(self) -> pd.DataFrame:
        """Return one row per examinee, like `Result.to_frame`; unfinished tests lack a reason."""
        tests, counts = self._all_tests(), self.counts()
        found = {
            examinee: self._diagnosis(examinee, test, copy.copy(counts))
            for examinee, test in tests.items()
        }
        with between_forks:  # not around the loop, which a fork would have to wait for
            # With no examinee, a test that has not begun gives the columns and their types.
            rows = found or {"nobody": self._session("nobody", _Test(None)).diagnosis()}
            table = diagnosis_table(self.bank, rows, default_certainty(self.design))
            return table if found else table.iloc[:0]

    @between_forks
    def _close(self, examinee: Examinee, item: object, answer: int) -> None:
        examinee = checked_id(examinee, "examinee")
        item = checked_id(as_label(item, "item", SessionError), "item")
        step = {"exam_id": self._id, "examinee_id": examinee, "item_id": item, "answer": answer}
        # Only a pending item lacks an answer, so of two racing answers exactly one finds a row.
        with self._database.transaction() as transaction:
            if transaction.run(_ANSWER, **step).rowcount:
                return
            stored = self._read(transaction, examinee)[0].steps.get(item)
        if stored is None:
            raise _not_offered(examinee, item)
        if stored != answer:
            said = _in_words(stored, scale_of(self.bank, item))
            raise SessionError(f"examinee {examinee!r} already has {said} for item {item!r}")

    def _add(self, transaction: Transaction, examinee: str, background: str) -> None:
        transaction.run(_ADD_SESSION, exam=self._id, examinee=examinee, background=background)

    def _read(self, transaction: Transaction, examinee: str) -> tuple[_Test, StepId]:
        """Return an examinee's test, and the exam's last step."""
        rows = transaction.rows(_ONE_TEST, exam_id=self._id, examinee_id=examinee)
        if not rows:
            raise StoreError(
                f"{self._database.name}: exam {self.name!r} is no longer in the store, as after "
                "restoring an older backup; open or create it again"
            )
        rows.sort()  # ORDER BY would tempt the database to walk the whole exam by its serials
        background, serial, mark = rows[0][5:]
        test = _Test(background)
        for row in rows:
            test.add(*row[1:5])
        return test, StepId(serial or 0, mark)

    def _last_step(self, transaction: Transaction) -> StepId:
        return self._read(transaction, "")[1]  # no examinee has a blank ID

    def _begun(self, examinee: Examinee) -> tuple[str, _Test]:
        examinee = checked_id(examinee, "examinee")
        with self._database.transaction() as transaction:
            test = self._read(transaction, examinee)[0]
        if test.background is None:
            raise SessionError(f"examinee {examinee!r} has not started exam {self.name!r}")
        return examinee, test

    @between_forks
    def _all_tests(self) -> dict[str, _Test]:
        tests: dict[str, _Test] = {}
        with self._database.transaction() as transaction:
            rows = transaction.rows(_ALL_TESTS, exam_id=self._id)
            if not rows:
                self._last_step(transaction)  # fails if the exam itself is gone
        for _, item, answer, set_aside, mark, background, examinee in rows:
            if examinee not in tests:
                tests[examinee] = _Test(background)
            tests[examinee].add(item, answer, set_aside, mark)
        return tests

    def _session(self, examinee: str, test: _Test, counts: ExposureCounts | None = None) -> Session:
        """Rebuild a test. Without counts, whatever it offers is counted nowhere."""
        background = _NOTHING_KNOWN
        if test.background and test.background != NO_BACKGROUND:
            background = checked_background(self.bank, self._pilot, **json.loads(test.background))
        counts = counts or ExposureCounts(self.bank)
        return Session.resumed(
            self.bank,
            self.design,
            self.seed,
            examinee,
            counts,
            self._pilot,
            background,
            test.steps,
            test.set_aside,
            strict_skips=test.is_marked,
        )

    @between_forks
    def _diagnosis(
        self, examinee: str, test: _Test, counts: ExposureCounts, certainty: float | None = None
    ) -> Diagnosis:
        session = self._session(examinee, test, counts)
        session.next_item()  # only a search shows that no item is left; this one is not stored
        return session.diagnosis(certainty)

    def __repr__(self) -> str:
        return f"<Exam {self.name!r}: {len(self.bank):,} items, in {self._database.name}>"


def _not_offered(examinee: str, item: str) -> SessionError:
    return SessionError(f"item {item!r} was not offered to examinee {examinee!r}")


def _in_words(answer: int, scale: Scale) -> str:
    if answer == SKIPPED:
        return "a skip"
    if scale == RIGHT_OR_WRONG:
        return "a right answer" if answer else "a wrong answer"
    return f"the {'option' if scale.has_options else 'score'} {scale.labels[answer]!r}"
