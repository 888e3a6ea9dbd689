"""A residual sum of squares as a function of the slopes alone, with the best intercept implied."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kthfit import accurate
from kthfit.arrays import Floats
from kthfit.model import Variable
from kthfit.model.residuals import Residuals
from kthfit.trimmed.whitening import whitening

#: The Gram matrix loses twice the digits that QR does, so it serves only above this eigenvalue.
_WELL_CONDITIONED = 1e-6


@dataclass(frozen=True)
class Expansion:
    """RSS(slopes + step) = rss - 2 pull @ step + |triangle @ step|^2."""

    slopes: Floats
    #: The best intercept for these slopes, if there is one, and then the slopes.
    coefficients: Floats
    rss: float
    pull: Floats


class SumOfSquares:
    """One pass over the data gives `triangle`. Each `expansion` reads true residuals in another."""

    def __init__(
        self, design: Floats, response: Floats, weights: Floats | None, has_intercept: bool
    ) -> None:
        self._variable = Variable.free("coefficients", design.shape[1])
        self._residuals = Residuals(design, response, self._variable)
        self._weights, self._first = weights, int(has_intercept)
        # A median of some rows removes any offset, and unlike a mean, is not dragged by a far row.
        self._shift = np.zeros(design.shape[1])
        if has_intercept:
            self._shift[1:] = np.median(design[:: len(design) // 200 + 1, 1:], axis=0)
        self._whole = self._factor()
        self.triangle = self._whole[self._first :, self._first :]

    def expansion(self, slopes: Floats, near: Expansion | None = None) -> Expansion:
        """The expansion at these slopes. One that is `near` makes it more accurate."""
        design, first = self._residuals.design, self._first
        if near is None:
            guess = np.full(first, np.median(self._residuals.constant[:1000]) / design[0, 0])
            coefficients = np.append(guess - self._offset_of(slopes), slopes)
        else:
            intercept = near.coefficients[:first] - self._offset_of(slopes - near.slopes)
            coefficients = np.append(intercept, slopes)
        residuals = self._residuals.evaluate({self._variable: coefficients})
        if first:
            mean = np.average(residuals, weights=self._weights)
            coefficients[0] += mean / design[0, 0]
            residuals -= mean
        weighted = residuals if self._weights is None else self._weights * residuals
        pull = np.zeros(design.shape[1])
        for rows in accurate.row_blocks(len(design), design.shape[1] // 8):
            pull += weighted[rows] @ (design[rows] - self._shift)
        return Expansion(slopes, coefficients, float(weighted @ residuals), pull[first:])

    def inverse(self, ridge: float) -> Callable[[Floats], Floats]:
        """Multiplication by the inverse of triangle' triangle + ridge I."""
        height, width = self.triangle.shape
        if height >= width:
            root = whitening(np.vstack([self.triangle, np.sqrt(ridge) * np.eye(width)]))
            return lambda vector: root @ (vector @ root)
        _, values, axes = np.linalg.svd(self.triangle, full_matrices=False)

        def times(vector: Floats) -> Floats:
            along = axes @ vector
            return np.asarray(
                (along / (values**2 + ridge)) @ axes + (vector - along @ axes) / ridge
            )

        return times

    def _offset_of(self, slopes: Floats) -> Floats:
        """How far the best intercept falls when the slopes rise by this much."""
        if not self._first:
            return np.empty(0)
        means = (
            self._shift[1:] / self._residuals.design[0, 0] + self._whole[0, 1:] / self._whole[0, 0]
        )
        return np.array([means @ slopes])

    def _factor(self) -> Floats:
        design = self._residuals.design
        if len(design) > design.shape[1]:
            blocks = map(self._centred, accurate.row_blocks(len(design), design.shape[1] // 16))
            gram = sum((block.T @ block for block in blocks), np.zeros((design.shape[1],) * 2))
            norms = np.sqrt(np.diagonal(gram))
            if (
                norms.all()
                and np.linalg.eigvalsh(gram / np.outer(norms, norms))[0] > _WELL_CONDITIONED
            ):
                return np.asarray(np.linalg.cholesky(gram).T, dtype=np.float64)
        return np.asarray(np.linalg.qr(self._centred(slice(None)), mode="r"))

    def _centred(self, rows: slice) -> Floats:
        block = self._residuals.design[rows] - self._shift
        return block if self._weights is None else block * np.sqrt(self._weights[rows, None])
