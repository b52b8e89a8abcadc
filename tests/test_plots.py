"""Each plot draws the numbers of its source on the Axes that it is given."""

import sys
from functools import partial

import numpy as np
import pytest

import cdcat
from cdcat import CdcatError, Design, plots
from cdcat.generate import random_bank
from cdcat.study import DETAILS, vary

Figure = pytest.importorskip("matplotlib.figure").Figure

DESIGN = Design(max_items=12, stop=cdcat.ProfileThreshold(0.95))
BANK = random_bank(30, 3, seed=1)


@pytest.fixture(scope="module")
def result():
    return cdcat.simulate(BANK, DESIGN, 100, seed=1)


@pytest.fixture(scope="module")
def study():
    banks = vary(partial(random_bank, 30, 3), model=["dina", "acdm"])
    designs = vary(DESIGN, index=["gdi", "kl"])
    return cdcat.Study(banks, designs, 40, replications=2, details=DETAILS).run()


@pytest.fixture
def ax():
    return Figure().subplots()


def ticks(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def test_accuracy_by_length(result, ax):
    assert plots.accuracy_by_length(result, ax, measure="accr") is ax
    short = cdcat.simulate(BANK, DESIGN.replace(max_items=3), 100, seed=1)
    assert ax.lines[0].get_xydata()[2] == pytest.approx([3, short.summary()["accr"]])


def test_accuracy_by_profile(result, ax):
    plots.accuracy_by_profile(result, ax)
    assert ticks(ax) == ["000", "100", "010", "001", "110", "101", "011", "111"]
    shares = result.to_frame().groupby("truth")["correct"].mean()[ticks(ax)]
    assert ax.lines[0].get_xydata()[:, 1] == pytest.approx(shares.tolist())


def test_length_distribution(result, ax):
    lengths, shares = plots.length_distribution(result, ax).lines[0].get_xydata().T
    assert shares == pytest.approx([np.mean(result.lengths == length) for length in lengths])
    assert shares.sum() == pytest.approx(1)


def test_exposure_rates(result, ax):
    rates = plots.exposure_rates(result, ax).lines[0].get_xydata()[:, 1]
    assert rates == pytest.approx(sorted(result.responses().notna().mean(), reverse=True))


def test_usage_by_q(result, ax):
    heights = [bar.get_height() for bar in plots.usage_by_q(result, ax).patches]
    places = [round(bar.get_center()[0]) for bar in ax.patches]
    counts = result.item_usage().groupby("q")["count"].sum()[np.array(ticks(ax))[places]]
    assert heights == pytest.approx((counts / counts.sum()).tolist())


def test_usage_by_period(result, ax):
    shares = plots.usage_by_period(result, ax).collections[0].get_array()
    late = result.item_positions[:, 5:10]
    expected = (BANK.q[late[late >= 0]] == [1, 0, 0]).all(axis=1).mean()
    assert shares[1, ticks(ax).index("100")] == pytest.approx(expected)


def test_accuracy_against_overlap(study, ax):
    plots.accuracy_against_overlap(study.select(model="dina"), ax)
    expected = study.summary().query("model == 'dina'")[["overlap", "pccr"]]
    assert np.vstack([line.get_xydata() for line in ax.lines]) == pytest.approx(expected.values)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["gdi", "kl"]


def test_mastery_history(result, ax):
    lines = plots.mastery_history(result, ax, examinee=4).lines
    assert [line.get_xydata()[-1, 1] for line in lines] == pytest.approx(result.mastery[4])
    assert ["mastered" in line.get_label() for line in lines] == list(result.truth[4] == 1)


def test_panels_share_a_scale_and_a_legend(study):
    figure = plots.panels(plots.exposure_rates, study)
    assert [ax.get_title() for ax in figure.axes] == ["dina", "acdm"]
    assert figure.axes[0].get_ylim() == figure.axes[1].get_ylim()
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["gdi", "kl"]


def test_panels_of_results(result):
    (only,) = plots.panels(plots.mastery_history, result, examinee=4).axes
    assert [line.get_xydata()[-1, 1] for line in only.lines] == pytest.approx(result.mastery[4])
    figure = plots.panels(plots.usage_by_period, {"one": result, "other": result})
    assert [ax.get_title() for ax in figure.axes[:2]] == ["one", "other"]


def test_the_report_draws_every_detail(study, tmp_path):
    study.select(model="dina").write_report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == 7


def test_clear_errors(study, result, ax, monkeypatch):
    with pytest.raises(CdcatError, match="select one"):
        plots.usage_by_period(study, ax)
    with pytest.raises(CdcatError, match="a plot needs"):
        plots.exposure_rates([result], ax)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(CdcatError, match="need the package matplotlib"):
        plots.exposure_rates(result)
