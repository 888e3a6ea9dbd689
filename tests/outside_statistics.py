"""Statistics that kthfit does not have, written as a plugin would write them."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import kthfit
from kthfit.model import Expression, Statistic
from kthfit.model.completions import is_positive

_EXAMPLE = Path(__file__).parents[1] / "docs" / "examples" / "winsorised" / "kthfit_winsorised.py"
_DEFINED = runpy.run_path(str(_EXAMPLE))
WinsorisedSum, LeastWinsorisedDeviations = (
    _DEFINED[name] for name in ("WinsorisedSum", "LeastWinsorisedDeviations")
)


class Gini(Statistic):
    """The mean distance between two values. It is convex, and from below it asks for its own M."""

    def value(self, entries):
        return gini(entries)

    def rank_weights(self, entries):
        n = len(entries)
        return (2 * entries.argsort().argsort() + 1 - n) * 2 / (n * (n - 1))

    def bounds(self, lower, upper):
        return 0.0, upper.max() - lower.min()

    def above(self, lowering):
        return abs(self._gaps).mean()

    def below(self, lowering):
        gaps = self._gaps
        sizes = Expression.of(lowering.auxiliary("distance", abs(gaps)))
        positive = Expression.of(lowering.binary("positive", is_positive(gaps)))
        for side, is_chosen in (gaps, positive), (-gaps, 1 - positive):
            lowering.add(sizes - side <= lowering.big_m(sizes - side) * (1 - is_chosen))
        return sizes.mean()

    @property
    def _gaps(self):
        first, second = np.triu_indices(self.values.size, 1)
        return self.values[first] - self.values[second]


@dataclass(frozen=True, eq=False)
class QuasiRange(Statistic):
    """The range of the values that are left when some are trimmed from each end."""

    trimmed: int = 1

    def value(self, entries):
        return quasi_range(entries, self.trimmed)

    def rank_weights(self, entries):
        ranks = entries.argsort().argsort()
        return 1.0 * (ranks == len(entries) - 1 - self.trimmed) - (ranks == self.trimmed)

    def bounds(self, lower, upper):
        lower, upper, low, high = np.sort(lower), np.sort(upper), self.trimmed, -1 - self.trimmed
        return np.fmax(lower[high] - upper[low], 0), upper[high] - lower[low]

    def above(self, lowering):
        rank = self.trimmed + 1
        return kthfit.kth_largest(self.values, rank) - kthfit.kth_smallest(self.values, rank)

    below = above


def gini(entries):
    return np.abs(entries[:, None] - entries).sum() / (len(entries) * (len(entries) - 1))


def quasi_range(entries, trimmed=1):
    return np.ptp(np.sort(entries)[trimmed : len(entries) - trimmed])


def winsorised(entries, k):
    ranked = np.sort(entries)
    return ranked[:k].sum() + (len(entries) - k) * ranked[k - 1]
