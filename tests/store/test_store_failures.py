import math
import os
import select
import shutil
import socket
import sqlite3
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress

import pytest
import sqlalchemy as sql
from store_tools import BANK, CAPPED, as_text, connect, finish, query, race

from cdcat import Store
from cdcat.store import StoreError, _deadline

TABLES = ["cdcat_exams", "cdcat_sessions", "cdcat_steps", "cdcat_counts"]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(_deadline, "PATIENCE", 1)


def seconds_to_fail(*calls):
    """Make the calls at once, and return the longest wait for a StoreError."""

    def timed(call):
        start = time.monotonic()
        with pytest.raises(StoreError):
            call()
        return time.monotonic() - start

    return max(race(*(lambda call=call: timed(call) for call in calls)))


def back_up(url):
    """Return a function that restores the store as it is now, under whoever is using it."""
    if url.startswith("sqlite"):
        copy, path = sqlite3.connect(":memory:"), sql.make_url(url).database
        with closing(sqlite3.connect(path)) as live:
            live.backup(copy)

        def restore():
            with closing(copy), closing(sqlite3.connect(path)) as live:
                copy.backup(live)

        return restore
    query(url, ";".join(f"CREATE TABLE old_{table} AS TABLE {table}" for table in TABLES))
    inserts = ";".join(f"INSERT INTO {table} TABLE old_{table}" for table in TABLES)
    return lambda: query(url, f"TRUNCATE {','.join(TABLES)} RESTART IDENTITY; {inserts}")


@pytest.mark.parametrize("n_meanwhile", [0, 5, 8, 11])
def test_a_worker_notices_a_restored_backup(url, store, n_meanwhile):
    """Another worker has taken no, fewer, as many or more steps than the restore undid."""
    exam = store.exam("quiz", BANK, CAPPED, seed=1)
    for examinee in range(4):
        finish(exam, examinee)
    restore = back_up(url)
    for examinee in range(8):
        finish(exam, f"undone-{examinee}")
    restore()
    with Store(url) as other:
        for examinee in range(n_meanwhile):
            finish(other.exam("quiz"), f"other-{examinee}", lambda item: False)
    for examinee in range(8):
        finish(exam, f"later-{examinee}", lambda item: False)
    seen = Counter(item for (item,) in query(url, "SELECT item FROM cdcat_steps"))
    assert exam.counts().counts.tolist() == [seen[item] for item in BANK.items]
    assert max(seen.values()) <= math.ceil(0.25 * (12 + n_meanwhile))


def test_an_exam_that_a_restore_undid_is_not_taken_for_the_next(url, store):
    restore = back_up(url)
    undone = store.exam("undone", BANK, CAPPED)
    restore()
    item = (other := store.exam("other", BANK, CAPPED)).next_item("ada")
    for call in (
        lambda: undone.answer("ada", item, True),
        lambda: undone.next_item("bo"),
        lambda: undone.start("bo"),
        undone.counts,
        undone.responses,
    ):
        with pytest.raises(StoreError, match="'undone' is no longer in the store"):
            call()
    assert other.responses().count(axis=1).to_dict() == {"ada": 0}


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced there")
@pytest.mark.parametrize("change", [os.replace, lambda backup, path: path.unlink()])
def test_no_answer_goes_to_a_file_that_has_lost_its_name(tmp_path, change):
    path, backup = tmp_path / "tests.db", tmp_path / "backup.db"
    with Store(path) as store:
        exam = store.exam("quiz", BANK, CAPPED)
        item = exam.next_item("ada")
        change(shutil.copy(path, backup), path)
        with pytest.raises(StoreError, match="removed or replaced"):
            exam.answer("ada", item, True)


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 27), reason="needs VACUUM INTO")
def test_a_reader_holds_up_no_test_in_a_vacuumed_copy(impatient, sqlite, tmp_path):
    with Store(sqlite) as store:
        finish(store.exam("quiz", BANK, CAPPED), "ada")
        query(sqlite, f"VACUUM INTO '{tmp_path}/copy.db'")
    with Store(f"{tmp_path}/copy.db") as store, connect(f"sqlite:///{tmp_path}/copy.db") as reader:
        reader.exec_driver_sql("BEGIN")
        assert reader.exec_driver_sql("SELECT count(*) FROM cdcat_steps").scalar() == 5
        finish(store.exam("quiz"), "bo")
        assert store.exam("quiz").summary()["n_examinees"] == 2


