"""One clock for all the steps of a solve."""

import math
import time


class Deadline:
    """The moment by which a solve must end, if there is one."""

    def __init__(self, seconds: float | None = None) -> None:
        self._began = time.monotonic()
        self._seconds = math.inf if seconds is None else seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def remaining(self) -> float | None:
        return None if math.isinf(self._seconds) else max(self._seconds - self.elapsed, 0.0)

    @property
    def passed(self) -> bool:
        return self.remaining == 0

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, for a step that must leave time for the next."""
        remaining = self.remaining
        return Deadline(None if remaining is None else fraction * remaining)
