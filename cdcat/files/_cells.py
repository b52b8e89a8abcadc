"""What the text of one cell means: a label, a number, 0 or 1, or a profile."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

from cdcat._bank.codes import MAX_ANSWERS
from cdcat._bank.retired import TICKS
from cdcat._util.options import some
from cdcat.errors import DataError

ZERO, ONE = 0, 1
MISSING, OTHER = MAX_ANSWERS, MAX_ANSWERS + 1  # above the code of any answer
BLANKS = ("", "NA")  # an empty cell of text, as people and R write it
_MISSING_WORDS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", ".", "-", "–", "—"}
_WORDS = {"0": ZERO, "false": ZERO, "1": ONE, "true": ONE} | dict.fromkeys(_MISSING_WORDS, MISSING)

_SPACES = re.compile("[ \u00a0\u2000-\u200a\u202f\u205f\u3000]+")
_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")

# What Google Forms and Moodle put after an item's name: "I1 [Score]", "Q. 1 /1.00".
_SCORE_SUFFIX = re.compile(r" (\[score\]|/\d+[.,]\d+)$")

# Text that a spreadsheet would run, or a reader would trim or skip, is written after an
# apostrophe. So is text that already looks like that, which makes the step reversible.
_NEEDS_GUARD = re.compile(r"'*([\s=+\-@]|# )|.*\s\Z", re.DOTALL)

# R writes a profile as 010, as X010 once it has been a column name, or as p(010).
_PROFILE = re.compile(r"[xX']?([01]+)(?:\.0)?|[pP]\(([01]+)\)")


def guarded(text: str) -> str:
    return f"'{text}" if _NEEDS_GUARD.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell, 1) else cell


def trimmed(cell: str) -> str:
    """Return a cell's text without spaces at its ends, or exactly as `write_csv` was given it."""
    text = unguarded(cell)
    return cell.strip() if text == cell else text


def label(cell: str) -> str:
    """Return an ID or a name, spelled alike wherever it looks alike."""
    if cell.isascii() and "  " not in cell:
        return trimmed(cell) if cell.startswith("'") else cell.strip()
    if (text := unguarded(cell)) != cell:
        return text
    return _SPACES.sub(" ", _UNSEEN.sub("", unicodedata.normalize("NFC", cell))).strip()


def keyword(name: str) -> str:
    """Reduce a column's name so that "Item ID", "item_id" and "ItemID" are the same."""
    return re.sub(r"[\s_.\-]", "", name).casefold()


def number(cell: str) -> float | None:
    """Read 0.25, 0,25 or 25%. No value in these files has a thousands separator."""
    text = cell.strip().removeprefix("'").replace(",", ".").replace("−", "-")
    if "_" in text or text.lower() == "nan":
        return None
    try:
        return float(f"{text[:-1].rstrip()}e-2" if text.endswith("%") else text)
    except ValueError:
        return None


def flag(cell: str) -> int:
    """Return ZERO, ONE, MISSING or OTHER."""
    word = cell.strip().casefold()
    if word in _WORDS:
        return _WORDS[word]
    value = number(word)
    return ZERO if value == 0 else ONE if value == 1 else OTHER


def entry(cell: str) -> int:
    """Return `flag` for a cell of a Q-matrix, where a cross or a tick is a one."""
    return ONE if cell.strip().casefold() in TICKS else flag(cell)


def is_word(cell: str) -> bool:
    """Tell text from numbers, answers and marks."""
    return any(map(str.isalpha, cell)) and number(cell) is None and entry(cell) == OTHER


def stem(name: str) -> str | None:
    """Return what numbered names such as I1 and I12 share, or None if there is no number."""
    return re.sub(r"\d+", "#", name) if any(map(str.isdigit, name)) else None


def is_profile(cell: str) -> bool:
    return _PROFILE.fullmatch(cell.strip()) is not None


def profile_strings(cells: Sequence[str]) -> list[str]:
    """Return the profiles, with the leading zeros that a spreadsheet drops put back."""
    digits = [re.sub(r"\.0|[^01]", "", cell) for cell in cells]
    if not any(len(profile) > 1 and profile[0] == "0" for profile in digits):
        width = max(map(len, digits))  # the profile that masters everything loses no digit
        digits = [profile.zfill(width) for profile in digits]
    lengths = Counter(map(len, digits))
    if len(lengths) > 1:
        usual = lengths.most_common(1)[0][0]
        odd = [profile for profile in digits if len(profile) != usual]
        raise DataError(f"profile {some(odd)} does not have {usual} digits like the others")
    repeated = [profile for profile, count in Counter(digits).items() if count > 1]
    if repeated:
        raise DataError(f"profile {some(repeated)} is listed more than once")
    return digits


def respelled(found: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Spell labels as `wanted` does, where only case or an export's renaming sets them apart."""
    unmatched = set(wanted).difference(found)
    if not unmatched:
        return list(found)
    candidates: dict[str, list[str]] = {}
    for name in unmatched:
        candidates.setdefault(loosely(name), []).append(name)
    known = set(wanted)
    matches = ([] if name in known else candidates.get(loosely(name), []) for name in found)
    return [
        match[0] if len(match) == 1 else name for name, match in zip(found, matches, strict=True)
    ]


def look_alikes(names: Sequence[str], reduced: Callable[[str], str]) -> list[str]:
    """Return the first of some distinct names that are the same once reduced, or none."""
    forms = list(map(reduced, names))
    if len(set(forms)) == len(forms):
        return []
    shared = next(form for form, count in Counter(forms).items() if count > 1)
    return [name for name, form in zip(names, forms, strict=True) if form == shared]


def loosely(name: str) -> str:
    """Reduce a label to what exports leave of it: "Item 1" is item.1, and X7 and 7.0 are 7."""
    plain = name.casefold()
    if not (name.isascii() and name.isalnum()):  # plain names are quick, as there may be many
        plain = _SCORE_SUFFIX.sub("", unicodedata.normalize("NFKC", label(name)).casefold())
        plain = re.sub(r"[\s_\-]", ".", re.sub(r"^(\d+)\.0$|\.$", r"\1", plain))
    return plain[1:] if plain[:1] == "x" and plain[1:2].isdecimal() else plain
