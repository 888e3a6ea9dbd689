"""Whether a running solver is closing its gap fast enough to finish within the time limit."""

import math

from kthfit.backend import Progress
from kthfit.runtime.deadline import Deadline
from kthfit.solving.context import Context

#: A bound may rise this many times faster at the end of a proof than earlier on.
_SPEED_UP = 3.0
#: The share of the time left at its first report that a solver gets, whatever the reserve.
_LEAST_TRIAL = 0.25


class Forecast:
    """Listens to a solver, and gives up on it after a trial if a proof is plainly out of reach.

    The trial lasts for `trial` seconds from the solver's first report. It is cut short to leave
    `reserve` seconds before the deadline. The pace is measured over the trial's second half.
    """

    def __init__(self, context: Context, deadline: Deadline, trial: float, reserve: float) -> None:
        self._context, self._deadline = context, deadline
        self._trial, self._reserve = trial, reserve
        #: The seconds that were left at the solver's first report.
        self._left_at_first: float | None = None
        #: The seconds that were left, and the gap, when the measuring of the pace began.
        self._mark: tuple[float, float] | None = None
        self.has_given_up = False

    def gives_up(self, now: Progress) -> bool:
        left, context = self._deadline.remaining or 0.0, self._context
        if self._left_at_first is None:
            self._left_at_first = left
            self._trial = max(min(self._trial, left - self._reserve), _LEAST_TRIAL * left)
        objective = min(now.objective, context.objective)
        # With no point, the solver may be about to show that there is none.
        if self._left_at_first - left < self._trial / 2 or objective == math.inf:
            return self.has_given_up
        gap = objective - max(now.bound, context.bound)
        if self._mark is None or gap < self._mark[1] == math.inf:
            self._mark = left, gap
        measured, first_gap = self._mark[0] - left, self._mark[1]
        if measured >= self._trial / 2 > 0 and not self.has_given_up:
            pace = (first_gap - gap) / measured if gap < first_gap else 0.0
            self.has_given_up = gap > _SPEED_UP * pace * left
        return self.has_given_up
