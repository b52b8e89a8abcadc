"""The simulation studies of two papers, written with the public study API."""

from collections.abc import Callable

from cdcat.papers import kaplan2015, sun2021
from cdcat.papers._reproduction import Reproduction

PAPERS: dict[str, Callable[..., Reproduction]] = {
    "kaplan2015": kaplan2015.reproduce,
    "sun2021": sun2021.reproduce,
}

__all__ = ["PAPERS", "Reproduction", "kaplan2015", "sun2021"]
