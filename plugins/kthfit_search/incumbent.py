"""The best fit so far, and the chart around it."""

import math

import numpy as np

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats
from kthfit.presolve.heuristic.refit import is_exact, polish, refit
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.chart import Chart
from kthfit_search.descent import descended

#: A new chart is due once the kept residuals fall to this share.
_MUCH_BETTER = 0.25
#: It is also due if the fit moves this far, or to where the chart is blurred.
_FAR_AWAY = 1e3
#: A change in the loss by this share may be mere rounding.
_ROUNDING = 1e-10
#: The extremeness of a row that takes harmfully large coefficients to fit.
_FAR_ROW = 1e4
#: For LMS a descent costs more than a few small gains, so it only breaks up long runs of them.
_POINTS_PER_DESCENT = 8


class Incumbent:
    """Small gains are kept as points of the chart, since a refit costs far more than finding one.

    `ceiling` is the least loss seen in either form. It only sets the level that the search aims to
    prove, so an error in it may leave a gap open but cannot make a bound false.
    """

    def __init__(self, loss: TrimmedLoss, start: Floats, deadline: Deadline) -> None:
        self.loss, self.deadline = loss, deadline
        self.clause = RankCuts(loss)
        self.is_exact = False
        #: None while a new one is due.
        self.chart: Chart | None = None
        # Each pair is replaced whole, because `in_haste` may read it from another thread.
        self._settled = start, loss.value(start)
        self._pending: tuple[Chart, Floats] | None = None
        self.ceiling = self._charted = self.value
        self._points = 0
        #: The sets of rows that have been refitted. Another refit would give the same.
        self._tried: set[bytes] = set()
        #: How often a point has led back to such a set, whose best fit floats cannot hold.
        self.repeats = 0

    @property
    def fit(self) -> Floats:
        return self._settled[0]

    @property
    def value(self) -> float:
        return self._settled[1]

    def new_chart(self) -> Chart | None:
        """A chart around the best fit, if one is due and the data are in the range of floats."""
        if self.chart is not None:
            return None
        if not self.value < math.inf:
            self._settled = self.fit, math.inf
            self._refit(np.ones(self.loss.n))
        self._shed_far_rows()
        if self.is_exact or not 0 < self.value < math.inf:
            return None
        self.ceiling = self._charted = self.value
        self.chart = Chart(self.loss, self.fit)
        return self.chart if self.chart.is_finite else None

    def consider(self, point: Floats, chart: Chart) -> bool:
        """Take the point if it is better, and tell whether it was."""
        point, self._points = point / point[-1], self._points + 1
        if self.loss.squares or self._points % _POINTS_PER_DESCENT == 0:
            point = descended(chart, point, self.deadline)
        sizes = np.abs(chart.residuals(point))
        value = chart.unit * float(self.loss.of(sizes))
        is_near = np.abs(point).max() < _FAR_AWAY and not self._is_much_better(value)
        if is_near and not chart.is_blurred(point, sizes):
            if not value < self.ceiling:
                return False
            self.ceiling, self._pending = value, (chart, point)
            return True
        least = np.maximum(sizes - chart.doubts(point), 0)
        if chart.unit * self.loss.of(least) < self.ceiling:
            self._refit(self.loss.shares(least))
        if not self.value < self.ceiling:
            return False
        self.ceiling, self._pending, self.chart = self.value, None, None
        return True

    def settle(self) -> None:
        """Turn the best point into coefficients, to the last digit."""
        if self._pending and not self.is_exact:
            chart, point = self._pending
            self._refit(self.loss.shares(chart.residuals(point)))
            if self.value <= self.ceiling * (1 + _ROUNDING):
                self._pending = None

    def in_haste(self) -> tuple[Floats, float]:
        """The best coefficients that need no refit, and their loss."""
        pending, settled = self._pending, self._settled
        if pending is None:
            return settled
        chart, point = pending
        fit = chart.coefficients(point)
        return min(settled, (fit, self.loss.value(fit)), key=lambda pair: pair[1])

    def _refit(self, shares: Floats, tolerance: float = 0.0) -> None:
        key = np.packbits(shares > 0).tobytes()
        if key in self._tried and not tolerance:
            self.repeats += 1
            return
        self._tried.add(key)
        fit = polish(self.loss, refit(self.loss, shares), self.deadline)
        value, is_perfect = self.loss.value(fit), is_exact(self.loss, fit)
        if value < self.value * (1 + tolerance) or is_perfect:
            self._settled, self.is_exact = (fit, value), is_perfect

    def _shed_far_rows(self) -> None:
        """A lone far row may hold an idle direction at 1e12, where a near one would do as well."""
        if self.loss.extremeness.max() < _FAR_ROW:
            return
        kept = self.loss.kept(self.fit)
        self.clause.separate(kept)
        for scores in self.clause.found:
            if scores[kept].sum() == 0.5:
                self._refit(1.0 * (kept & (scores == 0)), tolerance=_ROUNDING)
                return

    def _is_much_better(self, value: float) -> bool:
        return value < self._charted * _MUCH_BETTER ** (2 if self.loss.squares else 1)
