"""The winsorised sum, in which every value above the k-th smallest counts as the k-th smallest."""

import numpy as np

import kthfit
from kthfit.arrays import Floats
from kthfit.hooks import hookimpl
from kthfit.lowering import Lowering
from kthfit.methods import Method
from kthfit.model import Expression, OrderStatistic
from kthfit.model.completions import among_smallest


class WinsorisedSum(OrderStatistic):
    """The sum of the values, each capped at the k-th smallest."""

    def value(self, entries: Floats) -> float:
        return np.minimum(entries, np.sort(entries)[self.k - 1]).sum()

    def rank_weights(self, entries: Floats) -> Floats:
        ranks = 1 + entries.argsort().argsort()
        return (ranks <= self.k) + (ranks == self.k) * float(len(entries) - self.k)

    def above(self, lowering: Lowering) -> Expression:
        """Each of k kept values costs itself, and any other costs a level above all those kept."""
        values, kth = self.values, kthfit.kth_smallest(self.values, self.k)
        kept = Expression.of(lowering.binary("kept", among_smallest(values, self.k)))
        level = Expression.of(lowering.auxiliary("level", kth))
        costs = Expression.of(lowering.auxiliary("cost", np.minimum(values, kth)))
        lowering.add(kept.sum() == self.k)
        lowering.add(costs <= level)
        lowering.imply(kept, values - costs)
        lowering.imply(1 - kept, level - costs)
        return costs.sum()

    def below(self, lowering: Lowering) -> Expression:
        """An encoding may use other statistics, which kthfit then encodes in turn."""
        return np.minimum(self.values, kthfit.kth_smallest(self.values, self.k)).sum()


class LeastWinsorisedDeviations(Method):
    """The sum of the absolute residuals, each capped at the h-th smallest."""

    name = "lwd"
    takes_h = sorts_rows = True

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return WinsorisedSum.of(abs(residuals), h, weights)


@hookimpl
def kthfit_statistics() -> list[type[OrderStatistic]]:
    return [WinsorisedSum]


@hookimpl
def kthfit_methods() -> list[Method]:
    return [LeastWinsorisedDeviations()]
