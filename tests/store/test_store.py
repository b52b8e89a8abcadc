import itertools
import math
import pickle
import subprocess
import sys
import uuid
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from store_tools import BANK, CAPPED, finish, query, race

import cdcat
from cdcat import Design, ExposureCounts, Session, SessionError, Store
from cdcat.constraints import AttributeMinimum
from cdcat.exposure import METHODS, SympsonHetter
from cdcat.store import StoreError, _ledger


@pytest.mark.parametrize("method", [None, *METHODS])
def test_workers_old_and_new_follow_sessions_that_share_counts(url, store, method, monkeypatch):
    monkeypatch.setattr(_ledger, "SNAPSHOT_EVERY", 7)
    design = CAPPED.replace(exposure=method, stop=cdcat.ProfileThreshold(0.9))
    pilot = {"pilot_items": ["new1", "new2"], "pilot_rate": 0.2}
    first, counts = store.exam("quiz", BANK, design, seed=1, **pilot), ExposureCounts(BANK)
    known = {0: {"prior": np.arange(1, 9) / 36, "answers": {"item1": 1}, "exclude": ["item2"]}}
    sessions = [Session(BANK, design, 1, n, counts, **pilot, **known.get(n, {})) for n in range(8)]
    first.start(0, **known[0])
    rng = np.random.default_rng(1)
    with Store(url) as other:
        exams = [first, other.exam("quiz")]
        for turn in rng.permutation(list(range(8)) * 8).tolist():
            exam, draw = exams[rng.random() < 0.2], rng.random()
            item = exam.next_item(turn)
            assert item == sessions[turn].next_item()
            if item is not None and draw < 0.1:
                exam.skip(turn, item), sessions[turn].skip(item)
            elif item is not None:
                exam.answer(turn, item, draw > 0.5), sessions[turn].answer(item, draw > 0.5)
    with Store(url) as late:
        exam = late.exam("quiz", BANK)
        for stored, expected in zip(exam.counts().tally, counts.tally, strict=True):
            assert stored.tolist() == expected.tolist()
        assert exam.summary() == counts.summary()
        for examinee, session in enumerate(sessions):
            assert exam.diagnosis(examinee) == session.diagnosis()
            assert exam.history(examinee) == session.history()


def test_repeats_are_harmless_and_conflicts_refused(store):
    exam = store.exam("quiz", BANK, CAPPED)
    with pytest.raises(SessionError, match="has not started"):
        exam.diagnosis("ada")
    for _ in range(2):
        exam.start("ada", exclude={"item1", "item2"})
    first = exam.next_item("ada")
    assert exam.next_item("ada") == first
    exam.answer("ada", first, True)
    second = exam.next_item("ada")
    exam.answer("ada", first, True)  # a late repeat
    for message, call in [
        ("already has a right answer", lambda: exam.answer("ada", first, False)),
        ("already has a right answer", lambda: exam.skip("ada", first)),
        ("not offered", lambda: exam.answer("ada", "item1", True)),
        ("not offered", lambda: exam.answer("bo", second, True)),
        ("must be True", lambda: exam.answer("ada", second, "false")),
        ("already started", lambda: exam.start("ada", exclude=["item1"])),
    ]:
        with pytest.raises(SessionError, match=message):
            call()
    assert exam.next_item("ada") == second
    assert exam.responses().stack().dropna().to_dict() == {("ada", first): 1}
    assert (exam.counts().n_examinees, exam.counts().counts.sum()) == (1, 2)


def test_racing_requests_agree(url):
    stores = race(*[lambda: Store(url)] * 4)
    exams = race(*(lambda store=store: store.exam("quiz", BANK, CAPPED) for store in stores))
    assert len({exam.seed for exam in exams}) == 1
    exams += exams[:2]  # threads that share one, too
    for examinee in range(12):
        (item,) = set(race(*(lambda exam=exam, n=examinee: exam.next_item(n) for exam in exams)))
        outcomes = race(
            lambda n=examinee, item=item: exams[0].answer(n, item, False),
            lambda n=examinee, item=item: exams[1].answer(n, item, True),
        )
        assert outcomes.count(None) == 1
        assert exams[2].history(examinee)[0].correct == outcomes.index(None)
    assert [exam.counts().counts.sum() for exam in exams] == [12] * 6
    for store in stores:
        store.close()


def test_ids_stay_text(store):
    ids = [
        "'; DROP TABLE cdcat_steps; --",
        '"',
        "%s %(a)s :b ?",
        "<b>",
        "学生",
        "طالب",
        "\\",
        "007",
    ]
    ids += ["7", "7.0", "ada", "Ada", "ada ", "NULL", "a\nb", "🙂" * 256]
    bank = BANK.subset(BANK.items[: len(ids)]).replace(items=ids, metadata={"note": ["\0"] * 16})
    store.exam(ids[0], bank, Design(max_items=len(ids)))
    exam = store.exam(ids[0])
    for examinee in ids:
        exam.answer(examinee, exam.next_item(examinee), True)
    finish(exam, ids[-1])
    responses = exam.responses()
    assert list(responses.index) == list(responses.columns) == ids
    assert responses.sum(axis=1).tolist() == [1] * 15 + [16]
    assert store.exams() == ids[:1]
    for refused in ("", "a\0b", "\ud800", "x" * 257, None, 1.5, True):
        with pytest.raises(cdcat.CdcatError, match="examinee"):
            exam.next_item(refused)


