"""Studies give the numbers of plain `simulate` calls, wherever they run."""

import gc
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import cdcat
from cdcat import CdcatError, Design, ProfileThreshold, Study, simulate
from cdcat.generate import kaplan_examinees, random_bank, random_examinees, random_responses
from cdcat.study import DETAILS, Population, vary

small_bank = partial(random_bank, 24, 3)
BANK = small_bank(seed=0)
DESIGNS = {
    "fixed": Design(max_items=4),
    "stops": Design(index="pwkl", max_items=12, stop=ProfileThreshold(0.9)),
}


def run(banks=small_bank, designs=DESIGNS, populations=30, **options):
    return Study(banks, designs, populations, **{"replications": 3} | options).run(progress=False)


def repeated(result, design, examinees=30, weights=None):
    """Run each replication of one design again, by hand."""
    seeds = result.replications()[["seed", "bank_seed"]].drop_duplicates().to_numpy().tolist()
    return [
        simulate(small_bank(seed=bank_seed), design, examinees, seed, weights=weights)
        for seed, bank_seed in seeds
    ]


def test_means_errors_and_paired_differences_follow_from_simulate():
    result = run()
    scores = {
        name: pd.DataFrame([one.summary() for one in repeated(result, design)])
        for name, design in DESIGNS.items()
    }
    summary = result.summary().set_index("design")
    (gap,) = result.differences().to_dict("records")
    assert (gap["design"], gap["baseline"], gap["replications"]) == ("stops", "fixed", 3)
    for measure in ("pccr", "mean_length", "overlap"):
        for name, table in scores.items():
            assert summary.loc[name, measure] == pytest.approx(table[measure].mean())
            assert summary.loc[name, f"{measure}_se"] == pytest.approx(table[measure].sem())
        paired = scores["stops"][measure] - scores["fixed"][measure]
        assert gap[measure] == pytest.approx(paired.mean())
        assert gap[f"{measure}_se"] == pytest.approx(paired.sem())
    assert result.differences("stops")["pccr"].item() == -gap["pccr"]


def test_differences_stay_within_each_bank_and_population():
    result = run(vary(small_bank, model=["dina", "acdm"]), populations=[10, 20])
    means = result.summary().set_index(["design", "bank", "population"])["mean_length"]
    gaps = result.differences().set_index(["bank", "population"])["mean_length"]
    assert gaps.to_dict() == pytest.approx((means["stops"] - means["fixed"]).to_dict())


def test_one_replication_has_no_standard_error():
    result = run(replications=1)
    assert result.summary()["pccr_se"].isna().all()
    assert result.detail("test_lengths")["share_se"].isna().all()


