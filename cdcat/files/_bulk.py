"""The columns of a large, regular file through pandas' parser, with no object made per cell."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cdcat.files._columns import Codes, narrowed

CHUNK_CELLS = 2**21
MOST_COLUMNS = 2000  # past this, pandas spends more on each column than it saves on its cells
LONGEST_FIXED = 48  # bytes; longer cells are read as objects
WORD = 8  # bytes


def count_regular_rows(body: bytes, delimiter: str, width: int) -> int | None:
    """Return the number of rows if each has `width` cells, and none is blank or a lone note.

    Pandas pads short rows and mends stray quotation marks in silence, so only such text may go
    to it. `body` ends with a line feed.
    """
    separator = delimiter.encode()
    gaps = separator * (width - 1)
    if width > MOST_COLUMNS or delimiter == " " or b"\0" in body:
        return None
    if body.find(gaps + (b"\r" if body.endswith(b"\r\n") else b"\n")) >= 0:
        return None
    others = bytes(set(range(256)).difference(separator + b'"\r\n'))
    skeleton = body.translate(None, others)
    if b'"' in skeleton:
        if not _quotes_end_cells(body, separator):
            return None
        skeleton = re.sub(rb'"[^"]*"', b"", skeleton.replace(b'""', b""))
    row = gaps + (b"\r\n" if skeleton.endswith(b"\r\n") else b"\n")
    n_rows = len(skeleton) // len(row)
    return n_rows if skeleton == row * n_rows else None


def _quotes_end_cells(body: bytes, separator: bytes) -> bool:
    """Tell whether every second quotation mark is followed by the end of a cell, or is doubled."""
    letters = np.frombuffer(body, dtype=np.uint8)
    may_follow = np.zeros(256, dtype=bool)
    may_follow[list(separator + b'"\r\n')] = True
    n_quotes = 0
    for start in range(0, len(letters), CHUNK_CELLS):
        quotes = start + np.flatnonzero(letters[start : start + CHUNK_CELLS] == ord('"'))
        closing = quotes[1 - n_quotes % 2 :: 2]
        if not may_follow[letters[closing + 1]].all():
            return False
        n_quotes += len(quotes)
    return n_quotes % 2 == 0


def read_columns(
    body: bytes, delimiter: str, sample: Sequence[list[str]], places: Sequence[int]
) -> dict[int, tuple[list[str], Codes]]:
    """Return the distinct texts of some columns, in order of appearance, and each row's code."""
    width = len(sample[0])
    sizes = {place: _size([cells[place] for cells in sample]) for place in places}
    fixed = {place: f"S{size}" for place, size in sizes.items() if size <= LONGEST_FIXED}
    found = {}
    for place, (distinct, codes) in _read(body, delimiter, width, fixed).items():
        if np.strings.str_len(distinct).max() < sizes[place]:  # else a cell may be cut short
            found[place] = [cell.decode() for cell in distinct.tolist()], codes
    rest = {place: "object" for place in places if place not in found}
    for place, (distinct, codes) in _read(body, delimiter, width, rest).items():
        found[place] = distinct.tolist(), codes
    return found


def _size(cells: list[str]) -> int:
    """Return a number of bytes with room for cells somewhat longer than these."""
    longest = max(len(cell.encode()) for cell in cells)
    return WORD * ((longest + 2) // WORD + 1)


def _read(
    body: bytes, delimiter: str, width: int, types: dict[int, str]
) -> dict[int, tuple[NDArray[Any], Codes]]:
    import pandas as pd

    if not types:
        return {}
    pieces: dict[int, list[tuple[NDArray[Any], Codes]]] = {place: [] for place in types}
    with pd.read_csv(
        io.BytesIO(body),
        sep=delimiter,
        header=None,
        usecols=list(types),
        dtype=types,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        chunksize=CHUNK_CELLS // width,
    ) as chunks:
        for chunk in chunks:
            for place, cells in zip(sorted(types), chunk.items(), strict=True):
                pieces[place].append(_factorized(np.ascontiguousarray(cells[1], types[place])))
    return {place: _joined(pieces.pop(place)) for place in types}


def _joined(pieces: list[tuple[NDArray[Any], Codes]]) -> tuple[NDArray[Any], Codes]:
    distinct, merged = _factorized(np.concatenate([own for own, _ in pieces]))
    renamed = np.split(merged, np.cumsum([len(own) for own, _ in pieces[:-1]], dtype=np.intp))
    return distinct, np.concatenate(
        [new[codes] for new, (_, codes) in zip(renamed, pieces, strict=True)]
    )


def _factorized(cells: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    """Return distinct cells and codes. Bytes are hashed as integers, a word at a time."""
    import pandas as pd

    if cells.dtype == object:
        codes, distinct = pd.factorize(cells)
        return distinct, narrowed(codes, len(distinct))
    first, *others = cells.view(np.uint64).reshape(len(cells), -1).T
    codes, words = pd.factorize(first)
    if not others:
        return words.view(cells.dtype), narrowed(codes, len(words))
    for word in others:
        if word.any():
            codes = pd.factorize(codes * len(cells) + pd.factorize(word)[0])[0]
    distinct = np.empty(codes.max() + 1, dtype=cells.dtype)
    distinct[codes] = cells
    return distinct, narrowed(codes, len(distinct))
