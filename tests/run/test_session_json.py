import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import cdcat
from cdcat import Design, ExposureCounts, Session, SessionError
from cdcat.constraints import AttributeMinimum, ContentRange, Enemies
from cdcat.exposure import METHODS

STORED = Path(__file__).parents[1] / "stored"
BANK = cdcat.generate.random_bank(40, 3, model=["dina", "gdina"], seed=1).replace(
    metadata={"content": list("abcd") * 10}
)
BLUEPRINT = (AttributeMinimum(3), ContentRange(minimum=1, maximum=2), Enemies(BANK.items[:12]))


def started(bank=BANK, design=None, n_answers=3, **options):
    session = Session(bank, design or Design(max_items=6), seed=1, examinee="ada", **options)
    for step in range(n_answers):
        session.answer(session.next_item(), step % 2)
    session.next_item()
    return session


RICH = started(
    design=Design(max_items=6, stop=cdcat.ProfileThreshold(0.999), exposure="rt", start=["item9"]),
    prior=np.full(8, 1 / 8),
    answers={"item1": True},
    exclude=["item2"],
    pilot_items=["new"],
    pilot_rate=0.5,
).to_json()


@pytest.mark.parametrize("method", [None, *METHODS])
@pytest.mark.parametrize("constraints", [(), BLUEPRINT], ids=["free", "constrained"])
@settings(max_examples=6)
@given(
    seed=st.integers(0, 2**63 - 1),
    index=st.sampled_from(["gdi", "pwkl", "mi"]),
    stop=st.sampled_from([None, cdcat.ProfileThreshold(0.8), cdcat.AttributeThreshold(0.9)]),
    personal=st.booleans(),
)
def test_restoring_at_every_turn_changes_nothing(method, constraints, seed, index, stop, personal):
    design = Design(
        index=index,
        max_items=6,
        stop=stop,
        exposure=method,
        max_exposure=0.6,
        constraints=constraints,
    )
    rng = np.random.default_rng(seed)
    options = {
        "prior": rng.dirichlet(np.ones(8)),
        "answers": {"item7": True, "item3": False},
        "exclude": ["item20"],
        "pilot_items": ["new1", "new2"],
        "pilot_rate": 0.2,
    }
    counts, other_counts = ExposureCounts(BANK), ExposureCounts(BANK)
    unbroken, saved = (
        [Session(BANK, design, seed, at, own, **(options if personal else {})) for at in range(3)]
        for own in (counts, other_counts)
    )
    saved = [session.to_json() for session in saved]
    for turn in rng.permutation([0, 1, 2] * 10):  # the examinees interleave
        session = Session.from_json(saved[turn], BANK, other_counts)
        item = unbroken[turn].next_item()
        assert session.next_item() == item
        session = Session.from_json(session.to_json(), BANK, other_counts)
        if item is not None:
            draw = rng.random()
            for own in (session, unbroken[turn]):
                own.skip(item) if draw < 0.15 else own.answer(item, draw > 0.5)
        assert session.diagnosis() == unbroken[turn].diagnosis()
        saved[turn] = session.to_json()
    for mine, theirs in zip(counts.tally, other_counts.tally, strict=True):
        assert mine.tolist() == theirs.tolist()


def test_restoring_changes_nothing_when_only_the_solver_rules_items_out():
    bank = cdcat.generate.random_bank(20, 5, max_required=2, seed=2)
    bank = bank.replace(metadata={"content": list("abcd") * 5})
    tight = [AttributeMinimum(2), ContentRange(maximum=2)]
    design = Design(max_items=6, exposure="randomesque", constraints=tight)
    for examinee in range(6):
        session, rng = Session(bank, design, 1, examinee), np.random.default_rng(examinee)
        for _ in range(6):
            restored = Session.from_json(session.to_json(), bank)
            assert restored.next_item() == session.next_item()
            session.answer(session.next_item(), rng.integers(2))


def test_the_state_is_small_whatever_the_attributes():
    bank = cdcat.generate.random_bank(80, 12, seed=1)
    session = started(bank, Design(max_items=20), n_answers=20)
    assert len(session.to_json().encode()) < 1024


def test_a_long_design_or_pilot_list_is_saved_as_a_digest():
    pairs = [Enemies(["item1", item]) for item in BANK.items[1:]] * 60
    design, pilot = Design(max_items=20, constraints=pairs), [f"new{n}" for n in range(900)]
    session = started(design=design, n_answers=19, pilot_items=pilot, pilot_rate=0.1)
    text = session.to_json()
    assert len(text.encode()) < 1024
    for options, message in [
        ({"pilot_items": pilot}, "pass it as design="),
        ({"design": design}, "pass pilot_items="),
        ({"design": design.replace(max_items=21), "pilot_items": pilot}, "design= is not"),
        ({"design": design, "pilot_items": pilot[::-1]}, "pilot_items= is not"),
    ]:
        with pytest.raises(SessionError, match=message):
            Session.from_json(text, BANK, **options)
    assert Session.from_json(text, BANK, design=design, pilot_items=pilot).to_json() == text


