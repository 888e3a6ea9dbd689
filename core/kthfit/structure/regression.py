"""Recognise a regression in a problem: a loss on residuals, and perhaps a penalty beside it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import (
    Abs,
    Atom,
    Expression,
    KthSmallest,
    OrderStatistic,
    Point,
    Problem,
    Square,
    SumSmallest,
    Term,
)
from kthfit.model.residuals import Residuals, design_of
from kthfit.numerics import order
from kthfit.numerics.exact_fits import fits_exactly
from kthfit.structure.trimmed_loss import TrimmedLoss

#: A larger model is likely sparse, and is not worth making dense to treat as a regression.
_WIDEST, _MOST_CELLS = 200, 2 * 10**7


@dataclass(frozen=True, eq=False)
class ResidualModel:
    """Minimise loss + penalty over continuous variables, perhaps under constraints.

    The loss is at least `factor` times the h-th smallest of `sizes`, or with `summed`, times the
    sum of the h smallest. It is exactly that if `is_simple`: a median of an even count is not.
    """

    problem: Problem
    #: The absolute values or the squares of the residuals.
    sizes: Abs | Square
    h: float
    weights: Floats | None
    summed: bool
    factor: float
    is_simple: bool
    penalty: Expression

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        objective = problem.objective
        sizes = _residual_sizes(objective)
        if sizes is None or any(block.integer for block in problem.variables):
            return None
        width = sum(block.size for block in problem.variables)
        is_narrow = width <= _WIDEST and width * sizes.size <= _MOST_CELLS
        if not (is_narrow or isinstance(sizes.values, Residuals)):
            return None
        loss = {term: m for term, m in objective.terms.items() if _sizes_in(term) is sizes}
        others = {term: m for term, m in objective.terms.items() if term not in loss}
        penalty = Expression(others, objective.constant, scalar=True)
        if (
            any(matrix.data.min() < 0 for matrix in loss.values())
            or penalty.interval().lower[0] < 0
        ):
            return None
        statistics = [term for term in loss if isinstance(term, OrderStatistic)]
        if len(loss) == 1 and not statistics and loss[sizes].nnz == sizes.size:
            factors = loss[sizes].toarray()[0]
            factor = float(factors.min())
            weights = None if factor == factors.max() else factors / factor
            h = sizes.size if weights is None else float(weights.sum())
            return cls(problem, sizes, h, weights, True, factor, True, penalty)
        is_median = all(
            isinstance(term, KthSmallest) and np.array_equal(term.weights, statistics[0].weights)  # type: ignore[arg-type]
            for term in loss
        )
        if not (is_median or len(loss) == len(statistics) == 1):
            return None
        top = max(statistics, key=lambda statistic: statistic.k)
        summed, factor = isinstance(top, SumSmallest), float(loss[top].data[0])
        return cls(problem, sizes, top.k, top.weights, summed, factor, len(loss) == 1, penalty)

    @property
    def power(self) -> int:
        return 2 if isinstance(self.sizes, Square) else 1

    @property
    def trims(self) -> bool:
        return self.h < (self.sizes.size if self.weights is None else float(self.weights.sum()))

    @cached_property
    def is_free(self) -> bool:
        """Whether the coefficients appear nowhere but in the residuals, unless fixed at zero."""
        is_alone = not (
            self.penalty.terms or self.penalty.constant.any() or self.problem.constraints
        )
        return is_alone and not np.isfinite(self.bounds[:, self.movable]).any()

    @cached_property
    def movable(self) -> Indices:
        """The coefficients that are not fixed at zero."""
        return np.flatnonzero(self.bounds.any(axis=0))

    @cached_property
    def bounds(self) -> Floats:
        """The lower bounds of the coefficients, and the upper ones."""
        return np.hstack([[block.lower, block.upper] for block in self.problem.variables])

    @cached_property
    def design(self) -> Floats:
        return design_of(self.sizes.values, self.problem.variables)

    @property
    def response(self) -> Floats:
        return self.sizes.values.constant

    def trimmed(self, design: Floats) -> TrimmedLoss:
        """The nearest loss that the heuristic knows. Its `band` leads to this one's."""
        return TrimmedLoss(design, self.response, self.h, self.summed, self.weights)

    def band(self, ceiling: float) -> tuple[float, float]:
        """A half-width, and the weight of rows within it, at any objective up to the ceiling."""
        width, needed = self.trimmed(self.design).band(ceiling / self.factor)
        return float(width ** ((2 if self.summed else 1) / self.power)), needed

    def is_exact(self, point: Point) -> bool:
        """Whether the penalty is zero, and each residual that counts is mere rounding."""
        if self.penalty.evaluate(point)[0]:
            return False
        sizes = np.abs(self.sizes.values.evaluate(point))
        kept = order.shares(sizes, self.h, self.weights) > 0
        return fits_exactly(self.design, self.response, self.coefficients(point), kept)

    def coefficients(self, point: Point) -> Floats:
        return np.concatenate([point[block] for block in self.problem.variables])

    def point(self, coefficients: Floats) -> Point:
        blocks = self.problem.variables
        edges = np.cumsum([block.size for block in blocks])[:-1]
        return dict(zip(blocks, np.split(coefficients + 0.0, edges), strict=True))


def _residual_sizes(objective: Expression) -> Abs | Square | None:
    """The residuals are what a statistic ranks or, failing that, the first thing to be sized."""
    ranked = [term for term in objective.terms if isinstance(term, OrderStatistic)]
    sizes = next(map(_sizes_in, [*ranked, *objective.terms]), None)
    return sizes if sizes is not None and sizes.values.is_affine else None


def _sizes_in(term: Term) -> Abs | Square | None:
    inner: Term | Atom | None = term.values.only_term if isinstance(term, OrderStatistic) else term
    return inner if isinstance(inner, Abs | Square) else None
