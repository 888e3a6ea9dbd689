"""Whether a running solver is closing its gap fast enough to finish within the time limit."""

import math
from collections.abc import Callable
from dataclasses import replace

from kthfit.backend import Progress
from kthfit.runtime.deadline import Deadline
from kthfit.solving.options import Options
from kthfit.solving.verification import Verifier

#: The share of its time that a solver gets whatever its pace. The pace is taken from half of that.
_TRIAL = 0.4
#: A bound may rise this many times faster at the end of a proof than earlier on.
_SPEED_UP = 3.0


class Forecast:
    """Listens to a solver, and stops it once a proof is plainly out of reach."""

    def __init__(self, verifier: Verifier, deadline: Deadline) -> None:
        self._verifier, self._clock = verifier, deadline.share(1.0)
        self._seconds = self._clock.remaining or 0.0
        #: The time and the gap from which the pace is measured.
        self._mark: tuple[float, float] | None = None
        self.has_given_up = False

    def listening(self, options: Options) -> Options:
        report: Callable[[Progress], bool | None] = options.callback or (lambda _: False)
        return replace(options, callback=lambda now: report(now) or self._gives_up(now))

    def _gives_up(self, now: Progress) -> bool:
        elapsed, verifier = self._clock.elapsed, self._verifier
        objective = min(now.objective, verifier.objective)
        # With no point, the solver may be about to show that there is none.
        if elapsed < _TRIAL / 2 * self._seconds or objective == math.inf:
            return self.has_given_up
        gap = objective - max(now.bound, verifier.bound)
        if self._mark is None or gap < self._mark[1] == math.inf:
            self._mark = elapsed, gap
        began, first_gap = self._mark
        if elapsed - began >= _TRIAL / 2 * self._seconds and not self.has_given_up:
            pace = (first_gap - gap) / (elapsed - began) if gap < first_gap else 0.0
            self.has_given_up = gap > _SPEED_UP * pace * (self._seconds - elapsed)
        return self.has_given_up
