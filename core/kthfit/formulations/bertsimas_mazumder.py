"""The model of Bertsimas and Mazumder (Annals of Statistics 42, 2014), repaired.

    r = plus - minus,    plus + minus - z = over - under,    under <= z,    all four >= 0,
    SOS1(plus, minus),   SOS1(over, under),                  SOS1(d, over).

The paper pairs d with `under`, which makes z = 0 always feasible. Exact with no bounds.
One binary, four variables, three rows and three sets for each residual.
"""

from kthfit.formulations.sos1 import SpecialOrderedSets
from kthfit.lowering import SOS1, Lowering, blocks
from kthfit.model import Expression, Variable


class BertsimasMazumder(SpecialOrderedSets):
    """Bertsimas and Mazumder's three SOS1 sets for each row (repaired)."""

    name = "bertsimas-mazumder"

    def keep(
        self, lowering: Lowering, values: Expression, level: Expression, kept: Variable
    ) -> None:
        plus, minus = blocks.split(lowering, blocks.inside_absolute(values, self.name))
        size = Expression.of(plus) + Expression.of(minus)
        over, under = blocks.split(lowering, size - level)
        lowering.add(Expression.of(under) <= level)
        lowering.add(SOS1(plus, minus))
        lowering.add(SOS1(over, under))
        lowering.add(SOS1(kept, over))
