"""What a study found: tidy tables, and the folder that keeps them."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdcat._util.disk import FilePath, as_path, naming, read_bytes
from cdcat._util.options import some, suggestion
from cdcat.errors import DataError
from cdcat.files import write_csv, write_text
from cdcat.study._details import DETAILS, Average, stacked

FORMAT = "cdcat-study"
VERSION = 1
RESULT_FILE = "results.json"
GROUPS = ["bank", "population", "design"]


class StudyResult:
    """What `Study.run` returns. Every table starts with the columns of `conditions`.

    conditions: a row per bank, population and design: their labels, and the options that vary.
    record: the seed, the versions, and each bank, population and design in full.

    A column `x_se` is the Monte Carlo standard error of `x`: the standard deviation between
    replications over the square root of their number. With one replication it is NaN.
    """

    def __init__(
        self, record: dict[str, Any], conditions: pd.DataFrame, tables: Mapping[str, pd.DataFrame]
    ) -> None:
        # The index of each table holds its rows' labels in the index of `conditions`.
        self.record, self.conditions, self._tables = record, conditions, dict(tables)

    @property
    def details(self) -> tuple[str, ...]:
        """The names that `detail` takes."""
        return tuple(name for name in self._tables if name != "replications")

    def replications(self) -> pd.DataFrame:
        """Return `Result.summary` of every cell, with the seed that repeats it."""
        return self._labelled(self._tables["replications"])

    def summary(self) -> pd.DataFrame:
        """Return each condition's means over replications, with their standard errors."""
        return self._labelled(self._means(self._numbers(), self.conditions.index))

    def differences(self, baseline: str | None = None) -> pd.DataFrame:
        """Return each design less `baseline` (default: the first), paired by replication."""
        designs = self.conditions["design"]
        baseline = designs.iloc[0] if baseline is None else baseline
        is_base = self._matching("design", baseline)
        settings = self.conditions.groupby(GROUPS[:2], sort=False).ngroup().to_numpy()
        base_of = np.full(len(designs), -1)
        base_of[settings[is_base]] = np.flatnonzero(is_base)
        rows = np.flatnonzero(~is_base & (base_of[settings] >= 0))
        numbers = self._numbers()
        gaps = numbers[rows] - numbers[base_of[settings[rows]]]
        table = self._means(gaps, designs.index[rows]).drop(columns="n_examinees")
        table.insert(0, "baseline", baseline)
        return self._labelled(table)

    def detail(self, name: str) -> pd.DataFrame:
        """Return one of the study's `details`, averaged over replications."""
        if name not in self.details:
            hint = f"; run it with details=[{name!r}]" if name in DETAILS else ""
            raise DataError(f"the study has no detail {name!r}{hint or suggestion(name, DETAILS)}")
        return self._labelled(self._tables[name])

    def select(self, **levels: Any) -> StudyResult:
        """Keep the conditions with these values, or any in a list: `select(index="gdi")`."""
        kept = np.ones(len(self.conditions), dtype=bool)
        for column, wanted in levels.items():
            kept &= self._matching(column, wanted)
        if not kept.any():
            raise DataError(f"no condition has {levels}")
        rows = self.conditions.index[kept]
        tables = {name: table[table.index.isin(rows)] for name, table in self._tables.items()}
        return StudyResult(self.record, self.conditions[kept], tables)

    def save(self, folder: FilePath) -> None:
        """Write results.json, which `load` reads, and each table as CSV."""
        target = made_folder(folder)
        if (target / RESULT_FILE).exists():  # an earlier run's tables must not pass for this one's
            for name in self.load(target).details:
                if name in DETAILS and name not in self.details:
                    (target / f"{name}.csv").unlink(missing_ok=True)
        stored = {
            "format": FORMAT,
            "version": VERSION,
            "record": self.record,
            "conditions": _columns(self.conditions),
            "tables": {name: _columns(table) for name, table in self._tables.items()},
        }
        write_text(target / RESULT_FILE, json.dumps(stored) + "\n")
        tables = {
            "summary": self.summary(),
            "differences": self.differences(),
            "replications": self.replications(),
            **{name: self.detail(name) for name in self.details},
        }
        for name, table in tables.items():
            write_csv(table, target / f"{name}.csv")

    @classmethod
    def load(cls, folder: FilePath) -> StudyResult:
        """Read the result that `save`, `Study.run` or `cdcat study` left in a folder."""
        path = as_path(folder)
        path = path if path.is_file() else path / RESULT_FILE
        with naming(path):
            data = read_bytes(path)
            try:
                stored = json.loads(data)
                version = stored["version"] if stored["format"] == FORMAT else None
                if version == VERSION:
                    tables = {name: _frame(table) for name, table in stored["tables"].items()}
                    return cls(stored["record"], _frame(stored["conditions"]), tables)
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                version = None
            if version is None:
                raise DataError("this is not the result of a cdcat study, or it is damaged")
            raise DataError(
                f"the result has format version {version!r}, and this release reads version "
                f"{VERSION}; upgrade cdcat"
            )

    def write_report(self, path: FilePath) -> None:
        """Write the tables and, if matplotlib is installed, the plots as one HTML page."""
        from cdcat._report.study import write_study_report

        write_study_report(self, path)

    def _matching(self, column: str, wanted: Any) -> Any:
        if column not in self.conditions:
            hint = suggestion(column, self.conditions.columns)
            raise DataError(f"the conditions have no column {column!r}{hint}")
        levels = self.conditions[column].dropna().unique().tolist()
        listed = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
        listed = ["none" if level is None else level for level in listed]
        for level in listed:
            if level not in levels:
                raise DataError(f"there is no {column} {level!r}; there are {some(levels, 12)}")
        return self.conditions[column].isin(listed).to_numpy()

    @property
    def _measures(self) -> list[str]:
        return self._tables["replications"].columns.drop(["replication", "seed"]).tolist()

    def _numbers(self) -> Any:
        """Return conditions by replications by measures."""
        numbers = self._tables["replications"][self._measures].to_numpy(float)
        return np.ascontiguousarray(numbers).reshape(len(self.conditions), -1, numbers.shape[1])

    def _means(self, numbers: Any, index: Any) -> pd.DataFrame:
        size, means = numbers.shape[1], numbers.mean(axis=1)
        errors = numbers.std(axis=1, ddof=1) / size**0.5 if size > 1 else means * np.nan
        columns: dict[str, Any] = {"replications": size}
        for name, mean, error in zip(self._measures, means.T, errors.T, strict=True):
            is_count = name == "n_examinees"
            columns |= {name: mean.astype(int)} if is_count else {name: mean, f"{name}_se": error}
        return pd.DataFrame(columns, index)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        parts = self.conditions.loc[table.index], table
        return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)

    def __repr__(self) -> str:
        return (
            f"<StudyResult: {len(self.conditions):,} conditions, {self.record['replications']:,} "
            "replications; see summary() and differences()>"
        )


