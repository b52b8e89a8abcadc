"""Printing for people and for programs."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print records as aligned columns: text to the left, numbers to the right."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[list[str]] = [[] for _ in range(len(rows) + 1)]
    for column in columns:
        cells = [printable(column), *(_cell(row.get(column)) for row in rows)]
        width = max(map(len, cells))
        is_text = any(isinstance(row.get(column), str) for row in rows)
        for line, cell in zip(lines, cells, strict=True):
            line.append(cell.ljust(width) if is_text else cell.rjust(width))
    print("\n".join("  ".join(line).rstrip() for line in lines))


def print_json(value: Any) -> None:
    print(json.dumps(_plain(value), indent=2, allow_nan=False))


def printable(text: object) -> str:
    """Spell out control characters, so that a label cannot command the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(text))


def _cell(value: Any) -> str:
    value = _plain(value)
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else printable(value)


def _plain(value: Any) -> Any:
    """Return Python's own types, with None for numbers that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
