"""Plots of simulations and studies. Each draws on `ax`, or on a new figure, and returns the Axes.

A `source` is a `Result`, a mapping from label to `Result`, or a `StudyResult`. Each result, or
each of the study's conditions, is one series. Bands and bars span 1.96 standard errors each way.
"""

from __future__ import annotations

import itertools
import math
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cdcat._run.results import Result
from cdcat._util.options import one_of, require_callable, unique_labels, whole_number
from cdcat.errors import CdcatError, DataError
from cdcat.study._details import DETAILS, PERIOD, Average
from cdcat.study._labels import describe
from cdcat.study._pairs import GROUPS
from cdcat.study._result import StudyResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Source = Result | Mapping[str, Result] | StudyResult

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINES = ("-", "--", ":", "-.")
MARKERS = "os^DvPX<>*h"
MAX_TICKS = 32
Z_95 = 1.96
TITLES = {
    "pccr": "Profiles correct",
    "accr": "Attributes correct",
    "mean_length": "Mean test length",
}


def accuracy_by_length(source: Source, ax: Axes | None = None, measure: str = "pccr") -> Axes:
    """Plot "pccr" or "accr" had every test been cut after 1, 2, ... items."""
    measure = one_of(measure, "measure", DETAILS["accuracy_by_length"].measures)
    series, ax = _series(source, "accuracy_by_length"), _axes(ax)
    for style, table in _styled(series):
        _line(ax, table["length"], table, measure, style | {"marker": ""})
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    return _finished(ax, "Items given", TITLES[measure], series)


def accuracy_by_profile(source: Source, ax: Axes | None = None, measure: str = "pccr") -> Axes:
    """Plot "pccr", "accr" or "mean_length" for each true profile, fewest attributes first."""
    measure = one_of(measure, "measure", DETAILS["accuracy_by_profile"].measures)
    series, ax = _series(source, "accuracy_by_profile"), _axes(ax)
    places = _pattern_axis(ax, series, "profile")
    for style, table in _styled(series):
        table = table.assign(place=table["profile"].map(places)).sort_values("place")
        _line(ax, table["place"], table, measure, style)
    return _finished(ax, "True profile", TITLES[measure], series)


def length_distribution(source: Source, ax: Axes | None = None) -> Axes:
    """Plot the share of tests of each length."""
    series, ax = _series(source, "test_lengths"), _axes(ax)
    for style, table in _styled(series):
        lengths, shares = np.r_[table["length"], len(table) + 1], np.r_[table["share"], 0]
        first = max(int(np.flatnonzero(shares)[0]) - 1, 0)
        ax.plot(lengths[first:], shares[first:], drawstyle="steps-mid", **style | {"marker": ""})
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_ylim(bottom=0)
    return _finished(ax, "Test length", "Share of tests", series)


def exposure_rates(source: Source, ax: Axes | None = None) -> Axes:
    """Plot the share of examinees who saw each item, from the most used item to the least."""
    series, ax = _series(source, "exposure_rates"), _axes(ax)
    for style, table in _styled(series):
        ax.plot(table["rank"], table["rate"], **style | {"marker": ""})
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params("x", which="minor", labelbottom=False)
    ax.set_ylim(bottom=0)
    return _finished(ax, "Items, most used first", "Exposure rate", series)


def usage_by_q(source: Source, ax: Axes | None = None) -> Axes:
    """Plot each q-vector's share of the items given."""
    series, ax = _series(source, "usage_by_q"), _axes(ax)
    places, width = _pattern_axis(ax, series, "q"), 0.8 / len(series)
    for number, (style, table) in enumerate(_styled(series)):
        lefts = table["q"].map(places) - 0.4 + number * width
        hatch = ("", "///", "...", "xxx")[LINES.index(style["linestyle"])]
        look = {"facecolor": style["color"], "label": style["label"], "hatch": hatch}
        ax.bar(lefts, table["share"], width, align="edge", **look)
    return _finished(ax, "q-vector", "Share of items given", series)


def usage_by_period(source: Source, ax: Axes | None = None) -> Axes:
    """Plot each q-vector's share in each period of five items, for one result or condition."""
    series = _series(source, "usage_by_period")
    if len(series) > 1:
        raise DataError(f"usage_by_period shows one condition, not {len(series)}: select one")
    (table,), ax = series.values(), _axes(ax)
    places = _pattern_axis(ax, series, "q")
    shares = np.zeros((table["period"].max(), len(places)))
    shares[table["period"] - 1, table["q"].map(places)] = table["share"]
    edges = np.arange(len(places) + 1) - 0.5, np.arange(len(shares) + 1) - 0.5
    mesh = ax.pcolormesh(*edges, shares, cmap="Blues", vmin=0)
    periods = range(0, len(shares), math.ceil(len(shares) / 10))
    ax.set_yticks(periods, [f"{PERIOD * one + 1}–{PERIOD * (one + 1)}" for one in periods])
    ax.set_ylim(len(shares) - 0.5, -0.5)
    ax.figure.colorbar(mesh, ax=ax, label="Share of items given")
    ax.set(xlabel="q-vector", ylabel="Items")
    return ax


