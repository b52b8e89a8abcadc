"""Workers that are lost, and workers that must stop."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from pandas.testing import assert_frame_equal

from cdcat import CdcatError, Design, Study
from cdcat.generate import random_bank
from cdcat.study import vary

needs_signals = pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX signals")
small_bank = partial(random_bank, 20, 3)


def local_cluster(folder, **options):
    return pytest.importorskip("distributed").LocalCluster(
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(folder),
        **options,
    )


@needs_signals
def test_a_cluster_that_loses_a_worker_gives_the_serial_numbers(tmp_path):
    parent, marker = os.getpid(), str(tmp_path / "killed")

    def deadly(bank, posterior):
        if os.getpid() != parent:
            with suppress(FileExistsError):  # only the first worker to come here dies
                os.mkdir(marker)
                os.kill(os.getpid(), signal.SIGKILL)
        return bank.success @ posterior

    designs = vary(Design(max_items=3), index=["gdi", "pwkl", deadly])
    study = Study(small_bank, designs, 10, replications=5)
    with local_cluster(tmp_path, n_workers=2) as cluster:
        result = study.run(tmp_path / "out", executor=cluster.scheduler_address, progress=False)
    assert os.path.exists(marker)
    serial = study.run(progress=False)
    assert_frame_equal(result.replications(), serial.replications(), check_exact=True)
    for name in result.details:
        assert_frame_equal(result.detail(name), serial.detail(name), check_exact=True)


@pytest.mark.parametrize("replications", [2, 20], ids=["while waiting", "while sending"])
def test_a_lost_scheduler_is_a_clear_error(tmp_path, replications):
    patience = pytest.importorskip("dask.config").set({"distributed.comm.timeouts.connect": "2s"})
    with patience, local_cluster(tmp_path, n_workers=0, protocol="tcp") as cluster:
        made = []

        def generator(seed):
            made.append(seed)
            if len(made) == 2:
                cluster.sync(cluster.scheduler.close)
            return small_bank(seed=seed)

        study = Study(generator, Design(max_items=2), 2, replications=replications)
        with pytest.raises(CdcatError, match="workers"):
            study.run(executor=cluster.scheduler_address, progress=False)


def test_a_cluster_without_distributed_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CdcatError, match="needs the package distributed"):
        Study(small_bank, Design(max_items=2)).run(executor="inproc://unused")


def test_an_executor_that_was_shut_down_is_a_clear_error():
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    with pytest.raises(CdcatError, match="cannot send"):
        Study(small_bank, Design(max_items=2)).run(executor=pool)


# Each cell takes minutes. The generator's second call follows the first cell's start.
INTERRUPTED = """
import os, signal, sys, time
import cdcat

bank, calls = cdcat.generate.random_bank(2000, 10, "gdina", seed=1), []

def generator(seed):
    calls.append(seed)
    if len(calls) == 2:
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)
    return bank

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    cdcat.Study(generator, cdcat.Design(max_items=40), 2_000_000).run(workers=2)
except KeyboardInterrupt:
    sys.exit(130)
"""


@needs_signals
def test_ctrl_c_stops_the_cells_that_are_running():
    assert subprocess.run([sys.executable, "-c", INTERRUPTED], timeout=30).returncode == 130
