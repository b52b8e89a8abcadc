"""Creating exams, and opening them again."""

import json
import re
import secrets
from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sql

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._design.design import Design, require_design
from cdcat._design.naming import IndexLike
from cdcat._engine.seeds import checked_seed
from cdcat._run.background import Pilot, checked_id
from cdcat._run.counts import ExposureCounts
from cdcat._run.saved import canonical, require_same_code
from cdcat._run.session import Session
from cdcat._util.options import suggestion
from cdcat.errors import SessionError
from cdcat.files._json import bank_from_json, bank_to_json
from cdcat.store._database import WHOLE_STORE, Database, Transaction
from cdcat.store._exam import Exam
from cdcat.store._ledger import Ledger, snapshot
from cdcat.store._schema import exams, snapshots


class _Row(NamedTuple):
    id: int
    seed: int
    fingerprint: str
    design: str
    pilot: str
    code: str | None


_NAMED = exams.c.name == sql.bindparam("name")
_FIND = sql.select(*(exams.c[column] for column in _Row._fields)).where(_NAMED)
_BANK = sql.select(exams.c.bank).where(_NAMED)
_NAMES = sql.select(exams.c.name).order_by(exams.c.position)
_IDS = sql.select(exams.c.id)
_ADD_EXAM = exams.insert()
_ADD_SNAPSHOT = snapshots.insert()


class _Opened(NamedTuple):
    """What is slow to read of an exam, kept for a back end that opens it on every request."""

    bank: ItemBank
    pilot: Pilot
    ledger: Ledger


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._opened: dict[_Row, _Opened] = {}

    def names(self) -> list[str]:
        with self._database.transaction() as transaction:
            return [name for (name,) in transaction.rows(_NAMES)]

    def exam(
        self,
        name: str,
        bank: ItemBank | None,
        design: Design | None,
        seed: int | None,
        pilot_items: Iterable[object],
        pilot_rate: float | None,
        index: IndexLike | None,
    ) -> Exam:
        name, pilot = checked_id(name, "the exam's name"), Pilot(pilot_items, pilot_rate)
        if design is not None and index is not None:
            raise SessionError("give design= or index=, not both: a design holds its index")
        if design is not None:
            require_design(design)
        given = {
            "fingerprint": None if bank is None else require_bank(bank).fingerprint,
            "seed": None if seed is None else checked_seed(seed),
            "pilot": _pilot_text(pilot) if pilot.items else None,
        }
        with self._database.transaction() as transaction:
            row = _find(transaction, name)
        if row is None:
            if bank is None or design is None:
                raise SessionError(
                    f"the store has no exam {name!r}, and creating one takes a bank and a design"
                    + suggestion(name, self.names())
                )
            given["design"] = canonical(design.to_dict())
            row = self._create(name, bank, design, pilot, given)
        for column, part in (
            ("fingerprint", "bank"),
            ("seed", "seed"),
            ("pilot", "set of pilot items"),
        ):
            if given[column] not in (None, getattr(row, column)):
                raise _stored_with_another(name, part)
        if row not in self._opened:
            self._opened[row] = self._open(name, row, bank)
        if design is None:
            design = Design.from_dict(json.loads(row.design), index)
        else:
            forms = map(canonical, design.saved_forms(self._opened[row][0]))
            if _options_set(row.design) not in map(_options_set, forms):
                raise _stored_with_another(name, "design")
        require_same_code(
            row.code, design, f"exam {name!r} was created", ", or give the new exam a new name"
        )
        return Exam(self._database, row.id, name, design, row.seed, *self._opened[row])

    def _create(
        self, name: str, bank: ItemBank, design: Design, pilot: Pilot, given: dict[str, Any]
    ) -> _Row:
        for item in (*bank.items, *pilot.items):
            checked_id(item, "an item's ID")
        counts = ExposureCounts(bank)
        # A trial session refuses a design that does not fit, before anything is stored.
        trial = Session(
            bank,
            design,
            given["seed"],
            None,
            counts,
            pilot_items=pilot.items,
            pilot_rate=pilot.rate,
        )
        exam = given | {"name": name, "seed": trial.seed, "pilot": _pilot_text(pilot)}
        exam |= {"bank": _in_ascii(bank_to_json(bank)), "code": design.code_mark}
        with self._database.transaction(WHOLE_STORE) as transaction:
            if row := _find(transaction, name):  # another worker was quicker
                return row
            taken = {exam_id for (exam_id,) in transaction.rows(_IDS)}
            exam |= {"id": _new_id(taken), "position": len(taken) + 1}
            transaction.run(_ADD_EXAM, **exam)
            transaction.run(_ADD_SNAPSHOT, exam=exam["id"], serial=0, counts=snapshot(counts))
        return _Row._make(exam[column] for column in _Row._fields)

    def _open(self, name: str, row: _Row, bank: ItemBank | None) -> _Opened:
        if bank is None:
            with self._database.transaction() as transaction:
                [(text,)] = transaction.rows(_BANK, name=name)
            bank = bank_from_json(text)
        return _Opened(bank, Pilot(**json.loads(row.pilot)), Ledger(row.id, bank))


def _find(transaction: Transaction, name: str) -> _Row | None:
    return next((_Row(*row) for row in transaction.rows(_FIND, name=name)), None)


def _new_id(taken: set[int]) -> int:
    """Draw an ID. After a backup is restored, a worker may still hold the next in sequence."""
    while True:
        exam_id = secrets.randbits(31)
        if exam_id != WHOLE_STORE and exam_id not in taken:
            return exam_id


def _stored_with_another(name: str, part: str) -> SessionError:
    return SessionError(
        f"exam {name!r} is stored with another {part}: open it by its name alone, "
        "or give the new exam a new name"
    )


def _options_set(design: str) -> Any:
    """Read a design without its unset options, which an earlier release may not have had."""
    return json.loads(
        design,
        object_hook=lambda part: {name: value for name, value in part.items() if value is not None},
    )


def _in_ascii(text: str) -> str:
    """Escape JSON so that a database in any encoding can hold it."""
    return re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)


def _pilot_text(pilot: Pilot) -> str:
    return canonical({"items": pilot.items, "rate": pilot.rate})
