"""The atoms: each evaluates and bounds itself, and leaves its encoding to the lowering."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.model.terms import Atom, Interval, KnownBounds, Point, Variable
from kthfit.numerics import order
from kthfit.numerics.planes import normal_length

if TYPE_CHECKING:
    from kthfit.model.expression import Expression


class Separable(Atom):
    """An atom whose entries each have arguments of their own."""

    def at(self, entries: Indices) -> Self:
        """The atom of only these entries, which are in rising order."""
        return replace(self, values=self.values[entries])


class Abs(Separable):
    """The absolute value of each entry."""

    def evaluate(self, point: Point) -> Floats:
        return np.abs(self.values.evaluate(point))

    def own_interval(self, known: KnownBounds) -> Interval:
        bounds = self.values.interval(known)
        return Interval(np.maximum(np.maximum(bounds.lower, -bounds.upper), 0), bounds.magnitude)


class Square(Separable):
    """The square of each entry."""

    def evaluate(self, point: Point) -> Floats:
        with np.errstate(over="ignore"):
            return self.values.evaluate(point) ** 2

    def own_interval(self, known: KnownBounds) -> Interval:
        lower, upper = Abs(self.values).interval(known)
        return Interval(lower**2, upper**2)

    def unit(self, near: Point | None = None) -> Floats:
        return self.values.unit(near) ** 2


@dataclass(frozen=True, eq=False)
class CheckLoss(Atom):
    """Each entry times tau if it is positive, and else times tau - 1."""

    tau: float

    @property
    def sides(self) -> tuple["Expression", "Expression"]:
        """The two expressions of which it is the larger."""
        return self.values * self.tau, self.values * (self.tau - 1)

    def evaluate(self, point: Point) -> Floats:
        return order.check_losses(self.values.evaluate(point), self.tau)

    def own_interval(self, known: KnownBounds) -> Interval:
        lower, upper = self.values.interval(known)
        ends = order.check_losses(np.array([lower, upper, np.clip(0.0, lower, upper)]), self.tau)
        return Interval(ends[2], ends.max(axis=0))


@dataclass(frozen=True, eq=False)
class Distances(Atom):
    """Residuals as signed distances from their plane, with each column in units of its error."""

    coefficients: Variable
    #: The error of each column of the design, 0 for an intercept, and then that of the response.
    scales: Floats

    def evaluate(self, point: Point) -> Floats:
        return self.values.evaluate(point) / normal_length(point[self.coefficients], self.scales)

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(np.full(self.size, -np.inf), np.full(self.size, np.inf))


@dataclass(frozen=True, eq=False)
class Largest(Separable):
    """The largest entry of each run of entries."""

    #: The run of each entry, counting up from 0 with none left out.
    owners: Indices

    @property
    def size(self) -> int:
        return int(self.owners[-1]) + 1

    def of(self, entries: Floats) -> Floats:
        return np.maximum.reduceat(entries, order.run_starts(self.owners))

    def winners(self, entries: Floats) -> Mask:
        """The first of the largest entries in each run."""
        is_top: Mask = entries == self.of(entries)[self.owners]
        is_top[is_top] = np.diff(self.owners[is_top], prepend=-1) > 0
        return is_top

    def at(self, entries: Indices) -> Self:
        return self.among(np.isin(self.owners, entries))

    def among(self, is_kept: Mask) -> Self:
        """The atom of only these arguments. A run that keeps none is left out."""
        owners = np.unique(self.owners[is_kept], return_inverse=True)[1]
        return replace(self, values=self.values[is_kept], owners=owners)

    def evaluate(self, point: Point) -> Floats:
        return self.of(self.values.evaluate(point))

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(*map(self.of, self.values.interval(known)))

    def unit(self, near: Point | None = None) -> Floats:
        """A mere number has no unit, so it counts only in a run that holds nothing else."""
        units = self.values.unit(near)
        of_terms = self.of(units * self.values.varies)
        return np.where(of_terms > 0, of_terms, self.of(units))


@dataclass(frozen=True, eq=False)
class OrderStatistic(Atom):
    """A number that depends on the k smallest entries. With weights, all positive, k is weight."""

    k: float
    weights: Floats | None = None

    @property
    def size(self) -> int:
        return 1

    def of(self, entries: Floats) -> Floats:
        """The statistic of plain numbers. It never falls when one of them rises."""
        raise NotImplementedError

    def evaluate(self, point: Point) -> Floats:
        return self.of(self.values.evaluate(point)).reshape(1)

    def own_interval(self, known: KnownBounds) -> Interval:
        lower, upper = self.values.interval(known)
        return Interval(self.of(lower).reshape(1), self.of(upper).reshape(1))

    def unit(self, near: Point | None = None) -> Floats:
        return np.median(self.values.unit(near), keepdims=True)


class KthSmallest(OrderStatistic):
    """The k-th smallest entry, counting from 1."""

    def of(self, entries: Floats) -> Floats:
        return order.kth(entries, self.k, self.weights)

    def mirrored(self) -> "KthSmallest":
        """Its negative, as a k-th smallest of the negated entries."""
        return self._mirror

    @cached_property
    def root(self) -> "KthSmallest":
        """Its square root if it ranks squares, which sort as absolute values do. Else itself."""
        inner = self.values.argument_of(Square)
        return self if inner is None else replace(self, values=abs(inner))

    @cached_property
    def _mirror(self) -> "KthSmallest":
        """Kept, since bounds are known of a term by its identity."""
        return KthSmallest(
            -self.values, *order.from_the_top(self.values.size, self.k, self.weights)
        )


class SumSmallest(OrderStatistic):
    """The sum of the k smallest entries."""

    def of(self, entries: Floats) -> Floats:
        return order.sum_smallest(entries, self.k, self.weights)

    def unit(self, near: Point | None = None) -> Floats:
        return super().unit(near) * (1.0 if self.weights is None else np.median(self.weights))
