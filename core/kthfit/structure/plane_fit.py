"""An orthogonal regression: a loss on the rows' perpendicular distances from a plane."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kthfit.arrays import Floats
from kthfit.model import Distances, Point, Problem, Variable
from kthfit.numerics import compensated
from kthfit.numerics.exact_fits import fits_exactly
from kthfit.numerics.planes import coefficients_of, normal_of
from kthfit.structure.recognition import regression_in
from kthfit.structure.trimmed_loss import TrimmedLoss


@dataclass(frozen=True, eq=False)
class PlaneFit:
    """No column is the response here, so planes are given by their normals."""

    #: The same loss on the residuals.
    loss: TrimmedLoss
    variable: Variable
    scales: Floats
    constant: float = 0.0

    @cached_property
    def table(self) -> Floats:
        return np.column_stack([self.loss.design, self.loss.response])

    @property
    def trims(self) -> bool:
        return self.loss.h < self.loss.total_weight

    def distances(self, normal: Floats) -> Floats:
        return np.asarray(compensated.affine(self.table, normal) / self._length(normal))

    def value(self, normal: Floats) -> float:
        return float(self.loss.of(self.distances(normal)))

    def steepest_axis(self, normal: Floats) -> int:
        """The column that is nearest to being perpendicular to the plane."""
        return int(np.abs(self.scales * normal).argmax())

    def regression_of(self, axis: int) -> TrimmedLoss:
        """The loss on the residuals of this column, given the others."""
        design = np.delete(self.table, axis, axis=1)
        return replace(self.loss, design=design, response=self.table[:, axis].copy())

    def normal_at(self, point: Point) -> Floats:
        return normal_of(point[self.variable])

    def point_of(self, normal: Floats) -> Point:
        return {self.variable: coefficients_of(normal, self.scales)}

    def is_exact(self, point: Point) -> bool:
        """Whether each distance that counts is mere rounding."""
        normal = self.normal_at(point)
        axis, kept = self.steepest_axis(normal), self.loss.shares(self.distances(normal)) > 0
        loss, fit = self.regression_of(axis), np.delete(-normal / normal[axis], axis)
        return fits_exactly(loss.design, loss.response, fit, kept)

    def _length(self, normal: Floats) -> float:
        return float(np.hypot.reduce(self.scales * normal))


def plane_in(problem: Problem) -> PlaneFit | None:
    return problem.derived(_recognised)


def _recognised(problem: Problem) -> PlaneFit | None:
    """Only `fit` states distances, and only for a free LMS, LTS or OLS."""
    atoms = (term for term in problem.objective.all_terms() if isinstance(term, Distances))
    if (atom := next(atoms, None)) is None:
        return None
    form = regression_in(problem.substitute(problem.variables, {atom: atom.values}))
    assert form is not None
    return PlaneFit(form.trimmed(form.design), atom.coefficients, atom.scales)
