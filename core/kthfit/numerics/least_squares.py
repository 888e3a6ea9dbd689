"""Weighted least squares: to the last digit for one fit, and quickly for many trial fits."""

from functools import cached_property

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics import compensated
from kthfit.numerics.factoring import gram, has_eigenvalues_above
from kthfit.numerics.whitening import whitening

#: The ridge added to a Gram matrix, so that no step is taken in a direction that the rows leave
#: open.
RIDGE = 1e-12
#: The most entries of weighted designs to hold at once.
_AT_ONCE = 200_000


class LeastSquaresSystem:
    """A design with independent columns, factored once for any number of right-hand sides.

    Each row is multiplied by its entry of `roots`, the square root of its weight. Whitening
    first keeps every digit when a column is a timestamp. A *step* is in the whitened coordinates:
    it changes the coefficients by `transform @ step`, and the weighted fit by `whitened @ step`.
    """

    def __init__(self, design: Floats, roots: Floats, row_error: float = 1e-11) -> None:
        self.design, self.roots = design, roots
        self.transform = whitening(design * roots[:, None])
        self.whitened = roots[:, None] * compensated.product(design, self.transform, row_error)

    def solve(self, response: Floats) -> Floats:
        """The best coefficients, refined once on their compensated residuals."""
        rough = self.transform @ self.step(self.roots * response)
        return rough + self.transform @ self.step(self.residuals(response, rough))

    def residuals(self, response: Floats, coefficients: Floats) -> Floats:
        """The weighted residuals."""
        return self.roots * compensated.affine(self.design, -coefficients, response)

    def step(self, residuals: Floats) -> Floats:
        """The step that best removes these weighted residuals."""
        return np.asarray(self._inverse_gram @ (residuals @ self.whitened))

    def remainder(self, residuals: Floats) -> Floats:
        """What the best step leaves of these residuals, which is orthogonal to every column."""
        return np.asarray(residuals - self.whitened @ self.step(residuals))

    @cached_property
    def _inverse_gram(self) -> Floats:
        """The inverse Gram matrix of the whitened columns, which rounding keeps from being I."""
        products = gram(self.whitened)
        if has_eigenvalues_above(products, 0.1) and np.all(np.diagonal(products) > 0.1):
            return np.asarray(np.linalg.inv(products), dtype=np.float64)
        return np.asarray(np.linalg.pinv(products, hermitian=True), dtype=np.float64)


def least_squares_steps(design: Floats, shares: Floats, targets: Floats) -> Floats:
    """The weighted fit for each row of `shares`, by normal equations on a well-scaled design."""
    if shares.size * design.shape[1] <= _AT_ONCE:
        grams = (design.T * shares[:, None, :]) @ design
    else:
        grams = np.array([gram(design, share) for share in shares])
    diagonal = np.arange(design.shape[1])
    grams[:, diagonal, diagonal] = grams[:, diagonal, diagonal] * (1 + RIDGE) + RIDGE
    moments = (shares * targets) @ design
    return np.asarray(np.linalg.solve(grams, moments[:, :, None])[:, :, 0], dtype=np.float64)


def fitted_variances(design: Floats, weights: Floats) -> Floats:
    """Each fitted value's variance, in units of the errors' variance, for a well-scaled design.

    Times the weights, these variances are the diagonal of the hat matrix.
    """
    inverse = np.linalg.inv(gram(design, weights) + RIDGE * np.eye(design.shape[1]))
    return np.asarray(np.vecdot(design @ inverse, design))
