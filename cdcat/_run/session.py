"""One examinee's live test."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from itertools import compress
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from cdcat._bank.bank import ItemBank, require_bank
from cdcat._bank.codes import Label
from cdcat._bank.groups import warn_if_undiagnosable
from cdcat._design.design import Design, require_design
from cdcat._design.estimators import MLE
from cdcat._design.naming import IndexLike
from cdcat._engine.live import NO_ITEMS, Beginning, LiveTest, live_test
from cdcat._engine.seeds import checked_seed
from cdcat._engine.tables import floored_prior
from cdcat._ext.common import TIE, Ints, Reason
from cdcat._run import saved
from cdcat._run.background import (
    SKIPPED,
    Background,
    Pilot,
    Steps,
    checked_answer,
    checked_background,
    checked_id,
    examinee_key,
    scale_of,
)
from cdcat._run.counts import ExposureCounts
from cdcat._run.diagnosis import Diagnosis, default_certainty, measures_of
from cdcat._run.evidence import Integers, count_evidence, statuses
from cdcat._run.results import STOP_REASONS
from cdcat._util.options import real_number
from cdcat.errors import SessionError

__all__ = ["Diagnosis", "Session", "Step"]


class Step(NamedTuple):
    """An item, whether it got full credit, the estimate after it, and its score or option.

    `correct` and `answer` are None for a skip.
    """

    item: str
    correct: bool | None
    scored: bool
    profile: str
    probability: float
    mastery: dict[str, float]
    answer: Label | None


class Session:
    """An adaptive test for one examinee, one item at a time.

    seed, examinee: together they fix every draw. Examinee number i follows row i of `simulate` or
        `replay` with that seed. Without a seed a fresh one is taken, and kept as `seed`.
    counts: the `ExposureCounts` that all examinees share; some designs need them.
    prior: this examinee's probability of each profile, in place of the bank's.
    answers: earlier answers, by item ID. They inform the diagnosis, and take no step of this test.
    exclude: items never to offer.
    pilot_items, pilot_rate: the IDs of unscored items, and their share of the items offered.
    """

    def __init__(
        self,
        bank: ItemBank,
        design: Design,
        seed: int | None = None,
        examinee: str | int | None = None,
        counts: ExposureCounts | None = None,
        *,
        prior: Any = None,
        answers: Any = None,
        exclude: Iterable[object] = (),
        pilot_items: Iterable[object] = (),
        pilot_rate: float | None = None,
    ) -> None:
        require_bank(bank), require_design(design)
        pilot = Pilot(pilot_items, pilot_rate)
        background = checked_background(bank, pilot, prior, answers, exclude)
        self._open(bank, design, seed, examinee, counts, pilot, background, {})
        warn_if_undiagnosable(bank)

    def next_item(self) -> str | None:
        """Return the ID of the item to ask, or None at the end. It stays until it is answered."""
        if self._pending is None and not self._ending:
            with self._lock:
                self._offer()
        return self._pending

    def answer(self, item: object, response: object = None, *, correct: object = None) -> None:
        """Record the answer to the pending item: True or False, a score, or an option.

        `correct` is another way to give right or wrong, for an item with two answers.
        """
        pending = self._pending
        if pending is None or item is not pending:
            pending = self._require_pending(item)
        if response is None and type(correct) is bool and not self.bank.several:
            self._close(pending, int(correct))  # the usual cases, quickly
        elif correct is None and type(response) is bool and not self.bank.several:
            self._close(pending, int(response))
        else:
            self._close(pending, checked_answer(self.bank, item, response, correct))

    def skip(self, item: object) -> None:
        """Pass over the pending item. It tells nothing, but counts toward the test's length."""
        self._close(self._require_pending(item), SKIPPED)

    def diagnosis(self, certainty: float | None = None) -> Diagnosis:
        """Return the result so far.

        An attribute is "uncertain" unless its mastery, or the lack of it, has probability
        `certainty`. That defaults to the design's `AttributeThreshold`, and otherwise to 0.8.
        """
        if certainty is None:
            certainty = default_certainty(self.design)
        certainty = real_number(certainty, "certainty", 0.5, 1, "()", SessionError)
        reason = self._ending or self._test.stop_reason()
        answers = [self._steps[item] for item in self._steps if item not in self._pilot.members]
        profile, probability, mastery = self._estimate(self._test)
        items, scored = self._scored_answers()
        answered, right = count_evidence(self.bank, 1, np.zeros_like(items), items, scored)
        measures = measures_of(self.bank, self.design, items[None], scored[None])
        [status] = statuses(self.bank, np.array([[*mastery.values()]]), answered, certainty)
        evidence = zip(answered[0].tolist(), right[0].tolist(), strict=True)
        return Diagnosis(
            profile,
            probability,
            mastery,
            status=dict(zip(mastery, status, strict=True)),
            evidence=dict(zip(mastery, evidence, strict=True)),
            tied_profiles=self._tied_profiles(),
            stop_reason=STOP_REASONS[reason] if reason and self._pending is None else None,
            n_answered=len(answers) - answers.count(SKIPPED) - answers.count(None),
            n_skipped=answers.count(SKIPPED),
            certainty=certainty,
            measures={name: float(values[0]) for name, values in measures.items()},
        )

    def history(self) -> list[Step]:
        """Return each answered or skipped item, in order, with the estimate after it."""
        test, history = self._fresh_test(), []
        for item, answer in self._steps.items():
            if answer is not None:
                if scored := item not in self._pilot.members:
                    test.record(self.bank.position(item), answer)
                scale = scale_of(self.bank, item)
                label = None if answer == SKIPPED else scale.labels[answer]
                correct = None if label is None else label == scale.key
                history.append(Step(item, correct, scored, *self._estimate(test), label))
        return history

    @property
    def set_aside(self) -> list[str]:
        """The items that failed Sympson-Hetter's lottery in this test, in that order."""
        return [self._items[place] for place in self._test.set_aside]

    def to_json(self) -> str:
        """Return the test's state, which `from_json` continues from in any process."""
        return saved.dump(
            self.design,
            self._pilot,
            self._steps,
            bank=self.bank.fingerprint,
            seed=self.seed,
            examinee=self.examinee,
            background=self._background.to_dict(),
            counted=self._counted,
            exhausted=self._ending == Reason.EXHAUSTED,
            strict_skips=SKIPPED in self._steps.values()
            and self._ending in (Reason.GOING, Reason.EXHAUSTED),
            set_aside=self.set_aside,
        )

    @classmethod
    def from_json(
        cls,
        text: str | bytes,
        bank: ItemBank,
        counts: ExposureCounts | None = None,
        *,
        index: IndexLike | None = None,
        design: Design | None = None,
        pilot_items: Iterable[object] | None = None,
    ) -> Self:
        """Continue a saved test, on the same bank. Nothing is counted again.

        `design` supplies your own parts again, or `index` an index alone. A long `design` or list
        of `pilot_items` is saved only as a digest, and must be passed again too.
        """
        state = saved.load(text)
        if state["bank"] != require_bank(bank).fingerprint:
            raise SessionError(
                "the bank has changed since this session was saved: restore it with the same "
                "items, parameters, prior and metadata"
            )
        design, pilot = (
            saved.design_of(state, bank, design, index),
            saved.pilot_of(state, pilot_items),
        )
        background = checked_background(bank, pilot, **state["background"])
        steps, set_aside = saved.steps_of(state), state.get("set_aside", ())
        session = cls.resumed(
            bank,
            design,
            state["seed"],
            state["examinee"],
            counts,
            pilot,
            background,
            steps,
            set_aside,
        )
        session._counted = state["counted"]
        if state["exhausted"]:
            session._ending = Reason.EXHAUSTED
        elif not state.get("strict_skips"):
            session._keep_earlier_ending()
        if counts is not None and design.needs_counts and session._counted:
            session._require_counted(counts)
        return session

    @classmethod
    def resumed(cls, *state: Any, strict_skips: bool = True) -> Self:
        """Rebuild a test from the checked values that `_open` takes, as the store keeps them.

        `strict_skips` is false if release 0.1.0 took the last step.
        """
        session = cls.__new__(cls)
        session._open(*state)
        if not strict_skips:
            session._keep_earlier_ending()
        return session

    def _require_counted(self, counts: ExposureCounts) -> None:
        if not counts.n_examinees or not counts.tally.given[self._given()].all():
            raise SessionError(
                "these counts do not include this test, so its exposure control would start anew: "
                "pass the ExposureCounts that it began with, or use a Store"
            )

    def _open(
        self,
        bank: ItemBank,
        design: Design,
        seed: int | None,
        examinee: str | int | None,
        counts: ExposureCounts | None,
        pilot: Pilot,
        background: Background,
        steps: Steps,
        set_aside: Iterable[object] = (),
    ) -> None:
        """Set up a test that has already taken `steps`."""
        _check_counts(counts, bank, design)
        self.bank, self.design, self.counts, self.seed = bank, design, counts, checked_seed(seed)
        self.examinee = None if examinee is None else checked_id(examinee, "examinee")
        self._key = examinee_key(self.seed, self.examinee)
        self._lock = nullcontext() if counts is None else counts.lock
        self._pilot, self._background, self._steps = pilot, background, steps
        self._items, self._places = bank.items, bank.positions
        self._excluded = {*background.answers, *background.exclude}
        self._counted = bool(steps)
        self._ending: int = Reason.GOING  # set only where `stop_reason` cannot tell
        self._pending = next((item for item in steps if steps[item] is None), None)

        scored = [item for item in steps if item not in pilot.members]
        places = [bank.position(item, SessionError) for item in scored]
        if len(places) > design.max_items or not self._excluded.isdisjoint(steps):
            raise saved.damaged("it holds items that this test cannot have offered")
        for item, answer in steps.items():
            if answer is not None and answer > 1 and answer >= len(scale_of(bank, item)):
                raise saved.damaged(f"it holds an answer that item {item!r} does not take")
        self._earlier = {
            item: scale_of(bank, item).labels.index(label)
            for item, label in background.answers.items()
        }
        failed = [bank.position(item, SessionError) for item in set_aside]
        self._test = self._fresh_test(places, failed)
        for item, place in zip(scored, places, strict=True):
            if (answer := steps[item]) is not None:
                self._test.record(place, answer)

    def _keep_earlier_ending(self) -> None:
        """Keep a test closed that release 0.1.0 ended, since its result has been issued."""
        if self._pending is None and SKIPPED in self._steps.values():
            self._ending = saved.ending_counting_skips(
                self.bank, self.design, self._test, self._given(), self._never_offered()
            )

    def _fresh_test(self, given: Sequence[int] = (), set_aside: Sequence[int] = ()) -> LiveTest:
        places, prior = self._places, self._background.prior
        arrays = None if self.counts is None else self.counts.tally
        beginning = Beginning(self._key, arrays, prior, self._never_offered(), given, set_aside)
        test = live_test(self.bank, self.design, beginning)
        for item, answer in self._earlier.items():
            if item not in self._pilot.members:
                test.record(places[item], answer, False)
        return test

    def _given(self) -> list[int]:
        """Return the positions of the scored items that have been offered, in order."""
        return [self._places[item] for item in self._steps if item not in self._pilot.members]

    def _never_offered(self) -> Ints:
        places = self._places
        closed = [places[item] for item in (*self._excluded, *self._pilot.items) if item in places]
        return np.array(closed, dtype=np.int64) if closed else NO_ITEMS

    def _offer(self) -> None:
        test, item = self._test, None
        if not self._counted:
            test.enrol()
            self._counted = True
        if self._pilot.rate and not test.stop_reason():
            retired = compress(self._items, self.bank.retired) if self.bank.retired.any() else ()
            item = self._pilot.due(self._key, self._steps, {*self._excluded, *retired})
        if item is None:
            if (place := test.offer_next()) < 0:
                if test.reason == Reason.EXHAUSTED:
                    self._ending = Reason.EXHAUSTED
                return
            item = self._items[place]
        self._pending, self._steps[item] = item, None

    def _require_pending(self, item: object) -> str:
        pending = self._pending
        if str(item) != pending:
            if str(item) in self._steps:
                raise SessionError(f"item {item!r} has already been answered or skipped")
            waiting = "no item is pending" if pending is None else f"{pending!r} is pending"
            raise SessionError(f"item {item!r} was not offered: {waiting}")
        return pending

    def _close(self, pending: str, answer: int) -> None:
        if pending not in self._pilot.members:
            self._test.record(self._places[pending], answer)
        self._pending, self._steps[pending] = None, answer

    def _estimate(self, test: LiveTest) -> tuple[str, float, dict[str, float]]:
        place, probability, mastery = test.report()
        space = self.bank.layout.space
        by_name = dict(zip(self.bank.attributes, mastery.tolist(), strict=True))
        return space.label(int(space.masks[place])), float(probability), by_name

    def _scored_answers(self) -> tuple[Integers, Integers]:
        """Return the items and answers that the diagnosis rests on, the earlier ones included."""
        scored = [
            (self._places[item], answer)
            for item, answer in (self._earlier | self._steps).items()
            if answer not in (None, SKIPPED) and item not in self._pilot.members
        ]
        items, answers = np.array(scored, dtype=np.intp).reshape(-1, 2).T
        return items, answers

    def _tied_profiles(self) -> tuple[str, ...]:
        test, space, prior = self._test, self.bank.layout.space, self._background.prior
        fits = test.posterior()
        if isinstance(self.design.parts.estimator, MLE):
            fits = fits / floored_prior(self.bank.prior if prior is None else prior)
        own = fits[test.report()[0]]
        tied = space.masks[np.abs(fits - own) <= TIE * own]
        return tuple(map(space.label, tied.tolist())) if len(tied) > 1 else ()

    def __reduce__(self) -> NoReturn:
        raise SessionError("a Session is not pickled or copied: use to_json and from_json")

    def __repr__(self) -> str:
        return f"<Session: {len(self._steps)} items offered, pending {self._pending!r}>"


def _check_counts(counts: object, bank: ItemBank, design: Design) -> None:
    if counts is None:
        if design.needs_counts:
            raise SessionError(
                "this design controls exposure across examinees: give every session the same "
                "counts=cdcat.ExposureCounts(bank), or use a Store"
            )
    elif not isinstance(counts, ExposureCounts):
        raise SessionError(f"counts must be an ExposureCounts, not {type(counts).__name__}")
    elif counts.bank is not bank and counts.bank != bank:
        raise SessionError("these counts belong to another bank")
