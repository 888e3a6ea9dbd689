"""The base of every statistic, built in or not."""

from __future__ import annotations

import re
from abc import abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import Floats, Indices
from kthfit.errors import InputError, UnsupportedError
from kthfit.model.expression import (
    Expression,
    ExpressionLike,
    as_array,
    as_expression,
    holds_expressions,
)
from kthfit.model.terms import Atom, Interval, KnownBounds, Point

if TYPE_CHECKING:
    from kthfit.lowering import Lowering


@dataclass(frozen=True, eq=False)
class Statistic(Atom):
    """A number that is a weighted sum of some `values`, with weights that depend on their ranks.

    A subclass gives its `value` and its `rank_weights` on plain numbers, and encodes itself from
    `above`, from `below` or both. Its parameters are fields of a `dataclass(frozen=True,
    eq=False)`. Multiplying the values by a positive number must multiply the statistic by it.

    Attributes:
        name: For `kthfit.statistic` and in printed models. By default the class's, in snake case.
        is_rising: Whether the statistic never falls when a value rises. It then needs no `bounds`.

    Examples:
        >>> class Spread(kthfit.model.Statistic):
        ...     def value(self, entries):
        ...         return np.ptp(entries)
        ...     def rank_weights(self, entries):
        ...         one = np.eye(len(entries))
        ...         return one[entries.argmax()] - one[entries.argmin()]
        ...     def above(self, lowering):
        ...         return np.max(self.values) - np.min(self.values)
        >>> model = kthfit.Model()
        >>> model.minimize(Spread.of(model.variable(2, lower=[0, 5], upper=[2, 9])))
        >>> round(model.solve(solver="highs").objective, 6)
        3.0
    """

    name: ClassVar[str]
    description: ClassVar[str]
    is_rising: ClassVar[bool] = False

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if getattr(cls, "__final__", False):
            raise InputError(
                f"{cls.__name__} cannot extend the statistic {cls.name!r}, which solvers recognise "
                "by its class. Extend Statistic or OrderStatistic."
            )
        if "__init__" in vars(cls):  # the decorator adds its own __init__ only after this call
            raise _not_plain_data(cls)
        cls.name = vars(cls).get("name") or snake_case(cls.__name__)
        cls.description = (cls.__doc__ or "").strip().split("\n")[0]

    def __post_init__(self) -> None:
        if type(self).__eq__ is not object.__eq__:
            raise _not_plain_data(type(self))

    @classmethod
    def of(cls, values: ExpressionLike, /, *parameters: Any, **named: Any) -> Expression:
        """The statistic of `values` as an expression. `parameters` and `named` fill its fields."""
        if any(map(holds_expressions, [*parameters, *named.values()])):
            raise InputError(f"The parameters of {cls.name!r} must be numbers, not expressions.")
        try:
            statistic = cls(entries_of(values), *parameters, **named)
        except TypeError as error:
            raise InputError(f"The parameters do not suit {cls.name!r}: {error}.") from error
        return Expression.of(statistic, scalar=statistic.size == 1)

    @abstractmethod
    def value(self, entries: Floats) -> ArrayLike:
        """The statistic of plain numbers, the `entries`. Every result is verified by this."""

    @abstractmethod
    def rank_weights(self, entries: Floats) -> Floats:
        """The weight of each of the `entries`, in their own order, whose weighted sum is the value.

        These are the statistic's slopes there. Break ties in any one way.
        """

    def bounds(self, lower: Floats, upper: Floats) -> tuple[ArrayLike, ArrayLike]:
        """A floor and a cap on the value, for entries from `lower` to `upper`, perhaps infinite."""
        return (self.value(lower), self.value(upper)) if self.is_rising else (-np.inf, np.inf)

    def above(self, lowering: Lowering) -> Expression:
        """An expression that is at least the statistic, and can equal it, to minimise or to cap.

        It may hold other statistics, and the variables that this method adds to `lowering`.
        """
        raise self._lacks("above", "minimise it or to put a cap on it")

    def below(self, lowering: Lowering) -> Expression:
        """An expression that is at most the statistic, and can equal it, as in `above`."""
        raise self._lacks("below", "maximise it or to put a floor under it")

    @property
    def size(self) -> int:
        return 1

    @property
    def places(self) -> Indices:
        return np.zeros(self.values.size, np.intp)

    @property
    def parameters_in_words(self) -> list[str]:
        """What a printed model shows after the values. An array is shown by its name alone."""
        given = {each.name: getattr(self, each.name) for each in fields(self)[1:] if each.repr}
        return [
            f"{name}={value:g}" if isinstance(value, Real) else name
            for name, value in given.items()
            if value is not None
        ]

    def evaluate(self, point: Point) -> Floats:
        """The `value` at a `point` of the variables."""
        return self._vector(self.value(self.values.evaluate(point)))

    def own_interval(self, known: KnownBounds) -> Interval:
        """The `bounds`, from those that are `known` of the variables."""
        with np.errstate(invalid="ignore"):  # infinite entries may give NaN, which is no bound
            least, most = map(self._vector, self.bounds(*self.values.interval(known)))
        return Interval(np.fmax(least, -np.inf), np.fmin(most, np.inf))

    def ends_near(self, arguments: Floats, lower: Floats, upper: Floats) -> Interval:
        """The values at two corners of a narrow box, `lower` to `upper`, around the `arguments`.

        The statistic's own `bounds` may be loose, and would then excuse a broken constraint.
        """
        if not self.is_rising:
            falls = self.rank_weights(arguments) < 0
            lower, upper = np.where(falls, upper, lower), np.where(falls, lower, upper)
        return Interval(self._vector(self.value(lower)), self._vector(self.value(upper)))

    def unit(self, near: Point | None = None) -> Floats:
        """The usual unit of the values, perhaps `near` a point, times the largest weight."""
        return np.median(self.values.unit(near), keepdims=True) * self._largest_weight

    @cached_property
    def _largest_weight(self) -> float:
        untied = np.arange(1.0, self.values.size + 1)
        return float(np.abs(self.rank_weights(untied)).max()) or 1.0

    def _vector(self, numbers: ArrayLike) -> Floats:
        vector = np.asarray(numbers, np.float64).ravel()
        if len(vector) != self.size:
            raise InputError(
                f"The value and each bound of {self.name!r} must be one number, not {len(vector)}."
            )
        return vector

    def _lacks(self, side: str, use: str) -> UnsupportedError:
        return UnsupportedError(
            f"The statistic {self.name!r} has no encoding from {side}, which is needed to {use}. "
            f"Give {type(self).__name__} the method `{side}`."
        )


def entries_of(values: ExpressionLike) -> Expression:
    """The values of a statistic, in any shape, as a plain vector."""
    entries = as_expression(as_array(values))
    if not entries.size:
        raise InputError("An order statistic needs at least one value.")
    return entries


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<=[a-z\d])([A-Z])", r"_\1", class_name).lower()


def _not_plain_data(kind: type) -> InputError:
    """Presolve copies a statistic field by field, and tells statistics apart by identity."""
    return InputError(
        f"Declare the parameters of {kind.__name__} as fields, under "
        "`@dataclass(frozen=True, eq=False)`, and give it no __init__ or __eq__."
    )
