"""Adaptive tests on items with more than two answers."""

import naive
import numpy as np
import pandas as pd
import pytest
import several
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from own_parts import Sampled, Settled
from scipy.stats import chisquare

import cdcat
from cdcat import Design, ItemBank, ProfileThreshold, Session, SessionError
from cdcat.constraints import AttributeMinimum
from cdcat.exposure import METHODS
from cdcat.indices import DualObjective

pytestmark = pytest.mark.filterwarnings("ignore::cdcat.CdcatWarning")

BANK = several.table_bank()
BANKS = [BANK, several.table_bank(150, 7, 1, (4,), hierarchy=[(0, 1)]), several.table_bank(200, 2)]
INDICES = [*naive.INDICES, "hkl", "gini", "cdi", "acdi", "pwcdi", "pwacdi"]


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(("doubt", "hierarchy"), [(1, None), (1e-20, None), (1, [(0, 1)])])
def test_scores_equal_the_literal_formula(index, doubt, hierarchy):
    bank = several.table_bank(8, 3, len(index), hierarchy=hierarchy)
    posterior = np.random.default_rng(1).dirichlet(np.ones(len(bank.profiles))) * doubt
    posterior[3] += 1 - doubt
    expected = several.scores(bank, posterior, index)
    np.testing.assert_allclose(cdcat.item_scores(bank, posterior, index), expected, rtol=1e-9)


@settings(max_examples=120, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    bank=st.sampled_from(BANKS),
    index=st.sampled_from([*naive.INDICES, "random"]),
    exposure=st.sampled_from([None] * 6 + [*METHODS]),
    stop=st.sampled_from([None, ProfileThreshold(0.9)]),
    seed=st.integers(0, 99),
)
def test_both_back_ends_give_the_same_tests(on_both_backends, bank, exposure, seed, index, stop):
    cap = 0.4 if exposure == "rp" else None
    design = Design(max_items=8, exposure=exposure, max_exposure=cap, index=index, stop=stop)
    size = 6 if design.needs_counts else 40
    one, other = on_both_backends(lambda: cdcat.simulate(bank, design, size, seed))
    for name in ("item_positions", "answers", "estimates", "mastery"):
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)


@pytest.mark.parametrize("index", INDICES)
def test_two_answers_as_a_table_give_the_binary_items_tests(index):
    binary = naive.mixed_bank(40, 3, seed=2)
    tables = {item: binary.distribution(item) for item in binary.items}
    lettered = {item: table.set_axis(["B", "A"]).sort_index() for item, table in tables.items()}
    design = Design(index=index, max_items=8, exposure="rt")
    # A table does not know its model, and the draws go by group, so compare with the table of p.
    plain = ItemBank.from_profiles(binary.q, binary.to_frame())
    expected = cdcat.simulate(plain, design, 50, seed=1)
    for given_tables, keys in ((tables, None), (lettered, dict.fromkeys(tables, "A"))):
        bank = ItemBank.from_distributions(binary.q, given_tables, keys)
        result = cdcat.simulate(bank, design, 50, seed=1)
        np.testing.assert_array_equal(result.item_positions, expected.item_positions)
        np.testing.assert_array_equal(result.mastery, expected.mastery)


def test_answers_follow_the_table_and_full_credit_is_the_binary_right():
    design, profiles = Design(max_items=len(BANK)), ["101"] * 3000
    answers = cdcat.simulate(BANK, design, profiles, seed=1).responses()
    scored = cdcat.simulate(BANK.right_or_wrong(), design, profiles, seed=1).responses()
    for item in BANK.items:
        chances = BANK.distribution(item)["101"]
        counts = answers[item].value_counts().reindex(chances.index, fill_value=0)
        assert chisquare(counts, 3000 * chances).pvalue > 0.001 / len(BANK)
        assert ((answers[item] == BANK.answers(item)[-1]) == scored[item]).all()


def test_the_reported_probability_is_calibrated():
    result = cdcat.simulate(BANK, Design(max_items=3), 20_000, seed=1).to_frame()
    for _, alike in result.groupby(
        pd.qcut(result["probability"], 5, duplicates="drop"), observed=True
    ):
        error = np.sqrt((alike["probability"] * (1 - alike["probability"])).sum())
        assert abs((alike["correct"] - alike["probability"]).sum()) < 3.5 * error


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": "mi", "constraints": [AttributeMinimum(2)]},
        {"index": "pwkl", "stop": Settled(), "estimator": Sampled()},
    ],
)
def test_a_live_test_takes_labels_and_follows_its_simulation(options):
    design = Design(max_items=7, **options)
    result = cdcat.simulate(BANK, design, 5, seed=1)
    for row, given_answers in result.responses().iterrows():
        answers, session = given_answers.dropna(), Session(BANK, design, 1, row)
        while item := session.next_item():
            answer = answers[item]
            session.answer(item, answer.lower() if isinstance(answer, str) else answer)
            session = Session.from_json(session.to_json(), BANK, design=design)
        assert {step.item: step.answer for step in session.history()} == answers.to_dict()
        assert all(s.correct == (s.answer == BANK.answers(s.item)[-1]) for s in session.history())
        posterior = several.posterior(BANK, answers)
        np.testing.assert_allclose(result.posteriors().loc[row], posterior)
        earlier = Session.from_json(
            Session(BANK, Design(max_items=1), answers=answers).to_json(), BANK
        )
        for test in (session, earlier):
            mastery = [*test.diagnosis().mastery.values()]
            np.testing.assert_allclose(mastery, posterior @ naive.profile_matrix(BANK))
        assert session.diagnosis().n_answered == len(answers)


