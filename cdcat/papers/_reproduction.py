"""What the two reproductions share: running their studies, and writing what they found."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import pandas as pd

from cdcat._util.options import one_of
from cdcat.files import write_csv, write_text
from cdcat.study import Section, Study, StudyResult, write_report
from cdcat.study._result import REPORT_FILE, made_folder, require_absent

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Reproduction:
    """A paper's tables and figures by name, and the results of the studies behind them."""

    title: str
    sections: Mapping[str, Section]
    results: Mapping[str, StudyResult]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Each table, and the numbers in each figure."""
        return {name: one.table for name, one in self.sections.items() if one.table is not None}

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables as CSV, the figures as SVG (given matplotlib), and the report."""
        path = made_folder(folder)
        for name, table in self.tables.items():
            write_csv(table.reset_index(drop=True), path / f"{name}.csv")
        for name, section in self.sections.items():
            if section.svg:
                write_text(path / f"{name}.svg", section.svg)
            elif section.draw:  # an earlier run's figure must not pass for this one's
                (path / f"{name}.svg").unlink(missing_ok=True)
        write_report(path / REPORT_FILE, self.title, self.sections.values(), self.results.values())


def run_all(
    studies: Mapping[str, Study], out: Folder, sections: Sequence[str], options: Mapping[str, Any]
) -> dict[str, StudyResult]:
    """Run each study in a folder of its own under `out`, where the `sections` will be saved."""
    known = signature(Study.run).parameters.keys() - {"self", "out"}
    options = {one_of(name, "option", sorted(known)): value for name, value in options.items()}
    if out is None:
        return {name: study.run(**options) for name, study in studies.items()}
    folder = made_folder(out)
    if not any(os.path.exists(folder / "studies" / name) for name in studies):
        files = [f"{name}.{suffix}" for name in sections for suffix in ("csv", "svg")]
        for file in [*files, REPORT_FILE]:
            require_absent(folder / file)
    return {
        name: study.run(folder / "studies" / name, **options) for name, study in studies.items()
    }


def over_banks(result: StudyResult, keys: Sequence[str], measures: Sequence[str]) -> pd.DataFrame:
    """Return each measure's mean, and as `_sd` its standard deviation between banks."""
    groups = result.replications().groupby(list(keys), sort=False)
    columns: dict[str, Any] = {}
    for name in measures:
        columns |= {name: groups[name].mean(), f"{name}_sd": groups[name].std()}
    return pd.DataFrame(columns).reset_index()
