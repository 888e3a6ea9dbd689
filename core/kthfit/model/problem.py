"""A problem as it was stated, or as a step on the way to the solver has restated it."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from kthfit.model.constraints import Constraint, Implication, Sparsity
from kthfit.model.expression import Expression
from kthfit.model.terms import KnownBounds, Point, Term, Variable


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

    def value(self, point: Point) -> float:
        return float(self.objective.evaluate(point)[0])

    def all_terms(self) -> list[Term]:
        expressions = [self.objective, *(constraint.body for constraint in self.constraints)]
        return list(dict.fromkeys(term for each in expressions for term in each.all_terms()))

    def admits(self, point: Point) -> bool:
        """Whether the point meets every bound, integrality and constraint."""
        within_bounds = all(_allows(variable, point) for variable in self.variables)
        return within_bounds and all(constraint.holds(point) for constraint in self.constraints)

    def cleaned(self, point: Point) -> Point:
        """The point with exact zeros where sparsity asks for them: a near zero could do work."""
        for constraint in self.constraints:
            if isinstance(constraint, Sparsity):
                point = constraint.cleaned(point)
        return point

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


def _allows(variable: Variable, point: Point) -> bool:
    values = point[variable]
    allowed = np.isfinite(values) & (variable.lower <= values) & (values <= variable.upper)
    return bool(allowed.all() and (not variable.integer or np.all(values == np.round(values))))


def _substitute(constraint: Constraint, replacements: dict[Term, Expression]) -> Constraint:
    body = constraint.body.substitute(replacements)
    if isinstance(constraint, Implication):
        return Implication(body, constraint.switch.substitute(replacements))
    return replace(constraint, body=body)