STEPS = pd.DataFrame({"step": [1, 2], "add": [1, 0], "carry": [0, 1]}, ["sum"] * 2)
SCORED = ItemBank.from_steps(
    STEPS, [[[0.2, 0.9], [0.1, 0.8]]], "dina", metadata={"a": [1], "b": [0]}
)


def answered(*response, index="gdi", **keywords):
    session = Session(SCORED, Design(max_items=1, index=index), seed=1)
    session.answer(session.next_item(), *response, **keywords)
    return session.diagnosis()


def test_a_score_is_evidence_on_the_steps_that_were_tried():
    assert answered(0).evidence == {"add": (1, 0), "carry": (0, 0)}
    assert answered(0).status["carry"] == "not assessed"
    assert answered(1).evidence == {"add": (1, 1), "carry": (1, 0)}
    assert answered(2.0).evidence == {"add": (1, 1), "carry": (1, 1)}


def test_only_full_credit_is_right_to_the_dual_objective():
    thetas = [answered(score, index=DualObjective()).measures["theta"] for score in range(3)]
    assert thetas[0] == thetas[1] < 0 < thetas[2]


@pytest.mark.parametrize(
    "response", [3, -1, 1.5, True, False, "2", "B", None, np.nan, [1], 10**400]
)
def test_what_is_no_score_is_refused(response):
    with pytest.raises(SessionError, match="must be a score from 0 to 2"):
        answered(response)


def test_right_or_wrong_cannot_stand_for_a_score():
    with pytest.raises(SessionError, match="correct= cannot say"):
        answered(correct=True)


def test_a_true_bank_needs_the_same_answers():
    for bank, true_bank in ((BANK, BANK.right_or_wrong()), (BANK.right_or_wrong(), BANK)):
        with pytest.raises(cdcat.DataError, match="the same answers and key"):
            cdcat.simulate(bank, Design(max_items=3), 5, true_bank=true_bank)


def test_the_default_index_is_mi_here_and_gdi_on_binary_banks():
    for bank, index, other in ((BANK, "mi", "gdi"), (BANK.right_or_wrong(), "gdi", "mi")):
        default, *named = (
            cdcat.simulate(bank, Design(max_items=6, **options), 40, seed=1).item_positions
            for options in ({}, {"index": index}, {"index": other})
        )
        assert [(default == items).all() for items in named] == [True, False]
        saved = Session(bank, Design(max_items=6)).to_json()
        Session.from_json(saved, bank, design=Design(max_items=6, index=index))
        with pytest.raises(SessionError, match="design= is not"):
            Session.from_json(saved, bank, design=Design(max_items=6, index=other))


def test_a_study_does_not_call_that_default_gdi(tmp_path):
    def summary(bank, *indices):
        designs = [Design(max_items=3, index=index) for index in indices]
        study = cdcat.Study(bank, designs, 200, replications=1)
        return study.run(tmp_path, workers=1, progress=False).summary()

    gdi, both = summary(BANK, "gdi"), summary(BANK, "auto", "mi")
    assert list(both["design"]) == ["auto, max_items=3", "mi, max_items=3"]
    assert list(both["index"]) == ["auto", "mi"]
    assert both["chi2"][0] == both["chi2"][1] != gdi["chi2"][0]
    assert list(summary(BANK.right_or_wrong(), "auto", "mi")["index"]) == ["gdi", "mi"]


@pytest.mark.parametrize("index", INDICES)
def test_chances_of_exactly_0_and_1_are_scored(on_both_backends, index):
    table = pd.DataFrame({"0": [0, 0.25, 0.25, 0.25, 0.25], "1": [0, 0, 0, 0, 1]})
    bank = ItemBank.from_distributions([[1], [1]], [table, table[::-1].reset_index(drop=True)])
    compiled, fallback = on_both_backends(lambda: cdcat.item_scores(bank, [0.5, 0.5], index))
    np.testing.assert_allclose(compiled, fallback, rtol=1e-7)
    if index == "mi":
        assert compiled[0] == pytest.approx(float(naive.entropy([1 / 8] * 3 + [5 / 8])) - np.log(2))


def test_true_and_false_never_stand_for_an_option_of_another_name():
    def chosen(options, *response, **keywords):
        table = pd.DataFrame({"0": [0.7, 0.3], "1": [0.1, 0.9]}, options)
        bank = ItemBank.from_distributions([[1]], [table], {"item1": options[1]})
        session = Session(bank, Design(max_items=1))
        session.answer(session.next_item(), *response, **keywords)
        return session.history()[0].answer

    assert chosen(["True", "False"], True) == "True"
    assert chosen(["T", "F"], correct=True) == "F"
    with pytest.raises(SessionError, match="must be one of 'T', 'F'"):
        chosen(["T", "F"], True)


def test_a_true_bank_may_list_its_options_in_another_order():
    tables = {item: BANK.distribution(item)[::-1] for item in BANK.items}
    keys = {item: key for item in BANK.items if isinstance(key := BANK.answers(item)[-1], str)}
    turned = ItemBank.from_distributions(BANK.q, tables, keys, items=BANK.items)
    own, other = (
        cdcat.simulate(BANK, Design(max_items=6), 50, seed=1, true_bank=bank).responses()
        for bank in (BANK, turned)
    )
    pd.testing.assert_frame_equal(own, other)
