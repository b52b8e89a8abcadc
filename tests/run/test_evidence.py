import io
import json
import sys
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat import AttributeThreshold, Design, ProfileThreshold, Session
from cdcat.cli import main
from cdcat.generate import random_responses

FAULTS = Path(__file__).parents[1] / "data" / "faults"


def bank_with(prior):
    return cdcat.read_bank(FAULTS / "noevidence_bank.csv", prior=FAULTS / prior)


@pytest.mark.parametrize("stop", [AttributeThreshold(0.9), ProfileThreshold(0.8)])
def test_skips_end_no_test_by_threshold(stop):
    bank = bank_with("noevidence_prior.csv")
    session = Session(bank, Design(max_items=4, stop=stop), seed=1)
    for _ in range(4):
        session = Session.from_json(session.to_json(), bank)
        session.skip(session.next_item())
    diagnosis = session.diagnosis()
    assert diagnosis.stop_reason == "max_items"
    assert set(diagnosis.status.values()) == {"not assessed"}
    assert "Profile" not in str(diagnosis)


def test_only_answers_count_toward_the_shortest_test():
    design = Design(max_items=4, min_items=2, stop=AttributeThreshold(0.6))
    session = Session(bank_with("noevidence_prior.csv"), design, seed=1)
    session.skip(session.next_item())
    while (item := session.next_item()) is not None:
        session.answer(item, True)
    assert (session.diagnosis().n_answered, session.diagnosis().stop_reason) == (2, "threshold")


def test_an_attribute_that_nothing_asked_about_is_not_assessed():
    design = Design(max_items=4, stop=AttributeThreshold(0.8), start=["I2"])
    session = Session(bank_with("untested_prior.csv"), design, seed=1)
    session.answer(session.next_item(), True)
    diagnosis = session.diagnosis()
    assert diagnosis.mastery["add"] > 0.8
    assert diagnosis.status == {"add": "not assessed", "carry": "mastered"}
    assert diagnosis.evidence == {"add": (0, 0), "carry": (1, 1)}


def test_take_asks_about_every_attribute(tmp_path, monkeypatch, capsys):
    bank = cdcat.ItemBank.dina(
        np.eye(2), 0.01, 0.01, prior={"00": 0.49, "11": 0.49, "01": 0.01, "10": 0.01}
    )
    metadata = {"text": ["One?", "Two?"], "key": ["a", "a"]}
    cdcat.write_bank(bank.replace(metadata=metadata), tmp_path / "bank.json")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("a\na\n"))
    assert main(["take", "bank.json", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["n_answered"] == 2


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ({"item2": 1}, ["mastered", "mastered", "not assessed"]),
        ({"item1": 1}, ["mastered", "not assessed", "not assessed"]),
        ({"item1": 0}, ["not mastered"] * 3),
    ],
)
def test_answers_bear_on_other_attributes_through_the_hierarchy(answers, expected):
    bank = cdcat.ItemBank.dina(np.eye(3), 0.02, 0.02, hierarchy=[("A1", "A2"), ("A2", "A3")])
    diagnosis = Session(bank, Design(max_items=1), answers=answers).diagnosis()
    assert list(diagnosis.status.values()) == expected


def test_every_table_counts_the_answers_by_attribute(tmp_path):
    bank, design = naive.mixed_bank(12, 4, seed=3), Design(max_items=3)
    responses = random_responses(bank, 12, seed=1)
    result = cdcat.replay(bank, design, responses, seed=1)
    with cdcat.Store(tmp_path / "exams.sqlite") as store:
        exam = store.exam("quiz", bank, design, seed=1)
        for row in range(12):
            while (item := exam.next_item(row)) is not None:
                exam.answer(row, item, responses.iloc[row][item])
        while (item := exam.next_item("idle")) is not None:
            exam.skip("idle", item)
        stored = exam.diagnoses()
    given = result.responses()
    for table in (result.to_frame(), stored.drop("idle")):
        for attribute, needed in zip(bank.attributes, bank.q.T == 1, strict=True):
            own = given.loc[:, needed]
            assert table[f"answered_{attribute}"].tolist() == own.count(axis=1).tolist()
            assert table[f"right_{attribute}"].tolist() == own.sum(axis=1).tolist()
            is_unassessed = table[f"status_{attribute}"] == "not assessed"
            assert is_unassessed.tolist() == own.isna().all(axis=1).tolist()
    assert stored.loc["idle", ["n_answered", "n_skipped"]].tolist() == [0, 3]
    assert set(stored.loc["idle"].filter(like="status_")) == {"not assessed"}


def test_tests_that_run_out_of_answers_count_as_cut_off():
    bank = cdcat.ItemBank.dina(np.ones((4, 1)), 0.2, 0.2)
    responses = pd.DataFrame([[1, 1, 1, 1], [1, None, None, None]], columns=bank.items)
    result = cdcat.replay(bank, Design(max_items=4, stop=ProfileThreshold(0.9)), responses, seed=1)
    assert result.stop_reasons.tolist() == ["threshold", "exhausted"]
    assert result.summary()["cut_off"] == 0.5


@pytest.mark.parametrize("index", ["gdi", "hkl"])
@pytest.mark.parametrize(("n_skips", "status"), [(1, "mastered"), (2, "not assessed")])
def test_a_test_that_could_stop_makes_up_for_a_skipped_minimum(index, n_skips, status):
    prior = {"00": 0.495, "01": 0.005, "10": 0.005, "11": 0.495}
    bank = cdcat.ItemBank.dina([[1, 0]] * 3 + [[0, 1]] * 2, 0.03, 0.05, prior=prior)
    minimum, stop = cdcat.constraints.AttributeMinimum(1), cdcat.AttributeThreshold(0.9)
    design = cdcat.Design(index=index, max_items=5, start=["item4"], stop=stop, constraints=minimum)
    session, skipped = cdcat.Session(bank, design, seed=1), ["item4", "item5"][:n_skips]
    while item := session.next_item():
        session.skip(item) if item in skipped else session.answer(item, True)
        session = cdcat.Session.from_json(session.to_json(), bank)
    diagnosis = session.diagnosis()
    assert (diagnosis.status["A2"], diagnosis.stop_reason) == (status, "threshold")
    assert "item5" in [step.item for step in session.history()]
