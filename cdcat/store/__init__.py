"""Exams, their answers and their exposure counts, in a database that many workers share."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._design.naming import IndexLike
from cdcat.store._errors import StoreError
from cdcat.store._forks import between_forks

if TYPE_CHECKING:
    from cdcat.store._exam import Exam

__all__ = ["Store", "StoreError"]


class Store:
    """A database of exams: a SQLite file, a SQLite or PostgreSQL URL, or libpq's keywords.

    Threads and forked processes may share one `Store`, and any number may open one database.
    """

    @between_forks
    def __init__(self, url: str | os.PathLike[str] = "cdcat.db") -> None:
        if find_spec("sqlalchemy") is None:
            raise StoreError("a Store needs SQLAlchemy: install cdcat with its extra, cdcat[store]")
        from cdcat.store._catalog import Catalog
        from cdcat.store._database import Database

        self._database = Database(url)
        self._catalog = Catalog(self._database)

    @between_forks
    def exam(
        self,
        name: str,
        bank: ItemBank | None = None,
        design: Design | None = None,
        *,
        seed: int | None = None,
        pilot_items: Iterable[object] = (),
        pilot_rate: float | None = None,
        index: IndexLike | None = None,
    ) -> Exam:
        """Create an exam, or open it if whatever is given matches what is stored.

        The name alone opens an exam; `index` then supplies your own index function again. The other
        options are those of `Session`. Without a seed, a new exam takes a fresh one and keeps it.
        """
        return self._catalog.exam(name, bank, design, seed, pilot_items, pilot_rate, index)

    @between_forks
    def exams(self) -> list[str]:
        """Return the names of the exams, oldest first."""
        return self._catalog.names()

    @between_forks
    def close(self) -> None:
        """Release the connections. Everything is already saved."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Store: {self._database.name}>"
