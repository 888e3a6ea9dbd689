"""A residual sum of squares as a function of the slopes alone, with the best intercept implied."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.model.residuals import Residuals
from kthfit.numerics import factoring
from kthfit.numerics.whitening import whitening
from kthfit.runtime import costs
from kthfit.runtime.deadline import keep_time

#: The Gram matrix loses twice the digits that QR does, so it is used only if its eigenvalues, at a
#: unit diagonal, are above this.
_WELL_CONDITIONED = 1e-6


@dataclass(frozen=True)
class LocalQuadratic:
    """RSS(slopes + step) = rss - 2 pull @ step + |triangle @ step|^2."""

    slopes: Floats
    #: The best intercept for these slopes, if there is one, and then the slopes.
    coefficients: Floats
    rss: float
    pull: Floats


class SumOfSquares:
    """The residual sum of squares, as a quadratic in the slopes.

    `triangle` is a triangular factor of the centred design, made once. Each `expansion` passes over
    the data again, for the true residuals at its slopes.
    """

    def __init__(self, residuals: Residuals, weights: Floats | None, has_intercept: bool) -> None:
        self._residuals, self._weights, self._first = residuals, weights, int(has_intercept)
        design = residuals.design
        self._shift = np.zeros(design.shape[1])
        whole = self._by_cholesky()
        if whole is None and has_intercept:
            # A median removes any offset, and unlike a mean, is not dragged by a far row.
            self._shift[1:] = np.median(design[:: len(design) // 200 + 1, 1:], axis=0)
            whole = self._by_cholesky()
        self._whole = factoring.triangle(self._weighted()) if whole is None else whole
        self.triangle = self._whole[self._first :, self._first :]
        #: The last ridge that `inverse` was asked for, and a square root of that inverse.
        self._root: tuple[float, Floats] | None = None

    def at_zero(self) -> LocalQuadratic:
        count = len(self._shift) - self._first
        return self._expanded(
            np.zeros(len(self._shift)), self._residuals.constant.copy(), np.zeros(count)
        )

    def coefficients(self, slopes: Floats, near: LocalQuadratic) -> Floats:
        """The best intercept for these slopes, if the model has one, and then the slopes."""
        intercept = near.coefficients[: self._first] - self._offset_of(slopes - near.slopes)
        return np.append(intercept, slopes)

    def expansion(self, slopes: Floats, near: LocalQuadratic) -> LocalQuadratic:
        """The expansion at these slopes, which is more accurate the closer they are to `near`."""
        coefficients = self.coefficients(slopes, near)
        residuals = self._residuals.evaluate({self._residuals.coefficients: coefficients})
        return self._expanded(coefficients, residuals, slopes)

    def targets(self, at_zero: LocalQuadratic) -> Floats:
        """The t for which RSS and |t - triangle @ slopes|^2 differ by a constant."""
        from scipy.linalg import lstsq

        norms = np.linalg.norm(self.triangle, axis=0)
        norms[norms == 0] = 1
        keep_time(costs.multiplications(len(self.triangle) * self.triangle.size))
        scaled = (self.triangle / norms).T
        cutoff = EPS * max(scaled.shape)
        return np.asarray(lstsq(scaled, at_zero.pull / norms, cutoff, lapack_driver="gelsy")[0])

    def inverse(self, ridge: float) -> Callable[[Floats], Floats]:
        """Multiplication by the inverse of triangle' triangle + ridge I."""
        height, width = self.triangle.shape
        if height >= width:
            if self._root is None or self._root[0] != ridge:
                stacked = np.vstack([self.triangle, np.sqrt(ridge) * np.eye(width)])
                self._root = ridge, whitening(stacked)
            root = self._root[1]
            return lambda vector: root @ (vector @ root)
        values, axes = self._singular

        def times(vector: Floats) -> Floats:
            along = axes @ vector
            return np.asarray(
                (along / (values**2 + ridge)) @ axes + (vector - along @ axes) / ridge
            )

        return times

    @cached_property
    def _singular(self) -> tuple[Floats, Floats]:
        keep_time(costs.singular_values(*self.triangle.shape))
        return np.linalg.svd(self.triangle, full_matrices=False)[1:]

    def _offset_of(self, slopes: Floats) -> Floats:
        """How far the best intercept falls when the slopes rise by this much."""
        if not self._first:
            return np.empty(0)
        means = (
            self._shift[1:] / self._residuals.design[0, 0] + self._whole[0, 1:] / self._whole[0, 0]
        )
        return np.array([means @ slopes])

    def _expanded(self, coefficients: Floats, residuals: Floats, slopes: Floats) -> LocalQuadratic:
        for _ in range(2 * self._first):  # the second pass removes what rounding left of the mean
            mean = np.average(residuals, weights=self._weights)
            coefficients[0] += mean / self._residuals.design[0, 0]
            residuals -= mean
        weighted = residuals if self._weights is None else self._weights * residuals
        pull = (weighted @ self._centred())[self._first :]
        return LocalQuadratic(slopes, coefficients, float(weighted @ residuals), pull)

    def _by_cholesky(self) -> Floats | None:
        if len(self._residuals.design) <= len(self._shift):
            return None
        gram = factoring.gram(self._weighted())
        if not factoring.has_eigenvalues_above(gram, _WELL_CONDITIONED):
            return None
        return np.asarray(np.linalg.cholesky(gram).T, dtype=np.float64)

    def _centred(self) -> Floats:
        design = self._residuals.design
        return design - self._shift if self._shift.any() else design

    def _weighted(self) -> Floats:
        rows = self._centred()
        return rows if self._weights is None else rows * np.sqrt(self._weights[:, None])
