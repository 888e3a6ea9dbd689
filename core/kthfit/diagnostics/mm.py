"""MM-estimates (Yohai, Annals of Statistics 15, 1987), from a fit with a high breakdown point.

A bisquare M-step takes turns with a scale that allows for each row's leverage, as in Koller and
Stahel's SMDM-estimate (Computational Statistics and Data Analysis 55, 2011). Outliers have no
weight in that scale.

The *resistant* estimate takes its scale as known, and so finds the most outliers. In a small sample
it may be too eager: a few good rows lie close to some plane by chance, and the rest are rejected.
The *cautious* estimate goes on from there, and rejects a row only as Student's t would.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import bisquare, order
from kthfit.numerics.factoring import gram
from kthfit.numerics.least_squares import RIDGE, fitted_variances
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
#: Rows stay rejected if normal errors would hold as many, as far off, with less than this chance.
_BEYOND_DOUBT = 0.001
#: Caution that would widen the scale by less than this factor changes nothing worth the time.
_NEGLIGIBLE = 1.01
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


def resistant_estimate(
    sample: Sample, start: Floats, h: float, factors: Sequence[Factor]
) -> MmEstimate:
    """For independent columns and rows with weight. `start` fits h of them, but not exactly."""
    found, freedom = _MmFit(sample, start, h).settled(factors), sample.n - len(start)
    if not _LEAST_FREEDOM <= freedom < _FEW_FOR_EACH * len(start):
        return found
    # With few rows for each column, the start may have bent to outliers, which then hide.
    second = _MmFit(sample, start, h)
    second.approach_lad()
    rival = second.settled(factors, _WARY_ROUNDS)
    return rival if is_clearly_smaller(rival.scale, found.scale, freedom) else found


def cautious_estimate(
    sample: Sample, resistant: MmEstimate, h: float, factors: Sequence[Factor]
) -> MmEstimate:
    """The resistant estimate itself in a large sample, or where its outliers are beyond doubt."""
    freedom = sample.n - len(resistant.estimates)
    widening = _as_student(_TAPER[1], freedom) / _TAPER[1]
    if widening * sample.n / freedom < _NEGLIGIBLE:
        return resistant
    fit, rough = (
        _CautiousFit(sample, resistant.estimates, h),
        _MmFit(sample, resistant.estimates, h),
    )
    are_good = np.abs(fit.residuals) <= _TAPER[1] * resistant.scale
    # The first scale counts the rows that were rejected, and so stays up when the last one sinks.
    rough.find_first_scale()
    fit.scale = max(rough.scale, resistant.scale) * widening
    found = fit.alternated(factors)
    are_admitted = are_good | (np.abs(fit.residuals) <= _TAPER[1] * found.scale)
    return resistant if fit.log_chance(are_good, are_admitted) < math.log(_BEYOND_DOUBT) else found


def is_clearly_smaller(scale: float, other: float, freedom: float) -> bool:
    return scale * math.exp(_SIGNIFICANT / math.sqrt(max(freedom, 1))) < other


class _MmFit:
    taper = _TAPER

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
        return self.alternated(factors)

    def alternated(self, factors: Sequence[Factor]) -> MmEstimate:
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
        weights = bisquare.weight(self.residuals / self.scale)
        spreads = (
            fitted_variances(self.basis, self.counts * weights) * self.counts / self.sample.copies
        )
        variances = self._residual_variances(np.maximum(1 - weights * spreads, 1e-6), spreads)
        sizes, shares = (
            np.abs(self.residuals) / np.sqrt(variances),
            self.counts * np.minimum(variances, 1),
        )
        squares, least, normal = sizes**2, self.least_scale, _tapered_variance(*self.taper)

        def update(scale: float) -> float:
            tapered = shares * _tapered(sizes / scale, *self.taper)
            return max(math.sqrt(tapered @ squares / (tapered.sum() * normal)), least)

        self.scale = _fixed_point(update, max(self.scale, least), self.tolerance)

    def _residual_variances(self, rooms: Floats, spreads: Floats) -> Floats:
        """From 1 less each row's leverage, and its fitted value's variance. All are in scales."""
        return rooms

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


class _CautiousFit(_MmFit):
    def __init__(self, sample: Sample, start: Floats, h: float) -> None:
        super().__init__(sample, start, h)
        freedom = sample.n - len(start)
        self.taper = _as_student(_TAPER[0], freedom), _as_student(_TAPER[1], freedom)

    def log_chance(self, fewer: Mask, more: Mask) -> float:
        """Bonferroni's bound on the chance that, of normal errors, so many fit so much better."""
        from scipy.special import betainc, betaln

        kept, total = float(self.sample.copies @ fewer), float(self.sample.copies @ more)
        left, freedom = total - kept, kept - len(self.estimates)
        if not left or freedom <= 0:
            return 0.0
        ratio = min(self._least_squares(fewer) / self._least_squares(more), 1)
        ways = -math.log(total + 1) - float(betaln(kept + 1, left + 1))
        chance = float(betainc(freedom / 2, left / 2, ratio))
        return ways + math.log(chance) if chance > 0 else -math.inf

    def _least_squares(self, rows: Mask) -> float:
        roots = np.sqrt(self.counts[rows])
        design, residuals = self.basis[rows] * roots[:, None], self.residuals[rows] * roots
        return float(np.sum((residuals - design @ np.linalg.lstsq(design, residuals)[0]) ** 2))

    def _residual_variances(self, rooms: Floats, spreads: Floats) -> Floats:
        """A row with no weight is predicted from the others, and their error adds to its own."""
        return rooms * (rooms + spreads)


def _as_student(size: float, freedom: float) -> float:
    """The size that Student's t passes as seldom as a standard normal passes this one."""
    from scipy.special import stdtrit

    return -float(stdtrit(max(freedom, 1), NormalDist().cdf(-size)))


def _tapered(sizes: Floats, full: float, none: float) -> Floats:
    return bisquare.weight(np.maximum(sizes - full, 0), none - full)


@lru_cache
def _tapered_variance(full: float, none: float) -> float:
    """That of a standard normal, which has nothing beyond 10."""
    sizes = np.linspace(-min(none, 10), min(none, 10), 1401)
    weights = _tapered(np.abs(sizes), full, none) * np.exp(-(sizes**2) / 2)
    return float(np.average(sizes**2, weights=weights))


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
