"""-z - M (1 - d) <= r <= z + M (1 - d), with an M for each side of each row.

Exact when the variables' bounds hold an optimum. One binary and two rows for each residual.
"""

from kthfit.lowering import Formulation, Lowering, blocks
from kthfit.model import Expression, Variable


class BigM(Formulation):
    """A big-M for each row, derived from the bounds."""

    name = "bigm"

    def imply(self, lowering: Lowering, switch: Variable, *bodies: Expression) -> None:
        blocks.imply_by_big_m(lowering, switch, *bodies)
