"""What a store does differently on PostgreSQL."""

import os
from contextlib import suppress
from typing import Any

import psycopg
import sqlalchemy as sql
from psycopg.conninfo import conninfo_attempts, timeout_from_conninfo

from cdcat.store import _deadline
from cdcat.store._address import server_name
from cdcat.store._forks import between_forks

LOCK_SPACE = int.from_bytes(b"cdca")  # keeps the advisory locks apart from other programs'
CANCEL_SECONDS = 1.0


class _Connection(psycopg.Connection):
    """A connection that keeps the deadline itself, which a server that is paused cannot do."""

    process: int

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        try:
            return super().wait(gen, *args, **options | {"timeout": _deadline.seconds_left()})
        except psycopg.OperationalError:
            if _deadline.seconds_left():
                raise
        with suppress(psycopg.Error):  # or the statement would keep its place in the server's queue
            self.cancel_safe(timeout=CANCEL_SECONDS)
        self.close()
        raise psycopg.OperationalError(
            f"the server did not answer, or kept a lock, for {_deadline.PATIENCE} seconds"
        )

    def close(self) -> None:
        if self.process == os.getpid():  # a child would end its parent's session
            super().close()


class Postgres:
    def __init__(self, parameters: dict[str, Any]) -> None:
        self.name = server_name(parameters)
        self._parameters = parameters | {"client_encoding": "utf8"}
        self.engine = sql.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            use_native_hstore=False,
            isolation_level="AUTOCOMMIT",
            pool_timeout=_deadline.PATIENCE,
        )
        between_forks.watch(self.engine.pool)

    def begin(self, lock: int) -> str:
        # At this level, a statement after the lock sees all that its last holder wrote. A machine
        # that vanishes with the lock must lose it before those waiting give up.
        return (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = '{_deadline.PATIENCE / 2}s'; "
            f"SET LOCAL lock_timeout = '{_deadline.PATIENCE}s'; "
            f"SELECT pg_advisory_xact_lock({LOCK_SPACE}, {lock:d})"
        )

    def configure(self, connection: sql.Connection) -> None:
        """The server's settings are its administrator's."""

    def check_out(self, connection: Any) -> None:
        """A connection is ready as it is."""

    def recover(self, connection: Any, error: BaseException) -> None:
        connection.invalidate(error)
        self.engine.pool.dispose()  # after a restart, the idle connections are dead too

    def _connect(self) -> _Connection:
        try:
            n_addresses = len(conninfo_attempts(self._parameters))
        except UnicodeError:
            raise psycopg.OperationalError("the name of the host is not valid") from None
        # The limit holds for each address, and psycopg takes 0 to mean none.
        share = max(1, int(_deadline.seconds_left() / n_addresses))
        limit = min(share, timeout_from_conninfo(self._parameters))
        parameters: dict[str, Any] = self._parameters | {"connect_timeout": limit}
        connection = _Connection.connect(autocommit=True, **parameters)
        connection.process = os.getpid()
        # Prepared statements make a step quicker, but they live in one session of the server. A
        # pooler such as PgBouncer moves between sessions, and so announces an ID of its own.
        [(session,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
        if session != connection.info.backend_pid:
            connection.prepare_threshold = None
        return connection
