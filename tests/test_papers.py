"""Both papers' findings, and the command that reproduces them."""

import json
import sys

import pandas as pd
import pytest

import cdcat
from cdcat.cli import main
from cdcat.files import read_csv
from cdcat.papers import _kaplan_published as published
from cdcat.papers import kaplan2015, sun2021

compiled_only = pytest.mark.skipif(
    cdcat.backend() != "compiled", reason="takes minutes on NumPy, which gives the same numbers"
)
KEYS = ["model", "quality", "index"]


def test_the_quoted_figures_are_the_papers(reference):
    def rows(name):
        table = pd.read_csv(reference / "kaplan2015" / f"{name}.csv")
        return {tuple(row[:4]): row[4:] for row in table.to_numpy().tolist()}

    assert rows("table4_accuracy") == {
        (*key, length): [value]
        for key, values in published.ACCURACY.items()
        for length, value in zip(published.LENGTHS, values, strict=True)
    }
    assert rows("tables5to7_length") == {
        (*key, threshold): [low, high, mean, cv / 100]
        for key, columns in published.TEST_LENGTHS.items()
        for threshold, mean, cv, low, high in zip(published.THRESHOLDS, *columns, strict=True)
    }
    assert rows("table8_usage") == {
        (*key, length): [percent / 100 for percent in percents]
        for key, values in published.USAGE.items()
        for length, percents in zip(published.LENGTHS, values, strict=True)
    }


def test_kaplans_table_1():
    table = kaplan2015.gdi_table()
    assert table["ours"].tolist() == pytest.approx(table["published"].tolist(), abs=0.000501)


@compiled_only
def test_kaplans_results_lie_one_item_off(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    size = ["--banks", "2", "--examinees", "600"]
    assert main(["reproduce", "kaplan2015", "--out", str(tmp_path), *size]) == 0
    assert "one item off" in capsys.readouterr().out
    short = read_csv(tmp_path / "table4.csv").query("items == 10")
    assert len(short) == 36
    assert (short["published"] - short["one_fewer"]).abs().mean() < 0.025
    assert (short["ours"] - short["published"]).mean() > 0.025
    lengths = pd.concat(read_csv(tmp_path / f"table{number}.csv") for number in (5, 6, 7))
    assert len(lengths) == 144
    assert 0.8 < (lengths["published_mean"] - lengths["our_mean"]).median() < 1.2
    usage = read_csv(tmp_path / "table8.csv")
    assert (usage["published"] - usage["ours"]).abs().mean() < 0.03
    most_used = read_csv(tmp_path / "figure3.csv").sort_values("share").groupby("model")["q"]
    assert set(most_used.get_group("dina")[-3:]) == {"11100", "00010", "00001"}
    assert set(most_used.get_group("dino")[-4:]) == {"00011", "10000", "01000", "00100"}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(f">Table {number}. " in page for number in (1, 3, 4, 5, 6, 7, 8, 9))
    assert page.count("needs matplotlib") == 4
    assert {path.stem for path in tmp_path.glob("*.csv")} == set(kaplan2015.SECTIONS)


@compiled_only
def test_suns_orderings_hold_on_average_over_banks():
    main_study = sun2021.studies()["main"]
    designs = main_study.designs
    del designs["priced, max_items=25"], designs["priced, max_items=40"]
    assert len(main_study.banks) * len(designs) == 48
    assert {one.max_exposure for name, one in designs.items() if "rp" not in name} == {None}
    summary = cdcat.Study(main_study.banks, designs, 2000, replications=2).run().summary()
    means = summary.pivot(index=sun2021.KEYS, columns="method")
    pccr, chi2 = means["pccr"], means["chi2"]
    # Near DINA's ceiling PWKL leads by less than 4,000 examinees can show, so allow for chance.
    errors = 2 - pccr["pwkl"] - pccr.max(axis=1)
    assert (pccr.max(axis=1) - pccr["pwkl"] <= 3 * (errors / 4000) ** 0.5).all()
    assert (pccr.loc["rrum"].idxmax(axis=1) == "pwkl").all()
    assert pccr.mean().idxmax() == "pwkl"
    assert (pccr.idxmin(axis=1) == "random").all()
    rrum = pccr.loc["rrum"]
    assert ((rrum.rt > rrum.brt) & (rrum.brt > rrum.rp) & (rrum.rp > rrum.sdbs)).all()
    assert ((chi2.pwkl > chi2.rt) & (chi2.rt > chi2.brt)).all()
    for method in ("rp", "sdbs"):
        assert ((chi2.brt > chi2[method]) & (chi2[method] > chi2.random)).all()


@compiled_only
def test_suns_command_writes_every_table(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    size = ["--banks", "1", "--examinees", "30"]
    assert main(["reproduce", "sun2021", "--out", str(tmp_path), "--json", *size]) == 0
    tables = json.loads(capsys.readouterr().out)["tables"]
    assert [len(tables[f"table{number}"]) for number in range(1, 5)] == [28] * 4
    assert set(read_csv(tmp_path / "pilot.csv")["max_items"]) == {10, 15, 20}
    assert (tmp_path / "tradeoff.svg").exists()
    assert {path.stem for path in tmp_path.glob("*.[cs][sv][vg]")} == set(sun2021.SECTIONS)
    usage = pd.DataFrame(tables["table4"]).pivot(index=["model", "max_items"], columns="method")
    n_holding = (usage["chi2", "sdbs"].round(3) > usage["chi2", "rp"].round(3)).sum()
    (claim,) = (
        row for row in tables["findings"] if (row["measure"], row["conditions"]) == ("chi2", "K=6")
    )
    assert (claim["claim"], claim["holds in"]) == ("sdbs > rp", f"{n_holding} of 4")


@pytest.mark.parametrize(
    ("option", "message"), [("--examinees", "at least 6"), ("--banks", "banks")]
)
def test_a_size_of_zero_is_refused(capsys, option, message):
    assert main(["reproduce", "kaplan2015", option, "0"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("paper", ["kaplan2015", "sun2021"])
@pytest.mark.parametrize("name", ["table1.csv", "report.html"])
def test_a_file_of_the_user_s_is_not_replaced(tmp_path, capsys, paper, name):
    (tmp_path / name).write_text("mine")
    size = ["--banks", "1", "--examinees", "6"]
    assert main(["reproduce", paper, "--out", str(tmp_path), *size]) == 1
    assert name in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"
