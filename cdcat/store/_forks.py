"""Let a process fork only between calls to its stores, and with no connection open.

Neither database lets two processes share a connection. With SQLite it is worse: a child that
inherits any open connection believes that it holds the file's locks, so its new connections take
none, and another process may then delete the log that holds its answers.
"""

from __future__ import annotations

# These two take a lock in fork hooks of their own, which must be in place before ours. Otherwise a
# call that the fork waits for could need that lock, or import the module between a fork's hooks.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
import weakref
from contextlib import ContextDecorator
from typing import TYPE_CHECKING

from cdcat.store import _deadline
from cdcat.store._errors import StoreError

if TYPE_CHECKING:
    from sqlalchemy import Pool


class _ForkGuard(ContextDecorator):
    """A fork waits for the calls that run inside this guard, and new calls wait for the fork."""

    def __init__(self) -> None:
        self._pools: weakref.WeakSet[Pool] = weakref.WeakSet()
        self._is_torn = False  # whether this process began in the middle of a call
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._depths: dict[int, int] = {}  # by thread, how many calls it is in
        self._n_forks = 0
        self._noticing = threading.Lock()  # one thread of a new process tidies up for all

    def watch(self, pool: Pool) -> None:
        self._pools.add(pool)

    def __enter__(self) -> None:
        if self._process != os.getpid():  # a server such as uWSGI forks without Python's hooks
            with self._noticing:
                if self._process != os.getpid():
                    self.after_in_child()
        if self._is_torn:
            raise StoreError(
                "this process was forked in the middle of a call to a store, so it cannot use one"
            )
        thread = threading.get_ident()
        with self._changed:
            while self._n_forks and thread not in self._depths:
                self._changed.wait()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._depths[thread] -= 1
            if not self._depths[thread]:
                del self._depths[thread]
                if self._n_forks:
                    self._changed.notify_all()

    def before_fork(self) -> None:
        self._changed.acquire()
        self._n_forks += 1
        # A user's own index may fork inside a call, whose lock the other calls are waiting for.
        if threading.get_ident() not in self._depths:
            self._changed.wait_for(lambda: not self._depths, _deadline.PATIENCE)
        if not self._depths:
            self._disconnect()

    def after_in_parent(self) -> None:
        self._n_forks -= 1
        self._changed.notify_all()
        self._changed.release()

    def after_in_child(self) -> None:
        self._is_torn |= bool(self._depths)
        self._changed, self._n_forks = threading.Condition(), 0
        if not self._is_torn:
            self._disconnect()
        self._process = os.getpid()

    def _disconnect(self) -> None:
        for pool in list(self._pools):
            pool.dispose()


between_forks = _ForkGuard()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=between_forks.before_fork,
        after_in_parent=between_forks.after_in_parent,
        after_in_child=between_forks.after_in_child,
    )
