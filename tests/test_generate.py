import naive
import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat.generate import kaplan_bank, random_bank, random_examinees, sun_bank


def test_kaplans_bank():
    bank = kaplan_bank("acdm", "LD-HV", seed=1)
    assert np.unique(bank.q, axis=0, return_counts=True)[1].tolist() == [40] * 31
    low, high = bank.success[:, 0], bank.success[:, -1]
    np.testing.assert_allclose(
        [low.min(), low.max(), high.min(), high.max()], [0.1, 0.3, 0.7, 0.9], atol=0.002
    )
    share = bank.q @ naive.profile_matrix(bank).T / bank.q.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(bank.success, low[:, None] + share * (high - low)[:, None])


def test_suns_bank():
    bank = sun_bank("rrum", 6, 5000, seed=1)
    assert bank.q.mean() == pytest.approx(0.2 / (1 - 0.8**6), abs=0.01)
    single = bank.success[bank.q.sum(axis=1) == 1]
    baseline, penalty = single[:, -1], single[:, 0] / single[:, -1]
    ends = [baseline.min(), baseline.max(), penalty.min(), penalty.max()]
    np.testing.assert_allclose(ends, [0.75, 0.95, 0.2, 0.95], atol=0.003)


def test_a_mixed_bank_has_the_shares_asked_for_and_monotone_items():
    bank = random_bank(200, 4, {"gdina": 2, "llm": 1, "rrum": 1}, max_required=4, seed=1)
    assert [bank.models.count(model) for model in ("gdina", "llm", "rrum")] == [100, 50, 50]
    for bit in (1, 2, 4, 8):
        assert (bank.success[:, np.arange(16) | bit] >= bank.success).all()
    assert bank == random_bank(200, 4, {"gdina": 2, "llm": 1, "rrum": 1}, max_required=4, seed=1)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.6])
def test_correlated_attributes_agree_as_often_as_normal_signs_do(correlation):
    profiles = random_examinees(naive.mixed_bank(), 20_000, correlation, seed=1)
    agreement = np.mean(profiles[:, 0] == profiles[:, 3])
    assert agreement == pytest.approx(0.5 + np.arcsin(correlation) / np.pi, abs=0.012)


def test_examinees_follow_rates_distributions_and_hierarchies():
    bank = naive.mixed_bank(hierarchy=[(1, 2), (0, 1)])
    profiles = random_examinees(bank, 20_000, mastery=[0.8, 0.5, 0.5, 0.1], seed=1)
    np.testing.assert_allclose(profiles.mean(axis=0), [0.8, 0.4, 0.2, 0.1], atol=0.012)
    profiles = random_examinees(bank, 20_000, distribution={"1100": 0.25, "0001": 0.75}, seed=1)
    np.testing.assert_allclose(profiles.mean(axis=0), [0.25, 0.25, 0, 0.75], atol=0.012)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "dinah"},
        {"model": {"dina": -1}},
        {"quality": "HD"},
        {"quality": (0.1, 0.9)},
        {"density": 0},
        {"n_items": 10**9},
        {"n_attributes": 30},
    ],
)
def test_bad_generator_options_are_refused(options):
    with pytest.raises(cdcat.CdcatError):
        random_bank(**options)


@pytest.mark.parametrize("name", ["R-RUM", " rrum", ["RRUM"], {"rrum": 1, "dina": 0}])
def test_suns_bank_is_the_same_under_any_name_of_its_model(name):
    assert sun_bank(name, seed=1) == sun_bank("rrum", seed=1)


def test_a_matrix_of_correlations_is_matched_by_label():
    bank, order = random_bank(9, 3, seed=1), ["A3", "A1", "A2"]
    matrix = pd.DataFrame([[1, 0.8, -0.3], [0.8, 1, 0], [-0.3, 0, 1]], order, order)
    drawn = pd.DataFrame(random_examinees(bank, 40_000, matrix, seed=1), columns=bank.attributes)
    # Sheppard's formula for two normal traits that are cut at their medians.
    np.testing.assert_allclose(drawn[order].corr(), 2 / np.pi * np.arcsin(matrix), atol=0.02)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.eye(2), "shape"),
        (np.tri(3), "symmetric"),
        (np.full((3, 3), 0.5), "diagonal"),
        (1.9 * np.eye(3) - 0.9, "negative eigenvalue"),
    ],
)
def test_a_matrix_that_holds_no_correlations_is_refused(matrix, message):
    with pytest.raises(cdcat.DataError, match=message):
        random_examinees(random_bank(9, 3, seed=1), 5, matrix)
