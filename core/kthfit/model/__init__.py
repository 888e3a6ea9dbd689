"""Problems as plain data: expressions, atoms and constraints. Nothing here knows a solver."""

from kthfit.model.atoms import (
    Abs,
    AmongSmallest,
    IsPositive,
    KthSmallest,
    Maximum,
    Square,
    positive_part,
)
from kthfit.model.constraints import SOS1, Constraint, Indicator, Linear, Quadratic
from kthfit.model.expression import Expression, ExpressionLike, as_expression
from kthfit.model.problem import Problem
from kthfit.model.terms import Atom, Interval, KnownBounds, Point, Term, Variable

__all__ = [
    "SOS1",
    "Abs",
    "AmongSmallest",
    "Atom",
    "Constraint",
    "Expression",
    "ExpressionLike",
    "Indicator",
    "Interval",
    "IsPositive",
    "KnownBounds",
    "KthSmallest",
    "Linear",
    "Maximum",
    "Point",
    "Problem",
    "Quadratic",
    "Square",
    "Term",
    "Variable",
    "as_expression",
    "positive_part",
]
