"""What a study found: tidy tables, and the folder that keeps them."""

from __future__ import annotations

import itertools
import json
import os
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cdcat._util.disk import FilePath, as_path, naming, read_bytes
from cdcat._util.options import shown, some, suggestion
from cdcat.errors import DataError
from cdcat.files import write_csv, write_text
from cdcat.study._conditions import Grid
from cdcat.study._details import DETAILS, Average, stacked
from cdcat.study._labels import level_of
from cdcat.study._pairs import GROUPS, default_partners, group_of, partners

FORMAT = "cdcat-study"
VERSION = 1
RESULT_FILE = "results.json"
REPORT_FILE = "report.html"
TABLES = ("summary", "differences", "replications")
NOT_MEASURES = ["replication", "seed", "bank_seed"]


class Seeds(NamedTuple):
    """One replication's seeds. A generator's pilot must not meet the test's own examinees."""

    test: int
    bank: int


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
        """Return `Result.summary` of every cell, with the seeds that repeat it."""
        return self._labelled(self._tables["replications"])

    def summary(self) -> pd.DataFrame:
        """Return each condition's means over replications, with their standard errors."""
        return self._labelled(self._means(self._numbers(), self.conditions.index))

    def differences(self, baseline: str | None = None, **levels: Any) -> pd.DataFrame:
        """Return each condition minus its baseline, paired by replication.

        levels: the baseline's options. `differences(index="gdi")` compares each other index with
            GDI at equal values of all other options.
        baseline: instead, the label of one design, with which all others are compared.

        The default is the first level of the designs' first varied option other than the test's
        length. The column `baseline` names what each row was compared with.
        """
        if baseline is not None and levels:
            raise DataError("give the baseline's label or its options, but not both")
        levels = levels if baseline is None else {"design": baseline}
        for column, level in levels.items():
            if isinstance(level, list | tuple | set):
                raise DataError(f"the baseline needs one {column}, not {shown(level)}")
        if levels:
            bases = partners(self.conditions, levels, self._matching_all(levels))
            if baseline is None and (bases < 0).all():
                raise DataError(
                    f"there is nothing to compare with {levels}: no condition differs from such a "
                    f"baseline in {' or '.join(levels)} alone"
                )
        else:
            bases = default_partners(self.conditions, self.record["designs"])
        rows, numbers = np.flatnonzero(bases >= 0), self._numbers()
        gaps = numbers[rows] - numbers[bases[rows]]
        table = self._means(gaps, self.conditions.index[rows]).drop(columns="n_examinees")
        compared = {group_of(self.conditions, column) for column in levels} or {"design"}
        labels = self.conditions[[group for group in GROUPS if group in compared]].to_numpy()
        table.insert(0, "baseline", ["; ".join(label) for label in labels[bases[rows]]])
        return self._labelled(table)

    def detail(self, name: str) -> pd.DataFrame:
        """Return one of the study's `details`, averaged over replications."""
        if not isinstance(name, str):
            raise DataError(f"a detail is named by text, not by {type(name).__name__}")
        if name not in self.details:
            hint = f"; run it with details=[{name!r}]" if name in DETAILS else ""
            raise DataError(f"the study has no detail {name!r}{hint or suggestion(name, DETAILS)}")
        return self._labelled(self._tables[name])

    def select(self, **levels: Any) -> StudyResult:
        """Keep the conditions with these values, or any in a list: `select(index="gdi")`."""
        kept = self._matching_all(levels)
        rows = self.conditions.index[kept]
        tables = {name: table[table.index.isin(rows)] for name, table in self._tables.items()}
        return StudyResult(self.record, self.conditions[kept], tables)

    def save(self, folder: FilePath) -> None:
        """Write results.json, which `load` reads, and each table as CSV.

        Nothing of an earlier result stays behind: its report, if it has one, is written again.
        """
        target = made_folder(folder)
        for name in set(earlier_tables(target, self.details)) - {*TABLES, *self.details}:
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
        if (target / REPORT_FILE).exists():
            from cdcat._report.study import is_study_report

            if is_study_report(target / REPORT_FILE):
                self.write_report(target / REPORT_FILE)

    @classmethod
    def load(cls, folder: FilePath) -> StudyResult:
        """Read the result that `save`, `Study.run` or `cdcat study` left in a folder."""
        path = as_path(folder)
        path = path if os.path.isfile(path) else path / RESULT_FILE
        with naming(path):
            data = read_bytes(path)
            try:
                stored = json.loads(data)
                version = stored["version"] if stored["format"] == FORMAT else None
                if version == VERSION:
                    tables = {name: _frame(table) for name, table in stored["tables"].items()}
                    cells = tables["replications"]
                    if "bank_seed" not in cells:  # release 0.1.0 had one seed for both
                        cells.insert(2, "bank_seed", cells["seed"])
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

    def _matching_all(self, levels: Mapping[str, Any]) -> Any:
        kept = np.ones(len(self.conditions), dtype=bool)
        for column, wanted in levels.items():
            kept &= self._matching(column, wanted)
        if not kept.any():
            raise DataError(f"no condition has {levels}")
        return kept

    def _matching(self, column: str, wanted: Any) -> Any:
        if column not in self.conditions:
            hint = suggestion(column, self.conditions.columns)
            raise DataError(f"the conditions have no column {column!r}{hint}")
        levels = self.conditions[column].dropna().unique().tolist()
        listed = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
        listed = list(map(level_of, listed))
        for level in listed:
            if level not in levels:
                raise DataError(f"there is no {column} {level!r}; there are {some(levels, 12)}")
        return self.conditions[column].isin(listed).to_numpy()

    @property
    def _measures(self) -> list[str]:
        return self._tables["replications"].columns.drop(NOT_MEASURES).tolist()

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


