"""Checks of a command's output files."""

from collections.abc import Iterable
from pathlib import Path

from cdcat.errors import DataError


def check_outputs(
    inputs: Iterable[str | None], outputs: Iterable[tuple[str | None, str]], replace: bool = True
) -> None:
    """Refuse before a long run what would fail after it, or would overwrite the user's data.

    Each output comes with the suffix that it must have. Paths that were not given are None.
    """
    taken = [Path(path).expanduser().resolve() for path in inputs if path]
    for path, suffix in outputs:
        if not path:
            continue
        target = Path(path).expanduser().resolve()
        if Path(path).suffix.lower() != suffix:
            raise DataError(f"{path}: give this file a name that ends in {suffix}")
        if not target.parent.is_dir():
            raise DataError(f"{path}: its folder does not exist")
        if any(_is_same(target, other) for other in taken):
            raise DataError(f"{path} is already an input or output, and would be overwritten")
        if target.exists() and not replace:
            raise DataError(f"{path} exists; choose another name, or add --force to replace it")
        taken.append(target)


def _is_same(one: Path, other: Path) -> bool:
    # Some file systems ignore letter case.
    return one.samefile(other) if one.exists() and other.exists() else one == other
