"""Every row has the label of what was run, and is compared with its like."""

import dataclasses
import operator
import re
import sys
from copy import copy
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cdcat import AttributeThreshold, CdcatError, Design, ProfileThreshold, Study, simulate
from cdcat.constraints import AttributeMinimum, Enemies
from cdcat.generate import random_bank, sun_bank
from cdcat.indices import Balanced, Staged
from cdcat.study import Population, vary

BANK = random_bank(30, 3, seed=1)
DESIGN = Design(max_items=4)
OWN = Design(max_items=4, index="kl", start="random")
INDICES = ["gdi", "pwkl"]


def run(designs, banks=BANK, populations=20):
    return Study(banks, designs, populations, replications=2, details=[]).run(progress=False)


def pairs(table):
    return dict(zip(table["design"], table["baseline"], strict=True))


def short_and_long():
    return vary(DESIGN, index=INDICES, max_items=[5]), vary(DESIGN, index=INDICES, max_items=[20])


@pytest.mark.parametrize(
    "grids",
    [short_and_long(), [vary(Design(max_items=length), index=INDICES) for length in (5, 20)]],
    ids=["varied", "in the base"],
)
def test_joined_grids_keep_every_design(grids):
    summary = run(grids[0] | grids[1]).summary()
    assert summary["design"].tolist() == [
        f"{index}, max_items={length}" for length in (5, 20) for index in INDICES
    ]
    assert summary["max_items"].tolist() == summary["mean_length"].tolist() == [5, 5, 20, 20]


