import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sql
from store_tools import connect, finish, query, race

import cdcat
from cdcat import Design, Session, Store
from cdcat.exposure import SympsonHetter
from cdcat.store import StoreError

STORED = Path(__file__).parents[1] / "stored"
LOTTERY = Design(max_items=3, exposure=SympsonHetter(0.4))
PROFILES = ["01", "11", "10", "11", "11", "10", "01", "11"]  # as reported when they were stored

DYING = """
import os, sys
import sqlalchemy as sql
import cdcat

@sql.event.listens_for(sql.Engine, "before_cursor_execute")
def die(connection, cursor, statement, *_):
    if sys.argv[2] in statement:
        os._exit(9)

cdcat.Store(sys.argv[1])
"""


def spread(bank, posterior):
    return np.arange(len(bank))


@pytest.fixture
def old_url(url):
    """A store that release 0.1.0 made, with unfinished tests under Sympson-Hetter."""
    if url.startswith("sqlite"):
        shutil.copy(STORED / "store-v1-lottery.sqlite", sql.make_url(url).database)
    else:
        query(url, (STORED / "store-v1-lottery.sql").read_text(encoding="utf-8"))
    return url


def columns(url):
    with connect(url) as connection:
        found = sql.inspect(connection).get_multi_columns()
    return {
        table: [(column["name"], column["nullable"]) for column in own]
        for (_, table), own in found.items()
    }


def go_on_with_the_samples(url, counts):
    lottery = "exam = (SELECT id FROM cdcat_exams WHERE name = 'lottery')"
    rows = query(url, f"SELECT examinee, item, answer FROM cdcat_steps WHERE {lottery}")
    answers = {(examinee, item): answer for examinee, item, answer in rows if answer in (0, 1)}
    with Store(url) as store:
        exam = store.exam("lottery", store.exam("lottery").bank, LOTTERY, seed=3)
        assert exam.responses().stack().dropna().to_dict() == answers
        assert exam.counts().counts.tolist() == counts
        assert (exam.summary()["n_examinees"], exam.summary()["dead_ends"]) == (8, 0)
        assert exam.diagnoses()["profile"].tolist() == PROFILES
        assert exam.next_item(7) == "item9"
        for examinee in range(40):
            finish(exam, examinee)
        steps = query(url, f"SELECT item FROM cdcat_steps WHERE {lottery}")
        seen = Counter(item for (item,) in steps)
        assert (seen.total(), max(seen.values()) <= 0.4 * 40) == (120, True)
        with Store(url) as other:
            for ours, theirs in zip(
                exam.counts().tally, other.exam("lottery").counts().tally, strict=True
            ):
                assert ours.tolist() == theirs.tolist()
        assert exam.counts().counts.tolist() == [seen[item] for item in exam.bank.items]
        store.exam("new", exam.bank, LOTTERY)
        assert store.exams() == ["lottery", "Größen", "new"]


def test_exams_of_version_1_go_on(old_url):
    go_on_with_the_samples(old_url, [4, 0, 0, 3, 0, 2, 2, 3, 4, 0, 1, 2])
    with Store(old_url) as store:
        finish(exam := store.exam("Größen", index=spread), "Zoë")
        assert [step.item for step in exam.history("Zoë")] == ["item12", "item11"]


def test_exams_of_version_2_go_on(tmp_path):
    path = shutil.copy(STORED / "store-v2.sqlite", tmp_path)
    go_on_with_the_samples(f"sqlite:///{path}", [3, 1, 0, 2, 0, 2, 2, 4, 3, 0, 1, 3])


def test_workers_that_start_at_once_upgrade_to_the_tables_of_a_new_store(old_url, tmp_path):
    for store in race(*[lambda: Store(old_url)] * 4):
        store.close()
    Store(tmp_path / "new.db").close()
    assert columns(old_url) == columns(f"sqlite:///{tmp_path}/new.db")
    # Release 0.1.0 opens only version 1, and writes this column with every offer.
    assert query(old_url, "SELECT version FROM cdcat_schema") == [(2,)]
    assert "demand" not in dict(columns(old_url)["cdcat_steps"])


def test_a_worker_that_dies_while_upgrading_changes_nothing(old_url):
    before = columns(old_url)
    for last_words in ("ADD COLUMN set_aside", "COMMIT"):
        died = subprocess.run([sys.executable, "-c", DYING, old_url, last_words], check=False)
        assert died.returncode == 9
        assert columns(old_url) == before
        assert query(old_url, "SELECT version FROM cdcat_schema") == [(1,)]
    with Store(old_url) as store:
        assert store.exam("lottery").next_item(7) == "item9"


def test_an_upgrade_that_fails_says_so_and_changes_nothing(old_url):
    query(old_url, "ALTER TABLE cdcat_steps ADD COLUMN mark TEXT")
    before = columns(old_url)
    with pytest.raises(StoreError, match="unchanged, since it could not be upgraded"):
        Store(old_url)
    assert columns(old_url) == before


def test_a_store_of_version_1_opens(tmp_path):
    with Store(shutil.copy(STORED / "store-v1.sqlite", tmp_path)) as store:
        exam = store.exam("Größen")
        assert (exam.bank, exam.seed) == (cdcat.read_bank(STORED / "bank-v1.json"), 7)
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


def test_a_later_schema_is_refused(url, store):
    query(url, "UPDATE cdcat_schema SET version = 99")
    with pytest.raises(StoreError, match=r"version 99.*upgrade"):
        Store(url)


@pytest.fixture
def with_skips(tmp_path):
    """Tests with skips under release 0.1.0: each one's exam, stop reason and saved session."""
    tests = json.loads((STORED / "skips-v1.json").read_bytes())
    with Store(shutil.copy(STORED / "skips-v1.sqlite", tmp_path)) as store:
        yield [(store.exam(name), reason, saved) for name, reason, saved in tests]


def test_a_stored_test_that_release_0_1_0_ended_stays_ended_and_no_other(with_skips):
    for exam, reason, saved in with_skips:
        examinee = saved["examinee"]
        assert exam.diagnosis(examinee).stop_reason == reason
        assert exam.diagnoses()["stop_reason"].dropna().get(examinee) == reason
        assert (exam.next_item(examinee) is None) == bool(reason)


def test_a_saved_test_that_release_0_1_0_ended_stays_ended_and_no_other(with_skips):
    for exam, reason, saved in with_skips:
        text = json.dumps(saved)
        for _ in range(2):
            session = Session.from_json(text, exam.bank)
            text = session.to_json()
            assert session.diagnosis().stop_reason == reason
            assert (session.next_item() is None) == bool(reason)


def test_no_skip_after_the_upgrade_ends_a_test_by_threshold(with_skips):
    for exam, reason, saved in with_skips:
        if reason is None:
            session, examinee = Session.from_json(json.dumps(saved), exam.bank), saved["examinee"]
            while item := session.next_item():
                session.skip(item)
                session = Session.from_json(session.to_json(), exam.bank)
            while item := exam.next_item(examinee):
                exam.skip(examinee, item)
            reasons = {session.diagnosis().stop_reason, exam.diagnosis(examinee).stop_reason}
            assert reasons == {"max_items"}
