"""No method is another under a second name, and each draws as its definition says."""

import itertools

import naive
import numpy as np
import pytest
from scipy.stats import chi2_contingency

import cdcat
from cdcat import Design
from cdcat.exposure import METHODS

BANK = naive.mixed_bank(50, 4, seed=2)


def given_items(**options):
    design = Design(max_items=8, start="random", **options)
    return cdcat.simulate(BANK, design, 60, seed=1).item_positions


def assert_all_differ(runs):
    for (name, items), (other, other_items) in itertools.combinations(runs.items(), 2):
        assert (items != other_items).any(axis=1).mean() > 0.1, (name, other)


def test_no_two_exposure_methods_give_the_same_tests():
    # The cap is Sympson-Hetter's default rate, at which the two were once the same.
    runs = {name: given_items(exposure=name) for name in ["none", *METHODS] if name != "rp"}
    runs["cap"] = given_items(max_exposure=0.2)
    runs["rp"] = given_items(exposure="rp", max_exposure=0.2)
    assert_all_differ(runs)


def test_no_two_indices_give_the_same_tests():
    names = ["gdi", "pwkl", "mpwkl", "kl", "mi", "random"]
    assert_all_differ({name: given_items(index=name) for name in names})


SMALL = naive.mixed_bank(15, 3, seed=5)
LENGTH, N, CAP = 3, 1200, 0.4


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


@pytest.mark.parametrize(
    "method", ["random", "randomesque", "progressive", "rp", "rt", "brt", "dbs", "sdbs"]
)
def test_items_are_drawn_as_in_a_naive_simulation(method):
    rng, expected = np.random.default_rng(0), np.zeros((LENGTH, len(SMALL)))
    for n in range(1, N + 1):
        truth, posterior, is_open = rng.integers(8), SMALL.prior, np.ones(len(SMALL), dtype=bool)
        rates = expected.sum(axis=0) / n
        is_open &= rates < (CAP if method == "rp" else 2)
        for step in range(LENGTH):
            item = naive_pick(method, rng, step, posterior, np.flatnonzero(is_open), rates)
            expected[step, item], is_open[item] = expected[step, item] + 1, False
            success = SMALL.success[item]
            posterior = posterior * (success if rng.random() < success[truth] else 1 - success)
            posterior /= posterior.sum()
    options = {"index": "random"} if method == "random" else {"exposure": method}
    cap = CAP if method == "rp" else None
    design = Design(max_items=LENGTH, start="best", max_exposure=cap, **options)
    items = cdcat.simulate(SMALL, design, N, seed=1).item_positions
    for step in range(LENGTH):
        table = np.array([expected[step], np.bincount(items[:, step], minlength=len(SMALL))])
        assert chi2_contingency(table[:, table.sum(axis=0) > 0]).pvalue > 0.001
