"""NPS and GNPS, against cdcatR's tests and against their definitions."""

import json
import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import cdcat
from cdcat import Design, Session
from cdcat.constraints import AttributeMinimum
from cdcat.generate import random_bank, random_responses
from cdcat.nonparametric import StrictThreshold, classify, flat_bank, gnps, nps
from cdcat.parts import Estimator, Index

TRUTH = random_bank(24, 3, ["dina", "dino", "acdm"], seed=1)
PILOT = random_responses(TRUTH, 40, seed=1)
RULES = ["nps_and", "nps_or", "gnps"]


def made(rule, pilot=PILOT, q=TRUTH.q, **options):
    return gnps(pilot, q, **options) if rule == "gnps" else nps(q, gate=rule[4:], **options)


def ideal_answers(rule, pilot=PILOT, q=TRUTH.q, **options):
    method = ["gnpc"] if rule == "gnps" else ["npc", rule[4:]]
    return classify(pilot, q, *method, **options).ideal


class Follower(Index):
    """Gives the items of one of R's tests, and notes whether another index would have."""

    def __init__(self, trace, index):
        self.trace, self.index, self.is_best = trace, index, {}

    def scores(self, state):
        chosen = state.bank.position(self.trace["items"][state.step])
        own = np.where(state.open, state.scores(self.index), 0)[0]
        self.is_best[state.step] = own[chosen] == pytest.approx(own.max())
        return np.eye(len(state.bank))[[chosen]]


def sit(session, answers):
    while (item := session.next_item()) is not None:
        session.answer(item, bool(answers[item]))
    return session


@pytest.fixture(scope="module")
def r(r_results):
    """Return the responses, the Q-matrix and cdcatR's tests."""
    folder = r_results / "nonparametric"
    traces = json.loads((folder / "results.json").read_text())["traces"]
    return pd.read_csv(folder / "responses.csv"), cdcat.read_q(folder / "q.csv"), traces


@pytest.mark.parametrize("rule", RULES)
def test_the_items_of_r_give_its_distances_and_mastery(r, rule):
    responses, q, traces = r
    bank, design = made(rule, responses, q)
    for (_, answers), trace in zip(responses.iterrows(), traces[rule], strict=False):
        session = Session(bank, design.replace(start=trace["items"]), seed=1)
        for step, item in enumerate(trace["items"]):
            assert session.next_item() == item
            session.answer(item, bool(answers[item]))
            if trace["first"][step] is None:  # R reports nothing during the start
                continue
            found = session.diagnosis()
            distances = [trace["first_distance"][step], trace["second_distance"][step]]
            assert [*found.measures.values()] == pytest.approx(distances, abs=5.1e-4)
            assert [*found.mastery.values()] == pytest.approx(trace["mastery"][step], abs=6e-6)
            if distances[0] < distances[1]:
                assert found.profile == trace["first"][step]


@pytest.mark.parametrize("rule", RULES)
def test_the_items_of_r_give_its_stops(r, rule):
    responses, q, traces = r
    bank, design = made(rule, responses, q, threshold=0.8)
    for row, trace in enumerate(traces[rule]):
        following = design.replace(index=Follower(trace, design.index))
        assert cdcat.replay(bank, following, responses[row : row + 1]).lengths[0] == trace["stop"]


@pytest.mark.parametrize("rule", RULES)
def test_r_chooses_among_the_items_that_score_highest_here(r, rule):
    responses, q, traces = r
    (bank, design), ideal = made(rule, responses, q), ideal_answers(rule, responses, q)

    def is_beyond_doubt(answers):
        """Tell whether two profiles are the nearest without a tie, and an item separates them."""
        distances = (ideal.sub(answers, axis=0) ** 2).sum().sort_values()
        first, second = ideal.drop(answers.index)[distances.index[:2]].to_numpy().T
        return distances.iloc[2] > distances.iloc[1] + 1e-6 and (first != second).any()

    agreed = []
    for row, trace in enumerate(traces[rule]):
        follower = Follower(trace, design.index)
        cdcat.replay(bank, design.replace(index=follower), responses[row : row + 1], seed=1)
        for step, is_best in follower.is_best.items():
            is_start = step == 0 or trace["first"][step - 1] is None
            if is_start or is_beyond_doubt(responses.loc[row, trace["items"][:step]]):
                agreed.append(is_best)
    assert len(agreed) > 200
    assert all(agreed)


@given(st.sampled_from(RULES), st.integers(0, 999), st.sampled_from([None, [(0, 1)]]))
def test_each_item_separates_the_nearest_profile_from_the_next_that_any_can(rule, seed, hierarchy):
    bank, design = made(rule, max_items=len(TRUTH), hierarchy=hierarchy)
    ideal = ideal_answers(rule, hierarchy=hierarchy).to_numpy()
    result = cdcat.simulate(bank, design, 1, seed=seed)
    items, answers = result.item_positions[0], result.answers[0]
    for step in range(1 if rule == "gnps" else 3, len(items)):
        distances = ((ideal[items[:step]] - answers[:step, None]) ** 2).sum(axis=0).round(6)
        left, wanted = ideal[items[step:]], []
        for first in np.flatnonzero(distances == distances.min()):
            gaps = (left - left[:, [first]]) ** 2
            is_rival = gaps.any(axis=0)
            for second in np.flatnonzero(is_rival & (distances == distances[is_rival].min())):
                wanted.append(gaps[0, second] == pytest.approx(gaps[:, second].max()))
        assert any(wanted), step


