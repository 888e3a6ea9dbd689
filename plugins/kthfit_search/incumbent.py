"""The best fit so far, and the chart around it."""

import math

import numpy as np

from kthfit.arrays import Floats
from kthfit.deadline import Deadline
from kthfit.trimmed import RankClause, TrimmedLoss, is_exact, polish, refit
from kthfit.trimmed.steps import least_squares_steps
from kthfit_search.chart import Chart

#: A new chart is due once the kept residuals fall to this share.
_MUCH_BETTER = 0.25
#: It is also due if the fit moves this far, or to where rounding blurs a kept row by this much.
_FAR_AWAY, _BLURRED = 1e3, 1e-10
#: The extremeness of a row that takes harmfully large coefficients to fit.
_FAR_ROW = 1e4
_MOST_STEPS = 30


class Incumbent:
    """Small gains are kept as points of the chart, since a refit costs far more than finding one.

    `ceiling` is the least loss seen in either form. It only sets the level that the search aims to
    prove, so an error in it may leave a gap open but cannot make a bound false.
    """

    def __init__(self, loss: TrimmedLoss, start: Floats, deadline: Deadline) -> None:
        self.loss, self.deadline = loss, deadline
        self.clause = RankClause(loss)
        self.fit, self.value = start, loss.value(start)
        self.ceiling = self._charted = self.value
        self.is_exact = False
        #: None while a new one is due.
        self.chart: Chart | None = None
        self._point: Floats | None = None

    def new_chart(self) -> Chart | None:
        """A chart around the best fit, if one is due and the data are in the range of floats."""
        if self.chart is not None:
            return None
        self._shed_far_rows()
        self.ceiling = self._charted = self.value
        self.chart, self._point = Chart(self.loss, self.fit), None
        is_sound = 0 < self.value < math.inf and np.isfinite(self.chart.entries).all()
        return self.chart if is_sound else None

    def consider(self, point: Floats, chart: Chart) -> bool:
        """Take the point if it is better, and tell whether it was."""
        ceiling = self.ceiling
        point = self._descended(point / point[-1], chart)
        sizes, doubts = np.abs(chart.residuals(point)), chart.doubts(point)
        least = np.maximum(sizes - doubts, 0)
        hope = chart.unit * float(self.loss.of(least))
        if not hope < ceiling:
            return False
        shares = self.loss.shares(least)
        is_remote = np.abs(point).max() > _FAR_AWAY or (doubts * shares).max() > _BLURRED
        if not is_remote and not self._is_much_better(hope):
            value = chart.unit * float(self.loss.of(sizes))
            self.ceiling, self._point = min(value, ceiling), point
        elif self._refit(shares) and self.value < ceiling:
            self.ceiling, self._point, self.chart = self.value, None, None
        return self.ceiling < ceiling

    def settle(self) -> None:
        """Turn the best point into coefficients, to the last digit."""
        if self._point is not None and self.chart is not None:
            self._refit(self.loss.shares(self.chart.residuals(self._point)))
            self._point = None

    def settle_in_haste(self) -> None:
        """The same with no refit, for when time is up."""
        if self._point is not None and self.chart is not None:
            fit = self.chart.coefficients(self._point)
            value = self.loss.value(fit)
            if value < self.value:
                self.fit, self.value = fit, value

    def _refit(self, shares: Floats, tolerance: float = 0.0) -> bool:
        fit = polish(self.loss, refit(self.loss, shares), self.deadline)
        value, is_perfect = self.loss.value(fit), is_exact(self.loss, fit)
        if not (value < self.value * (1 + tolerance) or is_perfect):
            return False
        self.fit, self.value, self.is_exact = fit, value, is_perfect
        return True

    def _shed_far_rows(self) -> None:
        """A lone far row may hold an idle direction at 1e12, where a near one would do as well."""
        if self.loss.extremeness.max() < _FAR_ROW:
            return
        kept = self.loss.kept(self.fit)
        self.clause.learn(kept)
        for scores in self.clause.demands:
            if scores[kept].sum() == 0.5:
                self._refit(1.0 * (kept & (scores == 0)), tolerance=_BLURRED)
                return

    def _is_much_better(self, value: float) -> bool:
        return value < self._charted * _MUCH_BETTER ** (2 if self.loss.squares else 1)

    def _descended(self, point: Floats, chart: Chart) -> Floats:
        """The point, after concentration steps if the loss is a sum of squares."""
        best, least = point, math.inf
        for _ in range(_MOST_STEPS if self.loss.squares else 0):
            residuals = chart.residuals(point)
            value = float(self.loss.of(residuals))
            if not value < least * (1 - _BLURRED) or self.deadline.passed:
                break
            best, least = point, value
            shares = self.loss.shares(residuals)[None, :]
            step = least_squares_steps(chart.entries[:, :-1], shares, residuals)[0]
            point = point - np.append(step, 0.0)
        return best
