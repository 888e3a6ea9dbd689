"""A problem as one objective and one vector of rows, whose violations can guide a search."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Mask, Sparse
from kthfit.model import (
    Constraint,
    Expression,
    Implication,
    KthSmallest,
    Linear,
    OrderStatistic,
    Point,
    Problem,
    Term,
    Variable,
    as_expression,
)
from kthfit.numerics import order

#: An indicator's row with no upper bound is switched off by this many of its units.
_FAR = 1e4


@dataclass(frozen=True, eq=False)
class Overshoot(OrderStatistic):
    """By how much in all the k smallest values lie above a level.

    This is zero where the k-th smallest is at most the level. Elsewhere it falls with each failing
    scenario that improves, while the k-th smallest may stand still.
    """

    level: float = 0.0

    def value(self, entries: Floats) -> Floats:
        return order.sum_smallest(np.maximum(entries - self.level, 0), self.k, self.weights)

    def rank_weights(self, entries: Floats) -> Floats:
        return order.shares(entries, self.k, self.weights) * (entries > self.level)

    def unit(self, near: Point | None = None) -> Floats:
        return np.median(self.values.unit(near), keepdims=True)


@dataclass(frozen=True)
class RowStatement:
    """Minimise the objective, while each row is at most zero or, for an equality, is zero.

    Arrays over the variables have all of the blocks side by side.
    """

    variables: tuple[Variable, ...]
    lower: Floats
    upper: Floats
    objective: Expression
    rows: Expression
    is_equality: Mask

    @classmethod
    def of(cls, problem: Problem) -> Self:
        bodies = [_as_rows(each, problem) for each in problem.constraints]
        kinds = [isinstance(each, Linear) and each.equality for each in problem.constraints]
        lower, upper = np.hstack([block.interval(problem.implied) for block in problem.variables])
        rows = as_expression(bodies) if bodies else Expression({}, np.empty(0))
        is_equality = np.repeat(np.array(kinds, bool), [body.size for body in bodies])
        stated = cls(problem.variables, lower, upper, problem.objective, rows, is_equality)
        return replace(
            stated,
            lower=np.where(stated.is_integer, np.ceil(lower - 1e-9), lower),
            upper=np.where(stated.is_integer, np.floor(upper + 1e-9), upper),
        )

    @cached_property
    def is_integer(self) -> Mask:
        return self.joined(lambda block: np.full(block.size, block.integer)).astype(bool)

    @cached_property
    def is_plain(self) -> Mask:
        """The rows that are affine in the variables."""
        return ~self.rows.without(self.variables).varies

    @cached_property
    def matrix(self) -> Sparse:
        """The rows' coefficients of the variables."""
        return self.coefficients(self.rows)

    def coefficients(self, values: Expression) -> Sparse:
        """An expression's coefficients of the variables, leaving out its atoms."""
        blocks = [
            values.terms.get(block, sparse.csr_array((values.size, block.size)))
            for block in self.variables
        ]
        return sparse.hstack(blocks, format="csr")

    def expression(self, matrix: Sparse) -> Expression:
        """The expression with these coefficients of the variables."""
        terms: dict[Term, Sparse] = {block: matrix[:, place] for block, place in self.places()}
        return Expression(terms, np.zeros(matrix.shape[0]))

    def joined(self, of_block: Callable[[Variable], np.ndarray]) -> Floats:
        return np.concatenate([of_block(block) for block in self.variables])

    def places(self) -> Iterator[tuple[Variable, slice]]:
        """Each block, and where it lies among all the variables."""
        ends = accumulate(block.size for block in self.variables)
        return ((b, slice(end - b.size, end)) for b, end in zip(self.variables, ends, strict=True))


def _as_rows(constraint: Constraint, problem: Problem) -> Expression:
    body = constraint.body
    if isinstance(constraint, Implication):
        most = body.interval(problem.implied).upper
        big_m = np.where(np.isfinite(most), most.clip(0), _FAR * body.unit())
        return as_expression(body - big_m * (1 - constraint.switch))
    if not isinstance(constraint, Linear):
        zeros = body.size - constraint.most
        return Expression.of(Overshoot(abs(body), zeros)) if zeros > 0 else as_expression(0.0)
    if body.size == len(body.terms) == 1 and not constraint.equality:
        [(atom, matrix)] = body.terms.items()
        if isinstance(atom, KthSmallest):
            capped, factor = (atom if matrix.data[0] > 0 else atom.mirrored()), abs(matrix.data[0])
            level = float(-body.constant[0] / factor)
            return Expression.of(Overshoot(capped.values, capped.k, capped.weights, level))
    return body
