"""A regression's coefficients as scaled variables u around a good fit, perhaps inside a box."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Interval, KnownBounds, Point, Variable
from kthfit.model.mending import mended
from kthfit.presolve.base import Restatement
from kthfit.presolve.regression.substitution import substituted
from kthfit.runtime.deadline import Deadline
from kthfit.structure import Regression
from kthfit.structure.frames import Frame, power_of_two
from kthfit.structure.trimmed_loss import TrimmedLoss

Box: TypeAlias = tuple[Floats, Floats]

_SUBSTITUTION = "The coefficients become an affine function of u, scaled around a good fit."
_BOXING = "u is confined to a box around that fit, from which each M is derived."


class Framing(ABC):
    """The maps between a regression's points, its fits on arrays, and the variables of a frame."""

    def __init__(self, form: Regression) -> None:
        self.form = form

    @property
    @abstractmethod
    def columns(self) -> Indices:
        """The coefficients that the frame covers, in the frame's order. The rest stay at zero."""

    @abstractmethod
    def fit_of(self, point: Point) -> Floats:
        """A point's coefficients on the frame's `columns`."""

    @abstractmethod
    def frame_around(self, start: Point, ceiling: float) -> Frame:
        """A frame that suits the points near `start` whose objective is within the `ceiling`."""

    @abstractmethod
    def box(self, frame: Frame, ceiling: float, deadline: Deadline) -> Box | None:
        """Bounds on u that some optimum is proven to meet, or None if no such box is found."""

    def point_of(self, fit: Floats) -> Point:
        """The problem's point for a fit on the frame's `columns`, moved within the bounds."""
        coefficients = np.zeros(self.form.design.shape[1])
        coefficients[self.columns] = fit
        point = self.form.point(np.clip(coefficients, *self.form.bounds))
        return mended(self.form.problem, point)

    def in_frame(
        self,
        frame: Frame,
        box: Box | None = None,
        ceiling: float = np.inf,
        proven: Box | None = None,
    ) -> Restatement:
        """The problem in the frame's variables u.

        The `box` becomes the bounds of u. The `proven` box is only recorded, and constrains
        nothing.
        """
        size = len(self.columns)
        lower, upper = box or (np.full(size, -np.inf), np.full(size, np.inf))
        u = Variable("u", lower, upper, scale=np.ones(size))
        problem, originals = substituted(self.form, frame, self.columns, u)
        known: KnownBounds = {u: Interval(*proven)} if proven else {}
        return Restatement(
            replace(problem, ceiling=ceiling, proven=known),
            restore=lambda point: self.point_of(frame.coefficients(point[u])),
            express=lambda point: {u: np.clip(frame.point(self.fit_of(point)), lower, upper)},
            originals=originals,
            steps=(_SUBSTITUTION, *[_BOXING] * bool(box)),
        )

    def unit_at(self, loss: TrimmedLoss, fit: Floats) -> float:
        """A power of two near the size of an ordinary residual, among the rows that `fit` keeps."""
        residuals = np.abs(loss.residuals(fit))
        counted = residuals[loss.shares(residuals) > 0]
        if not self.form.summed:
            return power_of_two(float(counted.max()))
        if self.form.power == 2:
            return power_of_two(float(np.hypot.reduce(counted) / np.sqrt(len(counted))))
        if self.form.trims:
            return power_of_two(float(counted.mean()))
        # Outliers inflate the mean, and a fit by absolute values makes p residuals zero.
        typical = np.median(np.sort(counted)[min(loss.p, len(counted) - 1) :])
        return power_of_two(max(float(typical), 1e-6 * float(counted.mean())))
