"""What the report of any study shows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cdcat import plots
from cdcat._report.page import Section, write_report
from cdcat._util.disk import FilePath, naming, read_bytes
from cdcat.study._pairs import GROUPS
from cdcat.study._result import StudyResult

MAX_PANELS = 12
MEASURES = {
    "pccr": "the share of whole profiles classified correctly",
    "accr": "the share of single attributes classified correctly",
    "mean_length": "the mean number of items",
    "cut_off": "the share of tests that ended before their stopping rule was met",
    "chi2": "the scaled χ² of the exposure rates, 0 for even use",
    "overlap": "the share of items that two examinees have in common",
    "max_exposure": "the share of examinees who saw the most used item",
    "dead_ends": "how often the exposure cap left no item",
}
RARE = ("cut_off", "dead_ends")  # shown only if they happened
FIGURES: dict[str, tuple[str, Any]] = {
    "accuracy_by_length": ("Accuracy by test length", plots.accuracy_by_length),
    "accuracy_by_profile": ("Accuracy by profile", plots.accuracy_by_profile),
    "test_lengths": ("Test lengths", plots.length_distribution),
    "exposure_rates": ("Exposure rates", plots.exposure_rates),
    "usage_by_q": ("Item usage by q-vector", plots.usage_by_q),
    "usage_by_period": ("Item usage by period", plots.usage_by_period),
}
WIDE = (plots.accuracy_by_profile, plots.usage_by_q, plots.usage_by_period)


def write_study_report(result: StudyResult, path: FilePath) -> None:
    write_report(path, result.record["title"], sections(result), [result])


def is_study_report(path: Path) -> bool:
    """Tell a page that `write_study_report` wrote from any other file."""
    with naming(path):
        page = read_bytes(path) if path.is_file() else b""
    return b'<h2 id="section-1">Summary</h2>' in page and b"<h2>What was run</h2>" in page


def brief(result: StudyResult, table: Any, errors: bool = True) -> Any:
    """Return the columns of a summary, or of differences, that a reader looks at first."""
    summary = result.summary()
    labels = [name for name in GROUPS if name == "design" or summary[name].nunique() > 1]
    shown = [name for name in MEASURES if name not in RARE or summary[name].any()]
    if "baseline" in table:
        labels.append("baseline")
    ends = ("", "_se") if errors else ("",)
    return table[labels + [name + end for name in shown for end in ends]]


def sections(result: StudyResult) -> Iterator[Section]:
    summary, differences = result.summary(), result.differences()
    table = brief(result, summary)
    glossary = "; ".join(
        f"{name.replace('_', ' ')} is {words}" for name, words in MEASURES.items() if name in table
    )
    size = result.record["replications"]
    basis = f"Means over {size:,} replications, ± their Monte Carlo standard errors"
    if size == 1:
        basis = "One replication, which gives no standard errors"
    yield Section("Summary", f"{basis}. Here {glossary}.", table)
    if len(differences):
        yield Section(
            "Paired differences",
            "Each design minus its baseline, on the same banks, examinees and answers.",
            brief(result, differences),
        )
        yield _figure(result, "Accuracy against overlap", plots.accuracy_against_overlap)
    varying = summary.loc[summary["min_length"] < summary["max_length"], "design"].tolist()
    for name in result.details:
        if name == "test_lengths":
            if varying:
                yield _figure(result.select(design=varying), *FIGURES[name])
        elif name in FIGURES:
            by = GROUPS if name == "usage_by_period" else GROUPS[:2]
            yield _figure(result, *FIGURES[name], by)
    if "accuracy_by_attribute" in result.details:
        labels = [name for name in GROUPS if name in table]
        table = result.detail("accuracy_by_attribute")[[*labels, "attribute", "accr", "accr_se"]]
        yield Section("Accuracy by attribute", "", table, "attribute", len(labels))


def _figure(result: StudyResult, title: str, plot: Any, by: list[str] = GROUPS[:2]) -> Section:
    n_panels = len(result.conditions[by].drop_duplicates())
    text = f"The first {MAX_PANELS} of {n_panels:,} panels." if n_panels > MAX_PANELS else ""
    columns = 2 if plot in WIDE else 3
    return Section(title, text, draw=partial(plots.panels, plot, result, by, columns, MAX_PANELS))
