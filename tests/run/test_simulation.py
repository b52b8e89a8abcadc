import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import naive
import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat import AttributeThreshold, CdcatError, Design, ItemBank, ProfileThreshold
from cdcat.cli import main
from cdcat.generate import kaplan_bank, random_bank, random_responses

BANK = naive.mixed_bank(60, 4)


def test_replay_reproduces_all_of_cdcatrs_traces(r_results, capsys):
    folder = r_results / "cdcatR"
    bank = cdcat.read_bank(folder / "bank.csv", q=folder / "q.csv")
    n_traces = 0
    for run in json.loads((folder / "traces.json").read_text())["runs"]:
        stop = None if run["fixed_length"] else ProfileThreshold(run["precision_cut"])
        design = Design(index=run["item_select"], max_items=run["max_items"], stop=stop)
        result = cdcat.replay(bank, design, folder / "responses.csv", seed=1)
        files = [
            str(folder / "bank.csv"),
            str(folder / "responses.csv"),
            "--q",
            str(folder / "q.csv"),
        ]
        options = ["--index", run["item_select"], "--max-items", "15", "--json"]
        assert main(["replay", *files, *options, *(["--threshold", "0.9"] if stop else [])]) == 0
        printed = json.loads(capsys.readouterr().out)["results"][0]["examinees"]
        for trace in run["examinees"]:
            row = trace["row"] - 1
            items = [bank.items[item] for item in result.item_positions[row, : result.lengths[row]]]
            assert items == printed[row]["items"] == trace["items"]
            assert (
                "".join(map(str, result.estimates[row])) == printed[row]["profile"] == trace["map"]
            )
            assert result.probabilities[row] == pytest.approx(trace["map_probability"], abs=5.1e-6)
            for mastery in (
                result.mastery[row],
                [printed[row][f"mastery_{a}"] for a in bank.attributes],
            ):
                np.testing.assert_allclose(mastery, trace["mastery"], rtol=0, atol=5.1e-6)
            n_traces += 1
    assert n_traces == 180


@pytest.mark.parametrize("estimator", ["map", "mle", "eap"])
@pytest.mark.parametrize("hierarchy", [None, [(2, 0), (0, 3)]])
def test_estimates_follow_from_the_posterior(estimator, hierarchy):
    bank = naive.mixed_bank(60, 4, hierarchy=hierarchy)
    bank = bank.replace(prior=np.random.default_rng(1).dirichlet(np.ones(len(bank.profiles))))
    profiles = naive.profile_matrix(bank)
    result = cdcat.simulate(
        bank, Design(max_items=6, estimator=estimator, start="random"), 60, seed=1
    )
    for row in range(60):
        posterior = naive.posterior(bank, result.item_positions[row], result.answers[row])
        place = bank.profiles.index("".join(map(str, result.estimates[row])))
        np.testing.assert_allclose(result.mastery[row], posterior @ profiles)
        assert result.probabilities[row] == pytest.approx(posterior[place])
        if estimator == "eap":
            assert (result.estimates[row] == (posterior @ profiles > 0.5)).all()
        else:
            criterion = posterior if estimator == "map" else posterior / bank.prior
            assert criterion[place] == pytest.approx(criterion.max())


@pytest.mark.parametrize(
    ("stop", "is_met"),
    [
        (ProfileThreshold(0.8), lambda posterior, mastery: posterior.max() >= 0.8),
        (
            ProfileThreshold(0.6, runner_up=0.05),
            lambda posterior, mastery: posterior.max() >= 0.6 and np.sort(posterior)[-2] <= 0.05,
        ),
        (AttributeThreshold(0.9), lambda posterior, mastery: (abs(mastery - 0.5) >= 0.4).all()),
    ],
)
def test_a_test_stops_at_the_first_step_that_meets_its_rule(stop, is_met):
    result = cdcat.simulate(BANK, Design(max_items=11, min_items=6, stop=stop), 80, seed=1)
    for row, length in enumerate(result.lengths):
        met = []
        for step in range(6, length + 1):
            posterior = naive.posterior(
                BANK, result.item_positions[row, :step], result.answers[row, :step]
            )
            met.append(is_met(posterior, posterior @ naive.profile_matrix(BANK)))
        assert not any(met[:-1])
        assert met[-1] or length == 11
        assert result.stop_reasons[row] == ("threshold" if met[-1] else "max_items")
        assert (result.item_positions[row, length:] == -1).all()
        assert (result.answers[row, length:] == -1).all()
    assert 0 < result.summary()["cut_off"] == np.mean(result.stop_reasons == "max_items") < 1


def test_rounding_does_not_decide_a_threshold():
    for slip in np.arange(1, 40) / 100:
        bank = ItemBank.dina(np.ones((5, 1)), slip, slip)
        result = cdcat.simulate(
            bank, Design(max_items=5, stop=ProfileThreshold(1 - slip)), 20, seed=1
        )
        assert (result.lengths == 1).all()


