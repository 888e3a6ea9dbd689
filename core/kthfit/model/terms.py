"""What expressions combine: blocks of variables, and atoms (functions of other expressions)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np

from kthfit.arrays import Floats

if TYPE_CHECKING:
    from kthfit.model.expression import Expression


class Interval(NamedTuple):
    """A lower and an upper bound for each entry of a vector."""

    lower: Floats
    upper: Floats

    @property
    def magnitude(self) -> Floats:
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    def intersect(self, other: Interval) -> Interval:
        return Interval(np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper))


Point: TypeAlias = Mapping["Variable", Floats]
#: Bounds beyond those that the terms have by themselves.
KnownBounds: TypeAlias = Mapping["Term", Interval]


class Term(ABC):
    """A vector that can be evaluated, bounded and sized up. Terms are compared by identity."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def evaluate(self, point: Point) -> Floats: ...

    @abstractmethod
    def own_interval(self, known: KnownBounds) -> Interval:
        """Bounds that follow from this term's definition."""

    @abstractmethod
    def unit(self) -> Floats:
        """The size of an ordinary change in each entry. A solver should see that as about 1."""

    def interval(self, known: KnownBounds) -> Interval:
        own = self.own_interval(known)
        return own.intersect(known[self]) if self in known else own


class Atom(Term):
    """A function of expressions that is not affine."""

    @property
    @abstractmethod
    def arguments(self) -> tuple[Expression, ...]: ...


@dataclass(frozen=True, eq=False)
class Variable(Term):
    """A block of decision variables.

    An auxiliary block `stands_for` an expression in earlier ones. That is no constraint: it only
    says which value completes a feasible point, and so gives the block its start and its unit.
    """

    name: str
    lower: Floats
    upper: Floats
    integer: bool = False
    stands_for: Expression | None = None

    @classmethod
    def within(cls, name: str, size: int, radius: float) -> Self:
        return cls(name, np.full(size, -radius), np.full(size, radius))

    @property
    def size(self) -> int:
        return len(self.lower)

    @property
    def binary(self) -> bool:
        return self.integer and bool(np.all(self.lower >= 0) and np.all(self.upper <= 1))

    def evaluate(self, point: Point) -> Floats:
        if self.stands_for is None or self in point:
            return point[self]
        return self.stands_for.evaluate(point)

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(self.lower, self.upper)

    def unit(self) -> Floats:
        return self._unit

    @cached_property
    def _unit(self) -> Floats:
        if self.integer:
            return np.ones(self.size)
        if self.stands_for is not None:
            return self.stands_for.unit()
        # Narrow bounds show a small unit, but wide ones are often a careless "infinity".
        magnitude = self.own_interval({}).magnitude
        return np.where(magnitude > 0, np.minimum(magnitude, 1.0), 1.0)
