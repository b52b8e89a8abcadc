"""A cell is one design on one bank and population in one replication: run it, and keep it."""

from __future__ import annotations

import json
import pickle
import sqlite3
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.design import Design
from cdcat._run.simulation import simulate
from cdcat._version import __version__
from cdcat.errors import CdcatError, DataError, located
from cdcat.study._details import DETAILS, Table

CELLS_FILE = "cells.sqlite"


class Setting:
    """The bank and examinees that the designs of one replication share."""

    def __init__(
        self,
        bank: ItemBank,
        true_bank: ItemBank | None,
        examinees: Any,
        weights: Any,
        seed: int,
        at_once: int,
    ) -> None:
        self.bank, self.true_bank, self.seed = bank, true_bank, seed
        self.examinees, self.weights, self.at_once = examinees, weights, at_once

    @cached_property
    def _packed(self) -> bytes:
        people = self.examinees, self.weights, self.seed, self.at_once
        return pickle.dumps((self.bank, self.true_bank, *people))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._packed,)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Setting:
    """Let a worker's cells share one bank, and so its prepared tables."""
    return Setting(*pickle.loads(packed))


class Outcome(NamedTuple):
    summary: dict[str, float]
    details: dict[str, Table]


class Cell(NamedTuple):
    name: str
    setting: Setting
    design: Design
    details: tuple[str, ...]
    version: str = __version__


def run_cell(cell: Cell, abandoned: Event | None = None) -> Outcome:
    """Run a cell. Ctrl-C reaches only the main thread, so the others watch `abandoned`."""

    def check(n_done: int = 0) -> None:
        if abandoned is not None and abandoned.is_set():
            raise CancelledError

    if cell.version != __version__:
        raise CdcatError(f"a worker has cdcat {__version__}, but the study has {cell.version}")
    setting = cell.setting
    with located(cell.name):
        result = simulate(
            setting.bank,
            cell.design,
            setting.examinees,
            setting.seed,
            threads=1,
            true_bank=setting.true_bank,
            weights=setting.weights,
            at_once=setting.at_once,
            progress=check,
        )
        details = {}
        for name in cell.details:
            check()
            details[name] = DETAILS[name].measure(result, check)
        return Outcome(result.summary(), details)


class SavedCells:
    """Finished cells, by a digest of all that decides their numbers. Each is one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        # A log survives a kill or a power cut without a wait for the disk after every cell. With
        # the lock held throughout, it needs no shared memory, which network drives lack.
        self._execute("PRAGMA locking_mode = EXCLUSIVE")
        self._execute("PRAGMA journal_mode = WAL")
        self._execute("PRAGMA synchronous = NORMAL")
        self._execute("CREATE TABLE IF NOT EXISTS cells_v1 (key PRIMARY KEY, head, numbers)")

    def get(self, key: str) -> Outcome | None:
        row = self._execute("SELECT head, numbers FROM cells_v1 WHERE key = ?", [key]).fetchone()
        if row is None:
            return None
        summary, layouts = json.loads(row[0])
        numbers, details = np.frombuffer(row[1], "<f8"), {}
        for name, (labels, shape) in layouts.items():
            values, numbers = np.split(numbers, [shape[0] * shape[1]])
            details[name] = Table(labels and list(map(tuple, labels)), values.reshape(shape))
        return Outcome(summary, details)

    def put(self, key: str, outcome: Outcome) -> None:
        tables = outcome.details
        layouts = {name: (labels, values.shape) for name, (labels, values) in tables.items()}
        numbers = b"".join(values.astype("<f8").tobytes() for _, values in tables.values())
        row = key, json.dumps([outcome.summary, layouts]), numbers
        self._execute("INSERT OR REPLACE INTO cells_v1 VALUES (?, ?, ?)", row)


@contextmanager
def saved_cells(folder: Path) -> Iterator[SavedCells]:
    path = folder / CELLS_FILE
    try:
        with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as connection:
            yield SavedCells(connection)
    except sqlite3.Error as error:
        advice = {
            "SQLITE_BUSY": "; another study is running in this folder",
            "SQLITE_NOTADB": "; delete it to run every cell again",
            "SQLITE_CORRUPT": "; delete it to run every cell again",
        }
        hint = advice.get(getattr(error, "sqlite_errorname", ""), "")
        raise DataError(f"{path}: {error}{hint}") from None
