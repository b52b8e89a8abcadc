"""The TOML file, the command, the stored result and the report."""

import base64
import json
import re
import sys
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pandas.testing import assert_frame_equal

import cdcat
from cdcat import CdcatError, Design, ProfileThreshold, Study
from cdcat.cli import main
from cdcat.files import read_csv
from cdcat.generate import random_bank
from cdcat.study import DETAILS, Population, StudyResult, vary

STORED = Path(__file__).parents[1] / "stored" / "study-v1"
BANK = '[[banks]]\ngenerator = "random"\nn_items = 20\nn_attributes = 3\n'
DESIGN = "[[designs]]\nmax_items = 4\n"
SMALL = f"replications = 2\n{BANK}[populations]\nexaminees = 10\n{DESIGN}vary.index = ['gdi', 'kl']"
LABELS = ["<script>alert(1)</script>", "=1+1", "007", "$\\bad{$", "_first", '数学, "é"']


@pytest.fixture
def toml(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_text(text, encoding)
        return str(tmp_path / "study.toml")

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_toml_gives_the_study_that_python_does(toml, tmp_path, encoding):
    bank, true_bank = random_bank(20, 3, seed=1), random_bank(20, 3, seed=2)
    cdcat.write_bank(bank, tmp_path / "bank.json")
    cdcat.write_bank(true_bank, tmp_path / "true.json")
    (tmp_path / "prior.csv").write_text("profile,probability\n000,0.25\n111,0.75\n")
    text = f"""
        title = "Étude für Schüler"
        seed = 7
        replications = 2
        {BANK}vary.model = ["dino", ["dina", "acdm"]]
        [[banks]]
        file = "bank.json"
        true_file = "true.json"
        [[populations]]
        examinees = 8
        distribution = "prior.csv"
        [[designs]]
        max_items = 6
        vary.stop = ["none", {{threshold = 0.8}}]
    """
    study = Study.from_toml(toml(text, encoding))
    banks = vary(random_bank, n_items=[20], n_attributes=[3], model=["dino", ["dina", "acdm"]])
    expected = Study(
        banks | {"bank.json": (bank, true_bank)},
        vary(Design(max_items=6), stop=[None, ProfileThreshold(0.8)]),
        Population(8, distribution={"000": 0.25, "111": 0.75}),
        replications=2,
        seed=7,
    )
    found = study.run().summary()
    assert study.title == "Étude für Schüler"
    assert_frame_equal(found, expected.run().summary()[found.columns])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"replicatons = 2\n{BANK}{DESIGN}", "did you mean 'replications'"),
        (f"{BANK}[[design]]\nmax_items = 4", "did you mean 'designs'"),
        (f"{BANK}modle = 'dina'\n{DESIGN}", "did you mean 'model'"),
        (f"[[banks]]\ngenerater = 'random'\n{DESIGN}", "did you mean 'generator'"),
        (f"[[banks]]\ngenerator = 'kaplan'\n{DESIGN}", "did you mean 'kaplan2015'"),
        (
            f"{BANK}{DESIGN}vary.indx = ['gdi']",
            "number 1: unknown key 'indx'; did you mean 'index'",
        ),
        (f"{BANK}{DESIGN}indx = 'none'", "did you mean 'index'"),
        (f"{BANK}{DESIGN}vry.index = ['gdi']", "did you mean 'vary'"),
        (f"{BANK}{DESIGN}stop = {{treshold = 0.9}}", "did you mean 'threshold'"),
        (f"{BANK}{DESIGN}[populations]\nexaminess = 3", "did you mean 'examinees'"),
        (f"{BANK}{DESIGN}seed = 3", "belongs at the top"),
        (f"{BANK}{DESIGN}index = ['gdi', 'kl']", "unknown index"),
        (f"{BANK}{DESIGN}vary.max_items = [5]", "both set and varied"),
        (f"{BANK}{DESIGN}{DESIGN}", "different names"),
        (f"{BANK}quality = 3\n{DESIGN}", "quality must be"),
        (f"[[banks]]\nfile = 'absent.csv'\n{DESIGN}", "absent.csv"),
        (f"[[banks]]\nfile = 3\n{DESIGN}", "path of a file"),
        (f"banks = 3\n{DESIGN}", "must be tables"),
        (BANK, r"at least one [[designs]]"),
        ("seed = ", "not valid TOML"),
    ],
)
def test_a_faulty_file_ends_with_one_message(toml, capsys, text, message):
    assert main(["study", toml(text)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_the_command_works_without_matplotlib(toml, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert main(["study", toml(SMALL), "--out", str(tmp_path / "out"), "--json"]) == 0
    printed, result = json.loads(capsys.readouterr().out), StudyResult.load(tmp_path / "out")
    assert printed["summary"] == result.summary().to_dict("records")
    assert result.record["toml"] == SMALL
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "needs matplotlib" in page
    assert f"{result.summary()['pccr'][1]:.3f} <small>" in page
    assert main(["study", toml(SMALL)]) == 0
    assert "pccr_se" in capsys.readouterr().out


def test_the_command_reports_a_study_in_which_no_profile_is_right(toml, tmp_path, capsys):
    for name, error in (("bank", 0), ("true", 1)):
        bank = cdcat.ItemBank.dina([[1]] * 4, error, error)
        cdcat.write_bank(bank, tmp_path / f"{name}.json")
    path = toml(
        f"replications = 1\n[[banks]]\nfile = 'bank.json'\ntrue_file = 'true.json'\n{DESIGN}"
    )
    assert main(["study", path, "--out", str(tmp_path / "out")]) == 0
    heading, row = capsys.readouterr().out.splitlines()[2:4]
    assert (heading.split()[1], row.split()[2]) == ("pccr", "0.000")
    assert ">pccr<" in (tmp_path / "out" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("has_run_before", [False, True])
@pytest.mark.parametrize("name", ["summary.csv", "exposure_rates.csv"])
def test_no_input_is_replaced(toml, tmp_path, capsys, name, has_run_before):
    if has_run_before:
        Study(random_bank, Design(max_items=1), 2, replications=1).run(tmp_path)
    (tmp_path / name).write_text(
        "item,add,take,guess,slip\nI1,1,0,.1,.1\nI2,0,1,.1,.1\nI3,1,1,.1,.1\nI4,1,0,.1,.1"
    )
    before = (tmp_path / name).read_bytes()
    path = toml(f"replications = 1\n[[banks]]\nfile = '{name}'\nmodel = 'dina'\n{DESIGN}")
    assert main(["study", path, "--out", str(tmp_path)]) == 1
    assert f"{name} is an input" in capsys.readouterr().err
    assert (tmp_path / name).read_bytes() == before


def test_no_other_file_of_the_user_s_is_replaced(toml, tmp_path):
    study, mine = Study.from_toml(toml(SMALL)), tmp_path / "summary.csv"
    mine.write_text("mine")
    for attempt in (study.run, study.run().save):
        with pytest.raises(CdcatError, match="would be overwritten"):
            attempt(tmp_path)
    mine = mine.rename(tmp_path / "report.html")
    assert main(["study", toml(SMALL), "--out", str(tmp_path)]) == 1
    study.run(tmp_path)
    assert mine.read_text() == "mine"


def test_a_second_run_leaves_no_stale_report(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    study = partial(Study, random_bank, Design(max_items=1), 2, replications=1)
    study(title="First").run(tmp_path).write_report(tmp_path / "report.html")
    study(title="Second").run(tmp_path)
    assert "<h1>Second</h1>" in (tmp_path / "report.html").read_text("utf-8")


def test_labels_stay_text_and_come_back_unchanged(tmp_path):
    pytest.importorskip("matplotlib")
    designs = {label: Design(max_items=size) for size, label in enumerate(LABELS, start=1)}
    banks = dict.fromkeys(LABELS[2:4], random_bank(10, 2, seed=1))
    result = Study(banks, designs, 6, replications=2, details=[], title=LABELS[0]).run(tmp_path)
    assert '"=' not in (tmp_path / "summary.csv").read_text("utf-8")
    assert_frame_equal(read_csv(tmp_path / "summary.csv"), result.summary())
    assert StudyResult.load(tmp_path).conditions["design"].tolist() == LABELS * 2
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', page))
    (figure,) = re.findall('base64,(.*?)"', page)
    assert set(LABELS) <= set(ElementTree.fromstring(base64.b64decode(figure)).itertext())


def test_a_result_loads_as_it_was_saved(tmp_path):
    designs = vary(Design(max_items=6), stop=[None, ProfileThreshold(0.8)])
    designs["named"] = Design(max_items=2)
    study = Study(random_bank(10, 2, seed=1), designs, 6, replications=1, details=DETAILS)
    result, loaded = study.run(tmp_path), StudyResult.load(tmp_path)
    assert loaded.record == result.record
    assert_frame_equal(loaded.replications(), result.replications(), check_exact=True)
    for name in DETAILS:
        assert_frame_equal(loaded.detail(name), result.detail(name), check_exact=True)
    Study(study.banks, designs, 6, replications=1, details=[]).run(tmp_path)
    assert not (tmp_path / "usage_by_q.csv").exists()


def test_a_result_of_format_1_opens():
    result = StudyResult.load(STORED)
    assert result.record["seed"] == 3
    assert_frame_equal(result.summary(), read_csv(STORED / "summary.csv"))
    assert result.differences(index="gdi")["pccr"].tolist() == pytest.approx([0.85 - 0.875])
    assert result.replications()["bank_seed"].equals(result.replications()["seed"])
    assert result.select(index="kl").detail("test_lengths")["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": "cdcat-study", "version": 2}', "upgrade cdcat"),
        ('{"format": "cdcat-study", "version": 1}', "damaged"),
        ('{"mine": 1}', "not the result of a cdcat study"),
    ],
)
def test_another_file_is_neither_loaded_nor_overwritten(tmp_path, text, message):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(CdcatError, match=message):
        StudyResult.load(tmp_path)
    with pytest.raises(CdcatError, match=message):
        Study(random_bank, Design(max_items=1), 2, replications=1).run(tmp_path)
    assert (tmp_path / "results.json").read_text() == text


def test_a_study_of_partial_credit_and_options_runs_from_a_file(toml, tmp_path):
    banks = f"{BANK}n_answers = 3\nstep_model = 'acdm'\nvary.model = ['sequential', 'mcdina']\n"
    path = toml(f"replications = 2\n{banks}[populations]\nexaminees = 50\n{DESIGN}")
    result = Study.from_toml(path).run(workers=1, progress=False)
    cells = result.replications()
    assert len(cells) == 4
    for cell in cells.itertuples():
        bank = random_bank(20, 3, cell.model, seed=cell.bank_seed, n_answers=3, step_model="acdm")
        summary = cdcat.simulate(bank, Design(max_items=4), 50, cell.seed).summary()
        assert cell.pccr == summary["pccr"]
    result.write_report(tmp_path / "report.html")
    assert "mcdina" in (tmp_path / "report.html").read_text(encoding="utf-8")
