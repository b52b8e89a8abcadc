import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat.cli import main
from cdcat.files import read_csv


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more, status=0):
        assert main([*line.split(), *map(str, more)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return call


@pytest.fixture
def pilot(run):
    run("generate true.json --items 12 --attributes 3 --q q.csv --responses pilot.csv --seed 1")


def test_from_ecpe_files_to_adaptive_tests(run, reference):
    responses, q = (reference / "real" / "ecpe" / name for name in ("responses.csv", "q.csv"))
    fit = json.loads(run("calibrate --out bank.json --json", responses, q))
    assert (fit["examinees"], fit["converged"]) == (2922, True)
    check = json.loads(run("check bank.json --json"))
    assert check["inseparable"] == check["non_monotone_items"] == []
    assert check["needed_length"] is None
    simulated = json.loads(run("simulate bank.json --max-items 28 --seed 1 --json"))["results"][0]
    bank, random = cdcat.read_bank("bank.json"), np.random.default_rng(1)
    truth = random.choice(8, 50_000, p=bank.prior)
    right = random.random((len(truth), 28)) < bank.success.T[truth]
    joint = right @ np.log(bank.success) + ~right @ np.log1p(-bank.success) + np.log(bank.prior)
    expected = np.mean(joint.argmax(axis=1) == truth)
    assert simulated["pccr"] == pytest.approx(expected, abs=0.015)
    assert check["accuracy_by_length"][-1]["pccr"] == pytest.approx(expected, abs=0.02)
    assert "2,922 examinees" in run("replay bank.json --max-items 15 --threshold 0.8", responses)


@pytest.mark.usefixtures("pilot")
def test_the_command_writes_what_the_function_returns(run):
    printed = run(
        "calibrate pilot.csv --q q.csv --model llm --method ml --no-monotone --hierarchy A1 A2 "
        "--starts 1 --out bank.json --parameters items.csv --mastery people.csv"
    )
    fit = cdcat.calibrate("pilot.csv", "q.csv", "llm", False, "ml", [("A1", "A2")], starts=1)
    assert f"{fit.log_likelihood:.3f}" in printed
    assert cdcat.read_bank("bank.json") == fit.bank
    assert read_csv("items.csv").standard_error.tolist() == fit.parameters().standard_error.tolist()
    assert read_csv("people.csv").profile.tolist() == fit.diagnoses.profile.tolist()


@pytest.mark.usefixtures("pilot")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--mastery ./pilot.csv", "would be overwritten"),
        ("--out bank.csv", "ends in .json"),
        ("--out nowhere/bank.json", "folder does not exist"),
        ("--hierarchy A1 A9", "unknown attribute 'A9'"),
    ],
)
def test_bad_options_lose_nothing(run, options, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in run(f"calibrate pilot.csv q.csv {options}", status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_check_prints_its_findings(run):
    bank = cdcat.ItemBank.dina([[1, 0], [1, 1]], 0.1, [0.1, 0.8], items=["good", "\x1b[2Jweak"])
    cdcat.write_bank(bank, "bank.json")
    printed = run("check bank.json")
    for finding in ("'00', '01'", "0.750", "would fix that: 01", "weak'", "not reached"):
        assert finding in printed
    assert "\x1b" not in printed
    assert "length 1," in run("check bank.json --accuracy 0.3")


def test_calibrate_takes_steps_and_options(run):
    truth = cdcat.generate.random_bank(12, 3, ["dina", "sequential", "mcdina"], seed=1)
    responses = cdcat.generate.random_responses(truth, 300, seed=1)
    responses.to_csv("pilot.csv", index=False)
    truth.q_frame().to_csv("q.csv")
    printed = run("calibrate pilot.csv q.csv --starts 0 --out bank.json --parameters items.csv")
    fit = cdcat.calibrate(responses, truth.q_frame(), starts=0)
    assert cdcat.read_bank("bank.json") == fit.bank
    assert "4 sequential" in printed
    assert read_csv("items.csv").standard_error.tolist() == fit.parameters().standard_error.tolist()
    estimates = json.loads(run("calibrate pilot.csv q.csv --starts 0 --json"))["estimates"]
    assert {row["option"] for row in estimates} == {None, "A", "B", "C", "D"}
    assert {row["step"] for row in estimates} == {None, 1, 2, 3}
    refit = json.loads(run("calibrate pilot.csv q.csv --starts 0 --json --fixed bank.json"))
    assert refit["log_likelihood"] == pytest.approx(fit.log_likelihood, abs=0.01)


@pytest.mark.parametrize("max_scores", ["2", "item1=2,item2=2,item3=2,item4=2"])
@pytest.mark.parametrize("has_ids", [True, False])
def test_calibrate_takes_max_scores_and_models_by_step(run, max_scores, has_ids):
    truth = cdcat.generate.random_bank(4, 2, "sequential", seed=1, n_answers=3)
    cdcat.generate.random_responses(truth, 200, seed=1).to_csv("pilot.csv", index=False)
    pd.DataFrame(truth.q, truth.items, truth.attributes).to_csv("q.csv", index=has_ids)
    assert "'2' is not a response" in run("calibrate pilot.csv q.csv", status=1)
    options = f"--max-scores {max_scores} --model dina,llm,dino/acdm,dina --starts 0 --json"
    estimates = json.loads(run(f"calibrate pilot.csv q.csv {options}"))["estimates"]
    models = {(row["item"], row["step"]): row["model"] for row in estimates}
    assert list(models.values()) == ["dina", "dina", "llm", "llm", "dino", "acdm", "dina", "dina"]
