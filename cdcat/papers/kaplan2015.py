"""Kaplan, de la Torre and Barrada (2015): PWKL, MPWKL and GDI on three models and four qualities.

The published results lie one item off the stated design, so each comparison is made both ways.
"""

from __future__ import annotations

import time
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cdcat import Design, ItemBank, ProfileThreshold, item_scores, plots
from cdcat._util.options import whole_number
from cdcat.errors import DataError
from cdcat.generate import QUALITIES, kaplan_bank
from cdcat.papers import _kaplan_published as published
from cdcat.papers._kaplan_published import LENGTHS, THRESHOLDS
from cdcat.papers._reproduction import Folder, Reproduction, over_banks, run_all
from cdcat.study import Population, Section, Study, StudyResult, vary

TITLE = "Kaplan, de la Torre and Barrada (2015), reproduced"
MODELS = {"dina": "DINA", "dino": "DINO", "acdm": "A-CDM"}
INDICES = ["pwkl", "mpwkl", "gdi"]
EXTREMES = ["HD-HV", "LD-LV"]
KEYS = ["model", "quality", "index"]
MAX_EXAMINEES = 5 * 10**6  # Tables 3 and 9 run more, and come near the limit on a result's size
LONGEST = 200  # the paper sets no limit, and its longest test has 74 items
SECTIONS = [
    "findings",
    *(f"table{number}" for number in (1, 3, 4, 5, 6, 7, 8, 9)),
    *(f"figure{number}" for number in (1, 2, 3, 4)),
]
SPREAD = "± is the standard deviation between banks; each published figure comes from one bank."


def studies(banks: int = 5, examinees: int = 6000, seed: int = 1) -> dict[str, Study]:
    """Return the paper's studies. `examinees` is shared among its six profiles."""
    if whole_number(examinees, "examinees", 0, MAX_EXAMINEES, DataError) < 6:
        raise DataError(f"examinees must be at least 6, one for each profile, not {examinees}")
    study = partial(Study, replications=whole_number(banks, "banks"), seed=seed)
    per_profile = examinees // 6
    weighted = Population(per_profile=per_profile)
    all_banks = vary(kaplan_bank, model=list(MODELS), quality=list(QUALITIES))
    base = Design(max_items=LONGEST, start="random")
    lengths = [length - shorter for length in LENGTHS for shorter in (1, 0)]
    rules = {threshold: ProfileThreshold(threshold) for threshold in THRESHOLDS}
    equal_items = partial(kaplan_bank, quality=((0.1, 0.1), (0.9, 0.9)))
    return {
        "fixed": study(
            all_banks,
            vary(base, index=INDICES, max_items=lengths),
            weighted,
            details=["accuracy_by_profile", "usage_by_q"],
            title="Fixed length",
        ),
        "variable": study(
            all_banks,
            vary(base, index=INDICES, stop=rules),
            weighted,
            details=["accuracy_by_profile"],
            title="Variable length",
        ),
        "sampling": study(
            kaplan_bank,
            vary(base, max_items=lengths),
            {"weighted": weighted, "simple": 32 * per_profile},
            details=[],
            title="Two ways to sample examinees",
        ),
        "usage": study(
            vary(equal_items, model=list(MODELS)),
            base.replace(max_items=20),
            Population(profiles=["11100"] * per_profile),
            details=["usage_by_q", "usage_by_period"],
            title="Item usage with items of equal quality",
        ),
    }


