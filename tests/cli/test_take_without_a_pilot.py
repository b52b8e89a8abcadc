"""`cdcat take` on a Q-matrix that has questions and keys, but no parameters."""

import json
from pathlib import Path

import pytest

import cdcat
from cdcat.cli import main

SKILLS = [(1, 0), (0, 1), (1, 1)] * 6


@pytest.fixture(autouse=True)
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"Q{n},{add},{carry},Question {n},{n}.5" for n, (add, carry) in enumerate(SKILLS)]
    Path("quiz.csv").write_text("\n".join(["item,add,carry,text,key", *rows]))


@pytest.fixture
def take(monkeypatch, capsys):
    """Sit a test as a pupil who is right on some q-vectors, and return its status and output."""

    def run(*words, right=((1, 0),), patience=99):
        shown = []

        def pupil(prompt):
            shown.append(capsys.readouterr().err)
            if len(shown) > patience:
                raise KeyboardInterrupt
            number = int(shown[-1].split()[-1])
            return f"{number}.5" if SKILLS[number] in right else "0"

        monkeypatch.setattr("builtins.input", pupil)
        status, (out, err) = main(["take", *words, "--json", "--seed", "1"]), capsys.readouterr()
        return json.loads(out) if status == 0 else None, "".join([*shown, err])

    return run


@pytest.mark.parametrize("options", [[], ["--index", "nps"]])
def test_a_pupil_who_cannot_carry_is_found_out(take, options):
    found, shown = take("quiz.csv", *options)
    assert found["status"] == {"add": "mastered", "carry": "not mastered"}
    assert found["stop_reason"] == "threshold"
    assert min(found["mastery"]["add"], 1 - found["mastery"]["carry"]) > 0.8 + 1e-6
    assert found["n_answered"] <= 8
    assert "Attributes: add, carry" in shown
    assert "no fitted parameters" in shown


def test_the_model_sets_the_gate(take):
    options = "quiz.csv", "--max-items", "18", "--index", "nps"
    right = [(1, 0), (1, 1)]
    assert take(*options, "--model", "dino", right=right)[0]["measures"]["distance"] == 0
    assert take(*options, right=right)[0]["measures"]["distance"] == 6


@pytest.mark.parametrize("options", [[], ["--index", "nps"]])
def test_a_paused_test_goes_on(take, options):
    whole, _ = take("quiz.csv", *options)
    assert take("quiz.csv", *options, patience=3)[0] is None
    resumed, shown = take("quiz.csv", *options)
    assert "Continuing" in shown
    assert resumed == whole


def test_a_list_of_skills_serves_as_the_q_matrix(take):
    names = {(1, 0): "add", (0, 1): "carry", (1, 1): "add;carry"}
    rows = [f"Q{n},{names[skills]},Question {n},{n}.5" for n, skills in enumerate(SKILLS)]
    Path("listed.csv").write_text("\n".join(["item,skill,text,key", *rows]))
    assert take("listed.csv")[0] == take("quiz.csv")[0]


def test_a_saved_bank_of_gnps_gives_its_test(take):
    pilot = [[1, 0, 1] * 6, [1, 0, 0] * 6, [0, 0, 0] * 6, [0, 1, 0] * 6]
    bank, _ = cdcat.nonparametric.gnps(pilot, "quiz.csv", max_items=18)
    cdcat.write_bank(bank, "piloted.json")
    found, _ = take("piloted.json", "--index", "gnps")
    assert (found["profile"], found["stop_reason"]) == ("10", "threshold")


def test_a_stopping_rule_that_is_asked_for_replaces_the_usual_one(take):
    found, _ = take("quiz.csv", "--entropy-threshold", "1.35")
    assert found["n_answered"] < 3


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--model", "acdm"], "dina or dino"), (["--q", "quiz.csv"], "neither --q nor --prior")],
)
def test_options_that_need_parameters_are_refused(take, options, message):
    found, shown = take("quiz.csv", *options)
    assert found is None
    assert message in shown


def test_misnamed_parameters_are_not_passed_over(take):
    rows = ["item,a,b,gues,slip,text,key", "Q1,1,0,0.2,0.1,Why?,7", "Q2,0,1,0.2,0.1,How?,8"]
    Path("typo.csv").write_text("\n".join(rows))
    found, shown = take("typo.csv")
    assert found is None
    assert "Column 'gues' may hold parameters" in shown
