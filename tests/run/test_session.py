import json
import threading
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import cdcat
from cdcat import Design, ExposureCounts, Session, SessionError
from cdcat.constraints import AttributeMinimum, Enemies
from cdcat.exposure import METHODS

BANK = cdcat.generate.random_bank(60, 3, model=["dina", "dino", "gdina"], seed=1)
SHORT = Design(max_items=5)


def finish(session, answer=lambda item: True):
    items = []
    while (item := session.next_item()) is not None:
        session.answer(item, answer(item))
        items.append(item)
    return items


def bayes(bank, answers, prior=None):
    """Return each attribute's chance of mastery, by the literal formula."""
    weights = pd.Series(bank.prior if prior is None else prior, bank.profiles)
    table = bank.to_frame()
    for item, correct in answers.items():
        weights = weights * (table.loc[item] if correct else 1 - table.loc[item])
    return {
        name: weights[[profile[place] == "1" for profile in bank.profiles]].sum() / weights.sum()
        for place, name in enumerate(bank.attributes)
    }


@pytest.mark.parametrize("method", [None, *METHODS])
@pytest.mark.parametrize("stop", [None, cdcat.ProfileThreshold(0.9)])
def test_sessions_in_order_equal_replay(method, stop):
    design = Design(max_items=6, stop=stop, exposure=method, max_exposure=0.3)
    truth = cdcat.generate.random_examinees(BANK, 25, seed=2)
    responses = cdcat.generate.random_responses(BANK, truth, seed=2)
    result, counts = cdcat.replay(BANK, design, responses, seed=3), ExposureCounts(BANK)
    for row, expected in enumerate(result.to_frame().itertuples()):
        session = Session(BANK, design, seed=3, examinee=row, counts=counts)
        items = finish(session, responses.iloc[row].get)
        assert items == [BANK.items[at] for at in result.item_positions[row, : expected.length]]
        diagnosis = session.diagnosis()
        assert (diagnosis.profile, diagnosis.stop_reason) == (
            expected.profile,
            expected.stop_reason,
        )
        assert list(diagnosis.mastery.values()) == pytest.approx(result.mastery[row])
    assert counts.counts.tolist() == result.item_counts.tolist()
    assert counts.n_examinees == 25


def test_the_seed_and_the_id_fix_the_draws():
    def path(seed, examinee):
        return finish(Session(BANK, Design(index="random", max_items=8), seed, examinee))

    assert path(1, "ada") == path(1, "ada") != path(1, "Ada")
    assert path(1, "ada") != path(2, "ada")
    assert path(1, None) == path(1, 0) != path(1, 17) == path(1, "17") != path(1, "017")
    fresh = Session(BANK, Design(index="random", max_items=8))
    assert finish(fresh) == path(fresh.seed, None)
    assert fresh.seed != Session(BANK, SHORT).seed


def test_asking_twice_gives_and_counts_one_item():
    counts = ExposureCounts(BANK)
    session = Session(BANK, Design(index="random", max_items=3), counts=counts)
    assert counts.n_examinees == 0
    assert session.next_item() == session.next_item()
    assert (counts.n_examinees, counts.counts.sum()) == (1, 1)
    finish(session)
    assert session.next_item() is None
    assert (counts.n_examinees, counts.counts.sum()) == (1, 3)


