"""Sun, Gao, Xin and Song (2021): exposure control on DINA and RRUM banks, with `priced` added.

Binary restrictive threshold method for item exposure control in cognitive diagnostic computerized
adaptive testing. Frontiers in Psychology, 12, 517155. doi:10.3389/fpsyg.2021.517155

The comparison is with the orderings and ranges in the paper's text.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from cdcat import Design, plots
from cdcat._util.options import whole_number
from cdcat.generate import sun_bank
from cdcat.papers._reproduction import Folder, Reproduction, over_banks, run_all
from cdcat.study import Population, Section, Study, StudyResult, vary

TITLE = "Sun, Gao, Xin and Song (2021), reproduced"
KEYS = ["model", "n_attributes", "max_items"]
EXPOSURE = ["chi2", "overlap", "underused", "overused"]
METHODS: dict[str, dict[str, Any]] = {
    "random": {"index": "random"},
    "pwkl": {"index": "pwkl", "start": "random"},
    "rp": {"index": "pwkl", "exposure": "rp", "max_exposure": 0.2},
    "rt": {"index": "pwkl", "exposure": "rt"},
    "sdbs": {"index": "pwkl", "exposure": "sdbs"},
    "brt": {"index": "pwkl", "exposure": "brt"},
    "priced": {"index": "gdi", "exposure": "priced"},
}
SECTIONS = [
    *("findings", "ranges", "table1", "table2", "table3", "table4"),
    *("pilot", "tradeoff", "exposure"),
]
SPREAD = (
    "± is the standard deviation between banks. RP has a cap of 0.2 and the others have none. "
    "priced is cdcat's own method, with GDI and its default goal, and is not in the paper."
)
ALL = "max_items > 0"
DINA_4, RRUM_4, DINA_6, RRUM_6 = (
    f"model == '{model}' and n_attributes == {size}"
    for size in (4, 6)
    for model in ("dina", "rrum")
)

# A measure, the conditions that the claim covers, and the methods from highest to lowest.
ORDERINGS = [
    ("pccr", ALL, "pwkl >= rt, brt, rp, sdbs"),
    ("pccr", ALL, "pwkl, rt, brt, rp, sdbs > random"),
    ("pccr", "model == 'rrum'", "rt > brt > rp > sdbs"),
    ("pccr", "model == 'dina'", "rt >= brt >= rp >= sdbs"),
    ("accr", "n_attributes == 4", "pwkl >= brt >= rp >= sdbs > random"),
    ("chi2", ALL, "pwkl > rt > brt > rp, sdbs > random"),
    ("overlap", ALL, "pwkl > rt > brt > rp, sdbs > random"),
    ("chi2", "n_attributes == 4 and max_items == 25", "rp > sdbs"),
    ("chi2", "n_attributes == 4 and max_items == 40", "sdbs > rp"),
    ("chi2", "n_attributes == 6", "sdbs > rp"),
    ("underused", "n_attributes == 4", "pwkl >= rt, brt, rp, sdbs"),
    ("overused", "n_attributes == 4", "pwkl >= rt, brt, rp, sdbs"),
    ("underused", ALL, "rt, brt >= rp, sdbs"),
    ("overused", ALL, "rt, brt >= rp, sdbs"),
    ("underused", RRUM_4, "rt > brt"),
    ("underused", f"{DINA_4} and max_items == 25", "rt > brt"),
    ("underused", f"{DINA_4} and max_items == 40", "brt >= rt"),
    ("underused", DINA_6, "sdbs >= rp"),
    ("underused", f"{RRUM_6} and max_items == 25", "rp > sdbs"),
    ("underused", f"{RRUM_6} and max_items == 40", "sdbs >= rp"),
    ("overused", "n_attributes == 6", "sdbs >= rp"),
]

# A measure, the conditions, a method, the methods subtracted from it, and the published range.
RANGES = [
    ("pccr", f"{DINA_4} and max_items == 25", "rt", "rp, sdbs, brt", "0.003 to 0.007"),
    ("pccr", f"{DINA_4} and max_items == 40", "rt", "rp, sdbs, brt", "0"),
    ("pccr", f"{RRUM_4} and max_items == 25", "rt", "rp, sdbs, brt", "0.055 to 0.214"),
    ("pccr", f"{RRUM_4} and max_items == 40", "rt", "rp, sdbs, brt", "0.008 to 0.052"),
    ("pccr", f"{DINA_4} and max_items == 25", "brt", "rp, sdbs", "0.000 to 0.004"),
    ("pccr", f"{RRUM_4} and max_items == 25", "brt", "rp, sdbs", "0.034 to 0.159"),
    ("pccr", f"{RRUM_4} and max_items == 40", "brt", "rp, sdbs", "0.036 to 0.088"),
    ("underused", "n_attributes == 4", "pwkl", "", "above 0.70"),
]
PILOT_RANGES = [
    ("pccr", "n_attributes == 4 and max_items == 15", "rt", "", "above 0.95"),
    ("pccr", "n_attributes == 4 and max_items == 15", "brt", "", "above 0.95"),
    ("pccr", "n_attributes == 6 and max_items == 20", "rt", "", "close to 0.95"),
    ("pccr", "n_attributes == 6 and max_items == 20", "brt", "", "close to 0.95"),
    ("pccr", "n_attributes == 4", "rt", "brt", "0.00 to 0.02"),
    ("pccr", "n_attributes == 6", "rt", "brt", "0.00 to 0.09"),
]


def studies(banks: int = 5, examinees: int = 2000, seed: int = 1) -> dict[str, Study]:
    """Return the paper's main study and its pilot on short DINA tests."""
    population, banks = (
        Population(whole_number(examinees, "examinees")),
        whole_number(banks, "banks"),
    )
    study = partial(Study, populations=population, replications=banks, seed=seed)
    return {
        "main": study(
            vary(sun_bank, model=["dina", "rrum"], n_attributes=[4, 6]),
            _designs([25, 40]),
            details=["exposure_rates"],
            title="Main study",
        ),
        "pilot": study(
            vary(sun_bank, model=["dina"], n_attributes=[4, 6]),
            _designs([10, 15, 20]),
            details=[],
            title="Pilot",
        ),
    }


