"""What a live test starts from, besides its bank and design, and the checks of it."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from cdcat._bank.bank import ItemBank
from cdcat._bank.codes import NO_ANSWER, RIGHT_OR_WRONG, Label, Scale
from cdcat._engine.seeds import MAX_SEED, examinee_keys
from cdcat._ext.common import Floats, Stream, uniform
from cdcat._util.labelled import as_series, is_pandas
from cdcat._util.options import (
    as_label,
    as_list,
    is_missing,
    real_number,
    shown,
    unique_labels,
    whole_number,
)
from cdcat.errors import LimitError, SessionError

MAX_ID_LENGTH = 256
SKIPPED = NO_ANSWER  # an answer is a code, this, or None while its item is pending
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")

Steps = dict[str, int | None]  # the items offered, in order, with their answers


class Pilot:
    """Unscored items, and the share of a test that they make up."""

    def __init__(self, items: Iterable[object] = (), rate: float | None = None) -> None:
        self.items = unique_labels(items, "pilot_items", SessionError)
        if bool(self.items) != (rate is not None):
            raise SessionError("pilot_items and pilot_rate go together: give both, or neither")
        if rate is not None:
            rate = real_number(rate, "pilot_rate", 0, 1, "[)", SessionError)
        self.rate = rate

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.items)

    def due(self, key: int, offered: Steps, excluded: Collection[str]) -> str | None:
        """Return the pilot item that comes next, if one does.

        They are evenly spaced from a drawn offset, so that tests differ by at most one of them.
        """
        keys, rate = np.array([key], dtype=np.uint64), self.rate or 0
        owed = uniform(keys, Stream.PILOT, 0)[0] + rate * len(offered)
        if int(owed + rate) == int(owed):
            return None
        order = np.argsort(uniform(keys, Stream.PILOT, 1, np.arange(len(self.items))))
        drawn = (self.items[place] for place in order)
        return next((item for item in drawn if item not in offered and item not in excluded), None)


NO_PILOT = Pilot()


class Background(NamedTuple):
    """What is known of one examinee before the test."""

    prior: Floats | None
    answers: dict[str, Label]
    exclude: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return what is set, as JSON holds it and `checked_background` takes it."""
        data = {
            "prior": None if self.prior is None else self.prior.tolist(),
            "answers": self.answers,
            "exclude": list(self.exclude),
        }
        return {name: value for name, value in data.items() if value}


def checked_background(
    bank: ItemBank, pilot: Pilot, prior: Any = None, answers: Any = None, exclude: Any = ()
) -> Background:
    def known(item: object) -> str:
        if str(item) not in pilot.members:
            bank.position(item, SessionError)
        return str(item)

    if prior is not None:
        prior = bank.layout.space.distribution(prior, "prior", error=SessionError)
    exclude = as_list(exclude, "exclude", "item IDs", SessionError)
    earlier = {}
    for item, answer in _given_answers(answers):
        scale = scale_of(bank, known(item))
        earlier[item] = scale.labels[scale.code(answer, item, SessionError)]
    # Sorted, so that the same facts in any order give the same test, to the last bit.
    return Background(prior, dict(sorted(earlier.items())), tuple(sorted(set(map(known, exclude)))))


def _given_answers(answers: Any) -> list[tuple[str, object]]:
    if answers is None:
        return []
    answers = as_series(answers, "answers", SessionError)
    if is_pandas(answers) and answers.ndim == 1:
        answers = answers.dropna()
    elif not isinstance(answers, Mapping):
        raise SessionError("answers must be a mapping or Series from item ID to answer")
    items = unique_labels(answers.keys(), "answers", SessionError)
    return [
        (item, answer)
        for item, (_, answer) in zip(items, answers.items(), strict=True)
        if not is_missing(answer)
    ]


def scale_of(bank: ItemBank, item: str) -> Scale:
    """Return the answers that an item takes. A pilot item outside the bank is right or wrong."""
    position = bank.positions.get(item)
    return RIGHT_OR_WRONG if position is None else bank.scale_at(position)


def checked_answer(bank: ItemBank, item: object, response: object, correct: object = None) -> int:
    """Return the code of an answer, given either as a `response` or as `correct`."""
    scale = scale_of(bank, as_label(item, "item", SessionError))
    if correct is None:
        return scale.code(response, item, SessionError)
    if response is not None:
        raise SessionError("give the answer or correct=, not both")
    if len(scale) > 2:
        raise SessionError(f"item {shown(item)} takes {scale}, which correct= cannot say")
    return RIGHT_OR_WRONG.code(correct, item, SessionError)


def checked_id(label: object, name: str) -> str:
    """Return an ID as text that any database can hold."""
    if not isinstance(label, str) or not label.strip():
        if isinstance(label, UUID):
            return str(label)
        if isinstance(label, Integral):
            return str(whole_number(label, name, 0, MAX_SEED, SessionError))
        raise SessionError(f"{name} must be text, a whole number or a UUID, not {shown(label)}")
    if len(label) > MAX_ID_LENGTH:
        raise LimitError(f"{name} has {len(label):,} characters; the limit is {MAX_ID_LENGTH}")
    if _NOT_TEXT.search(label):
        raise SessionError(f"{name} {label!r} holds a NUL or a lone surrogate, which is not text")
    return str(label)


@lru_cache(maxsize=4096)  # a test is restored at every step, and NumPy is slow on one number
def examinee_key(seed: int, examinee: str | None) -> int:
    """Return the key of an ID. A number, also as text, has the key of that row of a simulation."""
    if examinee is None or re.fullmatch("0|[1-9][0-9]{0,18}", examinee):
        number = int(examinee or 0)
    else:
        number = int.from_bytes(hashlib.sha256(examinee.encode()).digest()[:8])
    return int(examinee_keys(seed, number, 1)[0])