@given(
    st.lists(
        st.tuples(
            st.integers(1, 3),
            st.lists(st.sampled_from(["gdi", "kl", "mi"]), min_size=1, unique=True),
            st.lists(st.integers(1, 3), max_size=2, unique=True),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_any_join_loses_no_design_and_mislabels_none(parts):
    joined, wanted = {}, set()
    for base, indices, lengths in parts:
        options = {"max_items": lengths} if lengths else {}
        joined = joined | vary(Design(max_items=base), index=indices, **options)
        wanted |= {(index, length) for index in indices for length in lengths or [base]}
    assert {(design.index, design.max_items) for design in joined.values()} == wanted
    for row in run(joined, populations=2).summary().to_dict("records"):
        assert row["index"] == joined[row["design"]].index
        assert row.get("max_items", row["mean_length"]) == row["mean_length"]


def test_joined_generators_and_populations_are_all_kept():
    banks = vary(partial(random_bank, 20, 3), model=["dina"]) | vary(sun_bank, model=["dina"])
    people = vary(Population(5), correlation=[0, 0.5]) | vary(Population(9), correlation=[0, 0.5])
    summary = run(DESIGN, banks, people).summary()
    assert summary["generator"].unique().tolist() == ["random_bank, 20, 3", "sun_bank"]
    assert summary["examinees"].tolist() == summary["n_examinees"].tolist() == [5, 5, 9, 9] * 2


def test_a_design_put_under_a_label_does_not_inherit_its_options():
    grid = vary(DESIGN, index=INDICES)
    grid["pwkl"] = DESIGN.replace(index="kl")
    assert run(grid).conditions["index"].tolist() == ["gdi", "kl"]


@pytest.mark.parametrize("kinds", [(dict, copy), (copy, dict), (copy, copy)])
def test_a_plain_mapping_joins_as_a_grid_does(kinds):
    def joined(*grids):
        return operator.or_(*(kind(grid) for kind, grid in zip(kinds, grids, strict=True)))

    grid = vary(DESIGN, index=INDICES)
    both = joined(grid, vary(Design(max_items=3), index=["gdi"]))
    assert list(both) == ["gdi, max_items=4", "pwkl", "gdi, max_items=3"]
    assert [design.max_items for design in both.values()] == [4, 4, 3]
    assert joined(grid, grid) == grid
    assert joined(both, both) == both
    five, six = (vary(DESIGN, max_items={"short": length}) for length in (5, 6))
    assert joined(five, five) == five
    assert run(joined(five, five)).conditions["max_items"].tolist() == ["short"]
    assert list(joined(five, six)) == ["short, max_items=5", "short, max_items=6"]
    with pytest.raises(CdcatError, match="different names"):
        joined(*(vary(lambda size, n=n: random_bank(n, 3), size=[1]) for n in (20, 30)))


def test_a_label_that_stands_for_two_values_gives_way_to_them():
    five, six = (vary(DESIGN, index=INDICES, max_items={"short": length}) for length in (5, 6))
    gaps = run(five | six).differences(index="gdi")
    assert gaps[["max_items", "mean_length"]].to_numpy().tolist() == [[5, 0], [6, 0]]


def test_a_study_keeps_the_labels_of_a_grid_that_lost_a_design():
    grid = operator.or_(*short_and_long())
    del grid["pwkl, max_items=20"]
    assert run(grid).conditions["design"].tolist() == list(grid)


def test_designs_that_no_words_tell_apart_are_refused():
    one, other = (lambda bank, _: bank.q[:, 0]), (lambda bank, _: bank.q[:, 1])
    with pytest.raises(CdcatError, match="different names"):
        vary(DESIGN, index=[one]) | vary(DESIGN, index=[other])


def test_a_filtered_grid_keeps_the_options_that_its_labels_spell():
    grid = vary(DESIGN, index=INDICES, max_items=[2, 3])
    kept = {label: design for label, design in grid.items() if label != "gdi, max_items=2"}
    table = run(kept).conditions[["index", "max_items"]]
    assert table.to_numpy().tolist() == [["gdi", 3], ["pwkl", 2], ["pwkl", 3]]


def test_a_list_of_designs_gets_the_options_in_which_they_differ():
    result = run([DESIGN, DESIGN.replace(exposure="rt")])
    assert result.conditions.iloc[:, 3:].to_dict("list") == {"exposure": ["none", "rt"]}


def test_labels_name_the_rule(tmp_path):
    labels = ["ProfileThreshold(threshold=0.8)", "AttributeThreshold(threshold=0.8)"]
    assert list(vary(DESIGN, stop=[ProfileThreshold(0.8), AttributeThreshold(0.8)])) == labels
    constraints = vary(DESIGN, constraints=[[AttributeMinimum(1)], [Enemies(["a", "b"])]])
    assert list(constraints) == ["[AttributeMinimum(count=1)]", "[Enemies(items=[a, b])]"]
    (tmp_path / "study.toml").write_text(
        "[[banks]]\ngenerator = 'random'\n[[designs]]\nmax_items = 4\n"
        "vary.stop = [{threshold = 0.8}, {rule = 'attribute', threshold = 0.8}]"
    )
    assert list(Study.from_toml(tmp_path / "study.toml").designs) == labels


def test_labels_show_a_mapping_as_one():
    parts = [Staged({0: "mi", 3: "kl"}), Balanced(minimum={"A1": 2})]
    assert list(vary(DESIGN, index=parts)) == [
        "staged stages={0: mi, 3: kl}",
        "balanced minimum={A1: 2}",
    ]


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes, _cache=object())

    def __call__(self, bank, posterior):
        return bank.success @ posterior


class Slotted:
    __slots__ = ("size", "unset")

    def __init__(self, size):
        self.size = size


@dataclasses.dataclass
class Fields:
    size: int = 1
    _cache: object = None


@pytest.mark.parametrize(
    ("part", "label"),
    [
        (Plain(), "Plain"),
        (Plain(size=2, mode="fast"), "Plain(size=2, mode=fast)"),
        (Plain(stages={0: "mi", 5: Fields()}), "Plain(stages={0: mi, 5: Fields(size=1)})"),
        (
            Plain(inner=Slotted({3, 1}), token=object()),
            "Plain(inner=Slotted(size={1, 3}), token=object)",
        ),
        (Plain(weights=np.arange(2.0)).__call__, "Plain(weights=[0.0, 1.0]).__call__"),
    ],
)
def test_an_object_is_named_by_its_class_and_public_attributes(part, label):
    assert list(vary(DESIGN, index=[part])) == [label]
    assert run(DESIGN.replace(index=part)).conditions["design"].item() == f"{label}, max_items=4"


def test_large_and_circular_objects_get_short_and_distinct_labels():
    parts = [Plain(weights=np.arange(1000) + shift) for shift in (0, 1)]
    for part in parts:
        part.owner = part
    labels = list(vary(DESIGN, index=parts))
    assert len(labels) == 2
    assert max(map(len, labels)) < 400


@pytest.mark.parametrize(
    "designs",
    [
        vary(DESIGN, index=INDICES, max_items=[5, 20]),
        vary(DESIGN, max_items=[5, 20], index=INDICES),
        short_and_long()[0] | short_and_long()[1],
        [Design(index=index, max_items=length) for index in INDICES for length in (5, 20)],
        {f"{i}-{m}": Design(index=i, max_items=m) for m in (5, 20) for i in INDICES},
    ],
)
def test_differences_hold_the_other_options_equal(designs):
    result = run(designs, vary(partial(random_bank, 30, 3), model=["dina", "acdm"]))
    assert result.differences()["mean_length"].tolist() == [0] * 4
    means = result.summary().set_index(["index", "model", "max_items"])["accr"]
    for gaps in (result.differences(), result.differences(index="gdi")):
        found = gaps.set_index(["model", "max_items"])["accr"].to_dict()
        assert found == pytest.approx((means["pwkl"] - means["gdi"]).to_dict())
    assert result.differences(max_items=20)["mean_length"].tolist() == [-15] * 4
    assert len(result.differences(index="gdi", max_items=5)) == 6
    by_bank = result.differences(model="acdm")
    assert set(by_bank["baseline"]) == {"acdm"}
    found = by_bank.set_index(["index", "max_items"])["accr"].to_dict()
    assert found == pytest.approx((means[:, "dina"] - means[:, "acdm"]).to_dict())


@pytest.mark.parametrize(
    "designs",
    [
        vary(lambda n, rule: Design(max_items=n, index=rule), n=[3, 6], rule=INDICES),
        {
            f"{index}-{length}": Design(max_items=length, index=index, start=start)
            for length in (3, 6)
            for index, start in [("gdi", None), ("pwkl", "random")]
        },
    ],
    ids=["length under another name", "two options at once"],
)
def test_by_default_designs_of_one_length_are_compared(designs):
    assert run(designs).differences()["mean_length"].tolist() == [0, 0]


def test_a_baseline_with_nothing_to_compare_is_refused():
    result = run(vary(DESIGN, index=INDICES, max_items=[5]))
    with pytest.raises(CdcatError, match=r"nothing to compare.*max_items"):
        result.differences(max_items=5)


def test_by_default_every_design_is_compared_with_its_nearest():
    designs = vary(DESIGN, index=INDICES) | vary(DESIGN, exposure=["rt"]) | {"own": OWN}
    result = run(designs)
    assert pairs(result.differences()) == {"pwkl": "gdi", "rt": "gdi", "own": "gdi"}
    assert pairs(result.differences(index="gdi")) == {"pwkl": "gdi"}
    assert pairs(result.differences(exposure=None)) == {"rt": "gdi"}
    assert pairs(result.differences("rt")) == {"gdi": "rt", "pwkl": "rt", "own": "rt"}


def test_the_report_names_each_baseline(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    run(vary(DESIGN, index=INDICES, max_items=[5, 10])).write_report(tmp_path / "report.html")
    table = (tmp_path / "report.html").read_text("utf-8").split("<tbody>")[2]
    assert re.findall('<td class="text">(.*?)<', table) == [
        f"{index}, max_items={length}" for length in (5, 10) for index in ("pwkl", "gdi")
    ]


def test_examinees_who_sit_together_are_a_factor(tmp_path):
    capped, rows = DESIGN.replace(max_exposure=0.3), []
    people = vary(Population(40), at_once=[1, 20])
    for size, cell in run(capped, populations=people).replications().groupby("at_once"):
        rows.append(cell["overlap"].tolist())
        direct = [simulate(BANK, capped, 40, seed, at_once=size) for seed in cell["seed"]]
        assert rows[-1] == [result.summary()["overlap"] for result in direct]
    assert rows[0] != rows[1]

    (tmp_path / "study.toml").write_text(
        "[[banks]]\ngenerator = 'random'\n[[designs]]\nmax_items = 4\n"
        "[[populations]]\nexaminees = 9\ncorrelation = 0.5\nvary.at_once = [1, 3]"
    )
    result = Study.from_toml(tmp_path / "study.toml").run(progress=False)
    assert result.conditions["at_once"].tolist() == [1, 3]


def test_sitting_together_is_recorded_only_if_it_is_asked_for():
    """The record names a saved cell, so that of any other population must stay as it was."""
    assert Population(9).to_dict() == {"examinees": 9}
    assert Population(per_profile=2, at_once=3).to_dict() == {"per_profile": 2, "at_once": 3}
    with pytest.raises(CdcatError, match="at_once"):
        Population(at_once=0)
