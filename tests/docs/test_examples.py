"""The scripts in examples/ run, and print what they promise."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
PILOT = ["--replications", "2", "--attributes", "3", "--items", "30", "--pilots", "200"]


@pytest.mark.filterwarnings("ignore:the bank cannot separate")
@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        ("compare_methods", [], "priced"),
        ("new_index", [], "expected_confidence"),
        ("small_bank", [], "no one-attribute items"),
        ("mixed_models", [], "mixed"),
        ("miscalibrated_items", [], "mean_length"),
        ("priced_comparison", [], "closest rival"),
        ("without_a_pilot", ["--banks", "2", "--examinees", "20"], "GDI, flat"),
        ("extra_answers", ["--examinees", "50"], "items for equal accuracy"),
        ("extra_answers", ["--indices", "--examinees", "20"], "gdi minus mi"),
        ("pilot_size", PILOT, "true bank"),
    ],
)
def test_example(script, arguments, expected, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [script, *arguments])
    runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert expected in printed
    assert "NaN" not in printed
