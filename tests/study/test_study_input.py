"""Odd values and oversized populations meet one message, never a traceback."""

import tracemalloc

import pytest

import cdcat.study  # noqa: F401  (so that loading it does not count as a study's memory)
from cdcat.cli import main

TABLES = {
    "": {"title": "'t'", "seed": "1", "replications": "1", "details": "[]"},
    "[[banks]]": {"generator": "'random'", "n_items": "8", "n_attributes": "2", "name": "'b'"},
    "[[populations]]": {"examinees": "3"},
    "[[designs]]": {"max_items": "2"},
}
MORE_KEYS = {
    "": [],
    "[[banks]]": ["model", "quality", "density", "hierarchy", "vary", "vary.model", "file"],
    "[[populations]]": ["correlation", "mastery", "distribution", "vary.mastery", "weights"],
    "[[designs]]": ["index", "stop", "start", "exposure", "constraints", "vary.stop", "vary.index"],
}
VALUES = [
    *("true", "-1", "0.5", "nan", "inf", "9" * 400, "''", "'none'", '"a\\u0000"', "1979-05-27"),
    *("[]", "[[]]", "[1, 1.0]", "['a', [1]]", "[{}]", "{}", "{a = 1}", "{rule = []}", "[nan]"),
]


@pytest.mark.parametrize(
    ("heading", "key"),
    [(heading, key) for heading, keys in TABLES.items() for key in [*keys, *MORE_KEYS[heading]]],
)
def test_any_value_runs_or_gets_one_message(tmp_path, capsys, heading, key):
    for value in VALUES:
        lines = []
        for name, keys in (TABLES | {heading: TABLES[heading] | {key: value}}).items():
            lines += [name, *(f"{one} = {text}" for one, text in keys.items())]
        (tmp_path / "study.toml").write_text("\n".join(lines))
        status = main(["study", str(tmp_path / "study.toml"), "--json"])
        assert capsys.readouterr().err.count("cdcat: error") == status, value


@pytest.mark.parametrize(
    "population", ["examinees = 3_000_000\ncorrelation = 0.5", "per_profile = 1_000_000", None]
)
def test_too_many_examinees_are_refused_before_they_are_drawn(tmp_path, capsys, population):
    words = ["simulate", "--max-items", "900", "--examinees", "3000000", "--correlation", "0.5"]
    if population:
        words = ["study", str(tmp_path / "study.toml")]
        (tmp_path / "study.toml").write_text(
            f"[banks]\ngenerator = 'kaplan2015'\n[designs]\nmax_items = 900\n"
            f"[populations]\n{population}"
        )
    tracemalloc.start()
    try:
        assert main(words) == 1
        assert tracemalloc.get_traced_memory()[1] < 2**25  # the draw would take 75 MB or more
    finally:
        tracemalloc.stop()
    assert "the limit is 8 GiB" in capsys.readouterr().err