def test_details_are_weighted_means_over_replications():
    design, (profiles, weights) = DESIGNS["stops"], kaplan_examinees(8, 3)
    result = run(designs=design, populations=Population(per_profile=8), details=DETAILS)
    runs = repeated(result, design, profiles, weights)
    steps = pd.DataFrame(
        (number, weights[row], step // 5 + 1, "".join(map(str, one.bank.q[item])))
        for number, one in enumerate(runs)
        for row, items in enumerate(one.item_positions)
        for step, item in enumerate(items[items >= 0])
    ).set_axis(["run", "weight", "period", "q"], axis=1)

    def check(name, measure, by_run):
        found = result.detail(name).set_index(list(DETAILS[name].keys))
        by_run = by_run.reindex(found.index, fill_value=0)
        assert found[measure].tolist() == pytest.approx(by_run.mean(axis=1).tolist())
        errors = by_run.sem(axis=1).tolist()
        assert found[f"{measure}_se"].tolist() == pytest.approx(errors, abs=1e-7)

    for name, keys in (("usage_by_q", ["run"]), ("usage_by_period", ["run", "period"])):
        totals = steps.groupby([*keys, "q"])["weight"].sum()
        shares = totals / totals.groupby(keys).transform("sum")
        check(name, "share", shares.unstack("run", fill_value=0))
    shares = [pd.Series(weights / weights.sum()).groupby(one.lengths).sum() for one in runs]
    check("test_lengths", "share", pd.concat(shares, axis=1).fillna(0))
    rates = [sorted(one.item_usage()["rate"], reverse=True) for one in runs]
    check("exposure_rates", "rate", pd.DataFrame(np.transpose(rates), range(1, 25)))
    by_profile = [one.accuracy_by_profile()["mean_length"] for one in runs]
    check("accuracy_by_profile", "mean_length", pd.concat(by_profile, axis=1))
    by_attribute = [one.accuracy_by_attribute() for one in runs]
    check("accuracy_by_attribute", "accr", pd.concat(by_attribute, axis=1))
    curve = result.detail("accuracy_by_length")
    assert curve["length"].tolist() == list(range(1, 13))
    assert curve["pccr"].iloc[-1] == pytest.approx(result.summary()["pccr"].item())


def test_a_period_is_averaged_over_the_replications_that_reach_it():
    result = run(BANK, DESIGNS["stops"], 1, replications=12, details="usage_by_period")
    assert result.replications()["max_length"].min() <= 5
    totals = result.detail("usage_by_period").groupby("period")["share"].sum()
    assert totals[[1, 2]].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize(
    "options", [{"correlation": 0.6, "mastery": 0.3}, {"distribution": {"000": 0.2, "110": 0.8}}]
)
def test_drawn_populations(options):
    cells = run(BANK, DESIGNS["stops"], Population(40, **options)).replications()
    for seed, length in zip(cells["seed"].tolist(), cells["mean_length"], strict=True):
        examinees = random_examinees(BANK, 40, **options, seed=seed)
        assert simulate(BANK, DESIGNS["stops"], examinees, seed).lengths.mean() == length


def test_given_profiles_are_matched_by_attribute():
    profiles = pd.DataFrame([[1, 0, 0]] * 5, columns=BANK.attributes[::-1])
    result = run(populations=Population(profiles=profiles), details="accuracy_by_profile")
    assert set(result.detail("accuracy_by_profile")["profile"]) == {"001"}


def test_answers_come_from_the_true_bank():
    perfect, inverted = (cdcat.ItemBank.dina(np.eye(3), error, error) for error in (0, 1))
    banks = {"known": perfect, "wrong": (perfect, inverted)}
    assert run(banks, Design(max_items=3)).summary()["accr"].tolist() == [1, 0]


def test_a_generator_s_pilot_is_independent_of_the_test():
    coins, pilots = cdcat.ItemBank.dina(np.ones((1, 1)), 0.1, 0.1), []

    def calibrated(seed):
        pilots.append(random_responses(coins, 400, seed=seed).to_numpy().ravel())
        return coins

    seeds = run(calibrated, Design(max_items=1), 400).replications()["seed"].tolist()
    for pilot, seed in zip(pilots, seeds, strict=True):
        answers = simulate(coins, Design(max_items=1), 400, seed).answers.ravel()
        assert np.mean(pilot == answers) == pytest.approx(0.5, abs=0.1)  # four standard errors


def test_varied_options_become_columns():
    designs = vary(Design(max_items=4), index=["gdi", "kl"], max_exposure=[None, 0.5])
    result = run(vary(small_bank, model={"mixed": ["dina", "acdm"]}), designs, replications=1)
    assert list(designs)[:2] == ["gdi, no max_exposure", "gdi, max_exposure=0.5"]
    chosen = result.select(index="kl", design_max_exposure=0.5)
    (row,) = chosen.summary().to_dict("records")
    assert (row["model"], row["design"]) == ("mixed", "kl, max_exposure=0.5")
    assert row["max_exposure"] <= 0.5
    assert len(chosen.detail("exposure_rates")) == 24


def test_the_seed_fixes_the_numbers_and_other_conditions_do_not():
    whole = run(seed=5)
    part = run(designs={"stops": DESIGNS["stops"]}, replications=2, seed=5).replications()
    # One design has no options that differ, and so no columns for them.
    assert_frame_equal(part, whole.select(design="stops").replications()[part.columns][:2])
    assert not run(seed=6).summary().equals(whole.summary())
    record = whole.record
    assert (record["seed"], record["cdcat"]) == (5, cdcat.__version__)
    assert Design.from_dict(record["designs"]["stops"]) == DESIGNS["stops"]


@pytest.mark.parametrize(
    "pool", [ThreadPoolExecutor, partial(ProcessPoolExecutor, mp_context=get_context("spawn"))]
)
def test_executors_give_the_serial_numbers(pool):
    designs = DESIGNS | {"priced": Design(max_items=4, exposure="priced")}
    study = Study(lambda seed: small_bank(seed=seed), designs, 20, replications=4, details=DETAILS)
    serial = study.run(workers=1, progress=False)
    with pool(2) as executor:
        parallel = study.run(executor=executor, progress=False)
    assert_frame_equal(parallel.replications(), serial.replications(), check_exact=True)
    for name in DETAILS:
        assert_frame_equal(parallel.detail(name), serial.detail(name), check_exact=True)


def test_an_index_that_processes_cannot_receive_is_refused():
    study = Study(BANK, Design(index=lambda bank, posterior: bank.q[:, 0], max_items=2))
    with ProcessPoolExecutor(1) as executor, pytest.raises(CdcatError, match="top level"):
        study.run(executor=executor)


@pytest.mark.parametrize("workers", [1, 2])
def test_finished_replications_are_let_go(workers):
    made, alive = [], []

    def generator(seed):
        if len(made) == 39:
            gc.collect()
            alive.extend(bank for bank in made if bank() is not None)
        bank = small_bank(seed=seed)
        made.append(weakref.ref(bank))
        return bank

    Study(generator, Design(max_items=1), 2, replications=40).run(workers=workers, progress=False)
    assert 1 <= len(alive) <= 8


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: run(designs={"long": Design(max_items=99)}), "design 'long': max_items is 99"),
        (lambda: run(designs=[]), "designs is empty"),
        (lambda: run(designs=[Design(max_items=2)] * 2), "different names"),
        (lambda: run((BANK, BANK)), "give two banks as"),
        (lambda: run("bank.csv"), "see read_bank"),
        (lambda: run(lambda: BANK), "seed="),
        (lambda: run(lambda seed: None), "must return an ItemBank"),
        (lambda: run(populations=2.5), "whole number"),
        (lambda: run(replications=0), "replications"),
        (lambda: run(replications=10**7), "past the limit"),
        (lambda: run(details=["usage_by_qq"]), "did you mean 'usage_by_q'"),
        (lambda: run().detail("usage_by_q"), r"details=\['usage_by_q'\]"),
        (lambda: run().differences("gdi"), "there is no design 'gdi'"),
        (lambda: run().select(desing="fixed"), "did you mean 'design'"),
        (lambda: vary(Design(max_items=2), indx=["gdi"]), "did you mean 'index'"),
        (lambda: vary(Design(max_items=2), index="gdi"), "give a list"),
        (lambda: vary(Design, index=["gdi"]), "max_items"),
        (lambda: Population(10, per_profile=5), "cannot combine"),
        (lambda: Study(BANK, DESIGNS).run(executor=4), "executor must be"),
    ],
)
def test_bad_input_names_its_cause(attempt, message):
    with pytest.raises(CdcatError, match=message):
        attempt()