def accuracy_against_overlap(source: Source, ax: Axes | None = None) -> Axes:
    """Plot each design's accuracy against its test overlap. The top left corner is best."""
    series, ax = _series(source, "summary"), _axes(ax)
    for style, table in _styled(series):
        if "pccr" not in table:
            raise DataError("accuracy needs the true profiles: pass truth= to replay")
        point, look = (table["overlap"], table["pccr"]), {"linestyle": "", "markersize": 7}
        if "pccr_se" in table:
            errors = Z_95 * table["pccr_se"], Z_95 * table["overlap_se"]
            bars = {"fmt": "none", "ecolor": style["color"], "elinewidth": 1, "label": "_bars"}
            ax.errorbar(*point, *errors, **bars)
        ax.plot(*point, **style | look)
    ax.set_xlim(left=0)
    return _finished(ax, "Test overlap", TITLES["pccr"], series)


def mastery_history(result: Result, ax: Axes | None = None, examinee: int = 0) -> Axes:
    """Plot the mastery probabilities of the examinee in this row as their test goes on."""
    if not isinstance(result, Result):
        raise DataError(f"mastery_history needs a Result, not {type(result).__name__}")
    history, ax = result.mastery_history(examinee), _axes(ax)
    series = {}
    for place, (name, values) in enumerate(history.items()):
        mastered = result.truth is not None and result.truth[examinee, place]
        series[f"{name} (mastered)" if mastered else str(name)] = values
    for style, values in _styled(series):
        ax.plot(history.index, values, **style)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_ylim(-0.03, 1.03)
    return _finished(ax, "Items given", "Probability of mastery", series)


def panels(
    plot: Callable[..., Axes],
    result: Source,
    by: Sequence[str] = ("bank", "population"),
    columns: int = 3,
    most: int | None = None,
    **options: Any,
) -> Figure:
    """Return a plot for each value of a study's columns `by`, or for each `Result`, up to `most`.

    Each row has one scale.
    """
    require_callable(plot, "plot", "source", "ax", **options)
    columns = whole_number(columns, "columns")
    most = None if most is None else whole_number(most, "most", 1, sys.maxsize)
    sources = _split(result, by) if isinstance(result, StudyResult) else _results(result).items()
    chosen = list(itertools.islice(sources, most))
    columns = 2 if len(chosen) == 4 and columns == 3 else min(columns, len(chosen))
    rows = math.ceil(len(chosen) / columns)
    figure = _matplotlib("figure").Figure(layout="constrained")
    figure.get_layout_engine().set(h_pad=0.08, w_pad=0.08)
    entries: dict[str, Any] = {}
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(chosen))]
    for ax, (title, source) in zip(axes, chosen, strict=True):
        plot(source, ax, **options)
        ax.set_title(textwrap.fill(title, 45), fontsize="medium", parse_math=False)
        if legend := ax.get_legend():
            texts = (text.get_text() for text in legend.get_texts())
            entries |= dict(zip(texts, legend.legend_handles, strict=True))
            legend.remove()
    _share_scales(axes, columns)
    width, height = min(4 + 3.5 * columns, 12.6), 4.0 if len(axes) == 1 else 3.2 * rows
    if entries:
        n_columns = max(1, min(len(entries), int(width / (0.7 + 0.08 * max(map(len, entries))))))
        _legend(figure, entries, loc="outside lower center", ncols=n_columns)
        height += 0.25 * math.ceil(len(entries) / n_columns)
    figure.set_size_inches(width, height)
    return figure


def _split(result: StudyResult, by: Any) -> Iterator[tuple[str, StudyResult]]:
    """Yield a title and the study's part for each value of the columns `by`."""
    known = result.conditions.columns.tolist()
    listed = by if np.iterable(by) and not isinstance(by, str) else [by]
    by = list(dict.fromkeys(one_of(name, "column", known) for name in listed))
    levels = result.conditions[by].dropna().drop_duplicates()
    if levels.empty:
        raise DataError("by must name one column or more, in which some condition has values")
    levels = levels.sort_values(by, key=lambda column: column.factorize()[0])
    titled = [name for name in by if levels[name].nunique() > 1]
    records: list[Any] = levels.to_dict("records")
    for level in records:
        yield ", ".join(str(level[name]) for name in titled), result.select(**level)


