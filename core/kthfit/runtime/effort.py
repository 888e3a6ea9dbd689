"""An allowance of work for a search that could go on for ever."""

import math

from kthfit.runtime.deadline import Deadline

#: Counted work fills this share of a time limit, so that the clock seldom has the last word.
_SHARE_OF_LIMIT = 0.8


class Effort:
    """Work in the seconds that an ordinary core would take. It is counted, so runs end alike.

    The deadline cuts it short only on a machine that is much slower, or on an interrupt.
    """

    def __init__(self, seconds: float = math.inf, deadline: Deadline | None = None) -> None:
        self.allowed, self.spent = seconds, 0.0
        self.deadline = deadline or Deadline()

    @staticmethod
    def filling(seconds: float) -> float:
        """The counted work that fits in this many seconds of the clock."""
        return _SHARE_OF_LIMIT * seconds

    def spend(self, seconds: float) -> None:
        self.spent += seconds

    @property
    def is_over(self) -> bool:
        return self.spent >= self.allowed or self.deadline.passed
