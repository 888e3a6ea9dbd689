"""A problem as it was stated, or as a step on the way to the solver has restated it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import numpy as np

from kthfit.model.constraints import Constraint, Implication
from kthfit.model.expression import Expression
from kthfit.model.terms import KnownBounds, Point, Term, Variable

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Problem:
    """Minimise a scalar objective. It and the constraints may hold atoms."""

    variables: tuple[Variable, ...]
    objective: Expression
    constraints: tuple[Constraint, ...] = ()
    #: The objective of a known feasible point, or more. Worse points may be cut off.
    ceiling: float = math.inf
    #: Bounds that follow from the constraints.
    implied: KnownBounds = field(default_factory=dict)
    #: Bounds that some optimum is known to meet, but which the solver is not told.
    proven: KnownBounds = field(default_factory=dict)
    #: The user's own M, in this problem's units, to replace every derived one.
    big_m: float | None = None
    #: Whether a scenario that the known bounds always keep may go without a binary.
    is_strengthened: bool = False
    _derived: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def derived(self, function: Callable[[Self], _Value]) -> _Value:
        """function(self), computed on the first call and kept."""
        if function not in self._derived:
            self._derived[function] = function(self)
        return cast(_Value, self._derived[function])

    def value(self, point: Point) -> float:
        return float(self.objective.evaluate(point)[0])

    def all_terms(self) -> list[Term]:
        expressions = [self.objective, *(constraint.body for constraint in self.constraints)]
        return list(dict.fromkeys(term for each in expressions for term in each.all_terms()))

    def substitute(
        self, variables: tuple[Variable, ...], replacements: dict[Term, Expression]
    ) -> Self:
        """The problem in new variables, given what the old terms are in them."""
        return replace(
            self,
            variables=variables,
            objective=self.objective.substitute(replacements),
            constraints=tuple(_substitute(old, replacements) for old in self.constraints),
        )


def copy_of_point(point: Point, problem: Problem) -> Point | None:
    """A plugin's point in new arrays of floats, or None if it lacks some variable's values."""
    if not isinstance(point, Mapping):
        return None
    values = {block: np.array(point.get(block, ()), np.float64) for block in problem.variables}
    return values if all(values[block].shape == (block.size,) for block in values) else None


def _substitute(constraint: Constraint, replacements: dict[Term, Expression]) -> Constraint:
    body = constraint.body.substitute(replacements)
    if isinstance(constraint, Implication):
        return Implication(body, constraint.switch.substitute(replacements))
    return replace(constraint, body=body)
