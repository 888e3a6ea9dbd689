"""A problem as it was stated, or as a step of the lowering has restated it."""

from dataclasses import dataclass, field

import numpy as np

from kthfit.model.constraints import Linear
from kthfit.model.expression import Expression
from kthfit.model.terms import KnownBounds, Point, Variable

#: How far a point may miss a constraint, in that constraint's own unit.
FEASIBILITY = 1e-8
#: The share of a constraint's constant that rounding may add to that.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Problem:
    """Minimise a scalar objective. It and the constraints may hold atoms."""

    variables: tuple[Variable, ...]
    objective: Expression
    constraints: tuple[Linear, ...] = ()
    #: Bounds that some optimum is known to meet, but which the solver is not told.
    proven: KnownBounds = field(default_factory=dict)
    #: The user's own M, in this problem's units, to replace every derived one.
    big_m: float | None = None

    def value(self, point: Point) -> float:
        return float(self.objective.evaluate(point)[0])

    def admits(self, point: Point) -> bool:
        """Whether the point meets every bound, integrality and constraint."""
        within_bounds = all(_allows(variable, point) for variable in self.variables)
        return within_bounds and all(_holds(constraint, point) for constraint in self.constraints)


def _allows(variable: Variable, point: Point) -> bool:
    values = point[variable]
    allowed = np.isfinite(values) & (variable.lower <= values) & (values <= variable.upper)
    return bool(allowed.all() and (not variable.integer or np.all(values == np.round(values))))


def _holds(constraint: Linear, point: Point) -> bool:
    body = constraint.body
    excess = np.abs(body.evaluate(point)) if constraint.equality else body.evaluate(point)
    return bool(np.all(excess <= FEASIBILITY * body.unit() + _ROUNDING * np.abs(body.constant)))
