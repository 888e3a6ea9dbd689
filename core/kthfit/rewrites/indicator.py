"""Indicator constraints, for a solver that has none."""

from collections.abc import Sequence

from kthfit.backend import Feature
from kthfit.lowering import Builder, Indicator, Rewrite, blocks
from kthfit.model import Point


class IndicatorToSos1(Rewrite[Indicator]):
    """body <= slack, with SOS1(switch, slack). It needs no bounds."""

    name = "indicator-to-sos1"
    replaces = Indicator
    needs = frozenset({Feature.SOS1})

    def apply(self, builder: Builder, constraint: Indicator, points: Sequence[Point]) -> None:
        blocks.imply_by_sos1(builder, constraint.switch, constraint.body)


class IndicatorToBigM(Rewrite[Indicator]):
    """body <= M (1 - switch)."""

    name = "indicator-to-bigm"
    replaces = Indicator

    def apply(self, builder: Builder, constraint: Indicator, points: Sequence[Point]) -> None:
        blocks.imply_by_big_m(builder, constraint.switch, constraint.body)