def reproduce(
    out: Folder = None, *, banks: int = 5, examinees: int = 6000, seed: int = 1, **options: Any
) -> Reproduction:
    """Return Tables 1 and 3 to 9 and Figures 1 to 4, and write them to `out` if it is given.

    The other options are those of `Study.run`.
    """
    results = run_all(studies(banks, examinees, seed), out, SECTIONS, options)
    fixed, variable, usage = results["fixed"], results["variable"], results["usage"]
    accuracy, lengths = _accuracy(fixed), _lengths(variable)
    sections = {
        "findings": Section(
            "The one-item offset",
            "The published figures against ours, averaged over banks: first with tests of the "
            "stated length, then as if the paper had counted one item more than it used.",
            _findings(accuracy, lengths),
            keys=1,
        ),
        "table1": Section(
            "Table 1. The GDI of six DINA items",
            "Low discrimination is 0.2 against 0.8, which gives the published values; the "
            "paper's text says that the two differ by 0.4.",
            gdi_table(),
            "q",
            keys=2,
        ),
        "table3": Section(
            "Table 3. Six weighted profiles against a simple random sample",
            f"DINA, HD-LV and GDI; the paper does not name the index. {SPREAD}",
            _sampling(results["sampling"]),
            "population",
            keys=2,
        ),
        "table4": Section(
            "Table 4. Share of profiles classified correctly",
            f"“One fewer” is our test with 9, 19 or 39 items. {SPREAD}",
            accuracy,
            "index",
            keys=3,
        ),
    }
    for number, (model, name) in enumerate(MODELS.items(), start=5):
        sections[f"table{number}"] = Section(
            f"Table {number}. Test lengths under {name}",
            f"“Plus one” is our mean with one item added. Our minimum and maximum are averaged "
            "over banks and rounded. Our CV is over all examinees; the paper's seems to be within "
            f"profiles, and so is smaller. {SPREAD}",
            lengths[lengths["model"] == model].drop(columns="model"),
            keys=3,
            digits=2,
        )
    sections |= {
        "table8": Section(
            "Table 8. Item usage by the number of attributes that an item needs",
            "Shares of the items given, at the stated test lengths.",
            _usage(fixed),
            "needs",
            keys=4,
            digits=2,
        ),
        "table9": Section(
            "Table 9. Time per test",
            "DINA, HD-LV and 10 items. Ours is processor time on one thread of the machine that "
            "wrote this page; the paper's is in Ox at 2.5 GHz. Ratios are to GDI.",
            _times(examinees, seed),
        ),
        "figure1": _by_profile(
            "Figure 1. Accuracy by profile, with 10 items", fixed.select(max_items=10), "pccr"
        ),
        "figure2": _by_profile(
            "Figure 2. Test length by profile, stopping at 0.65",
            variable.select(stop=0.65),
            "mean_length",
        ),
        "figure3": _by_q("Figure 3. Item usage", usage, "usage_by_q"),
        "figure4": _by_q("Figure 4. Item usage by period", usage, "usage_by_period"),
    }
    reproduction = Reproduction(TITLE, sections, results)
    if out is not None:
        reproduction.save(out)
    return reproduction


def gdi_table() -> pd.DataFrame:
    """Return Table 1, which needs no simulation."""
    q = [list(map(int, vector)) for vector in published.Q_VECTORS]
    rows = []
    for (dominant, discrimination), values in published.GDI.items():
        error = 0.2 if discrimination == "low" else 0.1
        bank = ItemBank.dina(q, guess=error, slip=error)
        posterior = np.where(np.array(bank.profiles) == dominant, 0.965, 0.005)
        scores = item_scores(bank, posterior / posterior.sum(), "gdi")
        cells = zip(published.Q_VECTORS, values, scores, strict=True)
        rows += [(dominant, discrimination, *cell) for cell in cells]
    return pd.DataFrame(rows, columns=["dominant", "discrimination", "q", "published", "ours"])


def _both_ways(
    table: pd.DataFrame, result: StudyResult, keys: list[str], measure: str
) -> pd.DataFrame:
    """Add our accuracy at the stated length, and with one item fewer, to published values."""
    ours = over_banks(result, [*keys, "max_items"], [measure])
    for name, shorter in (("ours", 0), ("one_fewer", 1)):
        named = ours.rename(columns={measure: name, f"{measure}_sd": f"{name}_sd"})
        table = table.merge(named.assign(items=named.pop("max_items") + shorter), "left")
    return table


def _accuracy(fixed: StudyResult) -> pd.DataFrame:
    rows = [
        (*condition, length, value)
        for condition, values in published.ACCURACY.items()
        for length, value in zip(LENGTHS, values, strict=True)
    ]
    table = pd.DataFrame(rows, columns=[*KEYS, "items", "published"])
    return _both_ways(table, fixed, KEYS, "pccr")


def _sampling(result: StudyResult) -> pd.DataFrame:
    parts = []
    for place, measure in enumerate(("accr", "pccr")):
        rows = [
            (measure, length, sample, value)
            for sample, values in published.SAMPLING.items()
            for length, value in zip(LENGTHS, values[place], strict=True)
        ]
        table = pd.DataFrame(rows, columns=["measure", "items", "population", "published"])
        parts.append(_both_ways(table, result, ["population"], measure))
    return pd.concat(parts, ignore_index=True)


