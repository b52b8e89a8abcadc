import json
import math
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sql

import cdcat
from cdcat import Design, ExposureCounts, Session, SessionError, Store
from cdcat.exposure import METHODS
from cdcat.store import StoreError, _ledger

BANK = cdcat.generate.random_bank(40, 3, seed=1)
CAPPED = Design(max_items=5, max_exposure=0.25)


def query(url, statement):
    """Run SQL without cdcat."""
    engine = sql.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sql.NullPool)
    with engine.connect() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/tests.db"
        return
    if not (server := os.environ.get("CDCAT_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server: run the tests under .ci/with-postgres")
    server, name = sql.make_url(server).set(drivername="postgresql+psycopg"), f"t{uuid.uuid4().hex}"
    query(server, f"CREATE SCHEMA {name}")
    own = server.update_query_dict({"options": f"-csearch_path={name}", "application_name": name})
    yield own.render_as_string(hide_password=False)
    query(server, f"DROP SCHEMA {name} CASCADE")


@pytest.fixture
def store(url):
    with Store(url) as store:
        yield store


def finish(exam, examinee, answer=lambda item: True):
    while (item := exam.next_item(examinee)) is not None:
        exam.answer(examinee, item, answer(item))


def race(*calls):
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except SessionError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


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


def test_a_later_schema_is_refused(url, store):
    query(url, "UPDATE cdcat_schema SET version = 99")
    with pytest.raises(StoreError, match=r"version 99.*upgrade"):
        Store(url)


def test_a_lost_connection_costs_one_clear_error(url, store):
    if url.startswith("sqlite"):
        pytest.skip("SQLite has no server to lose")
    exam, own = store.exam("quiz", BANK, CAPPED), sql.make_url(url)
    item = exam.next_item("ada")
    query(
        url,
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE pid <> "
        f"pg_backend_pid() AND application_name = '{own.query['application_name']}'",
    )
    with pytest.raises(StoreError) as caught:
        exam.answer("ada", item, True)
    assert not own.password or own.password not in str(caught.value) + repr(store)
    exam.answer("ada", item, True)
    assert exam.diagnosis("ada").n_answered == 1


def test_what_is_no_database_is_refused_and_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("not a database\n" * 50)
    for address, message in [
        (notes, "not a database"),
        (tmp_path / "absent" / "tests.db", "unable to open"),
        ("mysql:///tests", "sqlite or postgresql"),
        ("://", "should look like"),
        ("", "a path or a database URL"),
    ]:
        with pytest.raises(StoreError, match=message):
            Store(address)
    assert notes.read_text() == "not a database\n" * 50


def test_without_sqlalchemy_only_making_a_store_fails():
    code = (
        "import sys; sys.modules['sqlalchemy'] = None; from cdcat.store import *; Store(':memory:')"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "StoreError: a Store needs SQLAlchemy" in run.stderr


def test_a_store_of_version_1_opens(tmp_path):
    stored = Path(__file__).parents[1] / "stored"
    with Store(shutil.copy(stored / "store-v1.sqlite", tmp_path)) as store:
        exam = store.exam("Größen")
        assert (exam.bank, exam.seed) == (cdcat.read_bank(stored / "bank-v1.json"), 7)
        assert store.exam("Größen", exam.bank, exam.design).design.max_exposure == 0.9
        assert exam.responses().stack().dropna().to_dict() == {
            ("Zoë", "NA"): 1,
            ("Zoë", "trial"): 0,
            ("17", "NA"): 0,
        }
        assert exam.counts().counts.tolist() == [0, 2, 1, 0, 1, 0]
        assert exam.next_item("Zoë") == "分数"
        finish(exam, "Zoë")
        assert (exam.diagnosis("Zoë").n_answered, exam.diagnosis("Zoë").n_skipped) == (3, 1)


def serve(store, examinees, log):
    """Give tests with random answers, and log whatever the store acknowledges."""
    exam, rng = store.exam("trial"), random.Random()
    with open(log, "ab", buffering=0) as stream:
        for examinee in examinees:
            while (item := exam.next_item(examinee)) is not None:
                stream.write(json.dumps([examinee, item, None]).encode() + b"\n")
                time.sleep(rng.uniform(0, 0.004))
                with suppress(SessionError):  # the other worker on this examinee may disagree
                    exam.answer(examinee, item, answer := rng.randrange(2))
                    stream.write(json.dumps([examinee, item, answer]).encode() + b"\n")


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and sends SIGKILL")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_killed_workers_lose_nothing(url, store, tmp_path):
    """Eight workers, two to each examinee. CDCAT_TRIAL_TESTS=2000 runs the full trial."""
    n_tests, rng = int(os.environ.get("CDCAT_TRIAL_TESTS", "48")), random.Random(1)
    bank = cdcat.generate.random_bank(200, 5, seed=1)
    design = Design(max_items=10, exposure="sympson-hetter", max_exposure=0.15)
    exam, logs = store.exam("trial", bank, design, seed=1), []

    def launch(number):
        begun = {row[0] for row in query(url, "SELECT examinee FROM cdcat_sessions")}
        own = [f"student-{n}" for n in range(number % 4, n_tests, 4)]
        own = own[max(len(begun.intersection(own)) - 1, 0) :]
        logs.append(tmp_path / f"{len(logs)}.log")
        worker = multiprocessing.get_context("fork").Process(
            target=serve, args=(store, own, logs[-1]), daemon=True
        )
        worker.start()
        return worker

    workers, n_kills = {number: launch(number) for number in range(8)}, 0
    while workers:
        time.sleep(rng.uniform(0, 0.03 if n_kills else 0))
        worker = workers.pop(number := rng.choice(list(workers)))
        worker.kill()
        worker.join()
        assert worker.exitcode in (0, -signal.SIGKILL)
        if worker.exitcode:
            n_kills += 1
            # A lone worker must be left time to finish.
            workers[number] = launch(number)
            workers[number].join(0.2 if len(workers) < 3 else 0)

    steps = query(url, "SELECT examinee, item, answer FROM cdcat_steps ORDER BY serial")
    stored = {(examinee, item): answer for examinee, item, answer in steps}
    assert len(steps) == len(stored) == 10 * n_tests
    lines = [line for log in logs if log.exists() for line in log.read_text().split("\n")[:-1]]
    acknowledged = set()
    for examinee, item, answer in map(json.loads, lines):
        assert answer in (None, stored[examinee, item])
        acknowledged |= set() if answer is None else {(examinee, item)}
    assert len(acknowledged) >= len(steps) - n_kills

    # One process, taking the same turns in memory, must give the same items within the cap.
    counts, sessions, seen = ExposureCounts(bank), {}, Counter()
    for examinee, item, answer in steps:
        if examinee not in sessions:
            sessions[examinee] = Session(bank, design, 1, examinee, counts)
        assert sessions[examinee].next_item() == item
        sessions[examinee].answer(item, answer)
        seen[item] += 1
        assert seen[item] <= math.ceil(0.15 * len(sessions))
    assert exam.counts().counts.tolist() == [seen[item] for item in bank.items]
    assert exam.counts().n_examinees == n_tests
    assert n_kills > 0
    print(f"{n_kills} kills, {len(acknowledged)} of {len(steps)} acknowledged, {exam.summary()}")
