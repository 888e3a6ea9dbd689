"""Estimates of the errors' standard deviation, each consistent at the normal distribution."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kthfit import order
from kthfit.arrays import Floats

_NORMAL = NormalDist()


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
        freedom, trimmed = max(h - p, 1), min(2 * (n - h) / n, 1)
        strength = self.size * trimmed**self.with_trimming + self.untrimmed
        return math.exp(strength * max(p, 1) ** self.with_p / freedom**self.with_freedom)


LMS_CORRECTION = Correction(1.13, 0.91, 0.67, 0.58, 0.16)
LTS_CORRECTION = Correction(1, 1, 1, 1, 0)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The absolute residuals of a fit with p coefficients. Weights are frequencies."""

    sizes: Floats
    p: int
    weights: Floats | None = None

    @property
    def n(self) -> float:
        return len(self.sizes) if self.weights is None else float(self.weights.sum())

    def scale_for(self, method: str, h: float) -> float:
        """The estimate that is as robust as the method, which looks at h rows."""
        if method == "lts":
            return self.trimmed_scale(h) * LTS_CORRECTION.factor(self.n, self.p, h)
        if method == "lms" or h < self.n * (1 - 1e-9):
            return self.quantile_scale(h) * LMS_CORRECTION.factor(self.n, self.p, h)
        return self.median_scale() if method == "lad" else self.classical_scale()

    def quantile_scale(self, h: float) -> float:
        """The h-th smallest, over where a standard normal's would lie."""
        typical = _NORMAL.inv_cdf((1 + h / (self.n + 1)) / 2)
        return float(order.kth(self.sizes, h, self.weights)) / typical

    def trimmed_scale(self, h: float) -> float:
        """The root mean square of the h smallest, over that of a truncated standard normal."""
        share = h / self.n
        edge = _NORMAL.inv_cdf((1 + share) / 2) if share < 1 - 1e-12 else 0.0
        variance = 1 - 2 * edge * _NORMAL.pdf(edge) / share
        return math.sqrt(float(order.sum_smallest(self.sizes**2, h, self.weights)) / h / variance)

    def median_scale(self) -> float:
        """The median, leaving out the p residuals that least absolute deviations makes zero."""
        middle = min((self.n + self.p + 1) // 2, self.n)
        return float(order.kth(self.sizes, middle, self.weights)) / _NORMAL.inv_cdf(0.75)

    def classical_scale(self) -> float:
        mean_square = float(np.average(self.sizes**2, weights=self.weights))
        return math.sqrt(mean_square * self.n / max(self.n - self.p, 1))
