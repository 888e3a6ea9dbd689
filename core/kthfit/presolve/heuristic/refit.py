"""The best fit to a chosen set of rows, to the last digit."""

from functools import cached_property

import numpy as np

from kthfit._utils.deadline import Deadline, OutOfTime
from kthfit.arrays import EPS, Floats, Mask
from kthfit.numerics import compensated
from kthfit.numerics.exact_fits import exact_solution, fits_exactly, may_be_rounding
from kthfit.numerics.factoring import gram, has_eigenvalues_above
from kthfit.numerics.minimax import minimax
from kthfit.numerics.rank import with_full_rank
from kthfit.numerics.whitening import whitening
from kthfit.presolve.coordinates import rounded_step
from kthfit.structure.trimmed_loss import TrimmedLoss

#: Rounding below this share of the residuals is left alone.
_HARMLESS = 1e-10
_MOST_ROUNDS, _REFINEMENTS = 20, 3
#: How many roundings to try for one that loses no more than this share.
_NUDGES, _SLIGHT_LOSS = 300, 2e-8


def polish(loss: TrimmedLoss, fit: Floats, deadline: Deadline | None = None) -> Floats:
    """Refit on the kept rows until they stay the same."""
    residuals = loss.residuals(fit)
    shares = loss.shares(residuals)
    for _ in range(_MOST_ROUNDS):
        try:
            refitted = refit(loss, shares)
        except OutOfTime:
            break
        new_residuals = loss.residuals(refitted)
        # On a tie the refit wins: it is free of whatever the start had in idle directions.
        if not loss.of(new_residuals) <= loss.of(residuals) * (1 + _HARMLESS):
            return refitted if is_exact(loss, refitted) else fit
        fit, residuals, earlier = refitted, new_residuals, shares
        shares = loss.shares(residuals)
        if np.array_equal(shares, earlier) or (deadline and deadline.passed):
            break
        if fits_exactly(loss.design, loss.response, fit, shares > 0):
            break
    return fit


def is_exact(loss: TrimmedLoss, fit: Floats) -> bool:
    """Whether every kept residual is mere rounding."""
    weights = np.ones(loss.n) if loss.weights is None else loss.weights
    may_be_on = may_be_rounding(loss.design, loss.response, fit)
    if weights[may_be_on].sum() < loss.h * (1 - 1e-9):
        return False
    return fits_exactly(loss.design, loss.response, fit, loss.kept(fit))


def refit(loss: TrimmedLoss, shares: Floats) -> Floats:
    """The best coefficients for the rows with a share. Idle directions go to fit further rows."""
    rows = with_full_rank(loss.design, shares > 0, loss.extremeness)
    roots = np.sqrt(np.where(shares > 0, shares, 1.0)[rows]) if loss.squares else None
    return _Refit(loss, rows, roots).solve()


class _Refit:
    """Least squares with row factors `roots` or, with none, Chebyshev regression."""

    def __init__(self, loss: TrimmedLoss, rows: Mask, roots: Floats | None) -> None:
        self.design, self.response = loss.design[rows], loss.response[rows]
        self.squares = roots is not None
        self.roots = np.ones(len(self.response)) if roots is None else roots
        self.transform = whitening(self.design * self.roots[:, None])
        self.whitened = self.roots[:, None] * compensated.product(
            self.design, self.transform, 1e-11
        )

    def solve(self) -> Floats:
        origin, residuals, step = self._near_least_squares()
        spread = float(np.sqrt(np.mean((residuals - self.whitened @ step) ** 2)))
        rounding = EPS * self.roots * (np.abs(self.design) @ np.abs(origin))
        if spread <= 128 * rounding.max() and (exact := self._exact_fit()) is not None:
            return exact
        if not self.squares:
            # Aim inside the band by as much as rounding the coefficients can move each row.
            margins = np.minimum(rounding, spread / 2)
            step += minimax(self.whitened, residuals - self.whitened @ step, margins)
        if rounding.max() <= _HARMLESS * spread:
            return origin + self.transform @ step
        nearest = rounded_step(origin, self.transform, step)
        return self._best_rounding(nearest, residuals - self.whitened @ step)

    def _near_least_squares(self) -> tuple[Floats, Floats, Floats]:
        """Coefficients, their residuals, and the small step from them to least squares."""
        origin = self.transform @ self._least_squares(self.roots * self.response)
        for left in reversed(range(_REFINEMENTS)):
            residuals = self._residuals(origin)
            step = self._least_squares(residuals)
            if not left or np.abs(step).max() <= np.abs(residuals - self.whitened @ step).max():
                break
            origin = rounded_step(origin, self.transform, step)
        return origin, residuals, step

    def _exact_fit(self) -> Floats | None:
        fit = exact_solution(self.design, self.response)
        is_held = fit is not None and fits_exactly(self.design, self.response, fit, self.roots > 0)
        return fit if is_held else None

    def _best_rounding(self, nearest: Floats, ideal: Floats) -> Floats:
        """Floats near `nearest` whose loss is closest to that of the ideal residuals.

        Each next float for the weightiest slope leaves the intercept another rounding error.
        """
        residuals, count = self._residuals(nearest), min(_NUDGES, 10**7 // self.design.size)
        enough = self._size(ideal) * (1 + _SLIGHT_LOSS)
        if len(nearest) == 1 or count < 2 or self._size(residuals) <= enough:
            return nearest
        slope = 1 + int(np.abs(self.design * nearest).max(axis=0)[1:].argmax())
        steps = np.tile(self._least_squares(residuals - ideal), (count, 1))
        steps[:, slope] += (
            np.arange(count) * np.spacing(nearest[slope]) / self.transform[slope, slope]
        )
        steps[0], fits = 0, np.empty_like(steps)
        for j in reversed(range(len(nearest))):
            shifts = steps @ self.transform[j]
            fits[:, j] = nearest[j] + shifts
            steps[:, j] += (fits[:, j] - nearest[j] - shifts) / self.transform[j, j]
        misfits = self._size(residuals - steps @ self.whitened.T)
        return np.asarray(fits[np.maximum(misfits, enough).argmin()])

    def _least_squares(self, targets: Floats) -> Floats:
        return np.asarray(self._inverse_gram @ (targets @ self.whitened))

    @cached_property
    def _inverse_gram(self) -> Floats:
        """Rounding keeps the whitened columns from being quite orthonormal."""
        products = gram(self.whitened)
        if has_eigenvalues_above(products, 0.1) and np.diagonal(products).min() > 0.1:
            return np.asarray(np.linalg.inv(products), dtype=np.float64)
        return np.asarray(np.linalg.pinv(products, hermitian=True), dtype=np.float64)

    def _residuals(self, coefficients: Floats) -> Floats:
        return self.roots * compensated.affine(self.design, -coefficients, self.response)

    def _size(self, residuals: Floats) -> Floats:
        return np.asarray(np.linalg.norm(residuals, 2 if self.squares else np.inf, axis=-1))
