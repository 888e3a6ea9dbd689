"""r = plus - minus and plus + minus - s <= z, with all three >= 0 and SOS1(d, s).

Exact with no bounds. One binary, three variables, two rows and one set for each residual.
The two parts sum to abs(r) only where that row binds, so residuals are never read from them.
"""

from kthfit.formulations.sos1 import SpecialOrderedSets
from kthfit.lowering import Lowering, blocks
from kthfit.model import Abs, Expression, Statistic, Variable


class Split(SpecialOrderedSets):
    """Each residual as the difference of two non-negative parts, with SOS1 sets."""

    name = "split"
    atoms = (Statistic, Abs)

    def keep(
        self, lowering: Lowering, values: Expression, level: Expression, kept: Variable
    ) -> None:
        residuals = blocks.inside_absolute(values, self.name)
        self.imply(lowering, kept, self.absolute(lowering, residuals) - level)

    def absolute(self, lowering: Lowering, values: Expression) -> Expression:
        plus, minus = blocks.split(lowering, values)
        return Expression.of(plus) + Expression.of(minus)
