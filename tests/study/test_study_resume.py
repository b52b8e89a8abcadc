"""Saved cells: reused after a kill, never after a change; and a cluster that loses a worker."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from cdcat import CdcatError, Design, ProfileThreshold, Study
from cdcat.generate import random_bank
from cdcat.study import DETAILS, Population, StudyResult, _digest, _execute, vary

needs_sigkill = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
small_bank = partial(random_bank, 20, 3)


@pytest.fixture
def cells_run(monkeypatch, tmp_path):
    """Run a study in the same folder each time, and count the cells that were not reused."""
    calls, run_cell = [], _execute.run_cell
    monkeypatch.setattr(
        _execute, "run_cell", lambda cell, **rest: calls.append(cell) or run_cell(cell, **rest)
    )

    def count(**changes):
        options = {"banks": small_bank, "designs": Design(max_items=3), "populations": 5}
        study = Study(**options | {"replications": 2} | changes)
        calls.clear()
        saved = study.run(tmp_path / "out", progress=False)
        n_run = len(calls)
        assert_same(saved, study.run(progress=False))
        return n_run

    return count


def assert_same(one, other):
    assert_frame_equal(one.replications(), other.replications(), check_exact=True)
    for name in one.details:
        assert_frame_equal(one.detail(name), other.detail(name), check_exact=True)


def test_only_new_cells_run(cells_run):
    assert cells_run(details=DETAILS) == 2
    assert cells_run(details=DETAILS) == 0
    assert cells_run(details=DETAILS, replications=3) == 1
    assert cells_run(details=DETAILS, designs=vary(Design(max_items=3), index=["gdi", "kl"])) == 2


def test_no_change_reuses_a_cell(cells_run):
    bank = small_bank(seed=1)
    changes = [
        {},
        {"seed": 2},
        {"populations": 6},
        {"populations": Population(5, correlation=0.5)},
        {"populations": Population(profiles=["100", "110"])},
        {"populations": Population(profiles=["100", "111"])},
        {"populations": Population(profiles=["100", "111"], weights=[1, 2])},
        {"designs": Design(max_items=3, start="random")},
        {"details": ["usage_by_q"]},
        {"banks": lambda seed: small_bank("dino", seed=seed)},
        {"banks": lambda seed: small_bank("acdm", seed=seed)},
        {"banks": bank},
        {"banks": [(bank, small_bank(seed=2))]},
    ]
    assert [cells_run(**change) for change in changes] == [2] * len(changes)


def test_other_row_labels_do_not_reuse_a_cell(cells_run):
    weights = pd.Series([1, 9], ["a", "b"])
    for rows in (["a", "b"], ["b", "a"]):
        profiles = pd.DataFrame([[0, 0, 0], [1, 1, 1]], rows, ["A1", "A2", "A3"])
        assert cells_run(populations=Population(profiles=profiles, weights=weights)) == 2


PART = """
import abc, dataclasses, functools
class Base(abc.ABC):
    def floor(self):
        return {inherited}
{decorator}
class Part(Base):
    {body}
    @property
    def ceiling(self):
        return {method}
part = Part({attribute})
"""
KINDS = {
    "plain": ("", "def __init__(self, size): self._size = size"),
    "slots": ("", "__slots__ = ('size',)\n    def __init__(self, size): self.size = size"),
    "dataclass": ("@dataclasses.dataclass(frozen=True)", "size: int = 1"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("option", ["index", "exposure", "stop", "estimator", "constraints"])
def test_a_design_s_digest_covers_an_object_wherever_it_sits(kind, option):
    def digest(**changes):
        module, (decorator, body) = {"__name__": __name__}, KINDS[kind]
        numbers = {"inherited": 2, "method": 2, "attribute": 2} | changes
        exec(PART.format(decorator=decorator, body=body, **numbers), module)
        design = Design(max_items=2)
        object.__setattr__(design, option, ({0: module["part"]},))
        return _digest.design_digest(design)

    assert digest() == digest()
    assert digest().has_own_code
    assert len({digest(), digest(inherited=3), digest(method=3), digest(attribute=3)}) == 4


def test_built_in_parts_are_not_the_user_s_code():
    design = Design(max_items=2, exposure="priced", stop=ProfileThreshold(0.9))
    assert not _digest.design_digest(design).has_own_code


# No posterior passes the limit, so only the code and its values tell these indices apart.
INDEX = """
import functools
LIMIT = {limit}
class Settings:
    limit = {attribute}
