"""The best fit to a chosen set of rows, to the last digit."""

from collections.abc import Iterator

import numpy as np

from kthfit import accurate
from kthfit.arrays import EPS, Floats, Mask
from kthfit.deadline import Deadline
from kthfit.trimmed.exact import exact_solution, on_the_fit
from kthfit.trimmed.frame import rounded_step
from kthfit.trimmed.loss import TrimmedLoss
from kthfit.trimmed.minimax import minimax
from kthfit.trimmed.rank import with_full_rank
from kthfit.trimmed.whitening import whitening

#: Rounding below this share of the residuals is left alone.
_HARMLESS = 1e-10
_MOST_ROUNDS = 20
#: How many roundings to try for one that loses no more than this share.
_NUDGES, _GOOD_LUCK = 300, 2e-8


def polish(loss: TrimmedLoss, fit: Floats, deadline: Deadline | None = None) -> Floats:
    """Refit on the kept rows until they stay the same."""
    residuals = loss.residuals(fit)
    shares = loss.shares(residuals)
    for _ in range(_MOST_ROUNDS):
        refitted = refit(loss, shares)
        new_residuals = loss.residuals(refitted)
        # On a tie the refit wins: it is free of whatever the start had in idle directions.
        if not loss.of(new_residuals) <= loss.of(residuals) * (1 + _HARMLESS):
            return refitted if _is_exact_at(loss, refitted) else fit
        fit, residuals, earlier = refitted, new_residuals, shares
        shares = loss.shares(residuals)
        if np.array_equal(shares, earlier) or (deadline and deadline.passed):
            break
        if _is_exact_at(loss, fit):
            break
    return fit


def is_exact(loss: TrimmedLoss, fit: Floats) -> bool:
    """Whether every kept residual is mere rounding.

    Needlessly huge coefficients make anything look like rounding, so a fresh refit must agree.
    """
    if not _is_exact_at(loss, fit):
        return False
    return _is_exact_at(loss, refit(loss, loss.shares(loss.residuals(fit))))


def refit(loss: TrimmedLoss, shares: Floats) -> Floats:
    """The best coefficients for the rows with a share. Idle directions go to fit further rows."""
    rows = with_full_rank(loss.design, shares > 0, loss.extremeness)
    roots = np.sqrt(np.where(shares > 0, shares, 1.0)[rows]) if loss.squares else None
    return _Refit(loss, rows, roots).solve()


def _is_exact_at(loss: TrimmedLoss, fit: Floats) -> bool:
    exact = on_the_fit(loss.design, loss.response, fit)
    return bool(exact.any() and exact[loss.kept(fit)].all())


class _Refit:
    """Least squares with row factors `roots` or, with none, Chebyshev regression."""

    def __init__(self, loss: TrimmedLoss, rows: Mask, roots: Floats | None) -> None:
        self.design, self.response = loss.design[rows], loss.response[rows]
        self.squares = roots is not None
        self.roots = np.ones(len(self.response)) if roots is None else roots
        self.transform = whitening(self.design * self.roots[:, None])
        self.whitened = self.roots[:, None] * accurate.product(self.design, self.transform, 1e-11)

    def solve(self) -> Floats:
        origin = self.transform @ self._least_squares(self.roots * self.response)
        residuals = self._residuals(origin)
        step = self._least_squares(residuals)
        spread = float(np.sqrt(np.mean((residuals - self.whitened @ step) ** 2)))
        rounding = EPS * self.roots * (np.abs(self.design) @ np.abs(origin))
        if spread <= 128 * rounding.max():
            exact = exact_solution(self.design, self.response)
            if exact is not None:
                return exact
        if not self.squares:
            # Aim inside the band by as much as rounding the coefficients can move each row.
            margins = np.minimum(rounding, spread / 2)
            step += minimax(self.whitened, residuals - self.whitened @ step, margins)
        if rounding.max() <= _HARMLESS * spread:
            return origin + self.transform @ step
        return self._luckiest(origin, step, self._size(residuals - self.whitened @ step))

    def _luckiest(self, origin: Floats, step: Floats, ideal: float) -> Floats:
        """The rounding of a step that loses least, or the first that loses too little to matter."""
        best, least = origin, np.inf
        for fit in self._roundings(origin, step):
            if (misfit := self._size(self._residuals(fit))) < least:
                best, least = fit, misfit
            if least <= ideal * (1 + _GOOD_LUCK):
                break
        return best

    def _roundings(self, origin: Floats, step: Floats) -> Iterator[Floats]:
        """Neighbouring floats for the weightiest slope, each with its own luck in the intercept."""
        yield rounded_step(origin, self.transform, step)
        if len(step) > 1:
            slope = 1 + int(np.abs(self.design * origin).max(axis=0)[1:].argmax())
            nudge = np.zeros(len(step))
            nudge[slope] = np.spacing(origin[slope]) / self.transform[slope, slope]
            affordable = min(_NUDGES, 10**7 // self.design.size)
            for count in range(1, affordable):
                yield rounded_step(origin, self.transform, step + count * nudge)

    def _least_squares(self, targets: Floats) -> Floats:
        gram = self.whitened.T @ self.whitened
        return np.asarray(np.linalg.lstsq(gram, targets @ self.whitened)[0], dtype=np.float64)

    def _residuals(self, coefficients: Floats) -> Floats:
        return self.roots * accurate.affine(self.design, -coefficients, self.response)

    def _size(self, residuals: Floats) -> float:
        return float(np.linalg.norm(residuals, 2 if self.squares else np.inf))