def test_start_rules():
    def first_items(start, count):
        design = Design(max_items=8, start=start, stop=ProfileThreshold(0.1))
        return cdcat.simulate(BANK, design, 3000, seed=1).item_positions[:, :count]

    assert (first_items(None, 1) == naive.scores(BANK, BANK.prior, "gdi").argmax()).all()
    assert (first_items(["item9", "item3"], 2) == [8, 2]).all()
    assert (BANK.q[first_items("one-per-attribute", 4)] == np.eye(4)).all()
    counts = np.bincount(first_items("random", 1).ravel(), minlength=60)
    assert ((counts - 50) ** 2 / 50).sum() < 100  # chi-square, 59 degrees of freedom


def test_ties_among_items_and_profiles_are_drawn_evenly():
    bank = ItemBank.dina(np.eye(2).repeat(5, axis=0), 0.1, 0.1)
    result = cdcat.simulate(bank, Design(max_items=1), 5000, seed=1)
    np.testing.assert_allclose(result.item_counts, 500, atol=80)
    unmeasured = result.estimates[bank.q[result.item_positions[:, 0]] == 0]
    assert unmeasured.mean() == pytest.approx(0.5, abs=0.03)


def test_answers_follow_the_true_bank_and_are_shared_between_designs():
    true_bank = ItemBank.dino(BANK.q, 0.3, 0.05).subset(BANK.items[::-1])
    design = Design(index="random", max_items=60)
    whole = cdcat.simulate(BANK, design, 2000, seed=4, true_bank=true_bank)
    answers = whole.responses().to_numpy()
    has_any = whole.truth @ BANK.q.T > 0
    assert answers[has_any].mean() == pytest.approx(0.95, abs=0.005)
    assert answers[~has_any].mean() == pytest.approx(0.3, abs=0.01)
    short = cdcat.simulate(BANK, Design(max_items=5), 100, seed=4, true_bank=true_bank)
    assert (np.take_along_axis(answers[:100], short.item_positions, 1) == short.answers).all()


def test_profiles_answers_and_selection_are_independent():
    bank = ItemBank.dina(np.ones((8, 1)), 0.5, 0.5, prior={"0": 0.3, "1": 0.7})
    with pytest.warns(cdcat.CdcatWarning):
        result = cdcat.simulate(bank, Design(max_items=2, start="random"), 20_000, seed=0)
    columns = [result.truth[:, 0], *result.answers.T, result.item_positions[:, 0]]
    assert result.truth.mean() == pytest.approx(0.7, abs=0.01)
    np.testing.assert_allclose(np.corrcoef(columns), np.eye(4), atol=0.025)


def test_replay_of_generated_answers_equals_simulate_in_any_column_order():
    design = Design(index="pwkl", max_items=9, exposure="rt", stop=ProfileThreshold(0.9))
    simulated = cdcat.simulate(BANK, design, 100, seed=5)
    responses = random_responses(BANK, 100, seed=5).iloc[:, ::-1]
    replayed = cdcat.replay(BANK, design, responses, seed=5, truth=simulated.truth)
    np.testing.assert_array_equal(replayed.item_positions, simulated.item_positions)
    assert replayed.summary() == simulated.summary()


@pytest.mark.parametrize("index", ["gdi", "random", lambda bank, posterior: np.arange(60)])
def test_replay_uses_only_answered_items(index):
    responses = random_responses(BANK, 40, seed=1).astype(float)
    responses = responses.where(np.random.default_rng(0).random(responses.shape) < 0.1)
    responses.iloc[3] = np.nan
    result = cdcat.replay(BANK, Design(index=index, max_items=6, start=["item1"]), responses)
    assert (result.lengths == responses.count(axis=1).clip(upper=6)).all()
    assert ((result.stop_reasons == "exhausted") == (result.lengths < 6)).all()
    assert (result.responses().isna() | (result.responses() == responses)).all(axis=None)


