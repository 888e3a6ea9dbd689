"""Polishing for an orthogonal regression, whose plane is known by its normal."""

from functools import partial

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics import compensated
from kthfit.numerics.descent import descend
from kthfit.numerics.minimax import minimax_step
from kthfit.numerics.planes import nearest_plane
from kthfit.numerics.rank import null_vectors
from kthfit.numerics.whitening import whitening
from kthfit.runtime.deadline import Deadline
from kthfit.structure import PlaneFit

#: For each column, how many of the farthest rows take part in narrowing a slab. The narrowest slab
#: is all but sure to rest on some of these rows.
_OUTER_ROWS = 100


def descended(plane: PlaneFit, normal: Floats, deadline: Deadline | None = None) -> Floats:
    """The normal after refitting on the kept rows for as long as a refit lowers the loss."""

    def step(last: Floats) -> Floats:
        return refit(plane, plane.loss.shares(plane.distances(last)), last)

    return descend(normal, step, partial(merit, plane), deadline, most_steps=50, least_gain=1e-12)


def refit(plane: PlaneFit, shares: Floats, near: Floats | None = None) -> Floats:
    """The normal of the best plane for the rows with a share.

    For a minimax loss, the result is only a step from the normal `near` towards a narrower slab.
    """
    rows = plane.table[shares > 0]
    if (flat := next(null_vectors(rows), None)) is not None:
        return flat
    if plane.loss.squares or near is None:
        return nearest_plane(plane.table, shares, plane.scales).normal
    return _narrowed(rows, plane.scales, near)


def merit(plane: PlaneFit, normal: Floats) -> float:
    """The loss of the plane with this normal, or -1 for an exact fit, which beats any other."""
    return -1.0 if plane.is_exact(plane.point_of(normal)) else plane.value(normal)


def _narrowed(rows: Floats, scales: Floats, normal: Floats) -> Floats:
    """A new normal, from a Chebyshev fit whose residuals are measured along the given normal.

    No row's distance from the new plane exceeds its residual, so the slab is no wider.
    """
    tilts = np.linalg.svd((scales * normal)[None, :])[2][1:].T
    tilts /= np.where(scales > 0, scales, 1.0)[:, None]
    tilts = tilts @ whitening(compensated.product(rows, tilts, 1e-12))
    residuals = compensated.affine(rows, normal)
    outer = np.argsort(-np.abs(residuals))[: _OUTER_ROWS * len(normal)]
    design = compensated.product(rows[outer], tilts, 1e-12)
    return np.asarray(normal - tilts @ minimax_step(design, residuals[outer]))