def test_an_exam_opens_only_if_it_matches(url, store):
    with pytest.raises(cdcat.DesignError, match="bank has 40"):
        store.exam("quiz", BANK, Design(max_items=41))
    exam = store.exam("quiz", BANK, CAPPED, seed=2**63 - 1)
    store.exam("other", BANK, CAPPED).next_item("ada")
    assert (store.exams(), exam.summary()["n_examinees"]) == (["quiz", "other"], 0)
    assert exam.responses().shape == (0, 40)
    assert exam.diagnoses().empty
    for options, message in [
        ({"bank": BANK.subset(BANK.items[1:])}, "another bank"),
        ({"design": CAPPED.replace(max_items=4)}, "another design"),
        ({"seed": 1}, "another seed"),
        ({"pilot_items": ["new"], "pilot_rate": 0.1}, "pilot items"),
        ({"name": "quizz"}, "did you mean 'quiz'"),
    ]:
        with pytest.raises(SessionError, match=message):
            store.exam(**{"name": "quiz"} | options)
    with Store(url) as other:
        opened = other.exam("quiz")
        assert (opened.bank, opened.design, opened.seed) == (BANK, CAPPED, 2**63 - 1)
    with pytest.raises(StoreError, match="closed"):
        opened.next_item("ada")


def test_a_failing_index_stores_nothing(store):
    def index(bank, posterior):
        return scores.pop()

    scores = [np.arange(40), None]
    store.exam("quiz", BANK, CAPPED.replace(index=index))
    with pytest.raises(cdcat.DesignError, match="pass it as index="):
        store.exam("quiz")
    exam = store.exam("quiz", index=index)
    with pytest.raises(cdcat.DesignError, match="one score per item"):
        exam.next_item("ada")
    assert exam.responses().empty
    assert (exam.next_item("ada"), exam.counts().n_examinees) == ("item40", 1)


def test_a_diagnosis_knows_that_no_item_is_left(store):
    exam = store.exam("quiz", BANK, CAPPED)
    exam.start("ada", exclude=BANK.items[1:])
    assert exam.diagnosis("ada").stop_reason is None
    assert exam.counts().n_examinees == 0
    finish(exam, "ada")
    assert exam.diagnosis("ada").stop_reason == "exhausted"


def test_stored_skips_end_no_test_and_assess_nothing(store):
    bank = cdcat.ItemBank.dina([[1, 0], [0, 1]] * 2, 0.1, 0.1, prior=[0.01, 0.01, 0.01, 0.97])
    design = Design(max_items=3, stop=cdcat.AttributeThreshold(0.9), start=["item1"])
    exam = store.exam("quiz", bank, design)
    while (item := exam.next_item("idle")) is not None:
        exam.skip("idle", item)
    finish(exam, "quick")
    table = exam.diagnoses()
    assert table[["length", "stop_reason"]].values.tolist() == [[3, "max_items"], [1, "threshold"]]
    assert table.filter(regex="^(answered|right|status)_").to_dict("list") == {
        "answered_A1": [0, 1],
        "right_A1": [0, 1],
        "status_A1": ["not assessed", "mastered"],
        "answered_A2": [0, 0],
        "right_A2": [0, 0],
        "status_A2": ["not assessed", "not assessed"],
    }
    assert exam.diagnosis("quick").evidence == {"A1": (1, 1), "A2": (0, 0)}


def test_reports_equal_replay_and_feed_calibration():
    bank = cdcat.ItemBank.dina([[1, 0], [0, 1], [1, 1]] * 3, 0.1, 0.1)
    design = Design(index="random", max_items=6)
    truth = cdcat.generate.random_examinees(bank, 200, seed=1)
    responses = cdcat.generate.random_responses(bank, truth, seed=1)
    result = cdcat.replay(bank, design, responses, seed=1)
    with Store(":memory:") as store:
        exam = store.exam("quiz", bank, design, seed=1)
        for row in range(200):
            finish(exam, row, responses.iloc[row].get)
        stored, diagnoses = exam.responses(), exam.diagnoses()
        assert exam.summary().items() <= result.summary().items()
    for found, expected in ((stored, result.responses()), (diagnoses, result.to_frame())):
        pd.testing.assert_frame_equal(found, expected.set_axis(found.index), check_dtype=False)
    fit = cdcat.calibrate(stored, bank.q, model="dina", starts=1)
    assert np.abs(fit.bank.success - bank.success).mean() < 0.06


