import ctypes
import itertools
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from store_tools import BANK, CAPPED, finish, query

from cdcat import Design, Store
from cdcat.store import StoreError

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="forks"),
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
]

WAIT = 20  # seconds; a child that is locked out waits 60


def start(function):
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    return child


def exit_code(child):
    child.join(WAIT)
    code = child.exitcode
    child.kill()
    return code


def n_answers(url, name):
    where = f"exam = (SELECT id FROM cdcat_exams WHERE name = '{name}')"
    return query(url, f"SELECT count(answer) FROM cdcat_steps WHERE {where}")[0][0]


def fork_among_threads(url, name, pause):
    """Fork a worker while threads read and write, and close the store in the middle of its work."""
    store, stop = Store(url), threading.Event()
    exam = store.exam(name, BANK, Design(max_items=5))
    ours, theirs = multiprocessing.Pipe()
    under_way = threading.Barrier(4, timeout=WAIT)  # or a slow machine forks before they connect

    def read():
        exam.responses()
        under_way.wait()
        while not stop.is_set():
            exam.responses()

    def write(writer):
        exam.next_item(f"{writer}-1")
        under_way.wait()
        for n_tests in itertools.count(1):
            finish(exam, f"{writer}-{n_tests}")
            if stop.is_set():
                return n_tests

    def work():
        finish(exam, "child-1")
        theirs.send("halfway")
        theirs.recv()
        finish(exam, "child-2")

    with ThreadPoolExecutor(3) as threads:
        reader, *writers = threads.submit(read), *(threads.submit(write, n) for n in "ab")
        try:
            under_way.wait()
            time.sleep(pause)
            child = start(work)
            assert exit_code(start(exam.summary)) == 0
        finally:
            stop.set()
    reader.result()
    assert ours.poll(WAIT), "the child is blocked"
    store.close()
    ours.send("go on")
    assert exit_code(child) == 0
    return 5 * (2 + sum(writer.result() for writer in writers))


def test_a_fork_among_busy_threads_loses_nothing(url):
    """CDCAT_TRIAL_FORKS=200 runs the full trial."""
    n_trials, rng, total = int(os.environ.get("CDCAT_TRIAL_FORKS", "6")), random.Random(1), 0
    for trial in range(n_trials):
        acknowledged = fork_among_threads(url, f"trial {trial}", rng.uniform(0, 0.03))
        assert n_answers(url, f"trial {trial}") == acknowledged
        total += acknowledged
    print(f"{n_trials} trials, {total} answers acknowledged and stored")


def test_a_fork_without_python_s_hooks_loses_nothing(url):
    """Some servers fork in C, once the application is loaded."""
    store = Store(url)
    exam = store.exam("quiz", BANK, CAPPED)
    finish(exam, "parent-1")
    ours, theirs = multiprocessing.Pipe()
    if (child := ctypes.PyDLL(None).fork()) == 0:
        try:
            warnings.simplefilter("ignore", ResourceWarning)  # of the connection that it drops
            finish(exam, "child-1")
            theirs.send("halfway")
            theirs.poll(WAIT)
            finish(exam, "child-2")
        finally:
            os._exit(0)
    assert ours.poll(WAIT)
    finish(exam, "parent-2")
    store.close()
    ours.send("go on")
    os.waitpid(child, 0)
    assert n_answers(url, "quiz") == 20


def test_an_index_may_fork_but_its_child_may_not_use_the_store(url, store):
    def refused():
        with pytest.raises(StoreError, match="forked in the middle of a call"):
            store.exams()

    def index(bank, posterior):
        codes.append(exit_code(start(refused)))
        return np.arange(len(bank))

    codes = []
    exam = store.exam("quiz", BANK, Design(max_items=2, index=index))
    rival = threading.Thread(target=finish, args=(exam, "ada"))
    rival.start()
    finish(exam, "bo")
    rival.join()
    assert (codes, n_answers(url, "quiz")) == ([0] * 4, 4)


FORK_DURING_IMPORT = """
import os, threading, time
from cdcat.store._forks import between_forks

def call():  # as the first report does, when it imports pandas
    with between_forks:
        inside.set()
        while not between_forks._n_forks:
            time.sleep(0.001)
        import concurrent.futures.thread

inside = threading.Event()
threading.Thread(target=call).start()
inside.wait()
os.wait() if os.fork() else os._exit(0)
"""


def test_a_call_may_import_thread_pools_while_a_fork_waits_for_it():
    command = [sys.executable, "-W", "ignore", "-c", FORK_DURING_IMPORT]
    assert subprocess.run(command, capture_output=True, check=True, timeout=WAIT).stderr == b""
