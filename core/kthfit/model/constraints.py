"""The constraints of a stated problem. Their expressions may hold atoms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, TypeAlias

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.errors import InputError
from kthfit.model.terms import Point, Variable

if TYPE_CHECKING:
    from kthfit.model.expression import Expression

#: How far a point may miss a constraint, in that constraint's own unit.
FEASIBILITY = 1e-8
#: The share of the size of its terms that rounding may add to that.
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class Linear:
    """body <= 0, or body == 0, entry by entry."""

    body: Expression
    equality: bool = False

    def holds(self, point: Point) -> bool:
        values = self.body.evaluate(point)
        return bool(_within(np.abs(values) if self.equality else values, self.body, point).all())

    def __bool__(self) -> NoReturn:
        # Python would quietly keep one half of `0 <= x <= 1`.
        raise InputError(
            "A constraint is neither true nor false. Write `a <= x <= b` as two constraints."
        )


@dataclass(frozen=True, eq=False)
class Implication:
    """switch == 1 forces body <= 0, entry by entry. The switch takes only the values 0 and 1."""

    body: Expression
    switch: Expression

    def holds(self, point: Point) -> bool:
        is_on = self.switch.evaluate(point) > 0.5
        return bool(_within(self.body.evaluate(point), self.body, point)[is_on].all())


@dataclass(frozen=True, eq=False)
class Sparsity:
    """At most `most` entries of the body are non-zero."""

    body: Expression
    most: int

    def holds(self, point: Point) -> bool:
        is_zero = _within(np.abs(self.body.evaluate(point)), self.body, point)
        return int(np.count_nonzero(~is_zero)) <= self.most

    def cleaned(self, point: Point) -> Point:
        """The point, with exact zeros for the variables that are zero only within tolerance."""
        values = self.body.evaluate(point)
        if np.count_nonzero(values) <= self.most or len(self.body.terms) != 1:
            return point
        [(block, matrix)] = self.body.terms.items()
        if not isinstance(block, Variable):
            return point
        is_plain = (np.diff(matrix.indptr) == 1) & (self.body.constant == 0)
        rows = np.flatnonzero(is_plain & _within(np.abs(values), self.body, point))
        entries = point[block].copy()
        entries[matrix.indices[matrix.indptr[rows]]] = 0
        return {**point, block: np.clip(entries, block.lower, block.upper)}


Constraint: TypeAlias = Linear | Implication | Sparsity


def _within(excess: Floats, body: Expression, point: Point) -> Mask:
    unit = np.minimum(body.unit(), body.unit(point))
    return np.asarray(excess <= FEASIBILITY * unit + _ROUNDING * body.magnitude(point))
