import itertools

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat import Design, DesignError, ProfileThreshold, exposure
from cdcat._engine.seeds import examinee_keys
from cdcat._ext.common import PRICE, Stream, uniform
from cdcat.generate import random_bank, random_responses, sun_bank

BANK = naive.mixed_bank(50, 4, seed=2)
SLOTS = cdcat._bank.groups.item_groups(BANK).slots  # the numbers by which items get their draws
LENGTH = 10


def interval(info, pool, x, beta):
    top, bottom = max(info[pool]), min(info[pool])
    return [item for item in pool if info[item] >= top - (top - bottom) * (1 - x) ** beta - 1e-12]


def best(values, pool):
    return [item for item in pool if values[item] >= max(values[pool]) - 1e-12]


def naive_choices(method, test):
    """The items that a method's definition allows at one step."""
    info, pool, x, posterior = test["info"], test["pool"], test["x"], test["posterior"]
    noise = test["noise"] * max(info[pool])
    if method == "rt":
        return interval(info, pool, x, 2)
    if method == "brt":
        return interval(info, naive.lowest_b(BANK, posterior, pool), x, 0.5)
    if method == "dbs":
        return naive.lowest_b(BANK, posterior, pool)
    if method == "sdbs":
        order = np.argsort(BANK.success[:, -1] - BANK.success[:, 0])
        stratum = np.split(order, 5)[min(int(x * 5 + 1e-9), 4)]
        return naive.lowest_b(BANK, posterior, [item for item in pool if item in stratum] or pool)
    if method == "randomesque":
        return [item for item in pool if info[item] >= np.sort(info[pool])[-5] - 1e-12]
    if method == "progressive":
        return best((1 - x) * noise + x * info, pool)
    assert method == "rp"
    return best((1 - test["rates"] / 0.5) * ((1 - x) * noise + info * 2 * x), pool)


@pytest.mark.parametrize("method", ["rt", "brt", "dbs", "sdbs", "randomesque", "progressive", "rp"])
@pytest.mark.parametrize("stop", [None, ProfileThreshold(0.9)])
def test_each_choice_is_the_one_that_the_definition_gives(method, stop):
    cap = 0.5 if method == "rp" else None
    design = Design(max_items=LENGTH, exposure=method, max_exposure=cap, stop=stop, start="best")
    result = cdcat.simulate(BANK, design, 25, seed=1)
    counts, everything = np.zeros(len(BANK)), np.arange(len(BANK))
    for row, key in enumerate(examinee_keys(1, 0, 25)[:, None]):
        for step, item, before, posterior in naive.steps(result, row):
            rates = counts / (row + 1)
            certainty = (posterior.max() - 1 / 16) / (0.9 - 1 / 16) if stop else 0
            test = {
                "posterior": posterior,
                "info": (BANK.success - (BANK.success @ posterior)[:, None]) ** 2 @ posterior,
                "pool": [j for j in everything if j not in before and (not cap or rates[j] < cap)],
                "x": max(step / LENGTH, certainty),
                "noise": uniform(key, Stream.NOISE, step, SLOTS),
                "rates": rates,
            }
            choices = naive_choices(method, test)
            assert item == choices[uniform(key, Stream.DRAW, step, SLOTS[choices]).argmax()]
            counts[item] += 1


def test_priced_follows_its_definition():
    design, counts = Design(max_items=LENGTH, exposure="priced"), cdcat.ExposureCounts(BANK)
    for row, answers in enumerate(random_responses(BANK, 25, seed=1).to_numpy()):
        session, given = cdcat.Session(BANK, design, seed=1, examinee=row, counts=counts), []
        for step in range(LENGTH):
            posterior = naive.posterior(BANK, given, answers[given])
            second, top = np.sort(posterior)[-2:]
            worth = np.exp(-1.25 * (1 - step / LENGTH)) * (top / second) ** 0.25
            prices = counts.tally.totals[PRICE] * counts.counts / (row + 1 + 20)
            net = worth * cdcat.item_scores(BANK, posterior) - prices
            item = BANK.position(session.next_item())
            assert item in best(net, [item for item in range(len(BANK)) if item not in given])
            session.answer(BANK.items[item], correct=bool(answers[item]))
            given.append(item)


@pytest.mark.parametrize("method", ["brt", "sdbs", "dbs"])
def test_binary_search_works_as_well_on_dino_as_on_dina(method):
    design = Design(index="pwkl", max_items=15, exposure=method)
    dina, dino = (
        cdcat.simulate(sun_bank(model, 6, seed=1), design, 3000, seed=1).summary()["pccr"]
        for model in ("dina", "dino")
    )
    assert dino == pytest.approx(dina, abs=0.03)


