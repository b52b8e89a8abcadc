"""Connections, transactions and locks: all that differs between SQLite and PostgreSQL."""

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from cdcat.store import _schema
from cdcat.store._errors import StoreError

PATIENCE = 60  # seconds to wait for a lock
LOCK_SPACE = int.from_bytes(b"cdca")  # keeps PostgreSQL's advisory locks apart from other programs'
WHOLE_STORE = 0  # the lock for creating tables and exams; each exam has its own, by its ID

_engines: weakref.WeakSet[sql.Engine] = weakref.WeakSet()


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
    def __init__(self, address: object) -> None:
        url = _url(address)
        self.name = url.set(query={}).render_as_string(hide_password=True)
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self._is_closed = False
        self._engine = _sqlite_engine(url) if self._is_sqlite else _postgres_engine(url)
        self._errors = (SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error)
        self._compiled: dict[Any, str] = {}
        try:
            version = self._prepare()
        except self._errors as error:
            self.close()
            raise self._failure(error) from error
        if version != _schema.VERSION:
            self.close()
            raise StoreError(
                f"{self.name}: the store has schema version {version!r}, and this release reads "
                f"version {_schema.VERSION}; upgrade cdcat"
            )

    @contextmanager
    def transaction(self, lock: int | None = None) -> Iterator[Transaction]:
        """Hold a lock, and commit on leaving. Without a lock, each statement commits itself."""
        if self._is_closed:
            raise StoreError(f"{self.name}: the store is closed")
        try:
            # The pool rolls back whatever a returned connection has left open.
            with closing(self._engine.raw_connection()) as connection:
                try:
                    cursor = connection.cursor()
                    if lock is not None:
                        cursor.execute(self._begin(lock))
                    yield Transaction(cursor, self._engine.dialect, self._compiled)
                    connection.commit()
                except self._errors as error:
                    if not self._is_sqlite:  # after a restart, the idle connections are dead too
                        connection.invalidate(error)
                        self._engine.dispose()
                    raise
        except self._errors as error:
            raise self._failure(error) from error

    def close(self) -> None:
        self._is_closed = True
        self._engine.dispose()

    def _begin(self, lock: int) -> str:
        if self._is_sqlite:
            return "BEGIN IMMEDIATE"
        # At this level, a statement after the lock sees all that its last holder wrote. A machine
        # that vanishes with the lock must lose it before those waiting give up.
        return (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE // 2}s'; "
            f"SET LOCAL lock_timeout = '{PATIENCE}s'; "
            f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, {lock:d})"
        )

    def _failure(self, error: BaseException) -> StoreError:
        return StoreError(f"{self.name}: {getattr(error, 'orig', error)}")

    def _prepare(self) -> int | None:
        """Create the tables unless they exist, and return their version."""
        with self._engine.connect() as connection:
            if not sql.inspect(connection).has_table(_schema.schema.name):
                if self._is_sqlite:
                    _use_write_ahead_log(connection)
                connection.exec_driver_sql(self._begin(WHOLE_STORE))
                if not sql.inspect(connection).has_table(_schema.schema.name):  # nor made meanwhile
                    _schema.metadata.create_all(connection, checkfirst=False)
                    connection.execute(_schema.schema.insert(), {"version": _schema.VERSION})
                connection.exec_driver_sql("COMMIT")
            return connection.scalar(sql.select(_schema.schema.c.version))


def _use_write_ahead_log(connection: sql.Connection) -> None:
    """Let readers and the writer work at once. SQLite does not wait for this pragma's lock."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except sql.exc.OperationalError as error:
            code = getattr(error.orig, "sqlite_errorcode", None)
            if code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _url(address: object) -> sql.URL:
    if not isinstance(address, str | os.PathLike) or not os.fspath(address) or "\0" in str(address):
        raise StoreError(f"a store needs a path or a database URL, not {address!r}")
    text = os.fspath(address)
    if "://" not in text:
        return sql.URL.create("sqlite", database=os.path.expanduser(text))
    try:
        url = sql.make_url(text)
    except (ArgumentError, ValueError):  # the message must not repeat a password
        raise StoreError("the store's URL should look like postgresql://user@host/name") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise StoreError(f"a store's URL starts with sqlite or postgresql, not {url.drivername!r}")
    return url


def _sqlite_engine(url: sql.URL) -> sql.Engine:
    arguments = {"timeout": PATIENCE, "check_same_thread": False}
    options = {"connect_args": arguments, "paramstyle": "named", "poolclass": sql.QueuePool}
    if url.database in (None, "", ":memory:"):  # it lives in its one connection
        return _engine(url, pool_size=1, max_overflow=0, **options)
    engine = _engine(url, **options)
    sql.event.listen(engine, "connect", lambda new, _: new.execute("PRAGMA synchronous = FULL"))
    _engines.add(engine)
    return engine


def _postgres_engine(url: sql.URL) -> sql.Engine:
    try:
        engine = _engine(url)
    except ImportError:
        raise StoreError(
            "PostgreSQL needs psycopg: install cdcat with its extra, cdcat[postgres]"
        ) from None
    _engines.add(engine)
    return engine


def _engine(url: sql.URL, **options: Any) -> sql.Engine:
    try:
        return sql.create_engine(
            url, isolation_level="AUTOCOMMIT", pool_timeout=PATIENCE, **options
        )
    except (ArgumentError, ValueError):
        raise StoreError(f"this is not a valid {url.get_backend_name()} URL") from None


def _disconnect() -> None:
    """Close idle connections before a fork: neither database lets two processes share one."""
    for engine in list(_engines):
        engine.dispose()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_disconnect)
