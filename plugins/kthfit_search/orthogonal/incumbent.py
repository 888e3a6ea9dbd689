"""The best plane so far."""

import math

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics.rank import null_vectors
from kthfit.presolve import PlanePresolver
from kthfit.runtime.deadline import Deadline
from kthfit_search.base import AxisChoices, Incumbent
from kthfit_search.orthogonal.coordinates import PlaneCoordinates

#: New coordinates are due once the kept distances fall to this share, or the plane moves this far.
_MUCH_BETTER, _FAR_AWAY = 0.25, 64.0


class PlaneIncumbent(Incumbent):
    coordinates: PlaneCoordinates | None

    def __init__(self, presolver: PlanePresolver, start: Floats, deadline: Deadline) -> None:
        self._presolver, self._plane, self._deadline = presolver, presolver.plane, deadline
        self.normal, self.bound = start, 0.0
        self.upper_bound = self._value_at_origin = self._plane.value(start)

    @property
    def kind(self) -> str:
        return "orthogonal lts" if self._plane.loss.squares else "orthogonal lms"

    def points(self) -> Floats:
        return self.normal[None]

    def recentre(self, choices: AxisChoices) -> bool:
        if self.coordinates is None and not self.is_exact:
            flat = next(null_vectors(self._plane.table), None)
            self._offer(self._presolver.descended(self.normal if flat is None else flat))
            if flat is None and not self.is_exact and 0 < self.upper_bound < math.inf:
                self.coordinates = PlaneCoordinates(self._plane, self.normal, choices)
                self._value_at_origin = self.upper_bound
                return self.coordinates.is_finite
        return False

    def consider(self, point: Floats) -> bool:
        coordinates = self.coordinates
        assert coordinates is not None
        normal = coordinates.normal_at(point)
        if not (np.isfinite(normal).all() and (self._plane.scales * normal).any()):
            return False
        if not self._offer(self._presolver.descended(normal, self._deadline)):
            return False
        shrinkage = _MUCH_BETTER ** (1 + self._plane.loss.squares)
        is_far = np.abs(point[:-2]).max() > _FAR_AWAY * abs(point[-2])
        if is_far or self.upper_bound < shrinkage * self._value_at_origin:
            self.coordinates = None
        return True

    def settle(self) -> None:
        """Every plane was polished as it was found."""

    def _offer(self, normal: Floats) -> bool:
        value, is_exact = (
            self._plane.value(normal),
            self._plane.is_exact(self._plane.point_of(normal)),
        )
        if is_better := is_exact or value < self.upper_bound:
            self.normal, self.upper_bound, self.is_exact = normal, value, is_exact
        return is_better
