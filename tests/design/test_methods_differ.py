"""No method is another under a second name, and each draws as its definition says."""

import itertools
import re
from functools import cache
from pathlib import Path

import naive
import numpy as np
import pytest
from scipy.stats import chi2_contingency, chisquare

import cdcat
from cdcat import Design
from cdcat.exposure import SympsonHetter

BANK = naive.mixed_bank(50, 4, seed=2)


def documented(page, heading):
    """Return the names in the first column of the table under a heading of the manual."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    cells = re.findall(r"^\| ((?:`[a-z-]+`(?:, )?)+) \|", section, re.MULTILINE)
    return re.findall("`(.+?)`", "".join(cells))


METHODS = documented("exposure.md", "Methods")
INDICES = documented("methods.md", "Indices")


def given_items(**options):
    design = Design(max_items=8, start="random", **options)
    return cdcat.simulate(BANK, design, 60, seed=1).item_positions


def assert_all_differ(runs):
    for (name, items), (other, other_items) in itertools.combinations(runs.items(), 2):
        assert (items != other_items).any(axis=1).mean() > 0.1, (name, other)


@pytest.mark.parametrize("cap", [None, 0.8])  # which `rp` needs; a tight one does `priced`'s work
def test_no_two_exposure_methods_give_the_same_tests(cap):
    assert len(METHODS) >= 9
    methods = {name: name for name in ["none", *METHODS] if cap or name != "rp"}
    methods |= {"loose": SympsonHetter(0.4), "with overlap": SympsonHetter(0.4, overlap=0.2)}
    runs = {name: given_items(exposure=one, max_exposure=cap) for name, one in methods.items()}
    if cap is None:  # Sympson-Hetter's default rate, at which a cap is most like it
        runs["cap"] = given_items(max_exposure=0.2)
    assert_all_differ(runs)


def test_indices_give_the_same_tests_only_where_the_manual_says_so():
    assert len(INDICES) >= 6
    runs = {name: given_items(index=name) for name in INDICES}
    for alias in ("she", "jsd"):
        np.testing.assert_array_equal(runs.pop(alias), runs["mi"])
    assert_all_differ(runs)


SMALL = naive.mixed_bank(15, 3, seed=5)
LENGTH, N, CAP = 3, 1200, 0.4
DRAWING = ["random", "randomesque", "progressive", "rp", "rt", "brt", "dbs", "sdbs"]


def naive_pick(method, rng, step, posterior, pool, rates):
    """Draw one item by a method's definition, with NumPy's own generator."""
    success, x = SMALL.success, step / LENGTH
    information = ((success - (success @ posterior)[:, None]) ** 2 @ posterior)[pool]
    noise = rng.uniform(0, information.max(), len(pool))
    if method == "random":
        return rng.choice(pool)
    if method == "randomesque":
        return rng.choice(pool[np.argsort(information)[-5:]])
    if method == "progressive":
        return pool[np.argmax((1 - x) * noise + x * information)]
    if method == "rp":
        return pool[np.argmax((1 - rates[pool] / CAP) * ((1 - x) * noise + 2 * x * information))]
    if method == "sdbs":
        stratum = np.split(np.argsort(success[:, -1] - success[:, 0]), 5)[int(5 * x)]
        pool = np.intersect1d(pool, stratum)
    if method != "rt":
        kept = naive.lowest_b(SMALL, posterior, pool)
        if method != "brt":
            return rng.choice(kept)
        pool, information = np.array(kept), information[np.isin(pool, kept)]
    width = np.ptp(information) * (1 - x) ** (2 if method == "rt" else 0.5)
    return rng.choice(pool[information >= information.max() - width - 1e-12])


@cache
def naive_tests(method):
    rng, tests, counts = np.random.default_rng(0), np.empty((N, LENGTH), int), np.zeros(len(SMALL))
    for row in range(N):
        truth, posterior, rates = rng.integers(8), SMALL.prior, counts / (row + 1)
        is_open = rates < (CAP if method == "rp" else 2)
        for step in range(LENGTH):
            item = naive_pick(method, rng, step, posterior, np.flatnonzero(is_open), rates)
            tests[row, step], counts[item], is_open[item] = item, counts[item] + 1, False
            success = SMALL.success[item]
            posterior = posterior * (success if rng.random() < success[truth] else 1 - success)
            posterior /= posterior.sum()
    return tests


def simulated_tests(method, start="best"):
    options = {"index": "random"} if method == "random" else {"exposure": method}
    cap = CAP if method == "rp" else None
    design = Design(max_items=LENGTH, start=start, max_exposure=cap, **options)
    return cdcat.simulate(SMALL, design, N, seed=1).item_positions


def features(tests):
    """Yield the item at each step, and pairs of items, which show a draw that was used twice."""
    yield from tests.T
    for step in range(LENGTH - 1):
        yield tests[:, step] * len(SMALL) + tests[:, step + 1]
    yield tests[:-1:2, 0] * len(SMALL) + tests[1::2, 0]


def smallest_p(tests, other_tests):
    """Return the strongest evidence that two sets of tests follow different distributions."""
    found = []
    for samples in zip(features(tests), features(other_tests), strict=True):
        table = np.array([np.bincount(one, minlength=len(SMALL) ** 2) for one in samples])
        found.append(chi2_contingency(table[:, table.any(axis=0)]).pvalue)
    return min(found)


@pytest.mark.parametrize("method", DRAWING)
def test_items_are_drawn_as_in_a_naive_simulation_of_this_method_and_no_other(method):
    tests = simulated_tests(method)
    assert [name for name in DRAWING if smallest_p(tests, naive_tests(name)) > 0.001] == [method]


@pytest.mark.parametrize("method", ["rp", "rt", "brt", "dbs", "sdbs"])
def test_a_random_first_item_is_drawn_evenly_from_the_whole_bank(method):
    first = simulated_tests(method, start=None)[:, 0]
    assert chisquare(np.bincount(first, minlength=len(SMALL))).pvalue > 0.001
