"""How large a fit's errors are. Each scale is consistent for the standard deviation of a normal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics import order

_NORMAL = NormalDist()
#: A residual of more than this many scales counts as far.
_FAR = 2.5
#: The most times that a scale is estimated again from a new count of good rows.
_MOST_ROUNDS = 10


class Correction(NamedTuple):
    """A small-sample factor, as a smooth function of n, p and h that tends to 1 as n grows.

    It is set so that, on clean normal data, a residual passes 2.5 scales as often as Student's t
    with h - p degrees of freedom does. tests/calibration/scale_factors.py finds the constants.
    """

    size: float
    with_p: float
    with_freedom: float
    with_trimming: float
    untrimmed: float

    def factor(self, n: float, p: int, h: float) -> float:
        freedom, trimmed = max(h - p, 1), min(max(2 * (n - h) / n, 0), 1)
        strength = self.size * math.pow(trimmed, self.with_trimming) + self.untrimmed
        return 1 + strength * math.pow(p, self.with_p) / math.pow(freedom, self.with_freedom)


LMS_CORRECTION = Correction(3.19, 1.18, 0.97, 0.65, 0.0)
LTS_CORRECTION = Correction(2.82, 1.25, 1.05, 0.94, 0.05)


@dataclass(frozen=True, eq=False)
class AbsoluteResiduals:
    """The absolute residuals of a fit with p coefficients. Weights are frequencies."""

    sizes: Floats
    p: int
    weights: Floats | None = None

    @property
    def n(self) -> float:
        return len(self.sizes) if self.weights is None else float(self.weights.sum())

    def default_scale(self, h: float) -> float:
        """The LMS scale if the loss looks at only h of the rows, or else the classical scale."""
        return self.lms_scale(h) if h < self.n * (1 - 1e-9) else self.classical_scale()

    def lms_scale(self, h: float) -> float:
        """The scale from the h-th smallest size, corrected for small samples and many outliers."""
        return self._among_good_rows(self.quantile_scale, LMS_CORRECTION, h)

    def lts_scale(self, h: float) -> float:
        """The scale from the h smallest squares, corrected for small samples and many outliers."""
        return self._among_good_rows(self.trimmed_scale, LTS_CORRECTION, h)

    def quantile_scale(self, h: float, good: float) -> float:
        """The h-th smallest size, divided by its usual value among `good` standard normals."""
        typical = _NORMAL.inv_cdf((1 + h / (good + 1)) / 2)
        return float(order.kth(self.sizes, h, self.weights)) / typical

    def trimmed_scale(self, h: float, good: float) -> float:
        """The h smallest sizes' root mean square, over its value among `good` standard normals."""
        share = h / good
        edge = _NORMAL.inv_cdf((1 + share) / 2) if share < 1 - 1e-12 else 0.0
        variance = 1 - 2 * edge * _NORMAL.pdf(edge) / share
        return math.sqrt(float(order.sum_smallest(self.sizes**2, h, self.weights)) / h / variance)

    def median_scale(self) -> float:
        """The scale from the median size, less the p zeros that least absolute deviations makes."""
        middle = min((self.n + self.p + 1) // 2, self.n)
        return float(order.kth(self.sizes, middle, self.weights)) / _NORMAL.inv_cdf(0.75)

    def classical_scale(self) -> float:
        mean_square = float(np.average(self.sizes**2, weights=self.weights))
        return math.sqrt(mean_square * self.n / max(self.n - self.p, 1))

    def _among_good_rows(
        self, estimate: Callable[[float, float], float], correction: Correction, h: float
    ) -> float:
        """The corrected estimate, counting as good all rows but the far ones beyond chance.

        With 40% of the rows bad, the smaller half of all residuals are five sixths of the good
        ones. Taking them for a half would double the scale, and hide many of the bad rows.
        """
        factor = correction.factor(self.n, self.p, h)
        by_chance = 2 * _NORMAL.cdf(-_FAR) * self.n + math.sqrt(self.n)
        good = self.n
        for _ in range(_MOST_ROUNDS):
            scale = factor * estimate(h, good)
            near = self.n * float(np.average(self.sizes <= _FAR * scale, weights=self.weights))
            earlier, good = good, min(max(near, h) + by_chance, good)
            if good == earlier:
                break
        return scale


def trimmed_error(residuals: Floats, share: float, weights: Floats | None = None) -> float:
    """The root mean square of the smallest residuals, which make up this `share` of the weight."""
    if weights is None:
        kept: float = math.ceil(round(share * len(residuals), 9))
    else:
        kept = share * float(weights.sum())
    return math.sqrt(float(order.sum_smallest(residuals**2, kept, weights)) / kept)
