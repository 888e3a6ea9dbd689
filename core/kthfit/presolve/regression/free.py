"""A regression whose coefficients appear nowhere but in its residuals."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.concentration.kept_rows import polish
from kthfit.concentration.multistart import good_fit
from kthfit.model import Point
from kthfit.numerics.rank import folded
from kthfit.numerics.whitening import whitening
from kthfit.presolve.base import Attempt
from kthfit.presolve.regression.base import Box, RegressionPresolver
from kthfit.presolve.regression.box import proven_box
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.structure.frames import Frame
from kthfit.structure.trimmed_loss import TrimmedLoss

_SECONDS_PER_FIT, _SECONDS_PER_CELL = 8e-3, 2e-6
#: Past this many entries in the design, another seed is of more use than a local search.
_MOST_SEARCHED = 10**6


class FreePresolver(RegressionPresolver):
    """Redundant columns can go, and some optimum keeps rows of full rank."""

    @property
    def columns(self) -> Indices:
        return self.form.columns

    @cached_property
    def loss(self) -> TrimmedLoss:
        design = self.form.design
        is_whole = np.array_equal(self.columns, np.arange(design.shape[1]))
        return self.form.trimmed(design if is_whole else design[:, self.columns])

    def objective_for(self, value: float) -> float:
        """The objective at a value of `loss`."""
        return self.form.objective_for(value ** (1 if self.form.summed else self.form.power))

    def fit_of(self, point: Point) -> Floats:
        return folded(self.form.design, self.form.coefficients(point), self.columns)

    def good_point(self, seed: int, deadline: Deadline) -> Point:
        fits = [good_fit(self.loss, seed, deadline)]
        if not (self.form.is_trimmed_loss or self.form.trims):
            # Least squares may lie far from the least absolute deviations.
            majority = min((self.loss.total_weight + self.loss.p + 1) // 2, self.loss.h)
            fits.append(good_fit(replace(self.loss, h=majority), seed, deadline))
        best = min(map(self.point_of, fits), key=self.form.problem.value)
        return self.polish(best) if self.form.trims and not self.form.is_trimmed_loss else best

    def polish(self, point: Point) -> Point:
        if not len(self.columns):
            return point
        refitted = self.point_of(polish(self.loss, self.fit_of(point)))
        if self.form.is_trimmed_loss or self.is_exact(refitted):
            return refitted
        with suppress(OutOfTime):
            return self.descended(point, self.frame_around(point, np.inf), Deadline()) or point
        return point

    def attempted(self, best: Point | None, attempt: Attempt) -> Point | None:
        if not (
            attempt.is_fresh
            or (self.form.is_trimmed_loss and self.loss.design.size > _MOST_SEARCHED)
        ):
            return super().attempted(best, attempt)
        loss = self.loss
        attempt.effort.spend(_SECONDS_PER_FIT * (1 + loss.p) + _SECONDS_PER_CELL * loss.design.size)
        return self.good_point(int(attempt.random.integers(2**31)), attempt.effort.deadline)

    def frame_around(self, start: Point, ceiling: float) -> Frame:
        fit = self.fit_of(start)
        unit = self.unit_at(self.loss, fit)
        if self.form.trims:
            return replace(Frame.around(self.loss, fit), unit=unit)
        # A far row cannot be dropped, so it rightly sets the scale of its direction.
        return Frame(self.loss, fit, unit, whitening(self.loss.design) * np.sqrt(self.loss.n))

    def box(self, frame: Frame, ceiling: float, deadline: Deadline) -> Box | None:
        band, needed = self.form.band(ceiling)
        return proven_box(frame.scaled, band / frame.unit, needed, RankCuts(self.loss), deadline)
