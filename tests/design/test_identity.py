"""The mark of a user's code changes with its settings, and not with its caches."""

import subprocess
import sys
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat.indices import Balanced
from cdcat.parts import Index


class Renamed(Index):
    def __init__(self, w=None):
        self.setting = w

    def fit(self, value):
        self.fitted = value
        return self

    def scores(self, state):
        return state.scores("gdi")


class Private(Renamed):
    def __init__(self, w):
        self._w = w


class Callable:
    __slots__ = ("w",)

    def __init__(self, w):
        self.w = w

    def __call__(self, bank, posterior):
        return bank.success @ posterior

    def method(self, bank, posterior):
        return bank.success @ posterior


@dataclass
class Config:
    value: object


def closure(w):
    return lambda bank, posterior: w[0] * bank.success @ posterior


def mark(index):
    return cdcat.Design(index=index, max_items=1).code_mark


HOLDERS = [
    lambda x: Renamed([x, 1]),
    lambda x: Renamed({"a", "b", str(x)}),
    lambda x: Renamed(pd.Series([x, 1])),
    lambda x: Renamed([Balanced("gdi", x)]),
    lambda x: Renamed(Config({"w": np.array([x])})),
    lambda x: Renamed([np.max, np.min, np.sum][x]),
    lambda x: Renamed(naive.mixed_bank(seed=x)),
    lambda x: Renamed().fit(x),
    lambda x: Private(x),
    lambda x: Callable(x),
    lambda x: Callable(x).method,
    lambda x: closure([x]),
    lambda x: partial(lambda w, bank, posterior: w, [x]),
]


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_mark_follows_a_setting_wherever_it_is_kept(holder):
    assert mark(holder(1)) == mark(holder(1)) != mark(holder(2))


def test_the_mark_is_the_same_in_another_process():
    program = "from test_identity import *; print([mark(holder(1)) for holder in HOLDERS])"
    here = Path(__file__).parent
    path = f"import sys; sys.path[:0] = [{str(here)!r}, {str(here.parent)!r}]; "
    output = subprocess.check_output([sys.executable, "-c", path + program], text=True)
    assert output.strip() == str([mark(holder(1)) for holder in HOLDERS])


@dataclass(frozen=True)
class Caching(Index):
    table: np.ndarray = field(default_factory=lambda: np.zeros(3))
    seen: list = field(default_factory=list)
    by_step: dict = field(default_factory=dict)
    _anything: dict = field(default_factory=dict, init=False)

    def check_bank(self, bank):
        object.__setattr__(self, "squares", bank.success**2)
        self.table[:] = 1

    def scores(self, state):
        self.note(state.step)
        return state.scores("gdi")

    def note(self, step):
        self.seen.append(step)
        self.by_step[step] = self.double(step)
        alias = self._anything
        alias[step] = 1

    @staticmethod
    @lru_cache
    def double(step):
        return 2 * step


def logging_index():
    calls = []
    return lambda bank, posterior: calls.append(1) or bank.success @ posterior


@pytest.mark.parametrize("make", [Caching, logging_index])
def test_caches_leave_the_mark_alone(make):
    used = make()
    cdcat.simulate(naive.mixed_bank(), cdcat.Design(index=used, max_items=3), 2)
    assert mark(used) == mark(make())


def test_a_docstring_and_local_names_leave_the_mark_alone():
    def plain(bank, posterior):
        scores = bank.success @ posterior
        return scores[:, None][:, 0]

    def explained(bank, posterior):
        """The chance of success."""
        chance = bank.success @ posterior
        return chance[:, None][:, 0]

    assert mark(plain) == mark(explained)
