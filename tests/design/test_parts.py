"""A user's own parts: what they see, what they may return, and that the engine's rules hold."""

import itertools
from dataclasses import dataclass

import naive
import numpy as np
import pandas as pd
import pytest
from own_parts import OwnGDI, OwnPWKL, OwnRT, OwnThreshold, Rested, Sampled, Settled
from scipy.stats import chi2_contingency, kstest

import cdcat
from cdcat import Design, DesignError, ProfileThreshold, Session, SessionError
from cdcat.constraints import AttributeMinimum, Enemies
from cdcat.exposure import RestrictiveThreshold
from cdcat.indices import PWKL, Staged
from cdcat.parts import Estimator, Exposure, Index, Stop
from cdcat.study import vary

BANK = naive.mixed_bank(60, 4, seed=1)
TIED = cdcat.ItemBank.dina(cdcat.generate.kaplan_bank(n_attributes=3, items_per_q=6).q, 0.2, 0.1)
METHODS = {Index: "scores", Exposure: "rescore", Stop: "done", Estimator: "estimate"}
OPTIONS = {Index: "index", Exposure: "exposure", Stop: "stop", Estimator: "estimator"}


def run(bank=BANK, size=300, at_once=1, **options):
    design = Design(**{"max_items": 8} | options)
    return cdcat.simulate(bank, design, size, seed=1, at_once=at_once)


def part(kind, function, **members):
    """Return a part of this kind, named Mine, whose method is the function."""
    members[METHODS[kind]] = lambda self, *arguments: function(*arguments)
    return type("Mine", (kind,), members)()


@pytest.mark.parametrize("bank", [BANK, TIED])
@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ({"index": OwnGDI()}, {"index": "gdi"}),
        ({"index": OwnPWKL()}, {"index": "pwkl"}),
        ({"index": OwnPWKL(), "exposure": "brt"}, {"index": "pwkl", "exposure": "brt"}),
        ({"index": OwnGDI(), "exposure": "priced"}, {"exposure": "priced"}),
        ({"stop": OwnThreshold(0.8)}, {"stop": ProfileThreshold(0.8)}),
    ],
)
def test_rewritten_methods_give_the_built_in_ones_tests(bank, own, built_in):
    mine, theirs = run(bank, 100, **own), run(bank, 100, **built_in)
    for name in ("item_positions", "estimates", "mastery", "stop_reasons"):
        np.testing.assert_array_equal(getattr(mine, name), getattr(theirs, name), name)


def test_a_rewritten_rt_draws_as_rt_does_and_not_as_another_beta():
    def smallest_p(method):
        tests = [run(size=4000, exposure=one).item_positions for one in (OwnRT(), method)]
        tables = np.array([[np.bincount(step, minlength=60) for step in one.T] for one in tests])
        return min(chi2_contingency(t[:, t.any(axis=0)]).pvalue for t in tables.swapaxes(0, 1))

    assert smallest_p("rt") > 0.001 > smallest_p(RestrictiveThreshold(1.5))


def test_a_state_shows_the_tests_as_they_stand():
    steps = []

    def look(state):
        steps.append(state.step)
        for row, (items, answers) in enumerate(zip(state.items, state.answers, strict=True)):
            posterior = naive.posterior(BANK, items, answers)
            before = naive.posterior(BANK, items[:-1], answers[:-1])
            np.testing.assert_allclose(state.posterior[row], posterior)
            np.testing.assert_allclose(state.previous_posterior[row], before)
            np.testing.assert_allclose(state.mastery[row], posterior @ naive.profile_matrix(BANK))
            np.testing.assert_allclose(posterior[state.estimate[row]], posterior.max())
            assert set(np.flatnonzero(~state.open[row])) == set(items)
        np.testing.assert_allclose(state.progress, state.step / 8)
        np.testing.assert_allclose(state.scores("gdi"), OwnGDI().scores(state), atol=1e-14)
        return state.scores(PWKL())

    mine = run(size=9, index=part(Index, look))
    assert steps == list(range(8))
    np.testing.assert_array_equal(mine.item_positions, run(size=9, index="pwkl").item_positions)


def test_exposure_rates_lag_little_behind_those_of_live_tests():
    seen = []

    def look(state, scores):
        seen.extend([state.exposure_rates] * len(state))
        return scores

    method = part(Exposure, look, needs_counts=True)
    items, lags = run(size=300, at_once=60, exposure=method).item_positions, []
    turns = itertools.product(range(0, 300, 60), range(8), range(60))
    counts = np.zeros(60)
    for rates, (first, step, row) in zip(seen, turns, strict=True):
        lags.append(abs(counts / (first + 60) - rates).max())
        counts[items[first + row, step]] += 1
    assert max(lags[: 8 * 60]) == 0 < max(lags) < 0.02


