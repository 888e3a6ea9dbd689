"""The atoms: each evaluates and bounds itself, and leaves its encoding to the formulations."""

from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Floats
from kthfit.model.expression import Expression, as_expression
from kthfit.model.terms import Atom, Interval, KnownBounds, Point


@dataclass(frozen=True, eq=False)
class _Unary(Atom):
    values: Expression

    @property
    def arguments(self) -> tuple[Expression, ...]:
        return (self.values,)

    @property
    def size(self) -> int:
        return self.values.size

    def unit(self) -> Floats:
        return self.values.unit()


class Abs(_Unary):
    """The absolute value of each entry."""

    def evaluate(self, point: Point) -> Floats:
        return np.abs(self.values.evaluate(point))

    def own_interval(self, known: KnownBounds) -> Interval:
        bounds = self.values.interval(known)
        return Interval(np.maximum(np.maximum(bounds.lower, -bounds.upper), 0), bounds.magnitude)


class Square(_Unary):
    """The square of each entry."""

    def evaluate(self, point: Point) -> Floats:
        return self.values.evaluate(point) ** 2

    def own_interval(self, known: KnownBounds) -> Interval:
        lower, upper = Abs(self.values).interval(known)
        return Interval(lower**2, upper**2)

    def unit(self) -> Floats:
        return self.values.unit() ** 2


@dataclass(frozen=True, eq=False)
class KthSmallest(_Unary):
    """The k-th smallest entry, counting from 1."""

    k: int

    @property
    def size(self) -> int:
        return 1

    def evaluate(self, point: Point) -> Floats:
        return self._select(self.values.evaluate(point))

    def own_interval(self, known: KnownBounds) -> Interval:
        lower, upper = self.values.interval(known)
        return Interval(self._select(lower), self._select(upper))

    def unit(self) -> Floats:
        return np.median(self.values.unit(), keepdims=True)

    def _select(self, entries: Floats) -> Floats:
        return np.partition(entries, self.k - 1)[self.k - 1 : self.k]


@dataclass(frozen=True, eq=False)
class AmongSmallest(_Unary):
    """1 for the k smallest entries and 0 for the rest. Ties go to the earlier entry."""

    k: int

    def evaluate(self, point: Point) -> Floats:
        chosen = np.zeros(self.size)
        chosen[np.argsort(self.values.evaluate(point), kind="stable")[: self.k]] = 1
        return chosen

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(np.zeros(self.size), np.ones(self.size))

    def unit(self) -> Floats:
        return np.ones(self.size)


class IsPositive(_Unary):
    """1 for each entry above zero, and 0 for the rest."""

    def evaluate(self, point: Point) -> Floats:
        return (self.values.evaluate(point) > 0).astype(np.float64)

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(np.zeros(self.size), np.ones(self.size))

    def unit(self) -> Floats:
        return np.ones(self.size)


@dataclass(frozen=True, eq=False)
class Maximum(Atom):
    """The largest of several vectors, entry by entry."""

    rivals: tuple[Expression, ...]

    @property
    def arguments(self) -> tuple[Expression, ...]:
        return self.rivals

    @property
    def size(self) -> int:
        return self.rivals[0].size

    def evaluate(self, point: Point) -> Floats:
        return _largest([rival.evaluate(point) for rival in self.rivals])

    def own_interval(self, known: KnownBounds) -> Interval:
        lowers, uppers = zip(*(rival.interval(known) for rival in self.rivals), strict=True)
        return Interval(_largest(list(lowers)), _largest(list(uppers)))

    def unit(self) -> Floats:
        varying = [rival for rival in self.rivals if rival.terms] or self.rivals
        return _largest([rival.unit() for rival in varying])


def positive_part(*rivals: Expression) -> Expression:
    """The largest of these vectors and zero, entry by entry."""
    return Expression.of(Maximum((*rivals, as_expression(np.zeros(rivals[0].size)))))


def _largest(vectors: list[Floats]) -> Floats:
    return np.asarray(np.max(vectors, axis=0))
