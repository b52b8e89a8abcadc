"""NPC and GNPC, against R and against their definitions."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcat
from cdcat._bank import ideal
from cdcat.calibration._pilot import read_answers
from cdcat.nonparametric import classify, flat_bank
from cdcat.nonparametric._gnpc import weighted_gaps

Q = np.array([row for row in product([0, 1], repeat=3) if any(row)] * 2)
GATES = ["and", "or"]


@pytest.fixture(scope="module")
def r(r_results):
    folder = r_results / "nonparametric"
    results = json.loads((folder / "results.json").read_text())
    return folder / "responses.csv", folder / "q.csv", results


def random_answers(seed, n_examinees=25, missing=0.2):
    random = np.random.default_rng(seed)
    answers = (random.random((n_examinees, len(Q))) < random.random((n_examinees, 1))).astype(float)
    answers[random.random(answers.shape) < missing] = np.nan
    return answers


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("method", ["npc", "gnpc"])
def test_distances_and_nearest_profiles_are_those_of_r(r, method, gate):
    responses, q, results = r
    expected = results[method][gate].get("hamming", results[method][gate])
    found = classify(responses, q, method, gate)
    np.testing.assert_allclose(found.distances[results["profiles"]], expected["distances"], 0, 1e-6)
    assert found.diagnoses["profile"].tolist() == list(map(min, expected["best"]))
    assert found.diagnoses["n_nearest"].tolist() == list(map(len, expected["best"]))
    for item, row in expected.get("ideal", {}).items():
        np.testing.assert_allclose(found.ideal.loc[item, results["profiles"]], row, 0, 1e-6)


@pytest.mark.parametrize("gate", GATES)
def test_gnpc_starts_from_the_weighted_distances_of_r(r, gate):
    responses, q, results = r
    bank = flat_bank(q, gate)
    answers, _ = read_answers(responses, bank.layout)
    (found,) = ideal.distance_blocks(weighted_gaps(bank, answers), answers.starts, answers.rows)
    np.testing.assert_allclose(found, results["npc"][gate]["weighted"]["distances"], 0, 1e-6)


def test_an_item_that_everyone_gets_right_has_a_bounded_weight():
    bank = flat_bank([[1], [1]])
    answers, _ = read_answers([[1, 1], [1, 0]], bank.layout)
    np.testing.assert_allclose(weighted_gaps(bank, answers).max(axis=1), [1 / 0.0475] * 2 + [4] * 2)


@given(st.integers(0, 999), st.sampled_from(GATES), st.sampled_from([None, [(0, 1)]]))
def test_npc_counts_the_answers_that_differ(seed, gate, hierarchy):
    answers = random_answers(seed)
    found = classify(answers, Q, "npc", gate, hierarchy=hierarchy)
    profiles = np.array([list(map(int, profile)) for profile in found.distances.columns])
    assert len(profiles) == (6 if hierarchy else 8)
    shared = profiles @ Q.T
    gated = shared == Q.sum(axis=1) if gate == "and" else shared > 0
    distances = np.nansum(abs(answers[:, None] - gated), axis=2)
    weights = 0.5**distances / (0.5**distances).sum(axis=1, keepdims=True)
    np.testing.assert_array_equal(found.distances, distances)
    np.testing.assert_array_equal(found.diagnoses["distance"], distances.min(axis=1))
    np.testing.assert_allclose(found.diagnoses["probability"], weights.max(axis=1))
    np.testing.assert_allclose(found.mastery, weights @ profiles)


@given(st.integers(0, 999), st.sampled_from(GATES), st.sampled_from([None, [(0, 1)]]))
def test_gnpc_settles_where_ideal_answers_are_the_shares_of_their_groups(seed, gate, hierarchy):
    answers = random_answers(seed, n_examinees=12)
    found = classify(answers, Q, "gnpc", gate, hierarchy=hierarchy)
    gaps = (answers[:, :, None] - found.ideal.to_numpy()) ** 2
    np.testing.assert_allclose(found.distances, np.nansum(gaps, axis=1), atol=1e-9)
    own = np.array([list(map(int, profile)) for profile in found.diagnoses["profile"]])
    is_tied = found.diagnoses["n_nearest"] > 1  # then the table need not show the settled profile
    for (item, needs), profile in product(enumerate(Q == 1), found.ideal.columns):
        has = np.array(list(map(int, profile)))[needs]
        is_given = ~np.isnan(answers[:, item])
        group = answers[is_given & (own[:, needs] == has).all(axis=1), item]
        if has.all() or not has.any():
            assert found.ideal[profile].iloc[item] == has[0]
        elif not (is_tied & is_given).any():
            share = group.mean() if len(group) else gate == "or"
            assert found.ideal[profile].iloc[item] == pytest.approx(float(share))


@pytest.mark.parametrize("method", ["npc", "gnpc"])
def test_blocks_change_nothing(method, monkeypatch):
    answers = random_answers(1, 200)
    whole = classify(answers, Q, method).diagnoses
    monkeypatch.setattr(ideal, "BLOCK_CELLS", 7 * 8)
    pd.testing.assert_frame_equal(classify(answers, Q, method).diagnoses, whole)


def test_diagnoses_have_a_fits_columns_and_evidence():
    answers = random_answers(2, 60)
    answers[0], answers[1, Q[:, 0] == 1] = np.nan, np.nan
    table, fitted = classify(answers, Q).diagnoses, cdcat.calibrate(answers, Q, starts=0).diagnoses
    assert list(table) == [*fitted, "distance", "n_nearest"]
    counts = "answered|right"
    pd.testing.assert_frame_equal(table.filter(regex=counts), fitted.filter(regex=counts))
    assert set(table.filter(regex="status").iloc[0]) == {"not assessed"}
    assert table["status_A1"].iloc[1] == "not assessed"


@pytest.mark.parametrize("method", ["npc", "gnpc"])
def test_items_are_matched_by_id_in_a_table_or_a_log(method):
    items = [f"I{number}" for number in range(len(Q))]
    q = pd.DataFrame(Q, items, ["add", "carry", "borrow"])
    answers = pd.DataFrame(random_answers(3), [f"s{n}" for n in range(25)], items)
    log = answers.rename_axis("examinee").reset_index().melt("examinee", None, "item", "answer")
    expected = classify(answers, q, method).mastery
    for other in (answers[items[::-1]], log.dropna()[::-1]):
        np.testing.assert_allclose(classify(other, q, method).mastery.loc[answers.index], expected)
    assert classify(answers, Q, method).bank.items == tuple(items)


def test_the_bank_keeps_the_further_columns_of_q(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text("item,add,carry,text\nI1,1,0,What is 1 + 2?\nI2,0,1,Why?\nI3,1,1,How?\n")
    bank = classify([[1, 0, 0], [1, 1, 1]], path, "gnpc").bank
    assert bank.metadata == {"text": ("What is 1 + 2?", "Why?", "How?")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 0]], [[1, 0], [1, 0]]), "no item needs attribute 'A2'"),
        (([[1, 2]], np.eye(2)), "2"),
        (([[np.nan, np.nan]], np.eye(2)), "no answers"),
        (([[1, 0]], np.eye(2), "nps"), "unknown method"),
        (([[1, 0]], np.eye(2), "npc", "xor"), "unknown gate"),
        (([[1] * 20], np.eye(20), "gnpc"), "limit of 16,777,216"),
    ],
)
def test_bad_input_is_refused_by_its_cause(arguments, message):
    with pytest.raises(cdcat.CdcatError, match=message):
        classify(*arguments)
