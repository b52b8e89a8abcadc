import json

import pytest

import cdcat
from cdcat.cli import main
from cdcat.files import read_csv


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    call(
        "generate bank.json --items 40 --model dina,gdina --responses r.csv --examinees 30 --seed 1"
    )
    return call


def test_simulate_prints_what_the_api_returns(run):
    line = "simulate bank.json --index gdi,mi --exposure rt:beta=1 --max-items 9"
    line += " --threshold 0.8 --examinees 99 --seed 3"
    exposure = cdcat.exposure.RestrictiveThreshold(1)
    design = cdcat.Design(
        index="mi", max_items=9, stop=cdcat.ProfileThreshold(0.8), exposure=exposure
    )
    expected = cdcat.simulate(cdcat.read_bank("bank.json"), design, 99, seed=3).summary()
    printed = json.loads(run(line + " --json"))["results"][1]
    assert {name: printed[name] for name in expected} == expected
    assert f"{expected['pccr']:.3f}" in run(line).splitlines()[-1]


def test_replay_takes_a_design_file_and_writes_each_examinee(run, tmp_path):
    (tmp_path / "d.toml").write_text(
        'max_items = 9\n[[constraints]]\nkind = "attribute-minimum"\ncount = 2\n'
    )
    run("replay bank.json r.csv --design d.toml --max-items 7 --seed 1 --out o.csv")
    design = cdcat.Design(max_items=7, constraints=[cdcat.constraints.AttributeMinimum(2)])
    expected = cdcat.replay(cdcat.read_bank("bank.json"), design, "r.csv", seed=1).to_frame()
    assert read_csv("o.csv")["profile"].tolist() == expected["profile"].tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("simulate bank.json", "--max-items"),
        ("simulate nothing.json --max-items 3", "nothing.json"),
        ("simulate bank.json --max-items 99", "bank has 40"),
        ("simulate bank.json --max-items 3 --exposure rt:beta", "should look like"),
        ("simulate bank.json --max-items 3 --design r.csv", "not valid TOML"),
        ("replay bank.json bank.json --max-items 3", "bank.json"),
        ("replay bank.json r.csv --max-items 3 --out r.csv", "would be overwritten"),
        ("generate new.json --responses r.csv", "--force"),
        ("generate new.json --q x.csv --responses x.csv", "would be overwritten"),
        ("generate b.json --paper kaplan2015 --items 9", "fixes --items"),
        ("generate b.json --answers 3", "needs --model sequential or mcdina"),
        ("generate b.json --model mcdina --step-model llm", "needs --model sequential"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    (printed,) = run(line, status=1).splitlines()
    assert message in printed
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_options_complete_a_table_and_its_true_bank(run, tmp_path):
    (tmp_path / "t.csv").write_text("item,00,10,11\nI1,0.1,0.9,0.9\nI2,0.1,0.1,0.9\n")
    line = "simulate t.csv --true-bank t.csv --attributes add,carry --hierarchy add carry"
    line += " --max-items 2 --exposure rt:beta=.5 --examinees 9 --out o.csv"
    run(line)
    assert "mastery_carry" in read_csv("o.csv")


@pytest.mark.parametrize("population", ["", "--correlation 0.5"])
def test_a_generated_pilot_is_independent_of_a_simulation_with_its_seed(run, population):
    common = f"--examinees 400 --seed 1 {population}"
    run(f"generate one.json --items 1 --attributes 1 --responses pilot.csv {common}")
    run(f"simulate one.json --max-items 1 --out test.csv {common}")
    pilot, test = read_csv("pilot.csv")["item1"], read_csv("test.csv")["profile"].astype(int)
    assert abs(pilot.corr(test)) < 0.2  # four standard errors


def test_the_version_names_the_back_end(monkeypatch, capsys):
    monkeypatch.setenv("CDCAT_BACKEND", "numpy")
    with pytest.raises(SystemExit):
        main(["--version"])
    assert "NumPy" in capsys.readouterr().out


def test_a_generated_bank_of_scores_and_options_is_fitted_and_checked(run):
    options = "--items 12 --attributes 2 --model sequential,mcdina --answers 3 --step-model acdm"
    run(f"generate own.json {options} --q own-q.csv --responses own.csv --seed 1")
    run("calibrate own.csv own-q.csv --out fit.json")
    truth, fitted = cdcat.read_bank("own.json"), cdcat.read_bank("fit.json")
    assert set(truth.n_answers) == {3}
    assert [*map(fitted.answers, fitted.items)] == [*map(truth.answers, truth.items)]
    assert abs(fitted.chances - truth.chances).mean() < 0.03
    run("check own.json --examinees 100")
