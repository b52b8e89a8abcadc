"""The errors and warnings that cdcat raises about its input."""

from collections.abc import Iterator
from contextlib import contextmanager


class CdcatError(ValueError):
    """Base of every error that cdcat raises about its input."""


class BankError(CdcatError):
    """An item bank, Q-matrix, prior or hierarchy is invalid."""


class DesignError(CdcatError):
    """A test design is invalid, or does not fit its bank."""


class DataError(CdcatError):
    """A file, a table of responses or a set of examinees is invalid."""


class SessionError(CdcatError):
    """A live test was asked for something that its state does not allow."""


class LimitError(CdcatError):
    """The input is larger than a documented limit."""


class CdcatWarning(UserWarning):
    """The work can go on, but its result needs care."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a place, such as a file's name, in front of any error about it."""
    try:
        yield
    except CdcatError as error:
        raise type(error)(f"{place}: {error}") from None
