"""Checks of a command's output files."""

import os
from collections.abc import Iterable
from pathlib import Path

from cdcat._util.disk import as_path, naming, require_writable
from cdcat.errors import DataError


def check_outputs(
    inputs: Iterable[str | None], outputs: Iterable[tuple[str | None, str]], replace: bool = True
) -> None:
    """Refuse before a long run what would fail after it, or would overwrite the user's data.

    Each output comes with the suffix that it must have. Paths that were not given are None.
    """
    taken = [_real(path) for path in inputs if path]
    for path, suffix in outputs:
        if path is None:
            continue
        target = _real(path)
        if Path(path).suffix.lower() != suffix:
            raise DataError(f"{path}: give this file a name that ends in {suffix}")
        if any(_is_same(target, other) for other in taken):
            raise DataError(f"{path} is already an input or output, and would be overwritten")
        with naming(path):
            require_writable(target)
        if target.exists() and not replace:
            raise DataError(f"{path} exists; choose another name, or add --force to replace it")
        taken.append(target)


def _real(path: str) -> Path:
    return Path(os.path.realpath(as_path(path)))


def _is_same(one: Path, other: Path) -> bool:
    # Hard links, and file systems that ignore letter case, give one file several names.
    if os.path.exists(one) and os.path.exists(other):
        return one.samefile(other)
    return one == other