def test_no_design_takes_the_state_past_two_kilobytes():
    pilot = {"pilot_items": [f"new{n}" for n in range(22)], "pilot_rate": 1 / 300}
    for n_pairs in range(12, 22):  # either side of the longest design that is saved whole
        design = Design(max_items=20, constraints=[Enemies(["item1", "item2"])] * n_pairs)
        assert len(Session(BANK, design, 2**63 - 1, "x" * 256, **pilot).to_json()) < 2048 - 20 * 20


def test_an_own_index_is_passed_again():
    def last_first(bank, posterior):
        return np.arange(len(bank))

    text = started(design=Design(index=last_first, max_items=6)).to_json()
    with pytest.raises(cdcat.DesignError, match="'last_first': pass it as index="):
        Session.from_json(text, BANK)
    session = Session.from_json(text, BANK, index=last_first)
    session.answer("item37", True)
    assert session.next_item() == "item36"


def test_a_changed_bank_or_missing_counts_are_refused():
    for bank in (BANK.subset(BANK.items[::-1]), BANK.replace(prior=np.arange(1, 9) / 36)):
        with pytest.raises(SessionError, match="bank has changed"):
            Session.from_json(RICH, bank)
    capped = started(design=Design(max_items=6, max_exposure=0.5), counts=ExposureCounts(BANK))
    with pytest.raises(SessionError, match="ExposureCounts"):
        Session.from_json(capped.to_json(), BANK)


def test_a_database_may_reformat_the_json():
    reordered = json.dumps(dict(reversed(json.loads(RICH).items())), indent=2).encode()
    assert Session.from_json(reordered, BANK).to_json() == RICH


def test_every_truncation_and_every_changed_letter_is_refused():
    for place, letter in enumerate(RICH):
        for text in (RICH[:place], RICH[:place] + "12"[letter == "1"] + RICH[place + 1 :]):
            with pytest.raises(SessionError):
                Session.from_json(text, BANK)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        ("[]", "not a saved session"),
        ('{"format": "cdcat-session", "version": 2}', "version 2.*upgrade"),
    ],
)
def test_other_text_is_refused(text, message):
    with pytest.raises(SessionError, match=message):
        Session.from_json(text, BANK)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


WORDS = st.sampled_from(
    ["item1", "item9", "new", "01-?", "????", "1111", "rp", "function", "prior"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


def edited(path, value, remove=False):
    """Return the rich session with one change, under a new checksum."""
    state = parent = json.loads(RICH)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    if remove:
        del parent[path[-1]]
    state.pop("checksum", None)
    text = json.dumps(state, sort_keys=True, separators=(",", ":"))
    return json.dumps(state | {"checksum": hashlib.sha256(text.encode()).hexdigest()[:32]})


def test_an_edit_with_a_new_checksum_is_refused_or_gives_a_sound_test():
    accepted, refused = [], []

    @settings(max_examples=600)
    @given(st.sampled_from(list(places(json.loads(RICH)))), VALUES, st.booleans())
    @example(("seed",), 2, False)
    def check(path, value, remove):
        try:
            session = Session.from_json(edited(path, value, remove), BANK)
        except cdcat.CdcatError:
            refused.append(path)
            return
        accepted.append(path)
        while (item := session.next_item()) is not None:
            session.answer(item, True)
        assert 0 < session.diagnosis().probability <= 1
        assert sum(step.scored for step in session.history()) <= session.design.max_items

    check()
    assert ("seed",) in accepted
    assert len(set(accepted)) > 10
    assert len(set(refused)) > 10


def test_fresh_counts_are_refused():
    counts = ExposureCounts(BANK)
    text = started(design=Design(max_items=6, max_exposure=0.5), counts=counts).to_json()
    assert Session.from_json(text, BANK, counts).to_json() == text
    with pytest.raises(SessionError, match="do not include this test"):
        Session.from_json(text, BANK, ExposureCounts(BANK))


def scaled(factor):
    return lambda bank, posterior: factor * bank.success @ posterior


def test_another_index_function_is_refused():
    def easiest(bank, posterior):
        return bank.success @ posterior

    text = started(design=Design(max_items=6, index=scaled(1))).to_json()
    assert Session.from_json(text, BANK, index=scaled(1)).to_json() == text
    for other in (easiest, scaled(-1), lambda bank, posterior: bank.success[:, 0]):
        with pytest.raises(cdcat.CdcatError, match=r"easiest|have changed"):
            Session.from_json(text, BANK, index=other)
        with pytest.raises(SessionError):
            Session.from_json(text, BANK, design=Design(max_items=6, index=other))


def test_a_session_of_version_1_opens():
    bank = cdcat.read_bank(STORED / "bank-v1.json")
    session = Session.from_json((STORED / "session-v1.json").read_bytes(), bank)
    assert (session.seed, session.examinee, session.design.max_items) == (7, "Zoë", 4)
    assert [step[:3] for step in session.history()] == [
        ("NA", True, True),
        ("trial", False, False),
        ("Größe", None, True),
    ]
    session.answer("分数", True)
    assert session.next_item() == "=1+1"
    # Profiles 000, 001, 100, 101, 110, 111: a flat prior, then right on "NA" and on "分数".
    weights = np.array([0.2, 0.9, 0.2, 0.9, 0.9, 0.9]) * [1 / 3, 0.9, 1 / 3, 0.9, 1 / 3, 0.9]
    assert session.diagnosis().mastery["carry"] == pytest.approx(weights[4:].sum() / weights.sum())
