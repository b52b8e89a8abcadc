"""Wrong types and odd values, alone and planted inside valid arguments."""

import os
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

NUMBERS = [0, -1, 2, 0.5, -0.5, np.nan, np.inf, -np.inf, 1e308, 10**15, 2**63, 10**400, -(10**400)]
SCALARS = [None, True, False, pd.NA, pd.NaT, 1j, Decimal("NaN"), Fraction(1, 3), date(2020, 1, 1)]
TEXTS = ["", " ", "text", "1", "\0", "\ud800", "é加", "x" * 5000, b"", b"\xff"]
OBJECTS = [object(), lambda *_, **__: None, iter([]), iter([None]), slice(1)]
CONTAINERS = [
    *([], (), {}, set(), [[]], [None], [[1, 0], [1]], [[[1]]], ["text", 1], ((1,), (2, 3, 4))),
    *({None: None}, {"text": []}, {1: 1, "text": 1}, {1, 2}, range(3)),
    *(np.array(1.0), np.array("text"), np.empty(0), np.empty((0, 2)), np.ones((2, 2, 2))),
    *(np.array([0.5, 0.5]), np.array([["a", "b"]]), np.array([[1j, 0]]), np.ma.masked_all((6, 2))),
    *(pd.DataFrame(), pd.DataFrame([[1, 0]], columns=["a", "a"]), pd.Series([pd.NA, 1])),
    *(pl.DataFrame(), pl.DataFrame({"a": [[1], None]})),
]
FILES = {
    "empty.csv": b"",
    "empty.json": b"",
    "binary.csv": bytes(range(256)),
    "binary.xlsx": bytes(range(256)),
    "list.json": b"[1]",
    "huge.csv": b"item,guess,slip,A1\nI1,1" + b"0" * 400 + b",0.1,1\n",
    "huge.toml": b"max_items = 1" + b"0" * 400,
}
PATHS = [*FILES, "folder.csv", "loop.csv", "loop.json", "absent/x.csv", "~nouser/x.csv"]
VALUES = [*NUMBERS, *SCALARS, *TEXTS, *OBJECTS, *CONTAINERS, *PATHS, Path("folder.csv")]
PLANTED = [None, pd.NA, np.nan, np.inf, -1, 10**400, True, "", "text", b"\xff", [], [1, 1], {}]
PLANTED += [np.ones(2), object()]

# What can be typed as an argument of a command. The surrogate stands for a byte that is not UTF-8.
WORDS = [*map(str, NUMBERS), "9" * 5000, "", " ", "text", ",", "=", "a=b", "a:b", "a:b=²", "é加"]
WORDS += ["\udcff", "x" * 5000, "x" * 300 + ".csv", f"rt:beta={10**400}", *PATHS]
TOML_VALUES = ["-1", "0.5", "nan", "inf", str(10**15), str(10**400), "true", '""', '"text"']
TOML_VALUES += ["[]", "[[]]", '[1, "text"]', "{}", "{ text = 1 }", "[{}]", "2020-01-01"]


def write_odd_files():
    """Put the `PATHS` that exist into the current folder."""
    for name, content in FILES.items():
        Path(name).write_bytes(content)
    os.mkdir("folder.csv")
    for name in ("loop.csv", "loop.json"):
        os.symlink(name, name)


def spoiled(valid, odd, random):
    """Yield copies of a container with one cell, key or label replaced by the odd value."""
    if isinstance(valid, pd.DataFrame):
        cells = valid.to_numpy(dtype=object).tolist()
        cells[random.integers(len(cells))][random.integers(valid.shape[1])] = odd
        yield pd.DataFrame(cells, valid.index, valid.columns, dtype=object)
        if _is_hashable(odd):
            for axis, labels in enumerate(valid.axes):
                labels = pd.Index([odd, *labels[1:]], dtype=object)
                yield valid.set_axis(labels, axis=axis)
    elif isinstance(valid, Mapping) and valid:
        for key in valid:
            for entry in (odd, *spoiled(valid[key], odd, random)):
                yield {**valid, key: entry}
        if _is_hashable(odd):
            (_, first), *rest = valid.items()
            yield dict([(odd, first), *rest])
    elif isinstance(valid, list | tuple) and valid:
        position = random.integers(len(valid))
        for entry in (odd, *spoiled(valid[position], odd, random)):
            yield type(valid)([*valid[:position], entry, *valid[position + 1 :]])


def _is_hashable(value):
    return type(value).__hash__ is not None
