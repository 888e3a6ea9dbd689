"""Planes that hold points exactly. Each is an affine function's coefficients, constant first."""

import numpy as np

from kthfit.arrays import EPS, Floats, Mask, with_ones
from kthfit.numerics import compensated, order
from kthfit.numerics.rank import null_vectors

#: A point's allowance, as a share of its terms. It is wide, since a plane's own rounding grows as
#: the plane is carried to points that it was not fitted to.
_ROUNDING = 1024 * EPS


def plane_through(points: Floats) -> Floats | None:
    """It gives one column, whose coefficient is -1 and the last that is not 0, by earlier ones."""
    return next(null_vectors(with_ones(points)), None)


def lie_on(plane: Floats, points: Floats, fitted: Floats) -> Mask:
    """Which points lie on the plane, up to their own rounding or that of small `fitted` points."""

    def terms(rows: Floats) -> Floats:
        return np.asarray(np.abs(rows) @ np.abs(plane[1:]) + abs(plane[0]))

    # A point near the origin has no terms to speak of, but shares the constant's rounding.
    least = order.kth(terms(fitted), len(fitted) // 4 + 1)
    misses = np.abs(compensated.affine(points, plane[1:], plane[0]))
    return np.asarray(misses <= _ROUNDING * np.maximum(terms(points), least))