@functools.cache
def cached():
    return {cached}
def helper(scale={default}):
    return scale * {constant}
def make(enclosed):
    def index(bank, posterior):
        if posterior.max() > LIMIT * Settings.limit * cached() * helper() * enclosed:
            return -bank.success @ posterior
        return bank.success @ posterior
    return index
index = make({closure})
"""
PLACES = ("limit", "attribute", "cached", "default", "constant", "closure")


def test_a_changed_index_is_run_again_even_if_it_scores_the_same(cells_run):
    def design(**changes):
        module = {"__name__": "own_index"}
        exec(INDEX.format(**dict.fromkeys(PLACES, 2) | changes), module)
        return Design(index=module["index"], max_items=2)

    assert [cells_run(designs=design()), cells_run(designs=design())] == [2, 0]
    assert [cells_run(designs=design(**{place: 3})) for place in PLACES] == [2] * len(PLACES)


def test_an_index_that_reads_a_changed_file_is_run_again(cells_run, tmp_path):
    path = tmp_path / "sign.txt"
    design = Design(index=lambda bank, _: int(path.read_text()) * bank.success[:, 0], max_items=2)
    counts = []
    for sign in ("1", "1", "-1"):
        path.write_text(sign)
        counts.append(cells_run(designs=design))
    assert counts == [2, 0, 2]


def test_an_index_that_cannot_be_digested_is_always_run(cells_run):
    opaque = (number for number in range(3))
    design = Design(index=lambda bank, _: opaque and bank.success[:, 0], max_items=2)
    assert [cells_run(designs=design), cells_run(designs=design)] == [2, 2]


KILLED = """
import os, signal, sys
import cdcat
from cdcat.study import _execute, vary

def index(bank, posterior):
    return bank.success @ posterior * ("a" in {"a", "b", "c", "d"})

def counted(cell, run_cell=_execute.run_cell, calls=[]):
    if len(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    calls.append(print("ran", flush=True))
    return run_cell(cell)

_execute.run_cell = counted
designs = vary(cdcat.Design(max_items=3), index=["gdi", index])
cdcat.Study(cdcat.generate.random_bank, designs, 5, replications=4).run(sys.argv[1])
"""


@needs_sigkill
def test_a_killed_study_resumes_with_the_same_numbers(tmp_path):
    def attempt(folder, killed_after):
        command = [sys.executable, "-c", KILLED, tmp_path / folder, str(killed_after)]
        process = subprocess.run(command, capture_output=True, text=True)
        return process.returncode, process.stdout.count("ran")

    assert attempt("killed", 5) == (-signal.SIGKILL, 5)
    assert attempt("killed", -1) == (0, 3)
    assert attempt("calm", -1) == (0, 8)
    assert_same(StudyResult.load(tmp_path / "killed"), StudyResult.load(tmp_path / "calm"))


def test_a_busy_or_damaged_folder_is_named(tmp_path):
    study = Study(small_bank, Design(max_items=2), 2, replications=1)
    with closing(sqlite3.connect(tmp_path / "cells.sqlite")) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(CdcatError, match="another study is running"):
            study.run(tmp_path)
    (tmp_path / "cells.sqlite").write_text("not a database, though long enough for one " * 20)
    with pytest.raises(CdcatError, match="delete it"):
        study.run(tmp_path)