def test_a_refused_answer_changes_nothing():
    session = Session(BANK, Design(max_items=1), seed=1)
    with pytest.raises(SessionError, match="no item is pending"):
        session.answer(BANK.items[0], True)
    item, before = session.next_item(), session.to_json()
    with pytest.raises(SessionError, match=f"'{item}' is pending"):
        session.answer("other", True)
    for wrong in ("yes", "0", 2, -1, 0.5, None, np.nan, [1], pd.NA):
        with pytest.raises(SessionError, match="must be True, False"):
            session.answer(item, wrong)
    assert session.to_json() == before
    session.answer(item, np.True_)
    with pytest.raises(SessionError, match="already been answered"):
        session.answer(item, False)
    assert [step.correct for step in session.history()] == [True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": SHORT.replace(max_exposure=0.5)}, "ExposureCounts"),
        ({"counts": ExposureCounts(BANK.subset(BANK.items[::-1]))}, "another bank"),
        ({"counts": {}}, "must be an ExposureCounts"),
        ({"examinee": " "}, "examinee must be text"),
        ({"examinee": -1}, "examinee must be a whole number"),
        ({"examinee": "x" * 257}, "limit is 256"),
        ({"exclude": "item1"}, "list of item IDs"),
        ({"exclude": ["itme1"]}, "did you mean 'item1'"),
        ({"answers": {"item1": 2}}, "item 'item1' must be"),
        ({"answers": [1, 0]}, "mapping or Series"),
        ({"prior": {"000": 1}}, "omits"),
        ({"pilot_items": ["new"]}, "go together"),
        ({"pilot_items": ["new"], "pilot_rate": 1}, "pilot_rate must be"),
        ({"pilot_items": ["new"], "pilot_rate": ""}, "pilot_rate must be"),
        ({"design": Design(max_items=61)}, "bank has 60"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(cdcat.CdcatError, match=message):
        Session(**{"bank": BANK, "design": SHORT} | options)


def test_a_prior_and_earlier_answers_inform_every_step():
    prior = np.random.default_rng(1).dirichlet(np.ones(8))
    labelled = dict(reversed(list(zip(BANK.profiles, prior, strict=True))))
    earlier = pd.Series({"item1": 1, "item2": 0, "item3": np.nan})
    session = Session(BANK, SHORT, seed=1, prior=labelled, answers=earlier)
    known = {"item1": 1, "item2": 0}
    assert session.diagnosis().mastery == pytest.approx(bayes(BANK, known, prior))
    assert len(finish(session, lambda item: item[-1] in "02468")) == 5
    for step in session.history():
        known[step.item] = step.correct
        assert step.mastery == pytest.approx(bayes(BANK, known, prior))
    assert session.diagnosis().mastery == step.mastery


def test_excluded_and_earlier_items_are_never_offered():
    design = SHORT.replace(start=["item1", "item4"])
    session = Session(BANK, design, answers={"item1": True}, exclude=BANK.items[4:])
    assert sorted(finish(session)) == ["item2", "item3", "item4"]
    assert session.diagnosis().stop_reason == "exhausted"


def test_skips_tell_nothing_and_use_up_the_test():
    enemies = Enemies(finish(Session(BANK, SHORT, seed=1)))
    session, seen = Session(BANK, SHORT.replace(constraints=[enemies]), seed=1), set()
    while (item := session.next_item()) is not None:
        session.skip(item)
        seen.add(item)
    diagnosis = session.diagnosis()
    assert (len(seen), diagnosis.n_skipped, diagnosis.n_answered) == (5, 5, 0)
    assert len(seen & set(enemies.items)) == 1
    assert diagnosis.mastery == pytest.approx(bayes(BANK, {}))
    assert [step.correct for step in session.history()] == [None] * 5


def test_pilot_items_come_at_their_rate_and_change_nothing():
    design, pilot = Design(max_items=12, exposure="randomesque"), [f"new{n}" for n in range(8)]
    counts, shown = ExposureCounts(BANK), []
    for examinee in range(60):
        options = {"pilot_items": pilot, "pilot_rate": 0.25, "exclude": ["new0"]}
        session = Session(BANK, design, 1, examinee, counts, **options)
        items, plain = finish(session), Session(BANK, design, 1, examinee)
        assert [item for item in items if item not in pilot] == finish(plain)
        assert session.diagnosis() == plain.diagnosis()
        unscored = [step.item for step in session.history() if not step.scored]
        assert len(set(unscored)) == len(unscored)
        assert abs(len(unscored) - 0.25 * len(items)) <= 1
        shown += unscored
    assert set(shown) == set(pilot[1:])
    assert max(map(shown.count, pilot)) < 2 * len(shown) / 7
    assert counts.counts.sum() == 60 * 12


def test_a_pilot_item_of_the_bank_is_not_scored():
    best = finish(Session(BANK, SHORT, seed=1))[0]
    session = Session(BANK, SHORT, seed=1, pilot_items=[best], pilot_rate=0.5)
    scored = dict.fromkeys(finish(session), True)
    assert scored.pop(best)
    assert session.diagnosis().mastery == pytest.approx(bayes(BANK, scored))


def test_threads_share_counts_under_the_cap():
    design, counts = Design(max_items=5, max_exposure=0.2), ExposureCounts(BANK)

    def work():
        for _ in range(25):
            finish(Session(BANK, design, counts=counts))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (counts.n_examinees, counts.counts.sum()) == (100, 500)
    assert counts.counts.max() <= 20


def test_a_failing_index_counts_the_examinee_once():
    scores = iter([None, np.arange(60)])
    design, counts = SHORT.replace(index=lambda *_: next(scores)), ExposureCounts(BANK)
    session = Session(BANK, design, counts=counts)
    with pytest.raises(cdcat.DesignError, match="one score per item"):
        session.next_item()
    session = Session.from_json(session.to_json(), BANK, counts, index=design.index)
    assert (session.next_item(), counts.n_examinees) == ("item60", 1)


def test_the_test_is_not_over_until_its_minima_are_met():
    design = Design(
        max_items=12, stop=cdcat.ProfileThreshold(0.3), constraints=[AttributeMinimum(3)]
    )
    session = Session(BANK, design, seed=1)
    while session.diagnosis().stop_reason is None:
        session.answer(session.next_item(), True)
    assert session.next_item() is None
    assert BANK.subset(step.item for step in session.history()).q.sum(axis=0).min() >= 3


@pytest.mark.parametrize(("estimator", "prior"), [("map", None), ("mle", [0.1, 0.2, 0.3, 0.4])])
def test_profiles_that_the_bank_cannot_separate_are_listed(estimator, prior):
    bank = cdcat.ItemBank.dina([[1, 0], [1, 1]] * 2, 0.1, 0.1, prior=prior)
    with pytest.warns(cdcat.CdcatWarning, match="cannot separate"):
        wrong, right = (Session(bank, Design(max_items=4, estimator=estimator)) for _ in range(2))
    finish(wrong, lambda item: False)
    finish(right)
    assert wrong.diagnosis().tied_profiles == ("00", "01")
    assert "just as well" in str(wrong.diagnosis())
    assert right.diagnosis().tied_profiles == ()


def three_verdicts(attributes, stop=None):
    bank = cdcat.ItemBank.dina(np.eye(3), 0.1, 0.1, attributes=attributes)
    return Session(bank, Design(max_items=1, stop=stop), answers={"item1": 1, "item2": 0})


def test_a_teacher_can_read_the_diagnosis():
    session = three_verdicts(["add", "carry", "borrow"])
    assert str(session.diagnosis()).splitlines()[:4] == [
        "Attribute  Status        Right answers  Chance of mastery",
        "add        mastered             1 of 1                90%",
        "carry      not mastered         0 of 1                10%",
        "borrow     not assessed              -                  -",
    ]
    assert "not finished" in str(session.diagnosis())
    assert session.diagnosis(certainty=0.9).status["add"] == "mastered"
    assert session.diagnosis(certainty=0.91).status["add"] == "uncertain"
    strict = three_verdicts(["a", "b", "c"], cdcat.AttributeThreshold(0.95)).diagnosis()
    statuses = json.loads(json.dumps(strict.to_dict()))["status"]
    assert statuses == {"a": "uncertain", "b": "uncertain", "c": "not assessed"}
    with pytest.raises(SessionError, match="certainty"):
        session.diagnosis(certainty=80)


def test_names_stay_text_in_a_terminal_and_a_notebook():
    names = ["<script>alert(1)</script>", "\x1b[2J", "a & b"]
    diagnosis, texts, tags = three_verdicts(names).diagnosis(), [], []
    assert "\x1b" not in str(diagnosis)
    parser = HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.append(tag)
    parser.feed(diagnosis._repr_html_())
    assert set(names) <= set(texts)
    assert "script" not in tags