def test_the_start_adds_only_attributes_whose_own_items_were_right():
    q = np.array([row for row in product([0, 1], repeat=3) if any(row)])
    result = cdcat.simulate(*nps(q, max_items=3), 3000, seed=1)
    for answers in product([0, 1], repeat=2):
        given_q = q[result.item_positions[(result.answers[:, :2] == answers).all(axis=1)]]
        for step in range(3):
            found, counts = np.unique(given_q[:, step], axis=0, return_counts=True)
            extras = product(*([0, 1] if right else [0] for right in answers[:step]))
            assert found.tolist() == [[*extra, 1, 0, 0][:3] for extra in extras]
            assert len(counts) == 1 or chisquare(counts).pvalue > 0.001


@pytest.mark.filterwarnings("ignore:the bank cannot separate")
def test_a_start_without_its_q_vector_takes_the_closest():
    q = [[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1]]
    result = cdcat.replay(*nps(q, max_items=3), np.zeros((20, 5)), seed=1)
    assert (result.item_positions == [1, 2, 3]).all()


def test_tied_profiles_and_the_first_item_of_gnps_are_drawn_evenly():
    q = np.tile(np.eye(3), (2, 1))
    fourth = cdcat.replay(*nps(q, max_items=4), np.ones((900, 6)), seed=1).item_positions[:, 3]
    first = cdcat.simulate(*made("gnps", max_items=1), 900, seed=1).item_positions[:, 0]
    assert chisquare(np.bincount(fourth, minlength=6)).pvalue > 0.001
    assert chisquare(np.bincount(first, minlength=len(TRUTH))).pvalue > 0.001


def test_the_stop_needs_more_than_the_threshold_and_waits_for_the_start():
    def length(threshold):
        return cdcat.replay(*nps([[1]] * 6, 6, threshold=threshold), [[1] * 6]).lengths[0]

    assert [length(threshold) for threshold in (0.6, 0.79, 0.8, 8 / 9)] == [2, 2, 3, 4]


@pytest.mark.parametrize("rule", RULES)
def test_a_live_test_follows_its_replay_when_saved_at_every_step(rule):
    bank, design = made(rule, max_items=12, threshold=0.8)
    result = cdcat.replay(bank, design, PILOT[:6], seed=1)
    for row, expected in result.to_frame().iterrows():
        session, items = Session(bank, design, seed=1, examinee=row), []
        while (item := session.next_item()) is not None:
            session.answer(item, bool(PILOT.loc[row, item]))
            items.append(bank.position(item))
            session = Session.from_json(session.to_json(), bank)
        found = session.diagnosis()
        assert items == result.item_positions[row, : expected["length"]].tolist()
        assert (found.profile, found.stop_reason) == tuple(expected[["profile", "stop_reason"]])
        assert found.measures["distance"] == pytest.approx(expected["distance"])


def test_a_saved_test_goes_on_in_a_process_that_imports_only_cdcat(tmp_path):
    bank, design = made("gnps", threshold=0.8)
    session = Session(bank, design, seed=1)
    session.answer(session.next_item(), True)
    cdcat.write_bank(bank, path := tmp_path / "bank.json")
    code = (
        "import cdcat, sys; "
        "print(cdcat.Session.from_json(input(), cdcat.read_bank(sys.argv[1])).next_item())"
    )
    command = [sys.executable, "-c", code, path]
    item = subprocess.check_output(command, input=session.to_json(), text=True)
    assert item.strip() == session.next_item()


@pytest.mark.parametrize("rule", RULES)
def test_a_stored_test_goes_on_where_it_stood(rule, tmp_path):
    bank, design = made(rule, max_items=10, threshold=0.8)
    alone = sit(Session(bank, design, seed=1, examinee="Ada"), PILOT.loc[0])
    for step in alone.history():
        with cdcat.Store(tmp_path / "tests.db") as store:
            exam = store.exam("quiz", bank, design, seed=1)
            assert exam.next_item("Ada") == step.item
            exam.answer("Ada", step.item, step.correct)
            found = exam.diagnosis("Ada")
    assert found == alone.diagnosis()


