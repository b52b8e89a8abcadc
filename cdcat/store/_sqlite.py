"""What a store does differently on SQLite."""

import os
import sqlite3
import time
from typing import Any

import sqlalchemy as sql

from cdcat.store import _deadline
from cdcat.store._address import MEMORY
from cdcat.store._errors import StoreError
from cdcat.store._forks import between_forks


class Sqlite:
    def __init__(self, path: str) -> None:
        self.name = f"sqlite:///{path}"
        self._path = path
        self._file: os.stat_result | None = None
        only_one = {"pool_size": 1, "max_overflow": 0}  # memory lives in its one connection
        self.engine = sql.create_engine(
            "sqlite://",
            creator=self._connect,
            paramstyle="named",
            isolation_level="AUTOCOMMIT",
            poolclass=sql.QueuePool,
            pool_timeout=_deadline.PATIENCE,
            **(only_one if path == MEMORY else {}),
        )
        if path != MEMORY:
            between_forks.watch(self.engine.pool)

    def begin(self, lock: int) -> str:
        return "BEGIN IMMEDIATE"

    def configure(self, connection: sql.Connection) -> None:
        """Let readers and the writer work at once, also in a copy that `VACUUM INTO` made."""
        while True:
            try:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
                return
            except sql.exc.OperationalError as error:
                code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF  # the primary code
                if code == sqlite3.SQLITE_READONLY:  # an archive has no writer to hold up
                    return
                if code != sqlite3.SQLITE_BUSY or not _deadline.seconds_left():
                    raise
                time.sleep(0.01)  # SQLite does not always wait for this pragma's lock

    def check_out(self, connection: Any) -> None:
        """Make a connection from the pool ready for a transaction."""
        self._require_same_file()
        # The wait for the connection itself is taken off the wait for a lock.
        milliseconds = 100 * round(10 * _deadline.seconds_left())
        if connection.info.get("busy_timeout") != milliseconds:
            connection.execute(f"PRAGMA busy_timeout = {milliseconds}").close()
            connection.info["busy_timeout"] = milliseconds

    def recover(self, connection: Any, error: BaseException) -> None:
        """A SQLite connection outlives its errors."""

    def _connect(self) -> sqlite3.Connection:
        self._require_same_file()
        connection = sqlite3.connect(self._path, _deadline.seconds_left(), check_same_thread=False)
        try:
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync does not flush the drive
        except sqlite3.Error:
            connection.close()
            raise
        if self._file is None and self._path != MEMORY:
            self._file = os.stat(self._path)
        return connection

    def _require_same_file(self) -> None:
        """SQLite would go on writing to a file that has lost its name, where nobody will look."""
        try:
            is_same = self._file is None or os.path.samestat(self._file, os.stat(self._path))
        except OSError:
            is_same = False
        if not is_same:
            raise StoreError(
                f"{self.name}: the file was moved, removed or replaced while the store was open; "
                "stop every worker, and then start them again"
            )
