"""An allowance of work for a search that could go on for ever."""

import math

from kthfit.runtime.deadline import Deadline

#: Counted work fills only this share of a time limit, so that the clock seldom ends the work first.
_SHARE_OF_LIMIT = 0.8


class Effort:
    """An allowance of work, in the counted seconds of `costs`, so that every run ends alike.

    The deadline cuts the work short only on a machine that is much slower, or on an interrupt.
    """

    def __init__(self, seconds: float = math.inf, deadline: Deadline | None = None) -> None:
        self.allowed, self.spent = seconds, 0.0
        self.deadline = deadline or Deadline()

    @staticmethod
    def filling(seconds: float) -> float:
        """The counted seconds of work that fit in this many seconds of the clock."""
        return _SHARE_OF_LIMIT * seconds

    def spend(self, seconds: float) -> None:
        self.spent += seconds

    @property
    def is_over(self) -> bool:
        return self.spent >= self.allowed or self.deadline.passed