def test_sqlite_is_told_to_flush_the_drive(sqlite, monkeypatch):
    def recorded(*arguments, **options):
        made.append(real(*arguments, **options))
        return made[-1]

    made, real = [], sqlite3.connect
    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "connect", recorded)
    with Store(sqlite):
        [connection] = made
        assert connection.execute("PRAGMA synchronous").fetchall() == [(2,)]  # FULL
        assert connection.execute("PRAGMA fullfsync").fetchall() == [(1,)]


def test_sqlite_is_sent_nothing_newer_than_version_3_25(sqlite, monkeypatch):
    def traced(*arguments, **options):
        connection = real(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    statements, real = [], sqlite3.connect
    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "connect", traced)
    with Store(sqlite) as store:
        finish(exam := store.exam("quiz", BANK, CAPPED), "ada")
        exam.responses()
    sent = " ".join(statements)
    assert "INSERT INTO cdcat_exams" in sent
    # That version has the pragma `table_info`, but answers it from a stale copy of the schema.
    unfit = ("RETURNING", "NULLS LAST", "table_info", "table_xinfo")
    assert [word for word in unfit if word in sent] == []


def test_a_locked_table_costs_an_error_in_time(impatient, url, store):
    exam = store.exam("quiz", BANK, CAPPED)
    item = exam.next_item("ada")
    lock = "BEGIN EXCLUSIVE" if url.startswith("sqlite") else "BEGIN; LOCK TABLE cdcat_steps"
    with connect(url) as holder:
        holder.exec_driver_sql(lock)
        # There are more callers than connections, and the wait for one counts too.
        answers = [lambda: exam.answer("ada", item, True)] * 20
        assert 0.9 < seconds_to_fail(*answers, lambda: exam.next_item("bo")) < 1.9
    exam.answer("ada", item, False)  # no statement that was given up has run after all
    assert exam.responses().stack().dropna().to_dict() == {("ada", item): 0}


@pytest.fixture
def relay(postgresql):
    """The URL of a relay to the server, and an event that pauses it."""
    url, paused, done = sql.make_url(postgresql), threading.Event(), threading.Event()
    listener, peers = socket.create_server(("127.0.0.1", 0)), {}

    def run():
        while not done.wait(0.01 * paused.is_set()):
            ready = select.select([listener, *peers], [], [], 0.01)[0]
            for source in () if paused.is_set() else ready:
                if source is listener:
                    near, far = listener.accept()[0], socket.create_connection((url.host, url.port))
                    peers.update({near: far, far: near})
                elif source in peers and not forward(source):
                    target = peers.pop(source)
                    peers.pop(target).close()
                    target.close()

    def forward(source):
        with suppress(OSError):
            peers[source].sendall(data := source.recv(2**16))
            return data

    thread = threading.Thread(target=run)
    thread.start()
    yield as_text(url.set(host="127.0.0.1", port=listener.getsockname()[1])), paused
    done.set()
    thread.join()
    for one in (listener, *peers):
        one.close()


def test_a_paused_server_costs_an_error_in_time(impatient, relay):
    url, paused = relay
    with Store(url) as store:
        exam = store.exam("quiz", BANK, CAPPED)
        item = exam.next_item("ada")
        paused.set()
        # One finds the open connection, and the others make new ones, which get at least 2 seconds.
        calls = [lambda: exam.answer("ada", item, True), exam.responses, lambda: Store(url)]
        assert seconds_to_fail(*calls) < 3.5
        paused.clear()
        finish(exam, "ada")
        assert exam.diagnosis("ada").n_answered == 5


def test_a_lost_connection_costs_one_clear_error(postgresql):
    with Store(postgresql) as store:
        exam, own = store.exam("quiz", BANK, CAPPED), sql.make_url(postgresql)
        item = exam.next_item("ada")
        query(
            own,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE pid <> "
            f"pg_backend_pid() AND application_name = '{own.query['application_name']}'",
        )
        with pytest.raises(StoreError) as caught:
            exam.answer("ada", item, True)
        assert not own.password or own.password not in str(caught.value) + repr(store)
        exam.answer("ada", item, True)
        assert exam.diagnosis("ada").n_answered == 1
