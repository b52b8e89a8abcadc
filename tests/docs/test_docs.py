"""Run the code in the README and the manual, each page from the top in an empty folder."""

import re
import shlex
from functools import reduce
from pathlib import Path

import pytest
from api_reference import reference_names

import cdcat
from cdcat.cli import main

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_the_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text, names = page.read_text(encoding="utf-8"), {"__name__": "docs"}
    for language, title, body in BLOCK.findall(text):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(compile(body, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ cdcat (.*)", body.replace("\\\n", ""), re.MULTILINE):
                assert main(shlex.split(line, comments=True)) == 0, line
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), target


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in cdcat.__all__ if name not in reference] == []
    assert all(hasattr(cdcat, name) for name in cdcat.__all__)


def test_every_name_in_the_reference_exists():
    names = set(reference_names())
    assert names > {"ItemBank.concat", "Design.to_dict", "study.vary", "papers.sun2021"}
    for name in names:
        reduce(getattr, name.split("."), cdcat)


def test_the_readme_s_first_command_runs(capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command = next(body for language, _, body in BLOCK.findall(readme) if language == "sh")
    program, *arguments = shlex.split(command.rpartition("&&")[2])
    assert (program, main(arguments)) == (".venv/bin/cdcat", 0)
    heading, *_, pwkl, mpwkl, gdi = capsys.readouterr().out.splitlines()
    assert ("compiled" if cdcat.backend() == "compiled" else "running on NumPy") in heading
    accuracy = {row.split()[0]: float(row.split()[1]) for row in (pwkl, mpwkl, gdi)}
    assert accuracy["pwkl"] < min(accuracy["mpwkl"], accuracy["gdi"])  # as Kaplan et al. found