def earlier_tables(folder: Path, details: Collection[str]) -> list[str]:
    """Return the tables of the result in a folder. Refuse to put others over a user's files."""
    earlier = []
    if os.path.exists(folder / RESULT_FILE):
        earlier = [*TABLES, *(name for name in StudyResult.load(folder).details if name in DETAILS)]
    for name in (*TABLES, *details):
        if name not in earlier:
            require_absent(folder / f"{name}.csv")
    return earlier


def require_absent(path: Path) -> None:
    if os.path.exists(path):
        raise DataError(
            f"{path} is not from an earlier run of this kind, and would be overwritten; "
            "move it, or choose another folder"
        )


def made_folder(folder: FilePath) -> Path:
    path = as_path(folder)
    with naming(folder):
        path.mkdir(parents=True, exist_ok=True)
    return path


def assembled(
    record: dict[str, Any],
    groups: Mapping[str, Grid],
    seeds: list[Seeds],
    measures: dict[str, Any],
    averages: dict[str, list[Average]],
) -> StudyResult:
    """Return the result of a run. Each measure lists all replications of a condition together."""
    conditions = pd.DataFrame(_conditions(groups, measures))
    rows, replications = np.divmod(np.arange(len(conditions) * len(seeds)), len(seeds))
    test_seeds, bank_seeds = np.array(seeds)[replications].T
    columns = dict(zip(NOT_MEASURES, (replications + 1, test_seeds, bank_seeds), strict=True))
    columns |= measures
    tables = {"replications": pd.DataFrame(columns, rows)}
    for name, parts in averages.items():
        table, rows = stacked(parts)
        tables[name] = table.set_axis(rows)
    return StudyResult(record, conditions, tables)


def _conditions(groups: Mapping[str, Grid], measures: Collection[str]) -> dict[str, list[Any]]:
    """Return the labels and varied options. An option whose name is taken gets its group's too."""
    options = {group: grid.columns() for group, grid in groups.items()}
    taken = {*GROUPS, *measures, *NOT_MEASURES, "replications", "baseline"}
    taken |= {name for detail in DETAILS.values() for name in (*detail.keys, *detail.measures)}
    uses = Counter(itertools.chain(taken, *options.values()))
    positions = np.indices([len(grid) for grid in groups.values()]).reshape(len(groups), -1)
    labels, levels = {}, {}
    for (group, grid), rows in zip(groups.items(), positions, strict=True):
        labels[group] = np.array(list(grid), dtype=object)[rows].tolist()
        for name, column in options[group].items():
            levels[name if uses[name] == 1 else f"{group}_{name}"] = [column[row] for row in rows]
    return labels | levels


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
