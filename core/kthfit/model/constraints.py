"""The primitive constraints. Each is a block: it holds entry by entry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from kthfit.errors import InputError

if TYPE_CHECKING:
    from kthfit.model.expression import Expression
    from kthfit.model.terms import Variable


@dataclass(frozen=True, eq=False)
class Linear:
    """body <= 0, or body == 0."""

    body: Expression
    equality: bool = False

    def __bool__(self) -> NoReturn:
        # Python would quietly keep one half of `0 <= x <= 1`.
        raise InputError(
            "A constraint is neither true nor false. Write `a <= x <= b` as two constraints."
        )


@dataclass(frozen=True, eq=False)
class Indicator:
    """switch == 1 forces body <= 0."""

    switch: Variable
    body: Expression


@dataclass(frozen=True, eq=False)
class SOS1:
    """At most one of `first` and `second` is non-zero. Neither can be negative."""

    first: Variable
    second: Variable


@dataclass(frozen=True, eq=False)
class Quadratic:
    """left * right <= limit, which is convex when both factors are the same block."""

    left: Variable
    right: Variable
    limit: Expression


Constraint: TypeAlias = Linear | Indicator | SOS1 | Quadratic
