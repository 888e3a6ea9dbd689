"""The MM-estimate (Yohai, Annals of Statistics 15, 1987), from a fit with a high breakdown point.

An M-scale of that fit's residuals is too large beside many outliers, and too small where there
are many columns. So it only serves to begin with. The bisquare M-step then takes turns with a
scale that allows for each row's leverage and gives outliers no weight, in the manner of Koller and
Stahel (Computational Statistics and Data Analysis 55, 2011).
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import bisquare, order
from kthfit.numerics.factoring import gram
from kthfit.numerics.least_squares import RIDGE, leverages
from kthfit.numerics.whitening import damping
from kthfit.structure.factors import Factor

#: In the scale, a row's weight falls from 1 to 0 between these numbers of scales.
_TAPER = 2.0, 3.5
#: The first scale takes the rows beyond this many scales for outliers.
_FAR = 2.5
_S_STEPS, _LAD_STEPS = 10, 15
#: A second start is tried from so many degrees of freedom, up to so many for each column.
_LEAST_FREEDOM, _FEW_FOR_EACH = 30, 10
_WARY_ROUNDS, _WARY_REACH = 3, 3.0
#: Two solutions' log scales seldom differ by chance by this over the root of the freedom.
_SIGNIFICANT = 4.5
#: With this many rows for each column, a trimmed fit is already near the S-estimate.
_PLENTY = 200
_MOST_STEPS = 100
#: A change of the scale, or of the typical residual, by this share of the scale ends a loop.
_SETTLED = 1e-7
#: Newton's and Aitken's steps could leap to another solution, so they wait for changes this small.
_NEAR = 0.02
#: Newton's step also needs this share of least squares' curvature, in every direction.
_LEAST_CURVATURE = 0.1


class MmEstimate(NamedTuple):
    estimates: Floats
    scale: float
    #: Whether the scale would have shrunk until fewer than h rows took part in it.
    has_imploded: bool


def mm_estimate(sample: Sample, start: Floats, h: float, factors: Sequence[Factor]) -> MmEstimate:
    """For independent columns and rows with weight. `start` fits h of them, but not exactly."""
    found, freedom = _MmFit(sample, start, h).settled(factors), sample.n - len(start)
    if not _LEAST_FREEDOM <= freedom < _FEW_FOR_EACH * len(start):
        return found
    # With few rows for each column, the start may have bent to outliers, which then hide.
    second = _MmFit(sample, start, h)
    second.approach_lad()
    rival = second.settled(factors, _WARY_ROUNDS)
    is_better = math.log(found.scale / rival.scale) > _SIGNIFICANT / math.sqrt(freedom)
    return rival if is_better else found


class _MmFit:
    def __init__(self, sample: Sample, start: Floats, h: float) -> None:
        self.sample, self.h, self.counts = sample, h, sample.counts
        self.weights = None if sample.weights is None else sample.counts
        self.estimates, self.residuals = start, sample.residuals(start)
        self.scale = self.least_scale * _TAPER[1]
        damped = damping(np.abs(self.residuals) / self.scale) ** 2
        self.transform, self.basis = sample.basis(self.counts * damped)
        #: More digits would be far below the standard errors.
        self.tolerance = _SETTLED * max(1.0, len(self.residuals) / 100) ** 0.75

    @property
    def least_scale(self) -> float:
        return float(order.kth(np.abs(self.residuals), self.h, self.weights)) / _TAPER[1]

    def settled(self, factors: Sequence[Factor], wary_rounds: int = 0) -> MmEstimate:
        """The nearest solution. Wary rounds reject rows sooner, so that fewer are drawn in."""
        self.find_first_scale()
        for _ in range(wary_rounds):
            self.descend(_WARY_REACH)
            self.rescale()
        for _ in range(_MOST_STEPS):
            self.descend()
            if sum(map(self.move_levels, factors)):
                continue
            earlier = self.scale
            self.rescale()
            if abs(self.scale - earlier) <= self.tolerance * self.scale:
                break
        return MmEstimate(self.estimates, self.scale, self.scale <= self.least_scale * 1.001)

    def approach_lad(self) -> None:
        for floor in np.geomspace(10, 0.1, _LAD_STEPS) * self.scale:
            self._step(floor / np.maximum(np.abs(self.residuals), floor))

    def find_first_scale(self) -> None:
        """The M-scale near the S-estimate, among the rows that are not plainly outliers."""
        n, p = self.sample.n, len(self.estimates)
        good, inflation = min(n, 2 * self.h - p + 1), n / (n - p)
        for _ in range(_S_STEPS if n < _PLENTY * p else 0):
            self.scale = self._m_scale(good)
            self._step(bisquare.weight(self.residuals / self.scale, bisquare.RESISTANT))
        for _ in range(_MOST_STEPS):
            self.scale = self._m_scale(good)
            near = float(self.counts @ (np.abs(self.residuals) <= _FAR * inflation * self.scale))
            earlier, good = good, max(near, self.h)
            if good >= earlier - 0.002 * n:
                break
        self.scale *= inflation

    def descend(self, reach: float = bisquare.EFFICIENT) -> None:
        """To the nearest minimum of the bisquare loss, at the present scale."""
        change = math.inf
        for _ in range(_MOST_STEPS):
            standardised = self.residuals / self.scale
            slopes = bisquare.slope(standardised, reach) if change < _NEAR else None
            change = self._step(bisquare.weight(standardised, reach), slopes) / self.scale
            if change < self.tolerance:
                break

    def move_levels(self, factor: Factor) -> bool:
        """Move each level that is far from its median there, unless that raises its loss.

        A level's intercept cannot descend from one outlier to the bulk, which it gives no weight.
        """
        errors, levels = self.sample.errors, factor.levels
        sides = self.residuals > self.scale, self.residuals < -self.scale
        is_far = np.any([np.bincount(levels, self.counts * (side - 0.5)) > 0 for side in sides], 0)
        if not is_far.any():
            return False
        shifts = np.clip(0.0, *factor.middles(self.residuals * errors, self.counts))
        moved = self.residuals - shifts[levels] / errors
        rises = bisquare.loss(moved / self.scale) - bisquare.loss(self.residuals / self.scale)
        is_moved = is_far & (np.bincount(levels, self.counts * rises) <= 1e-9)
        self.estimates = self.estimates + (shifts * is_moved) @ factor.effects
        self.residuals = self.sample.residuals(self.estimates)
        return bool(is_moved.any())

    def rescale(self) -> None:
        """To the nearest scale at which the tapered mean square is that of normal errors."""
        weights = self.counts * bisquare.weight(self.residuals / self.scale)
        shrinkage = np.maximum(1 - leverages(self.basis, weights) / self.sample.copies, 1e-6)
        sizes, shares = np.abs(self.residuals) / np.sqrt(shrinkage), self.counts * shrinkage
        squares, least = sizes**2, self.least_scale

        def update(scale: float) -> float:
            tapered = shares * _taper(sizes / scale)
            return max(math.sqrt(tapered @ squares / (tapered.sum() * _TAPERED_VARIANCE)), least)

        self.scale = _fixed_point(update, max(self.scale, least), self.tolerance)

    def _m_scale(self, good: float) -> float:
        """The scale at which the loss counts the other rows as lost, and half of the good ones."""
        lost, least = self.sample.n - (good + len(self.estimates)) / 2, self.least_scale

        def update(scale: float) -> float:
            total = self.counts @ bisquare.loss(self.residuals, scale * bisquare.RESISTANT)
            return max(scale * math.sqrt(total / lost), least)

        return _fixed_point(update, self.scale, 1e-3)

    def _step(self, weights: Floats, slopes: Floats | None = None) -> float:
        """Newton's step if `slopes` allow it, or else reweighted least squares. Tells its size."""
        weights = self.counts * weights
        curvature = None if slopes is None else gram(self.basis, self.counts * slopes)
        if curvature is None or np.linalg.eigvalsh(curvature)[0] < _LEAST_CURVATURE:
            curvature = gram(self.basis, weights) + RIDGE * np.eye(len(self.estimates))
        step = np.linalg.solve(curvature, (weights * self.residuals) @ self.basis)
        self.estimates = self.estimates + self.transform @ step
        self.residuals = self.residuals - self.basis @ step
        return math.sqrt(max(step @ curvature @ step, 0) / self.sample.n)


def _taper(sizes: Floats) -> Floats:
    return bisquare.weight(np.maximum(sizes - _TAPER[0], 0), _TAPER[1] - _TAPER[0])


def _tapered_variance() -> float:
    """That of a standard normal."""
    sizes = np.linspace(-_TAPER[1], _TAPER[1], 1401)
    return float(np.average(sizes**2, weights=_taper(np.abs(sizes)) * np.exp(-(sizes**2) / 2)))


_TAPERED_VARIANCE = _tapered_variance()


def _fixed_point(update: Callable[[float], float], value: float, tolerance: float) -> float:
    """Repeat an increasing update of a positive value, with Aitken's extrapolation near the end."""
    for _ in range(_MOST_STEPS):
        once = update(value)
        if abs(once - value) <= tolerance * value:
            return once
        twice = update(once)
        rate = (twice - once) / (once - value)
        rest = (twice - once) * rate / (1 - rate) if 0 < rate < 1 else 0.0
        value = twice + rest * (abs(rest) < _NEAR * twice)
    return value
