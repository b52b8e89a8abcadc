"""How `cdcat take` puts each kind of question, and what a reply counts as."""

import re
from dataclasses import dataclass

from cdcat._bank.bank import ItemBank
from cdcat._bank.codes import RIGHT_OR_WRONG, Label, Scale
from cdcat._util.options import some
from cdcat.cli._output import printable
from cdcat.errors import BankError
from cdcat.files._scoring import comparable, plain_number
from cdcat.files._steps import BETWEEN_STEPS

SKIP = "?"


@dataclass(frozen=True)
class Keyed:
    """A question with a right answer for each step. It scores the steps before the first miss."""

    keys: tuple[str, ...]

    def ask(self) -> int | None:
        marks = []
        for step, key in enumerate(self.keys, start=1):
            prompt = f"Part {step} of {len(self.keys)}> " if len(self.keys) > 1 else "> "
            # Later parts are asked after a miss too, so that the miss is not given away.
            if (is_right := _is_right(comparable(key), prompt)) is None:
                break
            marks.append(is_right)
        return [*marks, False].index(False) if marks else None


@dataclass(frozen=True)
class Listed:
    """A question whose reply is the answer itself: an option, or the score that a marker gives."""

    scale: Scale
    lines: tuple[str, ...]

    def ask(self) -> Label | None:
        print(*map(printable, self.lines), sep="\n")
        while True:
            reply = _reply("> ").strip()
            is_score = not self.scale.has_options and re.fullmatch("[0-9]{1,2}", reply)
            if (code := self.scale.find(int(reply) if is_score else reply)) is not None:
                return self.scale.labels[code]
            if reply == SKIP:
                return None
            print(f"Type {printable(str(self.scale))}, or {SKIP} to skip.")


Question = Keyed | Listed


def column_of(bank: ItemBank, name: str, option: str, needed: list[str]) -> dict[str, str]:
    """Return a column of the metadata by item. It must have a value for each item in `needed`."""
    if needed and name not in bank.metadata:
        found = f"; it has {some(bank.metadata)}" if bank.metadata else ""
        raise BankError(
            f"the bank has no column {name!r}{found}. Add it, or name one with {option}"
        )
    cells = {item: _cell(bank, name, position) for position, item in enumerate(bank.items)}
    if blank := [item for item in needed if not cells[item]]:
        raise BankError(f"column {name!r} is blank for item {some(blank)}")
    return cells


def questions_of(bank: ItemBank, key_column: str) -> dict[str, Question]:
    binary = [item for position, item in enumerate(bank.items) if position not in bank.several]
    keys = column_of(bank, key_column, "--key", binary)
    return {item: _question(bank, position, keys[item]) for position, item in enumerate(bank.items)}


def _question(bank: ItemBank, position: int, key: str) -> Question:
    item, scale = bank.items[position], bank.scale_at(position)
    if scale == RIGHT_OR_WRONG:
        return Keyed((key,))
    if scale.has_options:
        if scale.find(key) not in (None, len(scale) - 1):
            raise BankError(
                f"the parameters of item {item!r} have the key {scale.key!r}, but its column of "
                f"right answers says {key!r}"
            )
        texts = {option: _cell(bank, str(option), position) for option in scale.listed}
        if not any(texts.values()):
            return Listed(scale, (f"Choose {', '.join(map(str, scale.listed))}.",))
        return Listed(scale, tuple(f"  {option}) {text}" for option, text in texts.items()))
    if not key:
        return Listed(scale, (f"Have the work marked, and type {scale}.",))
    keys = tuple(part.strip() for part in key.split(BETWEEN_STEPS))
    if len(keys) != len(scale) - 1 or not all(keys):
        raise BankError(
            f"item {item!r} is worth {scale.key} points, so its key needs {scale.key} answers with "
            f"{BETWEEN_STEPS!r} between them, not {key!r}. Leave it blank to type the score"
        )
    return Keyed(keys)


def _cell(bank: ItemBank, column: str, position: int) -> str:
    cell = bank.metadata[column][position] if column in bank.metadata else None
    return "" if cell is None else str(cell).strip()


def _reply(prompt: str) -> str:
    try:
        return input(prompt)
    except UnicodeDecodeError:
        return ""


def _is_right(key: str, prompt: str) -> bool | None:
    """Return whether the reply is right, or None for a skip. A slip of the finger is no answer."""
    needs_number = plain_number(key) is not None
    while True:
        reply = comparable(_reply(prompt))
        if reply == SKIP != key:
            return None
        if reply and not (needs_number and plain_number(reply) is None):
            return reply == key
        print(f"Type {'a number' if needs_number else 'an answer'}, or {SKIP} to skip.")
