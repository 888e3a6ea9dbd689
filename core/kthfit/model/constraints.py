"""The constraints of a stated problem. Their expressions may hold atoms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, TypeAlias

from kthfit.errors import InputError

if TYPE_CHECKING:
    from kthfit.model.expression import Expression
    from kthfit.model.layout import Layout


@dataclass(frozen=True, eq=False)
class Linear:
    """body <= 0, or body == 0, entry by entry."""

    body: Expression
    equality: bool = False
    #: That of the comparison as the user wrote it, unless it was a plain vector.
    layout: Layout | None = None

    def __bool__(self) -> NoReturn:
        # Python would quietly keep one half of `0 <= x <= 1`.
        raise InputError(
            "A constraint is neither true nor false. Write `a <= x <= b` as two constraints. "
            "To compare a list or array of expressions, or take its max, join it with np.hstack."
        )


@dataclass(frozen=True, eq=False)
class Implication:
    """switch == 1 forces body <= 0, entry by entry. The switch takes only the values 0 and 1."""

    body: Expression
    switch: Expression


@dataclass(frozen=True, eq=False)
class Sparsity:
    """At most `most` entries of the body are non-zero."""

    body: Expression
    most: int


Constraint: TypeAlias = Linear | Implication | Sparsity