@given(
    method=st.sampled_from([None, *exposure.METHODS]),
    index=st.sampled_from(["gdi", "pwkl", "random"]),
    percent=st.integers(12, 40),
    start=st.sampled_from([None, "random", "best", ["item7"]]),
    stop=st.sampled_from([None, ProfileThreshold(0.7)]),
    seed=st.integers(0, 1000),
)
def test_no_item_repeats_and_only_reported_dead_ends_pass_the_cap(
    method, index, percent, start, stop, seed
):
    design = Design(
        index=index,
        max_items=6,
        exposure=method,
        max_exposure=percent / 100,
        start=start,
        stop=stop,
    )
    result = cdcat.simulate(BANK, design, 25, seed)
    counts, n_dead_ends = np.zeros(len(BANK), dtype=int), 0
    for row, length in enumerate(result.lengths):
        items = result.item_positions[row, :length]
        assert len(set(items)) == length
        for step, item in enumerate(items):
            if 100 * counts[item] >= percent * (row + 1) and not (step == 0 and start == ["item7"]):
                assert counts[item] == np.delete(counts, items[:step]).min()
                n_dead_ends += 1
            counts[item] += 1
    assert n_dead_ends == result.summary()["dead_ends"]


@pytest.mark.parametrize("options", [{"max_exposure": 0.2}, {"exposure": "sympson-hetter"}])
def test_exposure_control_leaves_everyone_their_start_items(options):
    q = np.vstack([np.eye(3).repeat(6, axis=0), np.tile(1 - np.eye(3), (30, 1))])
    bank = cdcat.ItemBank.dina(q, np.random.default_rng(0).uniform(0.05, 0.25, len(q)), 0.1)
    design = Design(max_items=10, start="one-per-attribute", **options)
    result = cdcat.simulate(bank, design, 100, seed=1)
    assert (bank.q[result.item_positions[:, :3]] == np.eye(3)).all()
    assert result.dead_ends == 0
    assert design.max_exposure is None or result.item_counts.max() <= 20


def test_priced_finds_the_scale_of_an_own_index():
    design = Design(
        index=lambda bank, posterior: 1e15 * np.arange(50), max_items=5, exposure="priced"
    )
    assert cdcat.simulate(BANK, design, 300, seed=1).summary()["overlap"] == pytest.approx(
        0.2, rel=0.05
    )


def test_rounding_does_not_lift_the_cap():
    result = cdcat.simulate(BANK, Design(max_items=2, max_exposure=0.07), 100, seed=1)
    assert result.item_counts.max() == 7  # 0.07 * 100 exceeds 7 in floating point


@pytest.mark.parametrize(
    ("goal", "stop", "expected"),
    [
        (0.055, None, 0.055),
        (0.3, None, 0.3),
        (None, None, 0.1),
        (0.12, ProfileThreshold(0.6), 0.12),
    ],
)
def test_priced_meets_its_goal(goal, stop, expected):
    design = Design(max_items=5, exposure=exposure.Priced(goal), stop=stop)
    result = cdcat.simulate(random_bank(100, 3, "gdina", seed=1), design, 600, seed=1)
    assert result.summary()["overlap"] == pytest.approx(expected, rel=0.05)


def test_priced_errs_less_than_brt_at_equal_overlap():
    bank = sun_bank("rrum", 4, 240, seed=1)
    rival = cdcat.simulate(
        bank, Design(index="pwkl", max_items=14, exposure="brt"), 700, 1
    ).summary()
    design = Design(max_items=14, exposure=exposure.Priced(rival["overlap"]))
    assert cdcat.simulate(bank, design, 700, 1).summary()["pccr"] > rival["pccr"]


def test_a_goal_that_proves_out_of_reach_is_reported():
    design = Design(max_items=8, stop=ProfileThreshold(0.99), exposure=exposure.Priced(0.05))
    with pytest.warns(cdcat.CdcatWarning, match="out of reach"):
        cdcat.simulate(BANK, design, 200, seed=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_exposure": 0.19}, r"lowest possible is 0\.2$"),
        ({"max_exposure": 0.19, "stop": ProfileThreshold(0.9)}, r"lowest possible is 0\.2$"),
        ({"max_exposure": 0.21, "start": "one-per-attribute"}, "this start rule"),
        ({"exposure": exposure.Priced(0.1)}, r"overlap=0\.1 cannot be met"),
        ({"exposure": exposure.SympsonHetter(0.1)}, r"rate=0\.1 cannot be met"),
        ({"exposure": exposure.StratifiedDynamicBinarySearch(51)}, "strata is 51"),
    ],
)
def test_impossible_limits_are_refused_up_front(options, message):
    with pytest.raises(DesignError, match=message):
        cdcat.simulate(BANK, Design(max_items=LENGTH, **options), 5)


@pytest.mark.parametrize("stop", [None, ProfileThreshold(0.8)])
def test_exposure_metrics_follow_their_definitions(stop):
    result = cdcat.simulate(BANK, Design(max_items=LENGTH, exposure="rt", stop=stop), 100, seed=1)
    tests = [
        set(items[:length])
        for items, length in zip(result.item_positions, result.lengths, strict=True)
    ]
    rates = np.array([np.mean([item in test for test in tests]) for item in range(len(BANK))])
    even = result.lengths.mean() / len(BANK)
    shared = np.mean([len(one & other) for one, other in itertools.combinations(tests, 2)])
    expected = {
        "chi2": ((rates - even) ** 2 / even).sum(),
        "overlap": shared / result.lengths.mean(),
        "underused": np.mean(rates < 0.02),
        "overused": np.mean(rates > 0.2),
        "max_exposure": rates.max(),
    }
    assert {name: result.summary()[name] for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(result.item_usage()["rate"], rates)