def _share_scales(axes: list[Axes], columns: int) -> None:
    """Let panels be compared by eye."""
    for start in range(0, len(axes), columns):
        row = axes[start : start + columns]
        bounds = [ax.get_ybound() for ax in row]
        for ax in row:
            ax.set_ybound(float(np.min(bounds)), float(np.max(bounds)))
    coloured = [part for ax in axes for part in ax.collections if part.colorbar]
    for part in coloured:
        part.set_clim(0, max(one.get_clim()[1] for one in coloured))


def _matplotlib(module: str) -> Any:
    try:
        return import_module(f"matplotlib.{module}")
    except ImportError:
        raise CdcatError("plots need the package matplotlib: install it") from None


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        return _matplotlib("pyplot").subplots(layout="constrained")[1]
    if not isinstance(ax, _matplotlib("axes").Axes):
        raise DataError(f"ax must be a matplotlib Axes, not {type(ax).__name__}")
    return ax


def _results(source: Any) -> dict[str, Result]:
    results = {describe(source.design): source} if isinstance(source, Result) else source
    if not (isinstance(results, Mapping) and {*map(type, results.values())} == {Result}):
        raise DataError("a plot needs a Result, a mapping from label to Result, or a StudyResult")
    if not all(result.lengths.any() for result in results.values()):
        raise DataError("there is nothing to plot, since no test gave an item")
    return dict(
        zip(unique_labels(list(results), "results", DataError), results.values(), strict=True)
    )


def _series(source: Source, name: str) -> dict[str, pd.DataFrame]:
    """Return the summary or a detail of each series, by label."""
    if isinstance(source, StudyResult):
        table = source.summary() if name == "summary" else source.detail(name)
        telling = [group for group in GROUPS if table[group].nunique() > 1] or ["design"]
        parts = table.groupby(telling, sort=False)
        return {"; ".join(map(str, labels)): part for labels, part in parts}
    return {
        label: pd.DataFrame(
            [result.summary()]
            if name == "summary"
            else Average(DETAILS[name]).add(DETAILS[name].measure(result, False)).columns()
        )
        for label, result in _results(source).items()
    }


def _styled(series: Mapping[str, Any]) -> Iterator[tuple[Any, Any]]:
    for place, (label, table) in enumerate(series.items()):
        turn, colour = divmod(place, len(COLOURS))
        style = {
            "color": COLOURS[colour],
            "linestyle": LINES[turn % len(LINES)],
            "marker": MARKERS[place % len(MARKERS)],
            "markersize": 4,
            "label": label,
        }
        yield style, table


def _line(ax: Axes, x: Any, table: pd.DataFrame, measure: str, style: dict[str, Any]) -> None:
    means, margins = table[measure], Z_95 * table[f"{measure}_se"]
    ax.plot(x, means, **style)
    highs = means + margins if measure == "mean_length" else (means + margins).clip(upper=1)
    ax.fill_between(x, means - margins, highs, color=style["color"], alpha=0.15, linewidth=0)


def _pattern_axis(ax: Axes, series: Mapping[str, pd.DataFrame], column: str) -> dict[str, int]:
    """Put profiles or q-vectors along the x axis, and return their places."""
    found = {pattern for table in series.values() for pattern in table[column]}
    patterns = sorted(found, key=lambda pattern: (pattern.count("1"), -int(pattern, 2)))
    step, is_crowded = math.ceil(len(patterns) / MAX_TICKS), len("".join(patterns)) > 32
    ax.set_xticks(range(0, len(patterns), step), patterns[::step])
    ax.tick_params("x", labelrotation=90 * is_crowded, labelsize=7 if is_crowded else "small")
    ax.set_xlim(-0.6, len(patterns) - 0.4)
    return {pattern: place for place, pattern in enumerate(patterns)}


def _finished(ax: Axes, across: str, up: str, series: Mapping[str, Any]) -> Axes:
    ax.set(xlabel=across, ylabel=up, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color="0.9")
    # Left to itself, matplotlib would drop a label that starts with an underscore.
    artists: list[Any] = [*ax.lines, *ax.containers]
    drawn = {str(artist.get_label()): artist for artist in artists}
    shown = {label: one for label, one in drawn.items() if label in series or label[:1] != "_"}
    _legend(ax, shown, fontsize="small")
    return ax


def _legend(owner: Any, entries: Mapping[str, Any], **options: Any) -> None:
    legend = owner.legend(
        list(entries.values()), ["label"] * len(entries), frameon=False, **options
    )
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)
