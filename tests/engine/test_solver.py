import itertools
import os
import shutil
import subprocess
import sys

import highspy
import numpy as np
import pytest

import cdcat
from cdcat._engine import solver
from cdcat.constraints import ContentRange

FORKING = """
import faulthandler, multiprocessing, sys
import numpy as np
import cdcat
from cdcat.constraints import ContentRange

def run(seed):
    faulthandler.dump_traceback_later(30)  # its thread takes the handle of one lost in the fork
    columns = np.random.default_rng(seed).integers(5, size=(3, 150)).astype(str)
    bank = cdcat.generate.random_bank(150, 3, seed=1).replace(metadata=dict(zip("abc", columns)))
    ranges = [ContentRange(name, 2, 2) for name in "abc"]
    design = cdcat.Design(max_items=10, constraints=ranges)
    assert cdcat.simulate(bank, design, 4, seed=1).summary()["mean_length"] == 10
    with cdcat.Store(f"{seed}.db") as store:
        exam = store.exam("quiz", bank, design, seed=1)
        while (item := exam.next_item("ada")) is not None:
            exam.answer("ada", item, True)
        given = exam.responses().notna().to_numpy()[0]
    assert all(sorted(column[given]) == sorted("01234" * 2) for column in columns)
    faulthandler.cancel_dump_traceback_later()

run(1)
if sys.argv[1] == "also uses HiGHS":
    import highspy
    own = highspy.Highs()
    own.setOptionValue("threads", 4)
    own.maximize(own.addIntegral(0, 3))
child = multiprocessing.get_context("fork").Process(target=run, args=[2])
child.start()
child.join(40)
child.kill()
sys.exit(child.exitcode != 0)
"""


def test_the_solver_agrees_with_brute_force():
    rng, outcomes = np.random.default_rng(1), set()
    for _ in range(60):
        matrix = rng.integers(2, size=(4, 5), dtype=np.int8)
        stock, low = rng.integers(3, size=5), rng.integers(3, size=4).astype(float)
        high = low + rng.integers(2, size=4)
        fitting = [
            list(counts)
            for counts in itertools.product(*(range(most + 1) for most in stock))
            if (low <= matrix @ counts).all() and (matrix @ counts <= high).all()
        ]
        found = solver.solve(matrix, low, high, stock)
        assert found.tolist() in fitting if fitting else found is None
        outcomes.add(bool(fitting))
    assert outcomes == {True, False}


def simulate_a_blueprint():
    columns = np.random.default_rng(1).integers(5, size=(3, 150)).astype(str)
    bank = cdcat.generate.random_bank(150, 3, seed=1)
    bank = bank.replace(metadata=dict(zip("abc", columns, strict=True)))
    ranges = [ContentRange(name, 2, 2) for name in "abc"]
    return cdcat.simulate(bank, cdcat.Design(max_items=10, constraints=ranges), 1, seed=1)


def test_running_out_of_time_is_not_infeasibility(monkeypatch):
    monkeypatch.setattr(solver, "TIME_LIMIT", 1e-9)
    with pytest.raises(cdcat.LimitError, match="could not tell within"):
        simulate_a_blueprint()


def test_a_failure_of_the_solver_is_not_infeasibility(monkeypatch):
    monkeypatch.setattr(highspy.Highs, "run", lambda self: highspy.HighsStatus.kError)
    with pytest.raises(cdcat.DesignError, match="the solver failed"):
        simulate_a_blueprint()


def test_other_code_may_use_highs_with_more_threads():
    for _ in range(2):
        own = highspy.Highs()
        own.silent()
        own.setOptionValue("threads", 2)
        own.addIntegral(0, 3, obj=-1)
        own.run()
        assert own.getSolution().col_value == [3]
        assert simulate_a_blueprint().summary()["mean_length"] == 10


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="preloads C code")
@pytest.mark.parametrize("parent", ["plain", "also uses HiGHS"])
def test_a_blueprint_works_in_a_forked_child_with_four_cpus(tmp_path, parent):
    library = tmp_path / "four.so"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"]
    subprocess.run(compiler, input=b"int get_nprocs(void) { return 4; }", check=True)
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}"
    subprocess.run(
        [sys.executable, "-c", FORKING, parent],
        env=os.environ | {"LD_PRELOAD": preloaded},
        cwd=tmp_path,
        check=True,
    )
