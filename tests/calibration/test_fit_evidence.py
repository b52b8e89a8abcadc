"""A calibration claims no more than its answers support."""

import numpy as np
import pandas as pd
import pytest
from pilots import Q, answers_to, make_bank, q_of

import cdcat
from cdcat import calibrate


@pytest.mark.parametrize("hierarchy", [None, [("fractions", "add")]])
def test_an_attribute_that_no_item_needs_is_refused(hierarchy):
    bank = make_bank("dina", attributes=["add", "carry", "borrow"])
    with pytest.raises(cdcat.BankError, match="no item needs attribute 'fractions'"):
        calibrate(answers_to(bank, 50), q_of(bank).assign(fractions=0), hierarchy=hierarchy)


def test_an_attribute_that_a_pilot_leaves_out_follows_the_fixed_banks_prior():
    prior = np.array([0.38, 0.02, 0.09, 0.01, 0.16, 0.04, 0.15, 0.15])
    old = make_bank("dina", prior=prior)
    asked = old.subset(np.array(old.items)[Q[:, 2] == 0])
    responses = answers_to(asked.replace(prior=None), 500)
    fit = calibrate(responses, q_of(asked), fixed=old)
    pairs = fit.bank.prior.reshape(4, 2)
    np.testing.assert_allclose(pairs[:, 1] / pairs.sum(axis=1), [0.05, 0.1, 0.2, 0.5])
    np.testing.assert_allclose(pairs.sum(axis=1), 0.25, atol=0.05)
    assert fit.n_parameters == 3
    assert set(fit.diagnoses["status_A3"]) == {"not assessed"}


def test_auto_keeps_gdina_where_an_additive_model_is_no_simpler():
    q = np.array([[1, 0], [0, 1], [1, 1]] * 4)
    chain = [("A1", "A2")]
    fit = calibrate(
        answers_to(make_bank("acdm", q, hierarchy=chain), 3000), q, "auto", hierarchy=chain
    )
    assert fit.bank.models == ("gdina",) * 12
    assert set(fit.model_tests().index.get_level_values("model")) == {"dina", "dino"}


def test_model_tests_after_auto_use_the_information_asked_for():
    responses = answers_to(make_bank(), 300)
    automatic, saturated = (calibrate(responses, Q, model, starts=0) for model in ("auto", "gdina"))
    itemwise = automatic.model_tests("itemwise")
    pd.testing.assert_frame_equal(itemwise, saturated.model_tests("itemwise"))
    assert not np.allclose(itemwise.statistic, automatic.model_tests().statistic, rtol=0.01)
    with pytest.raises(cdcat.CdcatError, match="unknown information 'all'"):
        automatic.model_tests("all")


def test_diagnoses_carry_counts_and_statuses():
    responses = answers_to(make_bank(prior=[0.02] * 7 + [0.86]), 400, missing=0.3)
    responses.iloc[0] = np.nan
    responses.iloc[1, Q[:, 0] == 1] = np.nan
    fit = calibrate(responses, Q, "dina", starts=0)
    table = fit.diagnoses
    assert list(table.columns[:2]) == ["profile", "probability"]
    np.testing.assert_array_equal(table.n_answered, responses.count(axis=1))
    np.testing.assert_array_equal(table.filter(regex="^answered_"), responses.notna() @ Q)
    np.testing.assert_array_equal(table.filter(regex="^right_"), responses.fillna(0) @ Q)
    np.testing.assert_array_equal(table.filter(regex="^mastery_"), fit.mastery)
    assert (fit.mastery.iloc[0] > 0.8).all()  # by the prior alone
    cases = [responses.notna() @ Q == 0, fit.mastery >= 0.8, fit.mastery <= 0.2]
    expected = np.select(cases, ["not assessed", "mastered", "not mastered"], "uncertain")
    assert len(np.unique(expected)) == 4
    np.testing.assert_array_equal(table.filter(regex="^status_"), expected)
