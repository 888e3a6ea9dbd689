"""Convex squares, for a solver that is only linear."""

from collections.abc import Sequence

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.lowering import Builder, Primitive, Quadratic, Rewrite
from kthfit.model import Expression, Point, Variable

#: The places where every square gets a tangent from the start, on both sides of zero, in the base's
#: unit.
_SEEDS = np.array([0.0, 0.125, 0.25, 0.5, 1.0, 2.0])
#: Tangents at places this close, in the base's unit, differ by less than any solver's tolerance.
_GRID = 2.0**-30


class TangentCuts(Rewrite[Quadratic]):
    """Replaces x**2 <= limit by its tangents 2 a x - a**2 <= limit at a few places a."""

    name = "tangent-cuts"
    replaces = Quadratic
    exact = False

    def accepts(self, constraint: Primitive) -> bool:
        return isinstance(constraint, Quadratic) and constraint.left is constraint.right

    def apply(self, builder: Builder, constraint: Quadratic, points: Sequence[Point]) -> None:
        base = constraint.left
        entries, touches = _touching_points(base, [point[base] for point in points])
        tangents = 2 * touches * Expression.of(base)[entries] - touches**2
        builder.add(tangents <= constraint.limit[entries])


def _touching_points(base: Variable, visited: Sequence[Floats]) -> tuple[Indices, Floats]:
    """The entries and the places of the tangents, with no pair twice."""
    unit = base.unit()
    seeds = np.outer(np.concatenate([_SEEDS, -_SEEDS]), unit)
    places = np.clip(np.vstack([seeds, *visited]), base.lower, base.upper)
    places = np.sort(places, axis=0)
    is_new = np.diff(places, axis=0, prepend=-np.inf) > _GRID * unit
    return np.nonzero(is_new)[1], places[is_new]
