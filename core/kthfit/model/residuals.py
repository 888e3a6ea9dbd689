"""Residuals of a large dense table, which stay dense until something needs them sparse."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from kthfit.arrays import EPS, Floats, Sparse
from kthfit.model.expression import Expression
from kthfit.model.terms import Interval, KnownBounds, Point, Term, Variable
from kthfit.numerics import compensated

#: A residual is computed in plain arithmetic where even the worst case keeps it this accurate.
_RELATIVE_ERROR = 1e-10


class Residuals(Expression):
    """response - design @ coefficients. It shares the arrays, and changes neither."""

    design: Floats
    coefficients: Variable

    def __init__(self, design: Floats, response: Floats, coefficients: Variable) -> None:
        vars(self).update(design=design, constant=response, scalar=False, coefficients=coefficients)

    @cached_property
    def terms(self) -> dict[Term, Sparse]:  # type: ignore[override]
        matrix = -sparse.csr_array(self.design)
        return {self.coefficients: matrix} if matrix.nnz else {}

    @property
    def is_affine(self) -> bool:
        return True

    def all_terms(self) -> Iterator[Term]:
        yield self.coefficients

    def evaluate(self, point: Point) -> Floats:
        fit = self.coefficients.evaluate(point)
        residuals = self.constant - self.design @ fit
        terms = np.abs(self.constant) + self._row_norms * np.linalg.norm(fit)
        rows = np.flatnonzero((len(fit) + 1) * EPS * terms > _RELATIVE_ERROR * np.abs(residuals))
        residuals[rows] = compensated.affine(self.design[rows], -fit, self.constant[rows])
        return residuals

    def interval(self, known: KnownBounds | None = None) -> Interval:
        if np.isfinite(self.coefficients.interval(known or {})).any():
            return super().interval(known)
        return Interval(np.full(self.size, -np.inf), np.full(self.size, np.inf))

    @cached_property
    def _row_norms(self) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", self.design, self.design)))


def design_of(residuals: Expression, variables: Sequence[Variable]) -> Floats:
    """The X for which an affine expression is its constant minus X times the variables."""
    if isinstance(residuals, Residuals) and list(variables) == [residuals.coefficients]:
        return residuals.design
    return -residuals.dense(variables)
