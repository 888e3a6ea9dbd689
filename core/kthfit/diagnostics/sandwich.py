"""Sandwich covariances, which hold for unequal variances and for errors that cluster.

Each is returned as a root R with R R' the covariance. Beside a column of timestamps, the variance
of a prediction would lose every digit if it were taken from the covariance itself.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.diagnostics.clusters import FULL_LEVERAGE, Axes, Clusters
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import bisquare
from kthfit.numerics.factoring import gram
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.whitening import damping

#: Below this share of the largest, a variance from a few clusters is the rounding of a zero.
_NO_VARIANCE = 1e-13
#: The score's slope is taken over this many excess errors of the fit, and at most so many scales.
_SECANT, _WIDEST = 9.0, 3.0
#: No direction counts as flatter than this share of its curvature in least squares.
_FLATTEST = 0.15


class Covariance(NamedTuple):
    root: Floats
    clusters: Clusters | None = None

    def after(self, transform: Floats) -> "Covariance":
        """That of the estimates multiplied by this matrix."""
        clusters = self.clusters
        moved = clusters and replace(clusters, transform=transform @ clusters.transform)
        return Covariance(transform @ self.root, moved)


class _Scores(NamedTuple):
    """Each row's squared score, which understates its variance the more the row fits itself."""

    squares: Floats
    leverages: Floats
    mean_leverage: float
    pooled: float

    def deleted(self) -> Floats:
        """HC3 (MacKinnon and White, Journal of Econometrics 29, 1985)."""
        return self._or_pooled(self.squares / (1 - self.leverages) ** 2)

    def blended(self) -> Floats:
        """Up to HC3 as the leverage stands out, and drawn to the pooled value by as much as it is.

        The few rows of a small level would otherwise give it a standard error that is mere chance.
        """
        powers = np.clip(self.leverages / self.mean_leverage - 1.4, -0.4, 2)
        own = self.squares / (1 - self.leverages) ** powers
        return self._or_pooled(own + self.leverages * self.pooled)

    def _or_pooled(self, variances: Floats) -> Floats:
        return np.where(self.leverages < FULL_LEVERAGE, variances, self.pooled)


def classical(system: LeastSquaresSystem, scale: float) -> Covariance:
    return Covariance(scale * system.transform @ _root(_inverse(gram(system.whitened))))


def least_squares(sample: Sample, residuals: Floats) -> Covariance:
    transform, basis = sample.basis(sample.counts)
    return _meat(sample, basis, residuals, np.ones(len(basis)), _Scores.deleted).after(transform)


def mm(sample: Sample, residuals: Floats, scale: float) -> Covariance:
    standardised = residuals / scale
    weights = bisquare.weight(standardised)
    # Without this, a direction in which every row is rejected would have no basis.
    faint = 1e-12 * damping(np.abs(standardised)) ** 2
    transform, basis = sample.basis(sample.counts * (weights + faint))
    meat = _meat(sample, basis, standardised, weights, _Scores.blended)
    return meat.after(scale * transform @ _mm_bread(sample, basis, standardised))


def _mm_bread(sample: Sample, basis: Floats, standardised: Floats) -> Floats:
    """The inverse of the loss's curvature.

    Where some rows are far noisier than the scale, the minimum tends to lie where they happen to
    fit, and its own curvature is too high. So each row's is taken over a span, which grows with
    what unequal variances add to the error of its fitted value.
    """
    counts, weights = sample.counts, bisquare.weight(standardised)
    bread = _inverse(gram(basis, counts * bisquare.slope(standardised)))
    squares = (counts * weights * standardised) ** 2 / sample.copies
    unevenness = gram(basis, squares - counts * weights * squares.sum() / (counts @ weights))
    excess = np.maximum(np.vecdot(basis @ (bread @ unevenness @ bread), basis), 0)
    span = np.clip(_SECANT * np.sqrt(excess / len(bread)), 1e-5, _WIDEST)
    rises = bisquare.score(standardised + span) - bisquare.score(standardised - span)
    return _inverse(gram(basis, counts * rises / (2 * span)))


def quantile(sample: Sample, residuals: Floats, tau: float, densities: Floats) -> Covariance:
    """From each row's density at its fitted quantile."""
    counts = sample.counts
    transform, basis = sample.basis(counts)
    if sample.groups is None:
        meat = Covariance(_root(tau * (1 - tau) * gram(basis, counts**2 / sample.copies)))
    else:
        scores = tau - 0.5 + np.sign(residuals) / 2
        meat = _meat(sample, basis, scores, np.ones(len(basis)), _Scores.deleted)
    return meat.after(transform @ np.linalg.pinv(gram(basis, counts * densities)))


def _meat(
    sample: Sample,
    basis: Floats,
    residuals: Floats,
    weights: Floats,
    variances: Callable[[_Scores], Floats],
) -> Covariance:
    """The variance of the summed scores, in a basis that is orthonormal with counts * weights."""
    shares, copies, p = sample.counts * weights, sample.copies, basis.shape[1]
    squares = (shares * residuals / copies) ** 2
    pooled = float(copies @ squares) / (sample.n - p)
    if sample.groups is not None:
        roots = np.sqrt(shares)
        axes = Axes.of(basis * roots[:, None], residuals * roots, roots, sample.groups)
        sums, totals = np.array(
            [np.bincount(sample.groups, each) for each in (shares * residuals, shares)], np.float64
        )
        meat = axes.meat(pooled, axes.shared_variance(sums, totals, pooled))
        return Covariance(_root(meat, _NO_VARIANCE), Clusters.of(axes, np.eye(p)))
    leverages = np.minimum(shares * np.vecdot(basis, basis) / copies, FULL_LEVERAGE)
    scores = _Scores(squares, leverages, p / sample.n, pooled)
    return Covariance(_root(gram(basis, copies * variances(scores))))


def _root(covariance: Floats, least_share: float = 0.0) -> Floats:
    variances, axes = np.linalg.eigh(covariance)
    return np.asarray(
        axes * np.sqrt(np.where(variances > least_share * variances[-1], variances, 0))
    )


def _inverse(curvature: Floats) -> Floats:
    values, axes = np.linalg.eigh(curvature)
    return np.asarray(axes / np.maximum(values, _FLATTEST) @ axes.T)
