"""A binary times a variable, for a solver that has no products."""

from collections.abc import Sequence

from kthfit.lowering import Builder, Indicator, Primitive, Quadratic, Rewrite
from kthfit.model import Expression, Point


class ProductToIndicator(Rewrite[Quadratic]):
    """d x <= limit says that d = 1 forces x <= limit, and that d = 0 forces 0 <= limit."""

    name = "product-to-indicator"
    replaces = Quadratic

    def accepts(self, constraint: Primitive) -> bool:
        return isinstance(constraint, Quadratic) and constraint.left.binary

    def apply(self, builder: Builder, constraint: Quadratic, points: Sequence[Point]) -> None:
        switch, limit = constraint.left, constraint.limit
        builder.add(Indicator(switch, Expression.of(constraint.right) - limit))
        if limit.interval().lower.min() < 0:
            off = builder.variable_for("off", 1 - Expression.of(switch), binary=True)
            builder.add(Indicator(off, -limit))
