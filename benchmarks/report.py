"""Print the tables of docs/speed.md: `python -m benchmarks.report [TABLE ...]`.

Each ratio compares cdcat with the baseline in this one run, on one thread. Every cdcat time is of
a whole `simulate` call on a bank that it has not seen, so it includes preparing the bank.
"""

import copy
import os
import sys
import warnings
from functools import partial
from time import perf_counter

import cdcat
from cdcat import Design
from cdcat._ext.backend import _usable_instruction_sets
from cdcat.exposure import METHODS
from cdcat.generate import kaplan_bank, random_bank, sun_bank

from . import own_parts
from .baseline import batched_gdi, batched_gdi_of_answers


def per_test(run, seconds=0.25):
    """Return the best of three times per test in µs, with enough examinees to last `seconds`."""

    def timed(size):
        began = perf_counter()
        run(size)
        return perf_counter() - began

    size = 16
    while timed(size) < seconds / 2:
        size *= 2
    return min(timed(size) for _ in range(3)) / size * 1e6


def ours(bank, threads=1, seconds=0.25, at_once=1, **options):
    design = Design(**options)

    def run(size):
        cdcat.simulate(copy.copy(bank), design, size, 1, threads, at_once=at_once)

    return per_test(run, seconds)


def baseline(bank, length):
    return per_test(lambda size: batched_gdi(bank.success, size, length), seconds=0.5)


def digits(time):
    return f"{float(f'{time:.3g}'):,g}"


def row(label, yardstick, times):
    cells = (f"{digits(time)} ({yardstick / time:.1f}×)" for time in times)
    print("|", " | ".join([label, digits(yardstick), *cells]), "|", flush=True)


def kaplan():
    """Model | Baseline | GDI | PWKL | MPWKL | MI"""
    for model in ("dina", "dino", "acdm", "gdina"):
        bank = kaplan_bank(model, seed=7)
        indices = ("gdi", "pwkl", "mpwkl", "mi")
        times = [ours(bank, index=index, max_items=10, start="random") for index in indices]
        row(model, baseline(bank, 10), times)


def builds():
    """Build | Baseline | DINA | G-DINA"""
    banks = [kaplan_bank(model, seed=7) for model in ("dina", "gdina")]
    settings = [("CDCAT_INSTRUCTIONS", name) for name in _usable_instruction_sets()]
    for variable, value in [*settings, ("CDCAT_BACKEND", "numpy")]:
        os.environ[variable] = value
        row(value, baseline(banks[0], 10), [ours(b, max_items=10, start="random") for b in banks])
        del os.environ[variable]
    row(
        "two threads",
        baseline(banks[0], 10),
        [ours(b, 2, max_items=10, start="random") for b in banks],
    )


def exposure():
    """Method | Baseline | DINA | RRUM"""
    banks = [sun_bank(model, 6, seed=7) for model in ("dina", "rrum")]
    for method in METHODS:
        options = {"exposure": method, "max_exposure": 0.2 if method == "rp" else None}
        row(
            method,
            baseline(banks[0], 25),
            [ours(b, index="pwkl", max_items=25, **options) for b in banks],
        )


def shapes():
    """Items, K, Q | Baseline | DINA | G-DINA"""
    for n_items, n_attributes, density in [
        (30, 1, None),
        (30, 3, None),
        (300, 8, None),
        (50_000, 5, None),
        (1000, 10, None),
        (30, 12, 0.5),
        (1000, 12, None),
        (2000, 12, 0.5),
    ]:
        banks = [
            random_bank(n_items, n_attributes, model, density=density, seed=7)
            for model in ("dina", "gdina")
        ]
        label = f"{n_items:,}, {n_attributes}, {'dense' if density else 'sparse'}"
        row(
            label,
            baseline(banks[0], 20),
            [ours(b, seconds=1, max_items=20, start="random") for b in banks],
        )


def answers():
    """Items | Baseline | GDI | PWKL | MPWKL | MI"""
    for label, options in {
        "Partial credit, DINA steps": {"model": "sequential"},
        "Partial credit, G-DINA steps": {"model": "sequential", "step_model": "gdina"},
        "Multiple choice": {"model": "mcdina"},
        "Both, up to 5 attributes": {"model": ["sequential", "mcdina"], "max_required": 5},
    }.items():
        bank = random_bank(600, 5, seed=7, n_answers=4, **options)
        indices = ("gdi", "pwkl", "mpwkl", "mi")
        times = [ours(bank, index=index, max_items=10, start="random") for index in indices]
        row(label, per_test(partial(batched_gdi_of_answers, bank.chances, length=10), 0.5), times)


def parts():
    """Design | Baseline | DINA | G-DINA"""
    banks = [kaplan_bank(model, seed=7) for model in ("dina", "gdina")]
    for label, options in own_parts.DESIGNS.items():
        times = [ours(b, seconds=0.5, max_items=10, start="random", **options) for b in banks]
        row(label, baseline(banks[0], 10), times)


def overhead():
    """Index | Inside it | The whole run | Ratio | Beyond it, per step"""
    bank, size = kaplan_bank(seed=7), 8192
    for label, kind in {
        "Two matrix products": own_parts.Spread,
        "A function": own_parts.Gap,
    }.items():
        whole, inside = min(own_parts.timed(bank, kind(), size) for _ in range(5))
        cells = (inside, whole, whole / inside, (whole - inside) / 10)
        print("|", " | ".join([label, *map(digits, cells)]), "|", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cdcat.CdcatWarning)
    tables = {
        table.__name__: table
        for table in (kaplan, builds, exposure, shapes, answers, parts, overhead)
    }
    for name in sys.argv[1:] or tables:
        print(f"\n| {tables[name].__doc__} |\n|{'---|' * (tables[name].__doc__.count('|') + 1)}")
        tables[name]()