def test_draws_are_even_and_unrelated_between_steps_tests_and_parts():
    draws = []

    def index(state):
        draws.append(state.uniform(2))
        return state.scores("gdi")

    def stop(state):
        draws.append(state.uniform(2))
        return np.zeros(len(state), dtype=bool)

    run(size=1000, max_items=3, index=part(Index, index), stop=part(Stop, stop))
    table = np.hstack(draws)
    assert len(np.unique(table)) == table.size == 12_000
    assert kstest(table.ravel(), "uniform").pvalue > 0.001
    assert abs(np.corrcoef(table.T) - np.eye(12)).max() < 0.12


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        (Index, lambda s: np.ones(60), r"tests by items, of shape \(5, 60\), not \(60,\)"),
        (Index, lambda s: s.scores("gdi").T, r"not \(60, 5\)"),
        (Index, lambda s: s.scores("gdi") * np.nan, "returned nan for item 'item1' at step 0"),
        (Index, lambda s: s.scores("gdi") - np.inf, "only an exposure method can close"),
        (Index, lambda s: None, r"not \(\)"),
        (Exposure, lambda s, scores: scores[:, 1:], r"not \(5, 59\)"),
        (Exposure, lambda s, scores: scores * np.nan, "returned nan"),
        (Exposure, lambda s, scores: scores + np.inf, "returned inf"),
        (Stop, lambda s: True, "one True or False per test"),
        (Stop, lambda s: s.posterior.max(axis=1) * np.nan, "not float64"),
        (Estimator, lambda s: s.posterior, r"of shape \(5,\)"),
        (Estimator, lambda s: np.full(len(s), np.nan), "whole number"),
        (Estimator, lambda s: np.full(len(s), 16), "run from 0 to 15"),
        (Estimator, lambda s: np.full(len(s), -1), "run from 0 to 15"),
    ],
)
def test_a_faulty_result_gets_an_error_that_names_the_part(kind, function, message):
    with pytest.raises(DesignError, match=message) as caught:
        run(size=5, **{OPTIONS[kind]: part(kind, function)})
    assert f"{kind.kind} 'Mine'" in str(caught.value)


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        (Index, lambda s: s.exposure_rates, "needs_counts"),
        (Index, lambda s: s.scores("gdl"), "did you mean 'gdi'"),
        (Index, lambda s: s.scores(3), "unknown index 3"),
        (Index, lambda s: s.uniform(-1), "n must be"),
        (Index, lambda s: setattr(s, "step", 1), "read-only"),
        (Index, lambda s: s.scores("nps"), "needs a bank from cdcat.nonparametric"),
        (Estimator, lambda s: s.estimate, "its own result"),
        (Estimator, lambda s: s.scores("pwkl"), "its own result"),
    ],
)
def test_a_misused_state_says_what_is_wrong(kind, function, message):
    with pytest.raises(DesignError, match=message):
        run(size=5, **{OPTIONS[kind]: part(kind, function)})


def test_a_state_cannot_be_changed_or_read_later():
    states = []

    def look(state):
        states.append(state)
        for name in ("posterior", "prior", "items", "answers", "open", "estimate", "progress"):
            assert not getattr(state, name).flags.writeable, name
        return state.scores("gdi")

    run(size=2, index=part(Index, look))
    with pytest.raises(DesignError, match="moved on"):
        states[0].mastery  # noqa: B018


def test_labelled_scores_are_matched_to_the_items():
    def reversed_frame(state):
        return pd.DataFrame(state.scores("gdi"), columns=BANK.items).iloc[:, ::-1]

    mine = run(size=5, index=part(Index, reversed_frame))
    np.testing.assert_array_equal(mine.item_positions, run(size=5).item_positions)


@pytest.mark.parametrize("at_once", [1, 25])
def test_caps_constraints_and_starts_hold_under_a_part_that_ignores_them(at_once):
    def first_items(state, *_):
        return np.tile(-np.arange(60.0), (len(state), 1))

    items = run(
        size=100,
        at_once=at_once,
        index=part(Index, first_items),
        exposure=part(Exposure, first_items),
        start=["item60"],
        max_exposure=0.3,
        constraints=[AttributeMinimum(2), Enemies(["item1", "item2"])],
    ).item_positions
    assert (items[:, 0] == 59).all()
    assert np.bincount(items[:, 1:].ravel()).max() == 30
    assert (BANK.q[items].sum(axis=1) >= 2).all()
    assert np.isin(items, [0, 1]).sum(axis=1).max() == 1
    assert all(len(set(row)) == 8 for row in items.tolist())


