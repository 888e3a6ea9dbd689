"""r**2 <= z + M (1 - d), where z is the squared objective.

Convex but for the binaries, and exact when the variables' bounds hold an optimum.
One binary, one variable, one row and one quadratic constraint for each residual.
"""

from kthfit.formulations.squared import SquaredFormulation
from kthfit.lowering import Lowering, Quadratic
from kthfit.model import Expression, Variable


class Miqcp(SquaredFormulation):
    """Squared residuals under a big-M: convex quadratic constraints."""

    name = "miqcp"

    def keep_square(
        self, lowering: Lowering, residuals: Variable, level: Expression, kept: Variable
    ) -> None:
        big_m = lowering.big_m(Expression.of(residuals) ** 2 - level)
        lowering.add(Quadratic(residuals, residuals, level + big_m * (1 - Expression.of(kept))))
