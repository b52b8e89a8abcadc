import naive
import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat.generate import kaplan_bank, random_bank, random_examinees, random_responses, sun_bank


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
        {"model": "mcdina", "n_answers": 27},
        {"model": "sequential", "n_answers": 1},
        {"model": "sequential", "step_model": "mcdina"},
        {"model": "sequential", "n_attributes": 20, "density": 1},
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


CHAIN = [("A3", "A1"), ("A1", "A2")]


def test_a_bank_of_binary_models_is_that_of_the_first_release():
    bank = random_bank(30, 4, ["dina", "gdina", "llm"], hierarchy=CHAIN, seed=1)
    assert bank.fingerprint == "88942bb88b061a111266a114b15f1c96"


@pytest.mark.parametrize("hierarchy", [None, CHAIN])
@pytest.mark.parametrize("n_answers", [2, 3, 4, 6])
def test_items_with_several_answers_are_monotone_and_separate_all_profiles(n_answers, hierarchy):
    mix = {"sequential": 2, "mcdina": 2, "acdm": 1}
    options = {"n_answers": n_answers, "step_model": ["dina", "gdina"], "hierarchy": hierarchy}
    bank = random_bank(50, 4, mix, max_required=4, seed=n_answers, **options)
    assert bank == random_bank(50, 4, mix, max_required=4, seed=n_answers, **options)
    assert [len(bank.answers(item)) for item in bank.items] == [
        2 if model == "acdm" else n_answers for model in bank.models
    ]
    assert bank.models.count("mcdina") == 20
    profiles = naive.profile_matrix(bank)
    lower, higher = np.nonzero((profiles[:, None] <= profiles).all(axis=2))
    for item, model in zip(bank.items, bank.models, strict=True):
        table = bank.distribution(item).loc[list(bank.answers(item))].to_numpy()
        np.testing.assert_allclose(table.sum(axis=0), 1)
        at_least = table[::-1].cumsum(axis=0)[: 1 if model == "mcdina" else None]
        assert (at_least[:, higher] >= at_least[:, lower] - 1e-12).all()
    assert cdcat.check_bank(bank.subset(bank.items[:4]), None).inseparable == []


@pytest.mark.parametrize("hierarchy", [None, CHAIN])
def test_each_coded_distractor_draws_those_who_have_just_its_attributes(hierarchy):
    quality = ((0.1, 0.1), (0.8, 0.8))
    bank = random_bank(60, 4, "mcdina", quality, hierarchy=hierarchy, seed=1)
    dina = cdcat.ItemBank.dina(bank.q, 0.1, 0.2, hierarchy=hierarchy)
    np.testing.assert_allclose(bank.success, dina.success)
    q, profiles = bank.q_frame(), naive.profile_matrix(bank)
    assert set(q["option"][q["key"] == 1]) == set("ABCD")
    coded = q[(q["key"] == 0) & q[list(bank.attributes)].any(axis=1)]
    assert len(coded) > 50
    for item, (option, _, *row) in zip(coded.index, coded.to_numpy(), strict=True):
        is_just_so = (profiles * bank.q[bank.position(item)] == row).all(axis=1)
        assert is_just_so.any()
        chances = bank.distribution(item).loc[option][is_just_so]
        np.testing.assert_allclose(chances, 0.9 * (0.8 + 0.2 / 3))


def test_steps_have_the_quality_asked_for_and_take_prerequisites_first():
    quality = ((0.1, 0.1), (0.8, 0.8))
    bank = random_bank(60, 3, "sequential", quality, hierarchy=CHAIN, seed=1)
    for item, row in zip(bank.items, bank.q, strict=True):
        table = bank.distribution(item)
        np.testing.assert_allclose(table["111"], [0.2, 0.16, 0.128, 0.512])
        np.testing.assert_allclose(table["000"], [0.9, 0.09, 0.009, 0.001])
        if row.all():
            steps = bank.q_frame().loc[item].to_numpy().tolist()
            assert steps == [[1, 0, 0, 1], [2, 1, 0, 0], [3, 0, 1, 0]]
    assert bank.q.all(axis=1).any()


def test_responses_are_the_scores_and_options_of_a_simulation():
    bank = random_bank(12, 3, ["sequential", "mcdina", "dina"], seed=1)
    responses = random_responses(bank, 300, seed=2)
    simulated = cdcat.simulate(bank, cdcat.Design(max_items=12), 300, seed=2).responses()
    pd.testing.assert_frame_equal(responses, simulated, check_dtype=False)
    for item in bank.items:
        assert set(responses[item]) == set(bank.answers(item))
