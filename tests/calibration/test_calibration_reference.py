"""Calibration of simulated and of real data, against R's GDINA."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import cdcat

MODELS = ["DINA", "DINO", "ACDM", "LLM", "RRUM", "GDINA", "GDINA_monotone"]
ECPE = [*MODELS, "GDINA_linear_hierarchy"]
LINEAR = [("lexical", "cohesive"), ("cohesive", "morphosyntactic")]


@pytest.fixture(scope="module")
def groups(r_results):
    """Return cdcat's maximum likelihood fits of two simulated groups, and R's results for them."""
    folder = r_results / "dif"
    responses = pd.read_csv(folder / "responses.csv")
    fits = {
        group: cdcat.calibrate(rows.drop(columns="group"), folder / "q.csv", "gdina", False, "ml")
        for group, rows in responses.groupby("group")
    }
    return fits, json.loads((folder / "results.json").read_text())


def test_simulated_groups_get_the_estimates_of_r(groups):
    fits, expected = groups
    total = sum(fit.log_likelihood for fit in fits.values())
    assert total == pytest.approx(expected["log_likelihood"], abs=1e-3)
    assert sum(fit.n_parameters for fit in fits.values()) == expected["n_parameters"]
    for group, fit in fits.items():
        for item, cells in expected["item_probabilities"][group].items():
            assert fit.bank.probabilities(item) == pytest.approx(cells, abs=1e-3)
        proportions = dict(zip(fit.bank.profiles, fit.bank.prior, strict=True))
        assert proportions == pytest.approx(expected["class_probabilities"][group], abs=1e-3)


def test_covariances_give_rs_wald_statistics_of_the_gaps_between_groups(groups):
    fits, expected = groups
    one, other = fits.values()
    covariances = [fit._covariances("items") for fit in (one, other)]
    statistics = {}
    for position, item in enumerate(one.bank.items):
        gap = one.bank.levels[position] - other.bank.levels[position]
        statistics[item] = gap @ np.linalg.solve(sum(own[position] for own in covariances), gap)
    assert statistics == pytest.approx(expected["wald"], rel=0.01)


@pytest.fixture(scope="module")
def fits(reference):
    """Return cdcat's maximum likelihood fit and R's, by data set and model."""

    @cache
    def both(data, name):
        folder = reference / "real" / data
        fit = cdcat.calibrate(
            folder / "responses.csv",
            folder / "q.csv",
            model=name.split("_")[0],
            monotone=name.endswith("monotone"),
            method="ml",
            hierarchy=LINEAR if name.endswith("hierarchy") else None,
        )
        return fit, json.loads((folder / "fits.json").read_text())["models"][name]

    return both


@pytest.mark.parametrize(
    ("data", "name"),
    [
        *(("ecpe", name) for name in ECPE),
        *(("fraction", name) for name in MODELS),
        ("timss11", "DINA"),
        ("timss11", "GDINA"),
    ],
)
def test_reaches_the_likelihood_of_r(fits, data, name):
    fit, expected = fits(data, name)
    assert fit.converged
    assert fit.log_likelihood >= expected["log_likelihood"] - 0.05
    assert fit.n_parameters == expected["n_parameters"]


def test_gdina_on_fractions_beats_its_submodels(fits):
    free, monotone = (fits("fraction", name)[0].log_likelihood for name in MODELS[-2:])
    assert free >= -4200
    assert free >= monotone
    assert all(free >= fits("fraction", name)[0].log_likelihood for name in MODELS[:5])


@pytest.mark.parametrize("name", ECPE)
def test_ecpe_estimates_and_statistics(fits, name):
    fit, expected = fits("ecpe", name)
    for item, cells in expected["item_probabilities"].items():
        found = fit.bank.probabilities(item)
        assert {cell: found[cell] for cell in cells} == pytest.approx(cells, abs=1e-3)
    proportions = dict(zip(fit.bank.profiles, fit.bank.prior, strict=True))
    assert proportions == pytest.approx(expected["class_probabilities"], abs=1e-3)
    assert (fit.aic, fit.bic) == pytest.approx((expected["aic"], expected["bic"]), abs=0.01)
    assert fit.srmsr == pytest.approx(expected["srmsr"], abs=1e-5)
    accuracy = expected["accuracy"]
    assert fit.accuracy.profile == pytest.approx(accuracy["test"], abs=1e-3)
    assert dict(fit.accuracy.by_attribute) == pytest.approx(accuracy["by_attribute"], abs=1e-3)
    assert dict(fit.accuracy.by_profile) == pytest.approx(accuracy["by_profile"], abs=2e-3)


@pytest.mark.parametrize("name", ["DINA", "GDINA"])
@pytest.mark.parametrize(
    ("information", "key"),
    [(None, "opg_complete"), ("items", "opg_incomplete"), ("itemwise", "opg_itemwise")],
)
def test_ecpe_standard_errors(fits, name, information, key):
    fit, expected = fits("ecpe", name)
    errors = fit.parameters(information)["standard_error"]
    wanted = [expected["standard_errors"][key][item][cell] for item, cell in errors.index]
    assert errors.tolist() == pytest.approx(wanted, rel=0.01)


def test_ecpe_wald_tests(fits):
    fit, expected = fits("ecpe", "GDINA")
    tests = fit.model_tests("items").rename(index=str.upper, level="model")
    for column in ("statistic", "df", "p_value"):
        wanted = pd.DataFrame(expected["wald"][column]).T.stack()
        assert dict(tests[column]) == pytest.approx(dict(wanted), rel=2e-3, abs=2e-3)
