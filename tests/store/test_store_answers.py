"""Scores and options in a store."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import several
from store_tools import finish, query, race

import cdcat
from cdcat import Design, SessionError, Store
from cdcat.generate import random_bank, random_responses

STORED = Path(__file__).parents[1] / "stored"
SAMPLE = cdcat.read_bank(STORED / "bank-v2.json")
IN_ORDER = Design(max_items=5, start=list(SAMPLE.items))


def test_an_exam_of_mixed_items_gives_the_tests_of_a_simulation(url):
    bank = random_bank(24, 3, ["sequential", "mcdina", "dina"], seed=1)
    design, answers = Design(max_items=6, max_exposure=0.5), random_responses(bank, 8, seed=3)
    with Store(url) as store:
        store.exam("mixed", bank, design, seed=3)
    with Store(url) as store:
        exam = store.exam("mixed")
        for examinee, own in answers.iterrows():
            finish(exam, examinee, own.get)
        result = cdcat.simulate(bank, design, 8, seed=3)
        pd.testing.assert_frame_equal(exam.responses().rename(int), result.responses())
        diagnoses = exam.diagnoses().rename(int)
        pd.testing.assert_frame_equal(diagnoses, result.to_frame()[[*diagnoses]], check_dtype=False)
        history = exam.history(5)
        assert [step.answer for step in history] == [answers[step.item][5] for step in history]


def test_a_retry_may_spell_the_answer_otherwise_but_not_change_it(store):
    exam = store.exam("sample", SAMPLE, IN_ORDER)
    for item, answer, again, other, said in [
        ("plain", True, 1, 0, "a right answer"),
        ("steps", 1, 1.0, 2, "the score 1"),
        ("coded", "c", " C ", "B", "the option 'C'"),
    ]:
        assert exam.next_item("Ada") == item
        exam.answer("Ada", item, answer)
        exam.answer("Ada", item, response=again)
        with pytest.raises(SessionError, match=f"already has {said}"):
            exam.answer("Ada", item, other)
    exam.skip("Ada", exam.next_item("Ada"))
    exam.answer("Ada", exam.next_item("Ada"), correct=False)
    assert [step.answer for step in exam.history("Ada")] == [1, 1, "C", None, "no"]
    assert exam.responses().loc["Ada"].isna().tolist() == [False, False, False, True, False]


def test_an_answer_that_the_item_does_not_take_leaves_it_pending(store):
    exam = store.exam("sample", SAMPLE, Design(max_items=2, start=["steps"]))
    assert exam.next_item("Ada") == "steps"
    for bad in (3, -1, 0.5, "B", True, None):
        with pytest.raises(SessionError, match="a score from 0 to 2"):
            exam.answer("Ada", "steps", bad)
    with pytest.raises(SessionError, match="correct= cannot say"):
        exam.answer("Ada", "steps", correct=True)
    with pytest.raises(SessionError, match="not offered"):
        exam.answer("Ada", "step", 2)
    assert exam.next_item("Ada") == "steps"


def test_of_two_racing_options_one_is_kept(store):
    exam = store.exam("sample", SAMPLE, Design(max_items=1, start=["coded"]))
    item = exam.next_item("Ada")
    outcomes = race(lambda: exam.answer("Ada", item, "A"), lambda: exam.answer("Ada", item, "C"))
    assert outcomes.count(None) == 1
    assert exam.history("Ada")[0].answer == "AC"[outcomes.index(None)]


def test_the_highest_score_earlier_options_and_pilot_items_are_kept(url, store):
    bank = several.table_bank(6, 2, sizes=[8])
    wide = pd.DataFrame(np.full((32, 2), 1 / 32), columns=["0", "1"])
    bank = cdcat.ItemBank.concat(
        [bank, cdcat.ItemBank.from_distributions([[1, 0]], [wide], items=["w"])]
    )
    earlier = {item: bank.answers(item)[3] for item in bank.items[:6]}
    exam = store.exam(
        "wide", bank, Design(max_items=1), pilot_items=["w"], pilot_rate=0.999, seed=1
    )
    exam.start("Ada", answers=earlier)
    exam.answer("Ada", exam.next_item("Ada"), 31)
    assert query(url, "SELECT item, answer FROM cdcat_steps") == [("w", 31)]
    assert exam.responses().loc["Ada", "w"] == 31
    assert exam.diagnosis("Ada").probability == pytest.approx(
        several.posterior(bank, earlier).max()
    )


def test_a_stored_exam_with_scores_and_options_goes_on(tmp_path):
    with Store(shutil.copy(STORED / "store-v2-answers.sqlite", tmp_path)) as store:
        exam, given = store.exam("sample"), {"plain": 0, "steps": 2, "coded": "C"}
        assert exam.bank == SAMPLE
        assert exam.responses().loc["Ada"].dropna().to_dict() == given
        rest = {"scores": 1, "words": "yes"}
        finish(exam, "Ada", rest.get)
        expected = several.posterior(SAMPLE, given | rest).max()
        assert exam.diagnosis("Ada").probability == pytest.approx(expected)
