"""The study: its conditions, and the run over all of them."""

from __future__ import annotations

import hashlib
import inspect
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from functools import partial
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._design.design import require_design
from cdcat._engine.batch import refuse_oversized
from cdcat._engine.seeds import checked_seed
from cdcat._ext.backend import backend
from cdcat._util.disk import FilePath
from cdcat._util.options import as_label, one_of, shown, true_or_false, whole_number
from cdcat._version import __version__
from cdcat.errors import BankError, DataError, DesignError, located
from cdcat.study._cells import CELLS_FILE, Cell, Outcome, SavedCells, Setting, saved_cells
from cdcat.study._conditions import as_grid, require_few_cells, with_auto_named
from cdcat.study._details import DETAILS, Average
from cdcat.study._digest import Digest, design_digest, score_digest
from cdcat.study._execute import Job, executing, outcomes
from cdcat.study._labels import describe, is_not_as_labelled
from cdcat.study._population import DEFAULT_EXAMINEES, Population, plain
from cdcat.study._result import (
    REPORT_FILE,
    RESULT_FILE,
    TABLES,
    Seeds,
    StudyResult,
    assembled,
    earlier_tables,
    made_folder,
)
from cdcat.study._toml import StudyFile, read_study


class Study:
    """Every design on every bank and population, in each of several replications.

    `banks`, `designs` and `populations` are each one condition, a list, or a mapping from label to
    condition, such as `vary` returns.

    banks: an `ItemBank`, or a function that takes `seed=` and returns one for each replication.
        An entry, or what it returns, may be a pair (bank, true_bank): answers come from the second.
    populations: a `Population`, or a number of examinees to draw from the bank's prior.
    seed: fixes every number. Within a replication, all designs meet the same examinees and answers.
        A generator gets a seed of its own, so a pilot that it draws is independent of them.
    details: the names in `DETAILS` of the tables to measure beside the summary.
    """

    def __init__(
        self,
        banks: Any,
        designs: Any,
        populations: Any = DEFAULT_EXAMINEES,
        *,
        replications: int = 10,
        seed: int = 1,
        details: Iterable[str] = ("test_lengths", "exposure_rates"),
        title: str = "Simulation study",
    ) -> None:
        if _is_pair(banks):
            raise BankError("give two banks as [one, other], or a pair as [(bank, true_bank)]")
        self.banks = as_grid(banks, "banks", _checked_bank)
        self.designs = as_grid(designs, "designs", require_design)
        self.populations = as_grid(populations, "populations", _checked_population)
        self.replications = whole_number(replications, "replications", error=DesignError)
        self.seed, self.title = checked_seed(seed), as_label(title, "title", DesignError)
        is_list = np.iterable(details) and not isinstance(details, str)
        listed: Any = details if is_list else [details]
        chosen = {one_of(name, "detail", DETAILS, DesignError) for name in listed}
        self.details = tuple(name for name in DETAILS if name in chosen)
        self._file: StudyFile | None = None
        require_few_cells(self.n_cells)

    @classmethod
    def from_toml(cls, path: FilePath) -> Study:
        """Read a study from a TOML file. The files that it names lie relative to it."""
        file = read_study(path)
        with located(str(path)):
            study = cls(**file.options)
        study._file = file
        return study

    @property
    def n_cells(self) -> int:
        return len(self.banks) * len(self.populations) * len(self.designs) * self.replications

    def to_dict(self) -> dict[str, Any]:
        """Return the record of this study that its result keeps."""
        return {
            "title": self.title,
            "cdcat": __version__,
            "numpy": np.__version__,
            "backend": backend(),
            "seed": self.seed,
            "replications": self.replications,
            "banks": {label: _bank_record(bank) for label, bank in self.banks.items()},
            "populations": {name: one.to_dict() for name, one in self.populations.items()},
            "designs": {label: design.to_dict() for label, design in self.designs.items()},
            "toml": self._file.text if self._file else None,
        }

    def run(
        self,
        out: FilePath | None = None,
        *,
        executor: Executor | str | None = None,
        workers: int | None = None,
        progress: bool = True,
    ) -> StudyResult:
        """Run every cell. Where and in what order they run changes no number.

        out: a folder for each cell as it finishes, and for the result. Cells saved there are
            reused if their bank, examinees, design and seed are the same.
        executor: a `concurrent.futures.Executor`, or the address of a Dask scheduler. The default
            is a thread per core, or this thread alone if a design holds your own code.
        workers: how many cells run at once, if not one per core or per thread of the cluster.
        progress: show a progress bar on runs of over a second.
        """
        from tqdm import tqdm

        progress = true_or_false(progress, "progress")
        if workers is not None:
            workers = whole_number(workers, "workers")
        record = self.to_dict()
        digests = {label: design_digest(design) for label, design in self.designs.items()}
        own = [self.designs[label] for label, digest in digests.items() if digest.has_own_code]
        seeds = [self._seeds_of(replication) for replication in range(self.replications)]
        with ExitStack() as stack:
            pool, n_workers = stack.enter_context(executing(executor, workers, own))
            saved = None if out is None else stack.enter_context(saved_cells(self._folder(out)))
            save = saved.put if saved else lambda key, outcome: None
            misnamed: set[str] = set()
            finished: Any = outcomes(
                self._jobs(seeds, digests, saved, misnamed), pool, n_workers, save
            )
            stack.enter_context(closing(finished))
            if progress:
                bar = tqdm(finished, total=self.n_cells, unit="cell", delay=1, leave=False)
                finished = stack.enter_context(bar)
            tallied, designs = self._tallied(finished), self.designs
            if misnamed:
                designs = with_auto_named(designs, misnamed)
                record["designs"] = dict(zip(designs, record["designs"].values(), strict=True))
            groups = {"bank": self.banks, "population": self.populations, "design": designs}
            result = assembled(record, groups, seeds, *tallied)
            if out is not None:
                result.save(out)
        return result

    def _folder(self, out: FilePath) -> Path:
        """Return the folder for the result, unless writing there would replace a user's file."""
        folder = made_folder(out)
        tables = [f"{name}.csv" for name in (*TABLES, *DETAILS)]
        outputs = [folder / name for name in (RESULT_FILE, REPORT_FILE, CELLS_FILE, *tables)]
        for source in filter(os.path.exists, set(self._file.inputs if self._file else ())):
            if any(os.path.exists(output) and output.samefile(source) for output in outputs):
                raise DataError(
                    f"{source} is an input of the study, and would be overwritten; "
                    "choose another folder"
                )
        earlier_tables(folder, self.details)
        return folder

    def _seeds_of(self, replication: int) -> Seeds:
        state = np.random.SeedSequence(self.seed, spawn_key=[replication]).generate_state(2, "u8")
        return Seeds(*(state >> 16).tolist())  # few enough digits for a spreadsheet

    def _jobs(
        self,
        seeds: list[Seeds],
        digests: dict[str, Digest],
        saved: SavedCells | None,
        misnamed: set[str],
    ) -> Iterator[Job]:
        """Yield one whole replication after another, so that a faulty condition shows early.

        Add to `misnamed` the designs whose default index turns out not to be GDI.
        """
        for place, setting, identity in self._settings(seeds, identified=bool(saved)):
            for label, design in self.designs.items():
                cell = Cell(f"{place}, design {label!r}", setting, design, self.details)
                if is_mi := is_not_as_labelled(design, setting.bank):
                    misnamed.add(label)
                if saved is None:
                    yield cell, ""
                    continue
                text = identity + digests[label].text + ("mi" if is_mi else "")
                if design.own_code and not isinstance(design.index, str):
                    with located(cell.name):
                        text += score_digest(design.index, setting.bank)
                key = hashlib.sha256(text.encode()).hexdigest()
                yield saved.get(key) or cell, key

    def _settings(self, seeds: list[Seeds], identified: bool) -> Iterator[tuple[str, Setting, str]]:
        """Yield each bank with its examinees. A bank is known by its items, whatever made it."""
        records = {label: population.to_dict() for label, population in self.populations.items()}
        for seed, bank_seed in seeds:
            for bank_label, source in self.banks.items():
                with located(f"bank {bank_label!r}"):
                    bank, true_bank = _generated(source, bank_seed)
                prints = [one.fingerprint for one in (bank, true_bank) if one and identified]
                for label, population in self.populations.items():
                    place = f"bank {bank_label!r}, population {label!r}"
                    with located(place):
                        for design in self.designs.values():  # before the draw fills the memory
                            refuse_oversized(population._n_drawn(bank), bank, design)
                        examinees, weights = population.draw(true_bank or bank, seed)
                    parts = __version__, np.__version__, self.details, seed, prints, records[label]
                    at_once = population.at_once or 1
                    setting = Setting(bank, true_bank, examinees, weights, seed, at_once)
                    yield place, setting, json.dumps(parts)

    def _tallied(
        self, finished: Iterable[Outcome]
    ) -> tuple[dict[str, Any], dict[str, list[Average]]]:
        """Keep a row of numbers for each cell, and only running sums of the details."""
        n_conditions = self.n_cells // self.replications
        averages = {
            name: [Average(DETAILS[name]) for _ in range(n_conditions)] for name in self.details
        }
        for place, (summary, details) in enumerate(finished):
            if place == 0:
                numbers = np.empty((n_conditions, self.replications, len(summary)))
            replication, condition = divmod(place, n_conditions)
            numbers[condition, replication] = list(summary.values())
            for name, table in details.items():
                averages[name][condition].add(table)
        columns = zip(summary.items(), numbers.reshape(self.n_cells, -1).T, strict=True)
        return {name: column.astype(type(kind)) for (name, kind), column in columns}, averages

    def __repr__(self) -> str:
        return (
            f"<Study: {len(self.banks)} banks × {len(self.populations)} populations × "
            f"{len(self.designs)} designs × {self.replications} replications>"
        )


