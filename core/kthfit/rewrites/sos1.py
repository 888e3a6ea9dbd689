"""SOS1 sets, for a solver that has none."""

from collections.abc import Sequence

from kthfit.lowering import SOS1, Builder, Rewrite, blocks
from kthfit.model import Expression, Point
from kthfit.model.completions import is_positive


class Sos1ToBinaries(Rewrite[SOS1]):
    """first <= M y and second <= M (1 - y). If the first is a binary, it serves as y."""

    name = "sos1-to-binaries"
    replaces = SOS1

    def apply(self, builder: Builder, constraint: SOS1, points: Sequence[Point]) -> None:
        switch, first = constraint.first, Expression.of(constraint.first)
        if not switch.binary:
            switch = builder.binary(
                "nonzero", is_positive(first - Expression.of(constraint.second))
            )
            builder.add(first <= builder.big_m(first) * Expression.of(switch))
        blocks.imply_by_big_m(builder, switch, Expression.of(constraint.second))
