"""Formulations with lazy rows, written as a plugin's author would write them."""

from functools import partial

from kthfit.lowering import Formulation
from kthfit.model import Expression


def worst_row(rows, point):
    yield rows[int((rows.evaluate(point) / rows.unit()).argmax())] <= 0


class OnDemand(Formulation):
    """Big-M rows, of which the solver gets one at a time."""

    name = "on-demand"

    def imply(self, lowering, switch, *bodies):
        for body in bodies:
            self.hold(
                lowering, lowering.above(body) - lowering.big_m(body) * (1 - Expression.of(switch))
            )

    def hold(self, lowering, rows):
        if lowering.takes_lazy_rows:
            lowering.separate_with(partial(worst_row, rows), lazy=True)
        else:
            lowering.add(rows <= 0)


class AlwaysLazy(OnDemand):
    """It has no way to list its rows."""

    name = "always-lazy"

    def hold(self, lowering, rows):
        lowering.separate_with(partial(worst_row, rows), lazy=True)
