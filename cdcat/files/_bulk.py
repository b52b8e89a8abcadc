"""The columns of a large, regular file, with no Python object made per cell.

The csv module defines how text is read. This gives the same cells much faster, or gives up: on a
row of another width, a stray quotation mark or a space before a cell.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat.files._columns import Codes, narrowed

CHUNK_BYTES = 2**18  # with the positions of its cells, a chunk stays in the processor's cache
CHUNK_BYTES_PER_COLUMN = 2**12
WORD = 8  # bytes
LONGEST_FIXED = 8 * WORD  # longer cells become objects
LINE_FEED, RETURN, QUOTE, SPACE = b'\n\r" '
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(WORD + 1)], dtype="<u8")
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no two words have the same product

Positions = NDArray[np.intp]


def read_columns(
    data: bytes, start: int, delimiter: str, width: int, places: Sequence[int], max_rows: int
) -> list[tuple[list[str], Codes]] | None:
    """Return some columns' distinct texts, in order of appearance, and each row's code.

    The rows begin at byte `start` of the UTF-8 text. Reading ends soon after `max_rows`.
    """
    tail = data[-CHUNK_BYTES:]
    end, n_rows = len(data) - len(tail) + len(tail.rstrip(b"\r\n")), 0
    size = max(CHUNK_BYTES, CHUNK_BYTES_PER_COLUMN * width)
    pieces: list[list[NDArray[Any]]] = [[] for _ in places]
    while start < end and n_rows <= max_rows:
        chunk = data[start : start + size] if start + size < end else data[start:end] + b"\n"
        found = _cells(chunk, ord(delimiter), width)
        if found is None:
            return None
        starts, ends, n_bytes = found
        chunk += bytes(LONGEST_FIXED)
        for own, place in zip(pieces, places, strict=True):
            own.append(_contents(chunk, starts[:, place], ends[:, place]))
        start, n_rows = start + n_bytes, n_rows + len(starts)
    return [_distinct(np.concatenate(pieces.pop(0))) for _ in places] if n_rows else None


def _cells(chunk: bytes, delimiter: int, width: int) -> tuple[Positions, Positions, int] | None:
    """Return where each cell of the whole rows starts and ends, and those rows' length in bytes."""
    letters = np.frombuffer(chunk, dtype=np.uint8)
    is_mark = (letters == delimiter) | (letters == LINE_FEED)
    has_quotes = QUOTE in chunk
    marks = np.flatnonzero(is_mark | (letters == QUOTE) if has_quotes else is_mark)
    if has_quotes:
        is_quote = letters[marks] == QUOTE
        if not _quotes_wrap_cells(letters, marks[is_quote], delimiter):
            return None
        marks = marks[~(np.logical_xor.accumulate(is_quote) | is_quote)]
    n_rows = len(marks) // width
    marks = marks[: n_rows * width]
    ends_row = letters[marks] == LINE_FEED
    is_even = np.count_nonzero(ends_row) == n_rows > 0 and ends_row[width - 1 :: width].all()
    if not is_even or 0 in chunk:
        return None
    n_bytes = int(marks[-1]) + 1
    starts, ends = np.concatenate([[0], marks[:-1] + 1]), marks
    if RETURN in chunk:
        if (letters[np.flatnonzero(letters[:n_bytes] == RETURN) + 1] != LINE_FEED).any():
            return None
        ends[width - 1 :: width] -= letters[np.maximum(ends[width - 1 :: width] - 1, 0)] == RETURN
    if SPACE in chunk and (letters[starts] == SPACE).any():
        return None
    if has_quotes:
        is_quoted = letters[starts] == QUOTE
        starts += is_quoted
        ends -= is_quoted
    return starts.reshape(n_rows, width), ends.reshape(n_rows, width), n_bytes


def _quotes_wrap_cells(letters: NDArray[np.uint8], quotes: Positions, delimiter: int) -> bool:
    """Tell whether each quotation mark opens a cell, closes one, or is one of a doubled pair."""
    may_adjoin = np.zeros(256, dtype=bool)
    may_adjoin[[delimiter, LINE_FEED, RETURN, QUOTE]] = True
    neighbours = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    return bool(may_adjoin[letters.take(neighbours, mode="clip")].all())


def _contents(chunk: bytes, starts: Positions, ends: Positions) -> NDArray[Any]:
    """Return the cells as strings of bytes. The chunk ends in LONGEST_FIXED bytes of padding."""
    lengths = ends - starts
    longest = int(lengths.max())
    if longest > LONGEST_FIXED:
        pairs = zip(starts.tolist(), ends.tolist(), strict=True)
        return np.array([chunk[first:last] for first, last in pairs], dtype=object)
    if longest <= 1:
        return (np.frombuffer(chunk, np.uint8)[starts] * lengths.astype(np.uint8)).view("S1")
    from_each_byte = np.ndarray(len(chunk) - WORD + 1, "<u8", chunk, strides=(1,))
    words = np.empty((len(starts), -(-longest // WORD)), dtype="<u8")
    for number, own in enumerate(words.T):
        kept = _FIRST_BYTES.take(lengths - WORD * number, mode="clip")
        np.bitwise_and(from_each_byte[WORD * number :][starts], kept, out=own)
    return words.view(f"S{words[0].nbytes}")[:, 0]


def _distinct(cells: NDArray[Any]) -> tuple[list[str], Codes]:
    """Return distinct texts and codes. Strings of fixed size are hashed as integers."""
    import pandas as pd

    if cells.dtype == object:
        codes, distinct = pd.factorize(cells)
    elif cells.itemsize == 1:
        codes, letters = pd.factorize(cells.view(np.uint8), size_hint=2**8)
        distinct = letters.view(cells.dtype)
    else:
        first, *others = cells.view(np.uint64).reshape(len(cells), -1).T
        digests = first * _MIXER  # similar texts would crowd pandas' hash table
        for word in others:
            digests ^= digests >> np.uint64(29)
            digests += word
            digests *= _MIXER
        codes, numbers = pd.factorize(digests, size_hint=min(len(cells), 2**17))
        distinct = np.empty(len(numbers), dtype=cells.dtype)
        distinct[codes] = cells
        if others and (distinct[codes] != cells).any():  # two cells have one digest
            return _distinct(cells.astype(object))
    texts = b"\0".join(distinct.tolist()).decode().replace('""', '"').split("\0")
    return texts, narrowed(codes, len(texts))