def test_closing_every_item_ends_a_test_once_it_owes_nothing():
    nothing = part(Exposure, lambda state, scores: scores - np.inf)
    result = run(size=9, exposure=nothing, start="one-per-attribute", max_exposure=0.9)
    assert (result.lengths == 4).all()
    assert set(result.stop_reasons) == {"exhausted"}
    assert result.dead_ends == 0
    result = run(size=9, exposure=nothing, constraints=[AttributeMinimum(1)])
    for items, length in zip(result.item_positions, result.lengths, strict=True):
        assert BANK.q[items[:length]].any(axis=0).all()
        assert not BANK.q[items[: length - 1]].any(axis=0).all()


def test_an_own_estimator_guides_pwkl_and_is_reported_everywhere():
    last = part(Estimator, lambda state: np.full(len(state), 15))
    result = run(size=50, index="pwkl", estimator=last)
    assert (result.estimates == 1).all()
    np.testing.assert_allclose(result.probabilities, result.posteriors()["1111"])
    np.testing.assert_allclose(result.accuracy_by_length()["pccr"], result.truth.all(axis=1).mean())
    rewritten = run(size=50, index=OwnPWKL(), estimator=last)
    np.testing.assert_array_equal(result.item_positions, rewritten.item_positions)


def test_a_subclass_of_a_built_in_part_is_used():
    class Never(ProfileThreshold):
        def done(self, state):
            return np.zeros(len(state), dtype=bool)

    class Least(PWKL):
        def scores(self, state):
            return -super().scores(state)

    assert run(stop=ProfileThreshold(0.5)).lengths.min() < 8
    assert (run(stop=Never(0.5)).lengths == 8).all()
    assert run(index=Least()).summary()["pccr"] < run(index=PWKL()).summary()["pccr"] - 0.2


def test_a_rule_s_progress_makes_rt_greedy():
    nearly_done = part(
        Stop, lambda s: np.zeros(len(s), bool), progress=lambda _, s: np.ones(len(s))
    )
    result = run(exposure="rt", start="best", stop=nearly_done)
    np.testing.assert_array_equal(result.item_positions, run().item_positions)


@dataclass
class Weighted(Index):
    weights: list

    def scores(self, state):
        self.n_calls = getattr(self, "n_calls", 0) + 1
        return self.weights[0] * state.scores("gdi") + self.weights[1] * state.scores("mi")


def own_design(threshold=0.9, weights=(1, 2), **changes):
    index = Staged({0: "mi", 1: Weighted(list(weights))})
    options = {"index": index, "stop": OwnThreshold(threshold), "estimator": Sampled()}
    return Design(max_items=8, **options | changes)


OTHERS = [
    own_design(threshold=0.8),
    own_design(weights=(2, 1)),
    own_design(stop=Settled()),
    own_design(stop=type("OwnThreshold", (Settled,), {})()),
    own_design(estimator="map"),
]


def test_a_saved_test_resumes_with_its_own_parts_alone():
    session = Session(BANK, own_design(), seed=1)
    for _ in range(3):
        session.answer(session.next_item(), True)
    saved = session.to_json()
    resumed = Session.from_json(saved, BANK, design=own_design())
    assert (resumed.next_item(), resumed.diagnosis()) == (session.next_item(), session.diagnosis())
    with pytest.raises(DesignError, match=r"your own stopping rule 'OwnThreshold'.*design="):
        Session.from_json(saved, BANK)
    for other in OTHERS:
        with pytest.raises(SessionError):
            Session.from_json(saved, BANK, design=other)


def test_a_stored_exam_runs_own_parts_and_refuses_others(tmp_path):
    design = own_design(exposure=Rested())
    expected = cdcat.simulate(BANK, design, 4, seed=1)
    for row in range(4):
        with cdcat.Store(tmp_path / "exams.db") as store:
            exam = store.exam("own", BANK, own_design(exposure=Rested()), seed=1)
            length = expected.lengths[row]
            steps = zip(expected.item_positions[row, :length], expected.answers[row], strict=False)
            for item, answer in steps:
                assert exam.next_item(row) == BANK.items[item]
                exam.answer(row, BANK.items[item], bool(answer))
            assert exam.next_item(row) is None
            for other in OTHERS:
                with pytest.raises(SessionError):
                    store.exam("own", BANK, other.replace(exposure=Rested()))


def test_a_study_labels_own_parts_and_keeps_their_cells(tmp_path):
    designs = vary(Design(max_items=5), index=[OwnGDI(), "gdi"], stop=[OwnThreshold(0.8)])
    result = cdcat.Study(BANK, designs, 40, replications=2).run(workers=1, progress=False)
    result.save(tmp_path / "study")
    summary = cdcat.study.StudyResult.load(tmp_path / "study").summary()
    assert list(summary["index"]) == ["OwnGDI", "gdi"]
    assert set(summary["stop"]) == {"OwnThreshold(threshold=0.8)"}
    assert summary["pccr"].nunique() == 1
