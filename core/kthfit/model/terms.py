"""What expressions combine: blocks of variables, and atoms (functions of other expressions)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model.layout import Layout

if TYPE_CHECKING:
    from kthfit.model.atoms import Separable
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
    def unit(self, near: Point | None = None) -> Floats:
        """The size of an ordinary change in each entry. A solver should see that as about 1.

        `near` a point, it is the size against which a miss of a constraint is judged there.
        """

    def __deepcopy__(self, memo: object) -> Self:
        """A term never changes, so a copy of a model still takes the original's variables."""
        return self

    def interval(self, known: KnownBounds) -> Interval:
        own = self.own_interval(known)
        return own.intersect(known[self]) if self in known else own


@dataclass(frozen=True, eq=False)
class Atom(Term):
    """A function of an expression that is not affine."""

    values: Expression

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def places(self) -> Indices:
        """For each argument, the entry of the atom that depends on it."""
        return np.arange(self.size)

    @property
    def extreme(self) -> int:
        """1 if the atom is the largest of all its arguments, -1 if the smallest, and else 0."""
        return 0

    @property
    def joins_as(self) -> type[Separable] | None:
        """The kind of atom that can stand for many like this one, or None if they stay apart."""
        return None

    def unit(self, near: Point | None = None) -> Floats:
        return self.values.unit(near)

    def ends_near(self, arguments: Floats, lower: Floats, upper: Floats) -> Interval:
        """The least and the most that the atom is, in a narrow box around these arguments."""
        box = self.values.of(Variable("arguments", lower, upper))
        return replace(self, values=box).interval({})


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
    #: The unit, where it is known better than the bounds would tell.
    scale: Floats | None = None
    #: A name for each entry, where the block's own name and an index would not do.
    labels: tuple[str, ...] = ()
    #: The user's own shape and labels for it.
    layout: Layout | None = None

    @classmethod
    def free(cls, name: str, size: int) -> Self:
        return cls(name, np.full(size, -np.inf), np.full(size, np.inf))

    @property
    def size(self) -> int:
        return len(self.lower)

    @property
    def binary(self) -> bool:
        return self.integer and bool(np.all(self.lower >= 0) and np.all(self.upper <= 1))

    def label(self, index: int) -> str:
        if self.labels:
            return self.labels[index]
        if self.layout:
            return f"{self.name}[{self.layout.entry_name(index)}]"
        return self.name if self.size == 1 else f"{self.name}[{index}]"

    def evaluate(self, point: Point) -> Floats:
        if self.stands_for is None or self in point:
            return point[self]
        return self.stands_for.evaluate(point)

    def own_interval(self, known: KnownBounds) -> Interval:
        return Interval(self.lower, self.upper)

    def unit(self, near: Point | None = None) -> Floats:
        if near is None or (self.scale is not None and not self.integer):
            return self._unit
        if self.integer:  # it is exact, so the M beside a binary excuses no miss
            return np.zeros(self.size)
        # Wide bounds loosen nothing until the values are large too.
        sizes = np.abs(self.evaluate(near))
        return np.minimum(self._unit, np.maximum(sizes, max(1.0, 1e-4 * sizes.max(initial=0))))

    @cached_property
    def _unit(self) -> Floats:
        if self.integer:
            return np.ones(self.size)
        if self.scale is not None:
            return self.scale
        magnitude = self.own_interval({}).magnitude
        is_telling = (magnitude > 0) & np.isfinite(magnitude)
        if self.stands_for is not None:
            inherited = self.stands_for.unit()
            is_narrower = is_telling & (self.lower < self.upper) & (magnitude < inherited)
            return np.where(is_narrower, magnitude, inherited)
        # Narrow bounds show a small unit. Wide ones may be real or a careless "infinity".
        # A short range far from zero counts by its width, as far as rounding allows.
        reach = np.clip(self.upper - self.lower, magnitude / 1024, magnitude)
        return np.where(is_telling, np.maximum(np.minimum(magnitude, 1.0), reach / 1024), 1.0)
