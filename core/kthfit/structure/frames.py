"""Coordinates around a good fit, in which a trimmed loss is well scaled."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.numerics import compensated
from kthfit.numerics.rank import with_full_rank
from kthfit.numerics.whitening import damping, whitening
from kthfit.structure.trimmed_loss import TrimmedLoss

#: How far an entry of a frame's design may be off, as a share of the largest entry in its row.
ROW_ERROR = 2.0**-44


@dataclass(frozen=True, eq=False)
class Frame:
    """The substitution b = origin + unit * transform @ u.

    The transform is upper triangular, so an intercept stays the first and constant column.
    """

    loss: TrimmedLoss
    origin: Floats
    #: The size of an ordinary residual. It is a power of two, so dividing by it loses nothing.
    unit: float
    transform: Floats
    row_error: float = ROW_ERROR

    @classmethod
    def around(cls, loss: TrimmedLoss, fit: Floats) -> Self:
        """The frame in which the rows that `fit` keeps have residuals and columns of size 1."""
        residuals = loss.residuals(fit)
        kept = loss.shares(residuals) > 0
        unit = power_of_two(float(np.abs(residuals[kept]).max()))
        return cls(loss, fit, unit, robust_whitening(loss, kept))

    @cached_property
    def scaled(self) -> TrimmedLoss:
        """The same loss as a function of u, with residuals in units of `unit`."""
        design = compensated.product(self.loss.design, self.transform, self.row_error)
        residuals = self.loss.residuals(self.origin) if self.origin.any() else self.loss.response
        return replace(self.loss, design=design, response=residuals / self.unit)

    def coefficients(self, point: Floats) -> Floats:
        """The coefficients b at a point u of the frame."""
        return rounded_step(self.origin, self.unit * self.transform, point)

    def point(self, coefficients: Floats) -> Floats:
        """The point u of the frame for some coefficients b."""
        step = (coefficients - self.origin) / self.unit
        inverse = np.asarray(np.linalg.inv(self.transform), dtype=np.float64)
        point = inverse @ step
        return point - inverse @ compensated.affine(self.transform, point, -step)


def robust_whitening(loss: TrimmedLoss, rows: Mask) -> Floats:
    """The transform that gives these rows' columns a root mean square of 1, far rows aside."""
    rows = with_full_rank(loss.design, rows, loss.extremeness)
    damped = loss.design[rows] * damping(loss.extremeness[rows])[:, None]
    return np.asarray(whitening(damped) * np.sqrt(len(damped)))


def rounded_step(origin: Floats, transform: Floats, point: Floats) -> Floats:
    """origin + transform @ point, with each entry making up for the later entries' rounding.

    With a predictor near 1e12, rounding its slope moves every residual. The intercept must follow.
    """
    point, result = point.copy(), origin.copy()
    for index in reversed(range(len(point))):
        row = transform[index : index + 1, index:]
        result[index] = compensated.affine(row, point[index:], origin[index])[0]
        if index:
            terms = np.append(row, origin[index])[None, :]
            error = compensated.affine(terms, np.append(point[index:], 1.0), -result[index])[0]
            point[index] -= error / transform[index, index]
    return result


def power_of_two(size: float) -> float:
    """The least power of two above `size`, or 1 for 0."""
    return float(np.ldexp(1.0, np.frexp(size)[1]))
