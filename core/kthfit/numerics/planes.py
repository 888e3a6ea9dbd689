"""Perpendicular distances from a plane, with each column in units of its own error.

A *normal* v has an entry for each column of a table, and gives the distances table @ v over the
length of scales * v. A column of ones has the scale 0.
"""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics import compensated
from kthfit.numerics.factoring import gram
from kthfit.numerics.whitening import whitening

#: A vertical plane has no coefficients, so it is tilted by this share of its normal's size.
_LEAST_TILT = 2.0**-100


class NearestPlane(NamedTuple):
    normal: Floats
    #: No plane has a smaller weighted sum of squared distances.
    bound: float


def normal_of(coefficients: Floats, axis: int = -1) -> Floats:
    """The normal of the plane whose coefficients predict the column `axis` from the others."""
    return np.insert(-coefficients, axis % (len(coefficients) + 1), 1.0)


def normal_length(coefficients: Floats, scales: Floats) -> float:
    """The number by which the last column's residuals are divided to give distances."""
    return float(np.hypot.reduce(scales * normal_of(coefficients)))


def coefficients_of(normal: Floats, scales: Floats) -> Floats:
    """The coefficients with which this plane predicts the last column from the others."""
    least = _LEAST_TILT * np.abs(scales * normal).max() / scales[-1]
    return np.asarray(0.0 - normal[:-1] / (normal[-1] if abs(normal[-1]) > least else least))


def nearest_plane(table: Floats, weights: Floats, scales: Floats) -> NearestPlane:
    """Total least squares, from the largest singular value of the scales after whitening.

    That singular value keeps its relative accuracy, which the table's smallest would not.
    """
    rows, roots = table[weights > 0], np.sqrt(weights[weights > 0])[:, None]
    transform = whitening(rows * roots)
    whitened = roots * compensated.product(rows, transform, 1e-12)
    # The whitened columns are only nearly orthonormal, and far from it if the rows lie in a plane.
    variances, axes = np.linalg.eigh(gram(whitened))
    basis = transform @ (axes / np.sqrt(np.maximum(variances, 1e-30)))
    _, lengths, directions = np.linalg.svd(scales[:, None] * basis)
    bound = float(1 / lengths[0]) ** 2 * (1 - 1e-9) if variances[0] > 1e-2 else 0.0
    return NearestPlane(basis @ directions[0], bound)
