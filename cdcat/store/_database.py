"""Transactions and locks, on either database."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from cdcat.store import _deadline, _migrations, _schema
from cdcat.store._address import understand
from cdcat.store._errors import StoreError
from cdcat.store._sqlite import Sqlite

if TYPE_CHECKING:
    from cdcat.store._postgres import Postgres

WHOLE_STORE = 0  # the lock for creating tables and exams; each exam has its own, by its ID


class Transaction:
    """Runs statements that SQLAlchemy has compiled once, straight on the driver's cursor.

    Going through `Connection.execute` each time would cost more than the database's own work.
    """

    def __init__(self, cursor: Any, dialect: sql.Dialect, compiled: dict[Any, str]) -> None:
        self._cursor, self._dialect, self._compiled = cursor, dialect, compiled

    def run(self, statement: sql.ClauseElement, **values: Any) -> Any:
        """Run a statement that is a module's constant, and return the cursor."""
        text = self._compiled.get(statement)
        if text is None:
            compiled = statement.compile(dialect=self._dialect, column_keys=list(values))
            text = self._compiled[statement] = str(compiled)
        return self._cursor.execute(text, values)

    def rows(self, statement: sql.ClauseElement, **values: Any) -> list[tuple[Any, ...]]:
        return self.run(statement, **values).fetchall()


class Database:
    """Every use of it belongs inside `between_forks`."""

    def __init__(self, address: object) -> None:
        self._backend = _backend(address)
        self.name, self._engine = self._backend.name, self._backend.engine
        self._is_closed = False
        self._errors = (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error)
        self._compiled: dict[Any, str] = {}
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def transaction(self, lock: int | None = None) -> Iterator[Transaction]:
        """Hold a lock, and commit on leaving. Without a lock, each statement commits itself."""
        if self._is_closed:
            raise StoreError(f"{self.name}: the store is closed")
        # The pool rolls back whatever a returned connection has left open.
        with self._in_time(), closing(self._engine.raw_connection()) as connection:
            try:
                self._backend.check_out(connection)
                with closing(connection.cursor()) as cursor:
                    if lock is not None:
                        cursor.execute(self._backend.begin(lock))
                    yield Transaction(cursor, self._engine.dialect, self._compiled)
                if lock is not None:
                    connection.commit()
            except self._errors as error:
                self._backend.recover(connection, error)
                raise

    def close(self) -> None:
        self._is_closed = True
        self._engine.pool.dispose()

    @contextmanager
    def _in_time(self) -> Iterator[None]:
        """Start the clock on the database's work, and report its failures as the store's."""
        clock = _deadline.deadline.set(time.monotonic() + _deadline.PATIENCE)
        try:
            yield
        except self._errors as error:
            raise StoreError(f"{self.name}: {getattr(error, 'orig', error)}") from error
        finally:
            _deadline.deadline.reset(clock)
            if self._is_closed:  # by another thread, while this one had a connection
                self._engine.pool.dispose()

    def _prepare(self) -> None:
        """Create the tables, or bring them up to date, in one transaction."""
        with self._in_time(), self._engine.connect() as connection:
            version = self._version(connection)
            self._backend.configure(connection)
            if version == _schema.VERSION:
                return
            try:
                connection.exec_driver_sql(self._backend.begin(WHOLE_STORE))
                _migrations.upgrade(connection, self._version(connection))  # another may have begun
                connection.exec_driver_sql("COMMIT")
            except sql.exc.DBAPIError as error:
                if version is None:
                    raise
                raise StoreError(
                    f"{self.name}: the store is unchanged, since it could not be upgraded from "
                    f"schema version {version}: {error.orig}"
                ) from error

    def _version(self, connection: sql.Connection) -> int | None:
        """Return the version of the tables, or None if there are none."""
        # `has_table` asks a pragma, which in SQLite 3.25 misses what another worker has just made.
        if _schema.schema.name not in sql.inspect(connection).get_table_names():
            return None
        version = connection.scalar(sql.select(_schema.schema.c.version))
        if version not in range(1, _schema.VERSION + 1):
            raise StoreError(
                f"{self.name}: the store has schema version {version!r}, and this release reads "
                f"up to version {_schema.VERSION}; upgrade cdcat"
            )
        return version

    def __reduce__(self) -> NoReturn:
        raise StoreError("a Store or an exam is not pickled: open the store in the other process")


def _backend(address: object) -> Sqlite | Postgres:
    place = understand(address)
    if isinstance(place, str):
        return Sqlite(place)
    from cdcat.store._postgres import Postgres

    return Postgres(place)
