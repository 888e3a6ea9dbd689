"""d r**2 <= z, lifted to r**2 <= q and d q <= z, because solvers stall on the cubic.

Not convex, and exact with no bounds. One binary, two variables, one row and two quadratic
constraints for each residual.
"""

from kthfit.formulations.squared import SquaredFormulation
from kthfit.lowering import Lowering, Quadratic, blocks
from kthfit.model import Expression, Variable


class Minlp(SquaredFormulation):
    """Each binary times its squared residual, with no M."""

    name = "minlp"

    def keep_square(
        self, lowering: Lowering, residuals: Variable, level: Expression, kept: Variable
    ) -> None:
        lowering.add(Quadratic(kept, blocks.square(lowering, residuals), level))