def _is_pair(value: object) -> bool:
    return (
        isinstance(value, tuple)
        and len(value) == 2
        and all(isinstance(part, ItemBank) for part in value)
    )


def _checked_bank(source: Any) -> Any:
    if isinstance(source, ItemBank) or _is_pair(source):
        return source
    if not callable(source):
        raise BankError(
            f"a study's bank must be an ItemBank or a function of seed, not {shown(source)}; "
            "see read_bank"
        )
    try:
        inspect.signature(source).bind(seed=0)
    except (TypeError, ValueError) as error:
        raise BankError(
            f"the bank generator {describe(source)!r} cannot be called with seed= alone: {error}"
        ) from None
    return source


def _checked_population(population: Any) -> Population:
    if isinstance(population, Number):
        return Population(population)  # type: ignore[arg-type]
    if not isinstance(population, Population):
        kind = type(population).__name__
        raise DataError(f"a population must be a Population or a number of examinees, not {kind}")
    return population


def _generated(source: Any, seed: int) -> tuple[ItemBank, ItemBank | None]:
    made = source(seed=seed) if callable(source) else source
    if isinstance(made, ItemBank):
        return made, None
    if not _is_pair(made):
        kind = type(made).__name__
        raise BankError(f"the generator must return an ItemBank or (bank, true_bank), not {kind}")
    return made


def _bank_record(source: Any) -> dict[str, Any]:
    if isinstance(source, partial):
        arguments = {"arguments": plain(source.args)} if source.args else {}
        return _bank_record(source.func) | arguments | plain(source.keywords)
    if callable(source):
        return {"generator": describe(source)}
    if isinstance(source, ItemBank):
        return {"items": len(source), "fingerprint": source.fingerprint}
    return _bank_record(source[0]) | {"true_bank": _bank_record(source[1])}
