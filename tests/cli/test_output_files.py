"""What the commands write: never over an input, and in any code page."""

import io
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import cdcat
from cdcat.cli import main
from cdcat.files import read_csv, write_csv

WRITERS = [
    "calibrate pilot.csv q.csv --starts 0 --mastery",
    "simulate bank.csv --max-items 2 --examinees 5 --out",
    "replay bank.csv pilot.csv --max-items 2 --out",
    "generate new.json --force --q",
]
STUDY = """replications = 1
details = []
banks = {file = "bank.json"}
populations = {examinees = 5}
designs = {name = "加法é", max_items = 2}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    line = "generate bank.json --items 9 --attributes 2 --q q.csv --responses pilot.csv --seed 1"
    assert main(line.split()) == 0
    write_csv(cdcat.read_bank("bank.json").to_frame(), "bank.csv")
    Path("prior.csv").write_text("profile,probability\n00,0.4\n01,0.1\n10,0.1\n11,0.4\n")
    Path("study.toml").write_text(STUDY, "utf-8")


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("alias", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("calibrate pilot.csv q.csv --fixed bank.csv --parameters", "bank.csv"),
        ("calibrate pilot.csv q.csv --fixed bank.json --out", "bank.json"),
        ("calibrate pilot.csv --q q.csv --mastery", "q.csv"),
        ("simulate bank.json --max-items 2 --true-bank bank.csv --out", "bank.csv"),
        ("simulate bank.json --max-items 2 --prior prior.csv --out", "prior.csv"),
        ("replay bank.json pilot.csv --max-items 2 --q q.csv --out", "q.csv"),
    ],
)
def test_no_input_is_replaced_under_any_of_its_names(line, target, alias, capsys):
    if alias:
        alias(target, target := f"other-{target}")
    before = contents()
    assert main([*line.split(), target]) == 1
    assert "would be overwritten" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("line", WRITERS)
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("~nouser/x.csv", "folder does not exist"),
        ("loop.csv", "loop of symbolic links"),
        ("loop.csv/x.csv", "folder does not exist"),
        ("folder.csv", "this is a folder"),
        ("", "not a file name"),
    ],
)
def test_a_path_that_cannot_be_written_is_refused_first(line, target, message, capsys):
    os.symlink("loop.csv", "loop.csv")
    os.mkdir("folder.csv")
    before = contents()
    assert main([*line.split(), target]) == 1
    assert message in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("line", ["study study.toml", "reproduce sun2021 --banks 1 --examinees 2"])
@pytest.mark.parametrize("target", ["loop", "loop/x", "bank.csv", ""])
def test_a_folder_that_cannot_be_made_is_refused_first(line, target, capsys):
    os.symlink("loop", "loop")
    before = contents()
    assert main([*line.split(), "--out", target]) == 1
    assert capsys.readouterr().err.startswith(f"cdcat: error: {target}")
    assert contents() == before


def test_an_unknown_user_s_home_is_a_plain_name_as_in_the_shell():
    assert main(["study", "study.toml", "--out", "~nouser/x"]) == 0
    assert Path("~nouser/x/summary.csv").exists()


@pytest.mark.parametrize(
    "line",
    [
        "check bank.json --no-simulation",
        "calibrate pilot.csv q.csv --starts 0",
        "study study.toml",
        "generate 加法é.json",
        "take bank.json --max-items 1",
    ],
)
def test_labels_outside_the_outputs_code_page_are_spelled_out(line, monkeypatch):
    labels, metadata = ["加法", "é"], {"text": ["?"] * 9, "key": ["1"] * 9}
    bank = cdcat.read_bank("bank.json").replace(attributes=labels, metadata=metadata)
    cdcat.write_bank(bank, "bank.json")
    write_csv(pd.DataFrame(bank.q, pd.Index(bank.items, name="item"), labels), "q.csv")
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n"))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252"))
    assert main(line.split()) == 0
    sys.stdout.flush()
    assert rb"\u52a0\u6cd5" in output.getvalue()
    assert "é".encode("cp1252") in output.getvalue()


def test_the_file_of_diagnoses_shows_who_answered_nothing():
    responses = cdcat.read_responses("pilot.csv")
    responses.iloc[0] = float("nan")
    write_csv(responses, "pilot.csv")
    assert main(["calibrate", "pilot.csv", "q.csv", "--mastery", "people.csv"]) == 0
    table = read_csv("people.csv")
    assert list(table.columns[:5]) == ["examinee", "profile", "probability", "A1", "A2"]
    assert table.filter(like="mastery_").columns.empty
    first = table.loc[0, ["n_answered", "answered_A1", "right_A1", "status_A1", "status_A2"]]
    assert first.tolist() == [0, 0, 0, "not assessed", "not assessed"]
    assert pd.unique(table.n_answered[1:]).tolist() == [9]
