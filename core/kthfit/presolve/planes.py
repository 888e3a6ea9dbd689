"""Good planes for an orthogonal regression."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from kthfit.arrays import Floats
from kthfit.concentration.multistart import flat_fit, good_fit
from kthfit.errors import NotApplicableError
from kthfit.model import Point
from kthfit.numerics import compensated
from kthfit.numerics.descent import descend
from kthfit.numerics.minimax import minimax_step
from kthfit.numerics.planes import nearest_plane, normal_of
from kthfit.numerics.rank import null_vectors
from kthfit.numerics.whitening import whitening
from kthfit.presolve.base import Attempt, Presolver, Restatement, Tuning
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.structure import PlaneFit

_SECONDS_PER_FIT, _SECONDS_PER_CELL = 8e-3, 2e-6
#: The most columns that are tried as the response of a start.
_MOST_AXES = 4
#: A narrowest slab is all but sure to rest on rows among this many of the farthest, per column.
_OUTER_ROWS = 100


class PlanePresolver(Presolver):
    has_heuristic = True

    def __init__(self, plane: PlaneFit) -> None:
        self.plane = plane

    def good_point(self, seed: int, deadline: Deadline) -> Point:
        """The best plane that a regression of one column on the others leads to."""
        plane = self.plane
        normals = [normal_of(flat_fit(plane.loss))]
        axes = np.random.default_rng(seed).permutation(np.flatnonzero(plane.scales))
        with suppress(OutOfTime):
            if (flat := next(null_vectors(plane.table), None)) is not None:
                return plane.point_of(flat)
            for axis in axes[:_MOST_AXES].tolist():
                fit = good_fit(plane.regression_of(axis), seed, deadline)
                normals.append(self.descended(normal_of(fit, axis), deadline))
                if deadline.passed:
                    break
        return plane.point_of(min(normals, key=self._merit))

    def polish(self, point: Point) -> Point:
        return self.plane.point_of(self.descended(self.plane.normal_at(point)))

    def descended(self, normal: Floats, deadline: Deadline | None = None) -> Floats:
        """Refit on the kept rows for as long as that lowers the loss."""

        def step(last: Floats) -> Floats:
            return self.refit(self.plane.loss.shares(self.plane.distances(last)), last)

        return descend(normal, step, self._merit, deadline, most_steps=50, least_gain=1e-12)

    def refit(self, shares: Floats, near: Floats | None = None) -> Floats:
        """The best plane for the rows with a share or, for a slab, the best towards `near`."""
        plane = self.plane
        rows = plane.table[shares > 0]
        if (flat := next(null_vectors(rows), None)) is not None:
            return flat
        if plane.loss.squares or near is None:
            return nearest_plane(plane.table, shares, plane.scales).normal
        return _narrowed(rows, plane.scales, near)

    @property
    def choices(self) -> int:
        return self.plane.loss.n if self.plane.trims or not self.plane.loss.squares else 0

    def attempted(self, best: Point | None, attempt: Attempt) -> Point | None:
        loss = self.plane.loss
        seconds = _SECONDS_PER_FIT * (1 + loss.p) + _SECONDS_PER_CELL * loss.design.size
        attempt.effort.spend(seconds * min(loss.p, _MOST_AXES))
        return self.good_point(int(attempt.random.integers(2**31)), attempt.effort.deadline)

    def is_exact(self, point: Point) -> bool:
        return self.plane.is_exact(point)

    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        raise NotApplicableError("No formulation expresses an orthogonal fit.")

    def _merit(self, normal: Floats) -> float:
        """An exact fit beats any other."""
        return -1.0 if self.is_exact(self.plane.point_of(normal)) else self.plane.value(normal)


def _narrowed(rows: Floats, scales: Floats, normal: Floats) -> Floats:
    """The Chebyshev fit that measures along this normal. No distance is above such a residual."""
    tilts = np.linalg.svd((scales * normal)[None, :])[2][1:].T
    tilts /= np.where(scales > 0, scales, 1.0)[:, None]
    tilts = tilts @ whitening(compensated.product(rows, tilts, 1e-12))
    residuals = compensated.affine(rows, normal)
    outer = np.argsort(-np.abs(residuals))[: _OUTER_ROWS * len(normal)]
    design = compensated.product(rows[outer], tilts, 1e-12)
    return np.asarray(normal - tilts @ minimax_step(design, residuals[outer]))