def test_without_sqlalchemy_only_making_a_store_fails():
    code = (
        "import sys; sys.modules['sqlalchemy'] = None; from cdcat.store import *; Store(':memory:')"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "StoreError: a Store needs SQLAlchemy" in run.stderr


@pytest.mark.parametrize(
    "options",
    [
        {"exposure": SympsonHetter(0.2)},
        {"exposure": SympsonHetter(0.3, overlap=0.15), "max_exposure": 0.3},
        {"exposure": SympsonHetter(0.15), "constraints": [AttributeMinimum(2)]},
    ],
)
def test_a_stored_lottery_gives_the_tests_of_a_replay(url, store, options, monkeypatch):
    monkeypatch.setattr(_ledger, "SNAPSHOT_EVERY", 23)
    design, rng = Design(max_items=5, **options), np.random.default_rng(1)
    answers = pd.DataFrame(rng.integers(2, size=(30, 40)), columns=BANK.items)
    expected = cdcat.replay(BANK, design, answers, seed=1).item_positions
    with Store(url) as other:
        exams = [store.exam("quiz", BANK, design, seed=1), other.exam("quiz")]
        for examinee, positions in enumerate(expected):
            for position in positions:
                exam, item = exams[rng.integers(2)], BANK.items[position]
                assert exam.next_item(examinee) == item
                exam.answer(examinee, item, answers[item][examinee])
    [(n_steps_with_failures,)] = query(url, "SELECT count(set_aside) FROM cdcat_steps")
    assert n_steps_with_failures > 30


def test_looking_at_unfinished_tests_counts_nothing(store):
    exam = store.exam("quiz", BANK, Design(max_items=5, exposure=SympsonHetter(0.2)), seed=1)
    for examinee in range(10):
        exam.answer(examinee, exam.next_item(examinee), True)
    before = [array.tolist() for array in exam.counts().tally]
    assert exam.diagnoses()["stop_reason"].isna().all()
    assert exam.diagnosis(0).stop_reason is None
    assert [array.tolist() for array in exam.counts().tally] == before


def test_an_exam_opens_only_with_its_own_code(url, store):
    def weighted(weight):
        return lambda bank, posterior: weight * np.arange(len(bank))

    def other(bank, posterior):
        return np.arange(len(bank))

    store.exam("quiz", BANK, CAPPED.replace(index=weighted(1)))
    with Store(url) as later:
        for options in ({"index": weighted(-1)}, {"design": CAPPED.replace(index=weighted(-1))}):
            with pytest.raises(SessionError, match="have changed since exam 'quiz'"):
                later.exam("quiz", **options)
        with pytest.raises(cdcat.DesignError, match="other"):
            later.exam("quiz", index=other)
        assert later.exam("quiz", index=weighted(1)).next_item("ada") == "item40"


def test_a_uuid_is_the_id_that_it_prints_as(store):
    exam, examinee = store.exam("quiz", BANK, Design(max_items=5, index="random")), uuid.uuid4()
    finish(exam, examinee)
    assert exam.responses().index.tolist() == [str(examinee)]
    first = Session(BANK, exam.design, exam.seed, examinee).next_item()
    assert exam.history(str(examinee))[0].item == first


def test_a_store_is_not_pickled(store):
    for owner in (store, store.exam("quiz", BANK, CAPPED)):
        with pytest.raises(StoreError, match="open the store in the other process"):
            pickle.dumps(owner)


ODD = [
    *(None, True, -1, 1.5, math.nan, math.inf, 10**400, 10**5000, 1j, "", " ", "\0", "\ud800"),
    *("x" * 1000, b"ada", [], [None], [[1]], [pd.NA], {}, {None: 1}, {"item1": "yes"}, {1}, (1, 2)),
    *({"item1": pd.NA}, np.ones(3), np.ones((2, 2)), np.array(1), np.array(["a", "b"]), pd.NA),
    *(pd.NaT, pd.Series([1, None]), pd.DataFrame({"a": [1]}), object(), len, Path("."), BANK),
]


def test_odd_values_meet_only_cdcat_errors(store):
    exam, names, escaped = store.exam("quiz", BANK, CAPPED), itertools.count(), []
    step = {"examinee": "ada", "item": exam.next_item("ada")}
    new = {"bank": BANK, "design": CAPPED, "pilot_items": ["new"], "pilot_rate": 0.1}
    for call, usual in [
        (store.exam, lambda: {"name": "quiz"}),
        (store.exam, lambda: {"name": next(names), **new}),
        (exam.start, lambda: {"examinee": next(names)}),
        (exam.next_item, dict),
        (exam.answer, lambda: step | {"correct": True}),
        (exam.skip, step.copy),
        (exam.diagnosis, lambda: {"examinee": "ada"}),
        (exam.history, dict),
    ]:
        for name, (number, value) in itertools.product(signature(call).parameters, enumerate(ODD)):
            try:
                call(**usual() | {name: value})
            except cdcat.CdcatError:
                pass
            except Exception as error:
                escaped.append(f"{call.__name__}({name}=ODD[{number}]): {error!r:.80}")
    assert not escaped, "\n".join(escaped)
    finish(exam, "ada")
    assert len(exam.history("ada")) == 5


def test_a_table_of_no_diagnoses_has_the_types_of_any_other(store):
    exam = store.exam("quiz", BANK, CAPPED)
    empty = exam.diagnoses()
    exam.next_item("ada")
    assert len(empty) == 0
    assert empty.dtypes.to_dict() == exam.diagnoses().dtypes.to_dict()