def made_folder(folder: FilePath) -> Path:
    path = as_path(folder)
    with naming(folder):
        path.mkdir(parents=True, exist_ok=True)
    return path


def assembled(
    record: dict[str, Any],
    groups: Mapping[str, Collection[str]],
    seeds: list[int],
    measures: dict[str, Any],
    averages: dict[str, list[Average]],
) -> StudyResult:
    """Return the result of a run. Each measure lists all replications of a condition together."""
    conditions = pd.DataFrame(_conditions(groups, measures))
    rows, replications = np.divmod(np.arange(len(conditions) * len(seeds)), len(seeds))
    columns = {"replication": replications + 1, "seed": np.array(seeds)[replications], **measures}
    tables = {"replications": pd.DataFrame(columns, rows)}
    for name, parts in averages.items():
        table, rows = stacked(parts)
        tables[name] = table.set_axis(rows)
    return StudyResult(record, conditions, tables)


def _conditions(
    groups: Mapping[str, Collection[str]], measures: Collection[str]
) -> dict[str, list[Any]]:
    """Return the labels and varied options. An option whose name is taken gets its group's too."""
    factors = {
        group: list(dict.fromkeys(name for one in labels for name in getattr(one, "factors", ())))
        for group, labels in groups.items()
    }
    taken = {*GROUPS, *measures, "replication", "replications", "seed", "baseline"}
    taken |= {name for detail in DETAILS.values() for name in (*detail.keys, *detail.measures)}
    uses = Counter(itertools.chain(taken, *factors.values()))
    rows = zip(*itertools.product(*groups.values()), strict=True)
    labels = dict(zip(groups, rows, strict=True))
    columns: dict[str, list[Any]] = {group: list(map(str, labels[group])) for group in groups}
    for group, names in factors.items():
        for name in names:
            levels = [getattr(label, "factors", {}).get(name, np.nan) for label in labels[group]]
            columns[name if uses[name] == 1 else f"{group}_{name}"] = levels
    return columns


def _columns(table: pd.DataFrame) -> dict[str, Any]:
    """Return a table as JSON holds it, with null for NaN."""
    columns = {
        name: [None if cell != cell else cell for cell in cells.tolist()]
        for name, cells in table.items()
    }
    return {"condition": table.index.tolist(), "columns": columns}


def _frame(stored: dict[str, Any]) -> pd.DataFrame:
    columns = {
        name: [np.nan if cell is None else cell for cell in cells]
        for name, cells in stored["columns"].items()
    }
    return pd.DataFrame(columns, stored["condition"])
