"""The one time limit that all the waits of a transaction share."""

import math
import time
from contextvars import ContextVar

PATIENCE = 60  # seconds

deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


def seconds_left() -> float:
    return min(max(deadline.get() - time.monotonic(), 0), PATIENCE)
