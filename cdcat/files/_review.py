"""What a record holds, and which of its keys the answers contradict."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat._util.options import some
from cdcat.errors import DataError
from cdcat.files._record import Choices, Record, Sparse
from cdcat.files._scoring import AS_BINARY, comparable

FEWEST_CHOOSERS = 5
FEWEST_ANSWERS = 20
ANSWERS_PER_SCORE = 10  # with fewer, a top score may well be absent by chance
CLEAR_GAP = 2.5  # standard errors


def summary(record: Record) -> dict[str, Any]:
    right = _is_right(record, record.answers.sparse())
    n_cells = len(record.examinees) * len(record.items)
    return {
        "examinees": len(record.examinees),
        "items": len(record.items),
        "answers": len(right),
        "share_missing": 1 - len(right) / n_cells,
        "share_right": float(right.mean()) if len(right) else None,
    }


def _is_right(record: Record, answers: Sparse) -> NDArray[np.bool_]:
    """Tell the answers that are the key, or have full credit."""
    last = np.array([len(scale) - 1 for scale in record.listed_scales()], dtype=np.uint8)
    is_right: NDArray[np.bool_] = answers.codes == last[answers.items]
    return is_right


def all_choices(record: Record) -> list[str]:
    """Return what a key scored, so that a code such as 9 shows among the choices."""
    used = (own.texts[code] for own in record.choices.values() for code in np.unique(own.codes))
    return sorted({comparable(text).upper() for text in set(used)})


def unchosen_keys(record: Record) -> list[str]:
    """Return a warning of the keys that nobody chose, if any. If that is all of them, refuse."""
    keyed = [(item, record.choices[item]) for item in record.items if item in record.choices]
    answered = [(item, own) for item, own in keyed if len(own.codes)]
    unchosen = [
        (item, own)
        for item, own in answered
        if own.key not in (comparable(own.texts[code]) for code in np.unique(own.codes))
    ]
    if not unchosen:
        return []
    item, own = unchosen[0]
    example = f"{item!r} has the key {own.key.upper()!r} and answers such as "
    example += repr(own.texts[own.codes[0]][:40])
    if len(unchosen) == len(answered):
        raise DataError(f"nobody chose the key of any item, so it does not fit: {example}")
    return [f"nobody chose the key of {some((item for item, _ in unchosen), 20)}; {example}"]


def unreached_scores(record: Record) -> list[str]:
    """Return a warning of the items on which nobody has full credit, though many answered."""
    if all(scale.has_options for scale in record.scales.values()):
        return []
    counts, highest = record.answers.per_item().tolist(), record.answers.highest().tolist()
    short = [
        (item, scale, best)
        for item, scale, count, best in zip(
            record.items, record.listed_scales(), counts, highest, strict=True
        )
        if item in record.scales and not scale.has_options and best < len(scale) - 1
        if count >= max(ANSWERS_PER_SCORE * (best + 1), FEWEST_ANSWERS)
    ]
    if not short:
        return []
    item, scale, best = short[0]
    advice = f". If these answers are right or wrong, {AS_BINARY}" if best == 1 else ""
    return [
        f"nobody has the top score of {some((item for item, _, _ in short), 20)}; the best on "
        f"{item!r} is {best} of {scale.key}{advice}"
    ]


def doubts(record: Record) -> list[str]:
    """Name the items on which the examinees who did best elsewhere avoid the key."""
    answers = record.answers.sparse()
    right = _is_right(record, answers)
    examinees, n_answers = answers.examinees(), np.diff(answers.starts)
    # An answer counts by how it compares with the item's mean, as examinees meet different items.
    counts = np.bincount(answers.items, minlength=len(record.items))
    means = np.bincount(answers.items, right, len(counts)) / np.maximum(counts, 1)
    gains = right - means[answers.items]
    totals = np.bincount(examinees, gains, len(n_answers))
    rest = (totals[examinees] - gains) / np.maximum(n_answers[examinees] - 1, 1)
    by_item = np.split(np.argsort(answers.items, kind="stable"), np.cumsum(counts)[:-1])
    found = []
    for item, scale, own in zip(record.items, record.listed_scales(), by_item, strict=True):
        choices = record.choices.get(item)
        if scale.has_options:
            picks = np.array([str(label).casefold()[:40] for label in scale.labels])
            picks, key = picks[answers.codes[own]], str(scale.key).casefold()
        else:
            picks, key = _picks(choices, right[own]), "1" if choices is None else choices.key
        is_scored = choices is None and not scale.has_options
        found += [f"{item}: {text}" for text in _findings(picks, key, rest[own], is_scored)]
    return found + unchosen_keys(record) + unreached_scores(record)


def _picks(choices: Choices | None, right: NDArray[np.bool_]) -> NDArray[np.str_]:
    """Return what each examinee who answered chose, in the order of the examinees."""
    if choices is None:
        return np.where(right, "1", "0")
    used, codes = np.unique(choices.codes[np.argsort(choices.examinees)], return_inverse=True)
    return np.array([comparable(choices.texts[code])[:40] for code in used.tolist()])[codes]


def _findings(picks: NDArray[np.str_], key: str, rest: Any, is_scored: bool) -> Iterator[str]:
    options, codes, counts = np.unique(picks, return_inverse=True, return_counts=True)
    is_key = options == key[:40]
    if not is_key.any():
        return
    spread = rest.std()
    if len(picks) < FEWEST_ANSWERS or spread < 1e-9:
        return
    means = np.bincount(codes, rest) / counts
    gaps = (means - means[is_key]) / (spread * np.sqrt(1 / counts + 1 / counts[is_key]))
    # With few choosers of the key, the gap to everyone else is the better evidence.
    others = len(picks) - counts
    leads = (means - rest.mean()) * len(picks) / np.maximum(others, 1)
    leads /= spread * np.sqrt(1 / counts + 1 / np.maximum(others, 1))
    is_clear = (gaps > CLEAR_GAP) | ((leads > CLEAR_GAP) & (means[is_key] < rest.mean()))
    is_rival = is_clear & (counts >= FEWEST_CHOOSERS) & ~is_key
    if not is_rival.any():
        return
    if is_scored:
        yield "those who got it wrong did better on the other items than those who got it right"
    else:
        rival = str(options[np.where(is_rival, leads, -np.inf).argmax()])
        yield (
            f"those who chose {rival.upper()!r} did better on the other items than those who "
            f"chose the key {key.upper()!r}"
        )
