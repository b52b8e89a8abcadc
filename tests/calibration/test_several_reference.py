"""Sequential G-DINA and MC-DINA against R's GDINA."""

import json

import numpy as np
import pandas as pd
import pytest

import cdcat

FITS = [
    ("sequential", "GDINA"),
    ("sequential", "DINA"),
    ("options", "MCDINA"),
    ("options/cdm01", "MCDINA"),
]


def both(folder, model, q="q.csv", **options):
    fit = cdcat.calibrate(folder / "responses.csv", folder / q, model, False, "ml", **options)
    return fit, json.loads((folder / "fits.json").read_text())["models"][model]


@pytest.mark.parametrize(("data", "model"), FITS)
def test_fits_reach_the_maximum_of_r_with_its_probabilities(reference, data, model):
    fit, r = both(reference / data, model)
    assert fit.log_likelihood == pytest.approx(r["log_likelihood"], abs=1e-4)
    assert fit.n_parameters == r["n_parameters"]
    tables = r.get("score_probabilities") or r["option_probabilities"]
    assert list(tables) == list(fit.bank.items)
    for item, table in tables.items():
        found = fit.bank.distribution(item).rename(index=str)
        expected = pd.DataFrame(table).loc[found.index, found.columns]
        np.testing.assert_allclose(found, expected, atol=1e-4)
    proportions = dict(zip(fit.bank.profiles, fit.bank.prior, strict=True))
    assert proportions == pytest.approx(r["class_probabilities"], abs=1e-4)
    np.testing.assert_allclose(fit.mastery[:50], pd.DataFrame(r["mastery"]), atol=1e-3)


def test_parameters_are_the_step_probabilities_of_r(reference):
    fit, r = both(reference / "sequential", "GDINA")
    rows = fit.parameters().fillna({"step": 1}).reset_index().itertuples()
    found = {(row.item, str(row.step), row.profile): row.probability for row in rows}
    expected = {
        (item, step, profile): value
        for item, steps in r["step_probabilities"].items()
        for step, cells in steps.items()
        for profile, value in cells.items()
    }
    assert found == pytest.approx(expected, abs=1e-4)


def test_options_may_share_a_q_vector_which_r_refuses(reference):
    fit, r = both(reference / "options/cdm01", "MCDINA", "q_published.csv")
    assert fit.log_likelihood == pytest.approx(r["log_likelihood"], abs=1e-4)
    assert fit.n_parameters == r["n_parameters"]


@pytest.mark.parametrize("data", ["options", "options/cdm01"])
def test_the_start_from_the_coding_needs_no_random_ones(reference, data):
    fit, r = both(reference / data, "MCDINA", starts=0)
    assert fit.log_likelihood == pytest.approx(r["log_likelihood"], abs=1e-4)