def reproduce(
    out: Folder = None, *, banks: int = 5, examinees: int = 2000, seed: int = 1, **options: Any
) -> Reproduction:
    """Return Tables 1 to 4, the pilot and the paper's claims, and write them to `out` if given.

    The other options are those of `Study.run`.
    """
    results = run_all(studies(banks, examinees, seed), out, SECTIONS, options)
    main, pilot = results["main"], results["pilot"]
    ranges = [*_ranges(main, RANGES, ""), *_ranges(pilot, PILOT_RANGES, "pilot, ")]
    sections = {
        "findings": Section(
            "The paper's orderings",
            "Each is checked in every condition that it covers, on means over banks rounded to "
            "three decimals. K is the number of attributes. pccr and accr are the shares of "
            "profiles and of attributes classified correctly; underused and overused are the "
            "shares of items seen by under 2% and over 20% of examinees.",
            pd.DataFrame(_orderings(main)),
        ),
        "ranges": Section(
            "The figures in the paper's text",
            "Ours are the lowest and the highest mean over banks among the conditions and methods "
            "named. The paper's two ranges for RRUM at 40 items contradict each other.",
            pd.DataFrame(ranges),
        ),
    }
    kinds = (("Accuracy", ["pccr", "accr"]), ("Item usage", EXPOSURE))
    tables = [(name, measures, size) for name, measures in kinds for size in (4, 6)]
    for number, (name, measures, size) in enumerate(tables, start=1):
        table = over_banks(
            main.select(n_attributes=size), ["model", "max_items", "method"], measures
        )
        title = f"Table {number}. {name} with {size} attributes"
        sections[f"table{number}"] = Section(title, SPREAD, table, "max_items", keys=2)
    table = over_banks(pilot, ["n_attributes", "max_items", "method"], ["pccr", "overlap"])
    sections["pilot"] = Section("Pilot. Short DINA tests", SPREAD, table, "max_items", keys=2)
    short = main.select(max_items=25)
    for name, title, plot in (
        ("tradeoff", "Accuracy against overlap", plots.accuracy_against_overlap),
        ("exposure", "Exposure rates", plots.exposure_rates),
    ):
        sections[name] = Section(title, "25 items.", draw=partial(plots.panels, plot, short))
    reproduction = Reproduction(TITLE, sections, results)
    if out is not None:
        reproduction.save(out)
    return reproduction


def _designs(lengths: list[int]) -> Mapping[str, Design]:
    def design(method: str, max_items: int) -> Design:
        return Design(max_items=max_items, **METHODS[method])

    return vary(design, method=list(METHODS), max_items=lengths)


def _means(result: StudyResult, measure: str, where: str) -> pd.DataFrame:
    """Return the conditions that `where` keeps, by methods."""
    return result.summary().query(where).pivot(index=KEYS, columns="method", values=measure)


def _orderings(result: StudyResult) -> Iterator[dict[str, str]]:
    for measure, where, claim in ORDERINGS:
        means = _means(result, measure, where).round(3)
        words = claim.replace(", ", ",").split()
        holds = pd.Series(True, means.index)
        for higher, sign, lower in zip(words[:-2:2], words[1::2], words[2::2], strict=True):
            gap = means[higher.split(",")].min(axis=1) - means[lower.split(",")].max(axis=1)
            holds &= gap > 0 if sign == ">" else gap >= 0
        yield {
            "measure": measure,
            "claim": claim,
            "conditions": _named(means.index),
            "holds in": f"{holds.sum()} of {len(holds)}",
            "fails in": "; ".join(
                _named(means.index[[place]]) for place, held in enumerate(holds) if not held
            ),
        }


def _ranges(result: StudyResult, claims: list[Any], prefix: str) -> Iterator[dict[str, Any]]:
    for measure, where, method, others, published in claims:
        means = _means(result, measure, where)
        values = means[[method]].to_numpy() - (
            means[others.split(", ")].to_numpy() if others else 0
        )
        yield {
            "measure": measure,
            "of": f"{method} minus {others}" if others else method,
            "conditions": prefix + _named(means.index),
            "published": published,
            "our_lowest": values.min(),
            "our_highest": values.max(),
        }


def _named(conditions: pd.Index[Any]) -> str:
    """Name what the conditions have in common."""
    levels = [set(conditions.get_level_values(key)) for key in KEYS]
    forms = zip(("{}", "K={}", "{} items"), levels, strict=True)
    return ", ".join(form.format(*found) for form, found in forms if len(found) == 1) or "all"