def test_responses_coded_1_and_2_are_refused():
    with pytest.raises(CdcatError, match=r"2.*item|item.*2"):
        cdcat.replay(BANK, Design(max_items=3), random_responses(BANK, 5, seed=1) + 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_1500_item_test_ends_with_the_right_posterior(order):
    bank = ItemBank.dina(np.ones((1500, 1)), 0.05, 0.05)
    answers = pd.DataFrame([([0] * 749 + [1] * 751)[::order]] * 9, columns=bank.items)
    result = cdcat.replay(bank, Design(max_items=1500, start=bank.items), answers)
    np.testing.assert_allclose(result.mastery, 19**2 / (19**2 + 1))


def test_contradictory_answers_to_perfect_items_survive():
    bank = ItemBank.dina(np.ones((81, 1)), 0, 0)
    answers = pd.DataFrame([[0] * 40 + [1] * 41], columns=bank.items)
    result = cdcat.replay(bank, Design(max_items=81, start=bank.items), answers)
    assert result.mastery[0, 0] == pytest.approx(1)


def test_a_profile_with_prior_zero_can_still_be_diagnosed():
    bank = ItemBank.dina(np.ones((30, 1)), 0.05, 0.05, prior={"0": 1, "1": 0})
    with pytest.warns(cdcat.CdcatWarning, match="prior is 0 .* such as 1"):
        assert cdcat.simulate(bank, Design(max_items=30), ["1"] * 10, seed=1).estimates.all()


@pytest.mark.parametrize("index", [*naive.INDICES, "random"])
def test_one_attribute_and_one_candidate(index):
    for n_items in (1, 3):
        bank = ItemBank.dina(np.ones((n_items, 1)), 0.1, 0.1)
        result = cdcat.simulate(bank, Design(index=index, max_items=n_items), 20, seed=1)
        assert (np.sort(result.item_positions) == np.arange(n_items)).all()


def test_forty_attributes_under_a_hierarchy():
    bank = random_bank(
        200, 40, naive.ALL_MODELS, hierarchy=[(k, k + 1) for k in range(39) if k != 19], seed=1
    )
    result = cdcat.simulate(bank, Design(max_items=25), 10, seed=1)
    posterior = naive.posterior(bank, result.item_positions[0], result.answers[0])
    np.testing.assert_allclose(result.mastery[0], posterior @ naive.profile_matrix(bank))


def test_the_progress_bar_counts_every_test(monkeypatch):
    done = []
    monkeypatch.setattr("tqdm.tqdm.update", lambda bar, count: done.append(count))
    cdcat.simulate(BANK, Design(max_items=2), 2500, threads=2, progress=True)
    assert len(done) > 1
    assert sum(done) == 2500


def test_no_seed_means_a_fresh_recorded_one():
    first, second = (cdcat.simulate(BANK, Design(max_items=3), 50) for _ in range(2))
    assert first.seed != second.seed
    assert (
        cdcat.simulate(BANK, Design(max_items=3), 50, first.seed).answers == first.answers
    ).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"examinees": 0}, "examinees must be a whole number"),
        ({"examinees": 10**12}, "limit is 8 GiB"),
        ({"examinees": [[0, 1]]}, "rows of 4 attributes"),
        ({"examinees": [[0, 1, 2, 0]]}, "row 1 has 2 for 'A3'"),
        (
            {"examinees": [[0, 1, 0, 0]], "bank": naive.mixed_bank(hierarchy=[(0, 1)])},
            "rules out 0100",
        ),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"weights": [1, 2]}, "weights"),
        ({"true_bank": BANK.subset(["item1"])}, "true_bank has no item"),
        ({"bank": "bank.csv"}, "must be an ItemBank"),
        ({"design": {"max_items": 3}}, "must be a Design"),
        ({"design": Design(max_items=61)}, "bank has 60 items"),
        ({"design": Design(max_items=3, start=["item99"])}, "no item 'item99'"),
        ({"design": Design(max_items=3, start="one-per-attribute")}, "takes 4 items"),
    ],
)
def test_bad_input_is_refused_before_the_run(options, message):
    with pytest.raises(CdcatError, match=message):
        cdcat.simulate(**{"bank": BANK, "design": Design(max_items=3)} | options)


def _accuracy_on_two_threads():
    return cdcat.simulate(kaplan_bank(seed=1), Design(max_items=3), 3000, 1, threads=2).summary()[
        "pccr"
    ]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_threads_work_in_a_forked_child():
    expected = _accuracy_on_two_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_accuracy_on_two_threads).get(60) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_interrupts_a_run_of_hours(threads):
    program = (
        "import cdcat, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "bank = cdcat.generate.random_bank(500, 14, 'gdina', seed=1); print(flush=True);"
        f"cdcat.simulate(bank, cdcat.Design(max_items=100), 2_000_000, threads={threads})"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=-1, stderr=-1) as child:
        try:
            child.stdout.readline()
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_the_limit_on_results_holds_for_given_profiles_and_at_variable_length(monkeypatch):
    monkeypatch.setattr("cdcat._engine.batch.MAX_RESULT_BYTES", 10_000)
    bank = naive.mixed_bank()
    assert len(cdcat.simulate(bank, Design(max_items=2), 100, seed=1)) == 100
    with pytest.raises(cdcat.LimitError):
        cdcat.simulate(bank, Design(max_items=30), ["1010"] * 100, seed=1)
    with pytest.raises(cdcat.LimitError):
        cdcat.simulate(bank, Design(max_items=30, stop=cdcat.ProfileThreshold(0.999)), 100, seed=1)
