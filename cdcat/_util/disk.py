"""Whole files in and out, with size limits and errors that name the file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cdcat._util.decoding import decoded, page_of
from cdcat._util.options import shown
from cdcat.errors import DataError, DesignError, LimitError, located

MAX_FILE_BYTES = 2**29

FilePath = str | os.PathLike[str]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_path(path: FilePath) -> Path:
    if not is_path(path):
        raise DataError(f"expected the path of a file, not {type(path).__name__}")
    try:
        name = os.fsencode(path)
    except UnicodeError:
        name = b""
    if not name or b"\0" in name:
        raise DataError(f"{shown(path)} is not a file name")
    return Path(os.path.expanduser(os.fsdecode(name)))


@contextmanager
def naming(path: FilePath) -> Iterator[None]:
    """Put the file's name in front of any error about it."""
    try:
        with located(path):
            yield
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}") from None


def require_size(n_bytes: int, what: str = "the file") -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise LimitError(f"{what} is larger than the limit of {MAX_FILE_BYTES / 2**20:g} MiB")


def read_bytes(path: Path) -> bytes:
    require_size(path.stat().st_size)
    with path.open("rb") as stream:
        data = stream.read(-1 if path.is_file() else MAX_FILE_BYTES + 1)  # a pipe has no size
    require_size(len(data))
    return data


def require_writable(target: Path) -> None:
    """Refuse a path, with its links resolved, at which no file can be written."""
    if not target.parent.is_dir():
        raise DataError("its folder does not exist")
    if target.is_symlink():
        raise DataError("this is a loop of symbolic links")
    if target.is_dir():
        raise DataError("this is a folder")
    if target.exists() and not os.access(target, os.W_OK):
        raise DataError("the file is read-only")


def write_text(path: FilePath, text: str) -> None:
    """Write UTF-8 text atomically: a failure leaves the file as it was."""
    target = as_path(path)
    if not isinstance(text, str):
        raise DataError(f"write_text needs text, not {type(text).__name__}")
    data = text.encode("utf-8", "backslashreplace")
    with naming(path):
        if target.exists() and not target.is_file():  # a pipe or device must not be replaced
            target.write_bytes(data)
            return
        target = Path(os.path.realpath(target))
        require_writable(target)
        draft = target.with_name(f".cdcat-{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)


def read_toml(path: Path) -> tuple[dict[str, Any], str]:
    """Return the options in a design's or a study's file, and its text."""
    import tomllib

    try:
        data = read_bytes(path)
        text = decoded(data, page_of(data))
        return tomllib.loads(text), text
    except (ValueError, RecursionError) as error:
        raise DesignError(f"this is not valid TOML: {error}") from None
