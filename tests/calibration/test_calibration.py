import tracemalloc
from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pilots import MIXED, Q, answers_to, make_bank, q_of
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import cdcat
from cdcat import ItemBank, calibrate
from cdcat._bank.models import LINKS, MODELS
from cdcat._bank.structure import structure_of
from cdcat._ext.backend import kernels
from cdcat.calibration._breakdown import Breakdown
from cdcat.calibration._items import ItemModels
from cdcat.calibration._likelihood import Estimate
from cdcat.calibration._mstep import BOUND, Additive, Saturated
from cdcat.calibration._shrinkage import SHRINKAGE, Prior
from cdcat.generate import random_bank, random_examinees, random_responses


def log_joint(bank, responses):
    answers = responses[list(bank.items)].to_numpy()
    right, wrong = np.log(bank.success), np.log(1 - bank.success)
    return (answers == 1) @ right + (answers == 0) @ wrong + np.log(bank.prior)


def is_monotone(bank):
    masks = [int(profile, 2) for profile in bank.profiles]
    return all(
        (bank.success[:, upper] >= bank.success[:, lower]).all()
        for upper, lower in product(range(len(masks)), repeat=2)
        if masks[upper] & masks[lower] == masks[lower]
    )


@given(st.integers(1, 40), st.sampled_from([1, 7, 1500]), st.integers(0, 99))
def test_kernel_follows_the_formula(n_profiles, n_items, seed):
    random = np.random.default_rng(seed)
    table = np.log(random.uniform(0.01, 1, (2 * n_items, n_profiles)))
    log_prior = np.log(random.dirichlet(np.ones(n_profiles)))
    chosen = random.random((5, 2 * n_items)) < random.random((5, 1))
    starts = np.r_[0, chosen.sum(axis=1).cumsum()][1:]  # a chunk need not start at 0
    rows = chosen.nonzero()[1].astype(np.int32)
    joint = chosen[1:] @ table + log_prior
    posterior = softmax(joint, axis=1)
    total, by_row, overall = kernels("estep").expected_counts(table, log_prior, starts, rows)
    assert total == pytest.approx(logsumexp(joint, axis=1).sum(), abs=1e-9)
    np.testing.assert_allclose(by_row, chosen[1:].T @ posterior, atol=1e-10)
    np.testing.assert_allclose(overall, posterior.sum(axis=0), atol=1e-10)
    found = kernels("estep").posteriors(table, log_prior, starts, rows)
    np.testing.assert_allclose(found, posterior, atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", ["gdina", *LINKS])
def test_m_step_matches_a_general_optimiser(model, seed):
    wrong, right = np.random.default_rng(seed).uniform(1, 30, (2, 1, 8))
    cells = np.arange(8)
    shape = Saturated(cells, True) if model == "gdina" else Additive(model, cells, True)
    success = np.full((1, 8), 0.5)
    for _ in range(20):
        success = shape.maximise(success, wrong, right, in_model=True)

    link, inverse = LINKS.get(model, LINKS["acdm"])
    pairs = np.array([(cell, cell | bit) for cell in cells for bit in (1, 2, 4) if not cell & bit])

    def chances(effects):
        return inverse(shape.design @ effects).clip(BOUND, 1 - BOUND)

    best = minimize(
        lambda effects: (
            -(right * np.log(chances(effects)) + wrong * np.log1p(-chances(effects))).sum()
        ),
        np.linalg.lstsq(shape.design, link(np.full(8, 0.5)))[0],
        method="SLSQP",
        constraints={"type": "ineq", "fun": lambda x: np.diff((shape.design @ x)[pairs]).ravel()},
        options={"ftol": 1e-12},
    )
    np.testing.assert_allclose(success[0], chances(best.x), atol=1e-4)


def test_recovers_each_item_under_its_own_model():
    bank = make_bank(prior=np.arange(5, 13) / 68)
    responses = answers_to(bank, 8000, missing=0.2)
    models = dict(reversed(list(zip(bank.items, MIXED, strict=True))))
    fit = calibrate(responses.iloc[:, ::-1], q_of(bank), models)
    assert fit.bank.models == bank.models
    np.testing.assert_allclose(fit.bank.success, bank.success, atol=0.05)
    np.testing.assert_allclose(fit.bank.prior, bank.prior, atol=0.015)
    table = fit.parameters()
    truth = [bank.probabilities(item)[cell] for item, cell in table.index]
    assert 0.75 < ((table.probability - truth) / table.standard_error).std() < 1.25


def test_statistics_are_those_of_the_returned_bank():
    responses = answers_to(make_bank(), 300, missing=0.4).rename(index="pupil {}".format)
    responses.iloc[0] = np.nan
    fit = calibrate(responses, Q, starts=0)
    joint = log_joint(fit.bank, responses)
    assert fit.log_likelihood == pytest.approx(logsumexp(joint, axis=1).sum())
    assert fit.n_examinees == 299
    posterior = softmax(joint, axis=1)
    mastered = np.array([list(map(int, profile)) for profile in fit.bank.profiles])
    np.testing.assert_allclose(fit.mastery, posterior @ mastered, atol=1e-9)
    assert fit.mastery.index.equals(responses.index)
    assert fit.diagnoses.profile.tolist() == [fit.bank.profiles[c] for c in joint.argmax(axis=1)]
    assert fit.accuracy.profile == pytest.approx(posterior[1:].max(axis=1).mean())

    covariance = np.cov(fit.bank.success, aweights=fit.bank.prior, bias=True)
    means = fit.bank.success @ fit.bank.prior
    deviations = np.sqrt(means * (1 - means))
    gaps = responses.corr().to_numpy() - covariance / np.outer(deviations, deviations)
    assert fit.srmsr == pytest.approx(np.sqrt(np.mean(gaps[np.triu_indices(len(Q), 1)] ** 2)))


def test_booklets_that_share_no_item_fit_well():
    responses = answers_to(make_bank(), 3000)
    responses.iloc[:1500, :10] = responses.iloc[1500:, 10:] = np.nan
    assert calibrate(responses, Q, MIXED).srmsr < 0.03


@pytest.mark.parametrize("model", MODELS)
def test_defaults_keep_a_tiny_pilot_monotone_and_off_the_bounds(model):
    responses = answers_to(make_bank(prior=[0.5, 0, 0, 0, 0, 0, 0, 0.5]), 40)
    responses["item1"], responses["item3"] = 1, 1 - responses["item3"]
    bank = calibrate(responses, Q, model, starts=2).bank
    assert is_monotone(bank)
    assert 0.005 < bank.success.min() < bank.success.max() < 0.995
    assert bank.prior.min() > 0.005


def test_many_profiles_and_few_examinees_give_no_false_certainty():
    bank = make_bank("dina", np.eye(9))  # one item an attribute: about 0.85 ** 9 can be right
    fit = calibrate(answers_to(bank, 60), bank.q, starts=0)
    assert fit.accuracy.profile < 0.5


def test_prior_information_is_the_curvature_of_its_density():
    prior = Prior(ItemModels(Breakdown(*structure_of(Q)), MIXED, True, {}), SHRINKAGE["map"])
    logs, steps = np.random.default_rng(1).normal(size=8), 1e-3 * np.eye(8)

    def density(step):
        return prior.log_density(Estimate(np.full(len(prior.right), 0.5), softmax(logs + step)))

    curvature = [
        [density(a - b) + density(b - a) - density(a + b) - density(-a - b) for a in steps]
        for b in steps
    ]
    np.testing.assert_allclose(
        prior.information(softmax(logs)), np.divide(curvature, 4e-6), atol=1e-5
    )


def test_without_monotonicity_a_miskeyed_item_shows():
    bank = make_bank()
    responses = answers_to(bank, 500)
    responses["item1"] = 1 - responses["item1"]
    success = calibrate(responses, Q, monotone=False, method="ml").bank.success
    assert (success[:, -1] > success[:, 0]).tolist() == [False] + [True] * 20


@pytest.mark.parametrize(("seed", "monotone"), [(1, True), (2, False)])
def test_gdina_fits_no_worse_than_its_submodels(seed, monotone):
    responses = answers_to(make_bank(), 80, seed).iloc[:, :10]
    fits = {
        model: calibrate(responses, Q[:10], model, monotone, "ml", starts=0).log_likelihood
        for model in MODELS
    }
    assert max(fits, key=fits.get) == "gdina"


def test_auto_finds_the_simplest_true_model():
    bank = make_bank(["dina", "dino", "acdm"] * 7)
    levels = [list(bank.probabilities(item).values()) for item in bank.items]
    levels[2] = [0.1, 0.1, 0.8, 0.8]
    levels[6] = [0.1, 0.1, 0.1, 0.9, 0.1, 0.9, 0.9, 0.9]  # any two of three: no simpler model
    fit = calibrate(answers_to(ItemBank.gdina(Q, levels), 4000), Q, "auto")
    assert fit.bank.models[6] == "gdina"
    assert fit.bank.models[2] in LINKS
    others = [item for item in range(7, len(Q)) if Q[item].sum() > 1]
    right = [
        fit.bank.models[item] in (LINKS if bank.models[item] == "acdm" else [bank.models[item]])
        for item in others
    ]
    assert sum(right) >= len(right) - 1  # each test rejects a true model one time in twenty
    chosen = fit.model_tests().query("chosen").index
    assert all(fit.bank.models[fit.bank.position(item)] == model for item, model in chosen)


@pytest.mark.parametrize("model", [*MODELS, "auto"])
def test_forty_attributes_in_a_chain(model):
    q = np.vstack([np.eye(40), np.eye(40), np.eye(40) + np.eye(40, k=3)])
    chain = list(pairwise(range(40)))
    bank = make_bank("acdm" if model in ("gdina", "auto") else model, q, hierarchy=chain)
    fit = calibrate(answers_to(bank, 600), q, model, hierarchy=chain, starts=0)
    assert fit.bank.profiles == bank.profiles
    assert abs(fit.bank.success - bank.success).mean() < 0.03
    assert fit.parameters().standard_error.between(0, 0.5).all()


def test_one_attribute():
    q = np.ones((6, 1))
    bank = make_bank("dina", q)
    fit = calibrate(answers_to(bank, 2000), q, "auto")
    np.testing.assert_allclose(fit.bank.success, bank.success, atol=0.04)


@pytest.mark.parametrize("labelled", [True, False])
def test_new_items_join_a_fixed_bank(labelled):
    bank = make_bank()
    old = bank.subset(bank.items[:14]).replace(metadata={"topic": list("abcdefghijklmn")})
    responses = answers_to(bank, 3000).drop(columns="item2")
    fit = calibrate(responses, q_of(bank)[14:] if labelled else Q[14:], MIXED[14:], fixed=old)
    assert fit.bank.subset(old.items).replace(prior=None) == old
    assert fit.bank.metadata["topic"][14:] == (None,) * 7
    np.testing.assert_allclose(fit.bank.success, bank.success, atol=0.05)
    assert set(fit.parameters().index.get_level_values("item")) == set(bank.items[14:])


def test_fixed_items_may_be_certain_and_may_be_all():
    bank = ItemBank.dina(Q, guess=0, slip=0)
    fit = calibrate(answers_to(make_bank("dina"), 100), Q, fixed=bank)
    assert np.isfinite(fit.log_likelihood)
    assert fit.n_parameters == 7
    assert fit.parameters().empty
    assert (fit.bank.success == bank.success).all()


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("cdcat.calibration._likelihood.CHUNK_WORK", 1)
    responses = answers_to(make_bank(), 1200)
    one, three = (calibrate(responses, Q, "dina", starts=1, threads=n) for n in (1, 3))
    assert one.bank == three.bank


def test_back_ends_agree(on_both_backends):
    responses = answers_to(make_bank(), 400, missing=0.3)
    compiled, twin = on_both_backends(lambda: calibrate(responses, Q, starts=2))
    np.testing.assert_allclose(compiled.bank.success, twin.bank.success, atol=1e-6)


def test_no_table_of_examinees_by_profiles_is_held():
    bank = make_bank("dina", np.tile(np.eye(10), (2, 1)))
    responses = answers_to(bank, 20_000, missing=0.7)
    tracemalloc.start()
    try:
        with pytest.warns(cdcat.CdcatWarning, match="did not converge"):
            fit = calibrate(responses, bank.q, starts=0, max_iterations=2, threads=1)
        assert fit.mastery.shape == (20_000, 10)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not fit.converged
    assert peak < 20_000 * 1024 * 8 / 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "gdna"}, "did you mean 'gdina'"),
        ({"model": ["dina"]}, "1 entries for 21 items"),
        ({"method": "mle"}, "unknown method"),
        ({"monotone": "no"}, "True or False"),
        ({"starts": -1}, "starts"),
        ({"threads": 0}, "threads"),
        ({"fixed": "bank.json"}, "must be an ItemBank"),
        ({"fixed": make_bank("dina", Q[::-1])}, "'item1' needs other attributes"),
        ({"q": Q[:5]}, "5 rows"),
        ({"responses": np.full((9, 21), 2)}, "not a response"),
        ({"responses": np.full((9, 21), np.nan)}, "no answers"),
        ({"responses": np.tile([np.nan] + [1] * 20, (9, 1))}, "nobody answered item 'item1'"),
        ({"q": np.ones((21, 16))}, "limit is 32,768"),
        ({"q": np.ones((21, 40))}, "limit"),
        ({"q": np.ones((21, 8))}, "'item1' has 256 probabilities"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(cdcat.CdcatError, match=message):
        calibrate(**{"responses": answers_to(make_bank(), 9), "q": Q, **change})


def test_the_defaults_give_more_accurate_adaptive_tests_than_plain_likelihood():
    design = cdcat.Design(max_items=30, stop=cdcat.ProfileThreshold(0.95))
    truth = random_bank(60, 5, ["dina", "dino", "acdm", "gdina"], seed=1)
    people = random_examinees(truth, 3300, correlation=0.5, seed=1)
    pilot = random_responses(truth, people[:300], seed=1)
    default, plain = (
        cdcat.simulate(fit.bank, design, people[300:], seed=2, true_bank=truth).summary()["pccr"]
        for fit in (calibrate(pilot, truth.q), calibrate(pilot, truth.q, "gdina", False, "ml"))
    )
    assert default > plain + 0.02


def test_recovers_items_from_the_logs_of_adaptive_tests():
    truth = random_bank(60, 3, "dina", seed=1)
    design = cdcat.Design(max_items=10, max_exposure=0.2)
    logs = cdcat.simulate(truth, design, 4000, seed=1).responses()
    used = truth.subset(logs.columns[logs.count() > 500])
    fit = calibrate(
        logs, q_of(used), "dina", fixed=truth.subset(logs.columns.difference(used.items))
    )
    assert len(used) > 30
    assert abs(fit.bank.subset(used.items).success - used.success).mean() < 0.03
