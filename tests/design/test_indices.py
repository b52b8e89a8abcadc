import itertools

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat._bank.plan import plan_masses
from cdcat._ext.engine_twin import run_plan
from cdcat.generate import kaplan_bank

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")


@pytest.mark.parametrize("index", naive.INDICES)
@pytest.mark.parametrize("doubt", [1, 1e-8, 1e-25, 1e-40])
@pytest.mark.parametrize("hierarchy", [None, [(0, 1), (3, 1)]])
def test_scores_equal_the_literal_formula(index, doubt, hierarchy):
    seed = len(index) + round(-np.log10(doubt))
    bank = naive.mixed_bank(16, 4, seed, max_required=4, hierarchy=hierarchy)
    rng = np.random.default_rng(seed)
    posterior = rng.dirichlet(np.ones(len(bank.profiles))) * doubt
    posterior[rng.integers(len(posterior))] += 1 - doubt
    expected = naive.scores(bank, posterior, index)
    np.testing.assert_allclose(cdcat.item_scores(bank, posterior, index), expected, rtol=1e-10)


@pytest.mark.parametrize("index", ["gdi", "pwkl", "mpwkl", "mi"])
def test_scores_keep_their_digits_beside_an_inseparable_rival(index):
    table = [
        {"00": 0.1, "01": 0.1, "10": 0.6, "11": 0.9},
        {"00": 0.2, "01": 0.2, "10": 0.2, "11": 0.7},
    ]
    bank = cdcat.ItemBank.gdina([[1, 1], [1, 1]], table)
    posterior = np.array([0.6, 0.4, 3e-26, 1e-25])
    expected = naive.scores(bank, posterior, index)
    np.testing.assert_allclose(cdcat.item_scores(bank, posterior, index), expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("dominant", "published"),
    [
        (None, [0.090, 0.068, 0.039, 0.160, 0.120, 0.070]),
        ("100", [0.007, 0.004, 0.002, 0.013, 0.006, 0.003]),
        ("110", [0.007, 0.010, 0.002, 0.013, 0.019, 0.003]),
        ("111", [0.007, 0.010, 0.012, 0.013, 0.019, 0.022]),
    ],
)
def test_table_1_of_kaplan_2015(dominant, published):
    noise = [0.2] * 3 + [0.1] * 3  # the table's values; the text's "difference of .4" misses them
    bank = cdcat.ItemBank.dina([[1, 0, 0], [1, 1, 0], [1, 1, 1]] * 2, noise, noise)
    posterior = [0.965 if profile == dominant else 0.005 for profile in bank.profiles]
    scores = cdcat.item_scores(bank, posterior if dominant else bank.prior, "gdi")
    np.testing.assert_allclose(scores, published, rtol=0, atol=0.0005 + 1e-12)


@pytest.mark.parametrize("index", naive.INDICES)
@pytest.mark.parametrize("model", ["dina", "dino", "gdina", naive.ALL_MODELS])
def test_pruning_never_misses_the_best_item(index, model):
    bank = kaplan_bank(model, "HD-HV", n_attributes=4, items_per_q=11, seed=3)
    bank = bank.replace(
        prior=np.random.default_rng(0).dirichlet(np.full(16, 5))
    )  # no tied estimate
    design = cdcat.Design(index=index, max_items=45, start="random")
    result = cdcat.simulate(bank, design, 20, seed=1)
    for row in range(0, 20, 5):
        for step, item, before, posterior in naive.steps(result, row):
            scores = cdcat.item_scores(bank, posterior, index)
            scores[before] = -1
            assert step == 0 or scores[item] >= scores.max() * (1 - 2e-9)


@pytest.mark.parametrize("n_required", [1, 2, 3])
def test_every_table_of_two_values_keeps_its_shape(n_required):
    tables = list(itertools.product([0.2, 0.9], repeat=2**n_required))
    bank = cdcat.ItemBank.from_levels(np.ones((len(tables), n_required)), tables, "gdina")
    posterior = np.random.default_rng(1).dirichlet(np.ones(2**n_required))
    expected = [naive.gdi(table, posterior, None) for table in tables]
    np.testing.assert_allclose(cdcat.item_scores(bank, posterior), expected, atol=1e-15)


def test_she_and_jsd_are_mutual_information():
    bank = naive.mixed_bank()
    for alias in ("she", "JSD"):
        assert (
            cdcat.item_scores(bank, bank.prior, alias) == cdcat.item_scores(bank, bank.prior, "mi")
        ).all()


@pytest.mark.parametrize("index", naive.INDICES)
def test_perfect_items_score_highest(index):
    bank = cdcat.ItemBank.dina([[1], [1], [1]], [0.1, 0, 0.5], [0.1, 0, 0.5])
    ordinary, perfect, useless = cdcat.item_scores(bank, [0.6, 0.4], index)
    assert np.inf > perfect > ordinary > useless == 0


def test_own_index_follows_the_built_in_one_that_it_copies():
    def variance(bank, posterior):
        return (bank.success - (bank.success @ posterior)[:, None]) ** 2 @ posterior

    bank = naive.mixed_bank()
    for exposure in (None, "brt", "progressive", "priced"):
        own, built_in = (
            cdcat.simulate(
                bank, cdcat.Design(index=index, max_items=6, exposure=exposure), 20, seed=1
            )
            for index in (variance, "gdi")
        )
        np.testing.assert_array_equal(own.item_positions, built_in.item_positions)
        np.testing.assert_array_equal(own.answers, built_in.answers)


@pytest.mark.parametrize(
    ("returned", "message"),
    [(1.0, "one score per item"), ([1, 2], "shape"), ([np.nan] * 40, "nan for item 'item1'")],
)
def test_own_index_is_checked(returned, message):
    design = cdcat.Design(index=lambda bank, posterior: returned, max_items=3)
    with pytest.raises(cdcat.DesignError, match=message):
        cdcat.simulate(naive.mixed_bank(), design, 2)


@pytest.mark.parametrize("posterior", [[0.5, 0.5], [0.5] * 16, [np.nan] * 16, {"1": 1}])
def test_a_bad_posterior_is_refused(posterior):
    with pytest.raises(cdcat.DataError, match="posterior"):
        cdcat.item_scores(naive.mixed_bank(), posterior)


@given(st.integers(1, 7), st.integers(0, 2**32))
def test_a_plan_sums_any_sets_of_any_profiles(n_attributes, seed):
    rng = np.random.default_rng(seed)
    size = 2**n_attributes
    profiles = np.sort(
        rng.choice(size, rng.choice([size, rng.integers(1, size + 1)]), replace=False)
    )
    required = np.r_[0, rng.integers(size, size=30)]
    targets, negated = required & rng.integers(size, size=31), np.r_[False, rng.random(30) < 0.5]
    plan = plan_masses(profiles, n_attributes, required, targets, negated)
    expected = ((profiles[:, None] & required) == targets) != negated
    np.testing.assert_array_equal(run_plan(plan, np.eye(len(profiles))), expected)