@pytest.mark.parametrize("rule", RULES)
def test_a_skipped_item_adds_no_distance(rule):
    bank, design = made(rule, max_items=8)
    design = design.replace(start=np.array(bank.items)[bank.q.sum(axis=1) > 1][:4])
    session, answers = Session(bank, design, seed=1), pd.Series(np.nan, bank.items)
    for step in range(8):
        item = session.next_item()
        if step % 3:
            answers[item] = PILOT.loc[0, item]
            session.answer(item, bool(answers[item]))
        else:
            session.skip(item)
    distances = (ideal_answers(rule).sub(answers, axis=0) ** 2).sum()
    found = session.diagnosis()
    assert found.measures["distance"] == pytest.approx(distances.min())
    assert distances[found.profile] == pytest.approx(distances.min())
    assert found.probability == pytest.approx(0.5 ** distances.min() / (0.5**distances).sum())


def test_a_result_of_gnps_reports_the_shares_of_the_weights():
    result = cdcat.replay(*made("gnps", max_items=12, threshold=0.7), PILOT, seed=1)
    gaps = result.responses().to_numpy()[:, :, None] - ideal_answers("gnps").to_numpy()
    weights = 0.5 ** np.nansum(gaps**2, axis=1)
    weights /= weights.sum(axis=1, keepdims=True)
    mastery, shortest = weights @ list(product([0, 1], repeat=3)), result.lengths.argmin()
    np.testing.assert_allclose(result.posteriors(), weights)
    np.testing.assert_allclose(result.mastery, mastery)
    np.testing.assert_allclose(result.mastery_history(shortest).iloc[-1], mastery[shortest])


@pytest.mark.parametrize("spoil", [np.transpose, np.negative, np.sqrt, lambda _: "text"])
def test_an_estimators_own_probabilities_are_checked(spoil):
    class Odd(Estimator):
        def estimate(self, state):
            return state.posterior.argmax(axis=1)

        def probabilities(self, state):
            return spoil(state.posterior)

    with pytest.raises(cdcat.DesignError, match="the estimator 'Odd'"):
        cdcat.simulate(TRUTH, Design(max_items=2, estimator=Odd()), 5)


@pytest.mark.parametrize("rule", RULES)
def test_neither_threads_nor_the_back_end_change_a_test(rule, on_both_backends):
    bank, design = made(rule, max_items=12, threshold=0.8)
    runs = [
        *on_both_backends(lambda: cdcat.simulate(bank, design, 300, seed=1, threads=1)),
        cdcat.simulate(bank, design, 5000, seed=1, threads=2),
    ]
    for run in runs[1:]:
        np.testing.assert_array_equal(run.item_positions[:300], runs[0].item_positions)
        np.testing.assert_array_equal(run.estimates[:300], runs[0].estimates)


@pytest.mark.parametrize("rule", RULES)
def test_caps_and_constraints_hold(rule):
    bank, design = made(rule, max_items=6)
    design = design.replace(max_exposure=0.5, constraints=[AttributeMinimum(2)])
    result = cdcat.simulate(bank, design, 60, seed=1, true_bank=TRUTH)
    assert result.item_counts.max() <= 30
    assert (bank.q[result.item_positions].sum(axis=1) >= 2).all()


def test_a_bank_keeps_its_ideal_answers_in_a_file(tmp_path):
    bank, design = made("gnps", threshold=0.8)
    cdcat.write_bank(bank, tmp_path / "bank.json")
    again = cdcat.read_bank(tmp_path / "bank.json"), Design.from_dict(design.to_dict())
    assert again == (bank, design)


@pytest.mark.parametrize(
    "part", [{"index": "nps"}, {"stop": StrictThreshold(0.8)}, {"estimator": "nearest"}]
)
def test_a_calibrated_bank_is_refused(part):
    with pytest.raises(cdcat.DesignError, match=r"needs a bank from cdcat\.nonparametric"):
        cdcat.simulate(TRUTH, Design(max_items=5, **part), 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nps(TRUTH.q, max_items=25), "24"),
        (lambda: nps(TRUTH.q, threshold=0.5), "threshold"),
        (lambda: nps(np.eye(20)), "limit of 16,777,216"),
        (lambda: flat_bank([[1, 0]]), "no item needs attribute 'A2'"),
        (lambda: Session(made("gnps")[0], made("nps_and")[1]), "use 'gnps'"),
    ],
)
def test_bad_input_is_refused_by_its_cause(call, message):
    with pytest.raises(cdcat.CdcatError, match=message):
        call()


@pytest.mark.parametrize("model", ["sequential", "mcdina"])
def test_items_with_steps_or_options_are_refused(model, tmp_path):
    bank = random_bank(6, 2, model, seed=1)
    q, pilot = bank.q_frame(), random_responses(bank, 20, seed=1)
    cdcat.files.write_csv(q, tmp_path / "q.csv")
    for given_q in (q, q.reset_index(), tmp_path / "q.csv"):
        for call, first in ((flat_bank, ()), (nps, ()), (classify, [pilot]), (gnps, [pilot])):
            with pytest.raises(cdcat.BankError, match="'item1' has steps or options, and the non"):
                call(*first, given_q)
    with pytest.raises(cdcat.DataError, match="is not a response"):
        classify(pilot, bank.q)
    with pytest.raises(cdcat.DesignError, match="needs a bank from"):
        cdcat.simulate(bank, Design(max_items=3, index="gnps"))