def _lengths(variable: StudyResult) -> pd.DataFrame:
    measures = ["mean_length", "cv_length", "min_length", "max_length"]
    ours = over_banks(variable, [*KEYS, "stop"], measures).set_index([*KEYS, "stop"])
    found: Any = ours.to_dict("index")
    rows = []
    for condition, columns in published.TEST_LENGTHS.items():
        for threshold, mean, cv, shortest, longest in zip(THRESHOLDS, *columns, strict=True):
            own = found[*condition, threshold]
            rows.append(
                dict(zip(KEYS, condition, strict=True))
                | {
                    "threshold": threshold,
                    "published_mean": mean,
                    "our_mean": own["mean_length"],
                    "our_mean_sd": own["mean_length_sd"],
                    "plus_one": own["mean_length"] + 1,
                    "published_cv": cv / 100,
                    "our_cv": own["cv_length"],
                    "published_min": shortest,
                    "our_min": round(own["min_length"]),
                    "published_max": longest,
                    "our_max": round(own["max_length"]),
                }
            )
    return pd.DataFrame(rows)


def _findings(accuracy: pd.DataFrame, lengths: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for length, part in accuracy.groupby("items"):
        gaps = [part["published"] - part[name] for name in ("ours", "one_fewer")]
        rows.append([f"accuracy at {length} items: mean", *(gap.mean() for gap in gaps)])
        rows.append(
            [f"accuracy at {length} items: mean absolute", *(gap.abs().mean() for gap in gaps)]
        )
    gaps = [lengths["published_mean"] - lengths[name] for name in ("our_mean", "plus_one")]
    rows.append(["mean length: median", *(gap.median() for gap in gaps)])
    rows.append(["mean length: mean absolute", *(gap.abs().mean() for gap in gaps)])
    return pd.DataFrame(rows, columns=["published minus ours", "as stated", "one item off"])


def _usage(fixed: StudyResult) -> pd.DataFrame:
    rows = [
        (*condition, length, needs, percent / 100)
        for condition, values in published.USAGE.items()
        for length, percents in zip(LENGTHS, values, strict=True)
        for needs, percent in enumerate(percents, start=1)
    ]
    table = pd.DataFrame(rows, columns=[*KEYS, "items", "needs", "published"])
    usage = fixed.detail("usage_by_q")
    usage = usage.assign(items=usage["max_items"], needs=usage["q"].str.count("1"))
    ours = usage.groupby([*KEYS, "items", "needs"])["share"].sum().rename("ours")
    return table.merge(ours.reset_index(), "left")


def _times(examinees: int, seed: int) -> pd.DataFrame:
    bank, n_tests, ours = kaplan_bank(seed=seed), 10 * examinees, []
    for index in INDICES:
        design = Design(index=index, max_items=10, start="random")
        study = Study(bank, design, n_tests, replications=1, seed=seed, details=[])
        start = time.thread_time()
        study.run(workers=1, progress=False)
        ours.append(1e6 * (time.thread_time() - start) / n_tests)
    theirs = pd.Series([published.MILLISECONDS[index] for index in INDICES])
    columns = {
        "index": INDICES,
        "published_microseconds": (1000 * theirs).round().astype(int),
        "our_microseconds": ours,
        "published_ratio": theirs / theirs.iloc[-1],
        "our_ratio": pd.Series(ours) / ours[-1],
    }
    return pd.DataFrame(columns)


def _by_profile(title: str, result: StudyResult, measure: str) -> Section:
    result = result.select(quality=EXTREMES)
    table = result.detail("accuracy_by_profile")[[*KEYS, "profile", measure, f"{measure}_se"]]
    draw = partial(
        plots.panels, plots.accuracy_by_profile, result, ["quality", "model"], measure=measure
    )
    return Section(title, "Means over banks, ± 1.96 standard errors.", table, draw=draw)


def _by_q(title: str, result: StudyResult, detail: str) -> Section:
    table = result.detail(detail).drop(columns=["bank", "population", "design"])
    text = "Profile 11100, GDI and 20 items, with every item's chances at 0.1 and 0.9."
    return Section(
        title,
        text,
        table,
        draw=partial(plots.panels, getattr(plots, detail), result, "model", columns=1),
    )
