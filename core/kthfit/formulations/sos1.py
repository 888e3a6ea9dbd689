"""-z - s <= r <= z + s, with s >= 0 and SOS1(d, s).

Exact with no bounds. One binary, one slack, two rows and one set for each residual.
"""

from kthfit.lowering import Formulation, Lowering, blocks
from kthfit.model import Expression, Variable


class SpecialOrderedSets(Formulation):
    """A slack for each row, in an SOS1 set with the row's binary."""

    name = "sos1"

    def imply(self, lowering: Lowering, switch: Variable, *bodies: Expression) -> None:
        blocks.imply_by_sos1(lowering, switch, *bodies)
