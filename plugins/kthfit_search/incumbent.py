"""The best fit so far, and the coordinates that are centred on it."""

import math

import numpy as np

from kthfit.arrays import Floats
from kthfit.concentration.kept_rows import is_exact, polish, refit
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.runtime.deadline import Deadline
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.base import AxisChoices, Incumbent
from kthfit_search.coordinates import FreeCoordinates
from kthfit_search.descent import improved

#: New coordinates are due once the kept residuals fall to this share.
_MUCH_BETTER = 0.25
#: They are also due if the fit moves this far, or to where rounding in them matters.
_FAR_AWAY = 1e3
#: A change in the loss by this share may be mere rounding.
_ROUNDING = 1e-10
#: The extremeness of a row that takes harmfully large coefficients to fit.
_FAR_ROW = 1e4
#: For LMS a descent costs more than a few small gains, so it only breaks up long runs of them.
_POINTS_PER_DESCENT = 8


class FreeIncumbent(Incumbent):
    """The best fit, as coefficients or as a pending point in the search's coordinates.

    A small gain stays pending, since a refit costs far more than finding one.
    """

    coordinates: FreeCoordinates | None

    def __init__(self, loss: TrimmedLoss, start: Floats, deadline: Deadline) -> None:
        self.loss, self.deadline = loss, deadline
        self.cuts = RankCuts(loss)
        self.is_exact, self.bound = is_exact(loss, start), 0.0
        # Each pair is replaced whole, because `without_refit` may read it from another thread.
        self._refitted = start, loss.value(start)
        self._pending: tuple[FreeCoordinates, Floats] | None = None
        self.upper_bound = self._value_at_origin = self.value
        self._points = 0
        #: The sets of rows that have been refitted. Another refit would give the same.
        self._tried: set[bytes] = set()

    @property
    def kind(self) -> str:
        return "lts" if self.loss.squares else "lms"

    @property
    def fit(self) -> Floats:
        return self._refitted[0]

    @property
    def value(self) -> float:
        return self._refitted[1]

    def recentre(self, choices: AxisChoices) -> bool:
        if self.coordinates is not None:
            return False
        if not self.value < math.inf:
            self._refitted = self.fit, math.inf
            self._refit(np.ones(self.loss.n))
        self._replace_far_row()
        if self.is_exact or not 0 < self.value < math.inf:
            return False
        self.upper_bound = self._value_at_origin = self.value
        self.coordinates = FreeCoordinates(self.loss, self.fit, self.cuts, choices)
        return self.coordinates.is_finite

    def consider(self, point: Floats) -> bool:
        coordinates = self.coordinates
        assert coordinates is not None
        point, self._points = point / point[-1], self._points + 1
        if self.loss.squares or self._points % _POINTS_PER_DESCENT == 0:
            point = improved(coordinates, point, self.deadline)
        sizes = np.abs(coordinates.residuals(point))
        value = coordinates.unit * float(self.loss.of(sizes))
        is_near = np.abs(point).max() < _FAR_AWAY and not self._is_much_better(value)
        if is_near and not coordinates.is_imprecise(point, sizes):
            if not value < self.upper_bound:
                return False
            self.upper_bound, self._pending = value, (coordinates, point)
            return True
        least = np.maximum(sizes - coordinates.errors(point), 0)
        if coordinates.unit * self.loss.of(least) < self.upper_bound:
            self._refit(self.loss.shares(least))
        if not self.value < self.upper_bound:
            return False
        self.upper_bound, self._pending, self.coordinates = self.value, None, None
        return True

    def settle(self) -> None:
        if self._pending and not self.is_exact:
            coordinates, point = self._pending
            self._refit(self.loss.shares(coordinates.residuals(point)))
            if self.value <= self.upper_bound * (1 + _ROUNDING):
                self._pending = None

    def points(self) -> Floats:
        return self.without_refit()[0][None]

    def without_refit(self) -> tuple[Floats, float]:
        """The best coefficients that need no refit, and their loss."""
        pending, refitted = self._pending, self._refitted
        if pending is None or self.is_exact:
            return refitted
        coordinates, point = pending
        fit = coordinates.coefficients(point)
        return min(refitted, (fit, self.loss.value(fit)), key=lambda pair: pair[1])

    def _refit(self, shares: Floats, tolerance: float = 0.0) -> None:
        key = np.packbits(shares > 0).tobytes()
        if key in self._tried and not tolerance:
            return
        self._tried.add(key)
        fit = polish(self.loss, refit(self.loss, shares), self.deadline, refitted_on=shares)
        value, is_perfect = self.loss.value(fit), is_exact(self.loss, fit)
        if value < self.value * (1 + tolerance) or is_perfect:
            self._refitted, self.is_exact = (fit, value), is_perfect

    def _replace_far_row(self) -> None:
        """Refit without a kept far row that alone gives full rank, as a near one does as well."""
        if self.loss.extremeness.max() < _FAR_ROW:
            return
        kept = self.loss.kept(self.fit)
        self.cuts.separate(kept)
        for scores in self.cuts.found:
            if scores[kept].sum() == 0.5:
                self._refit(1.0 * (kept & (scores == 0)), tolerance=_ROUNDING)
                return

    def _is_much_better(self, value: float) -> bool:
        return value < self._value_at_origin * _MUCH_BETTER ** (2 if self.loss.squares else 1)
