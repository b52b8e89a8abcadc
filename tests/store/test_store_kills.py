import json
import math
import multiprocessing
import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress

import pytest
from store_tools import query

import cdcat
from cdcat import Design, ExposureCounts, Session, SessionError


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
