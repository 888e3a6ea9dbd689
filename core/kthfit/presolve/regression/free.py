"""A regression whose coefficients appear nowhere but in its residuals."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Point
from kthfit.numerics.rank import folded
from kthfit.numerics.whitening import whitening
from kthfit.presolve.regression.base import Box, Framing
from kthfit.presolve.regression.box import proven_box
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.runtime.deadline import Deadline
from kthfit.structure.frames import Frame
from kthfit.structure.trimmed_loss import TrimmedLoss


class FreeFraming(Framing):
    """A free regression's framing, on independent columns. Some optimum keeps rows of full rank."""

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

    def frame_around(self, start: Point, ceiling: float) -> Frame:
        fit = self.fit_of(start)
        unit = self.unit_at(self.loss, fit)
        if self.form.trims:
            return replace(Frame.around(self.loss, fit), unit=unit)
        # With no trimming a far row always counts, so the whitening does not damp far rows.
        return Frame(self.loss, fit, unit, whitening(self.loss.design) * np.sqrt(self.loss.n))

    def box(self, frame: Frame, ceiling: float, deadline: Deadline) -> Box | None:
        band, needed = self.form.band(ceiling)
        return proven_box(frame.scaled, band / frame.unit, needed, RankCuts(self.loss), deadline)
