"""The best fit to a chosen set of rows, to the last digit."""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import EPS, Floats, Mask
from kthfit.numerics.descent import descend
from kthfit.numerics.exact_fits import exact_solution, fits_exactly, may_be_rounding
from kthfit.numerics.intercepts import level_means
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.minimax import minimax, minimax_within
from kthfit.numerics.rank import with_full_rank
from kthfit.numerics.whitening import whitening
from kthfit.runtime.deadline import Deadline
from kthfit.structure.factors import Factor
from kthfit.structure.frames import rounded_step
from kthfit.structure.trimmed_loss import TrimmedLoss

#: Rounding of the coefficients is ignored if it moves the residuals by less than this share.
_HARMLESS = 1e-10
#: The most steps of iterative refinement towards least squares.
_REFINEMENTS = 3
#: From this many levels of a factor, a Chebyshev fit is quicker with their intercepts eliminated.
_MANY_LEVELS = 8
#: The most ways of rounding the coefficients that are tried.
_NUDGES = 300
#: A rounding of the coefficients is good enough if it raises the residuals' norm by this share at
#: most.
_SLIGHT_LOSS = 2e-8


class _Iterate(NamedTuple):
    fit: Floats
    value: float
    #: The rows' shares for the next refit, or None if another refit cannot help.
    shares: Floats | None
    refits: int = 0

    def merit(self) -> float:
        """The loss, a little less after each refit.

        So a refit wins a tie, which rids the fit of whatever the start had in directions that the
        kept rows do not determine.
        """
        return self.value * (1 - _HARMLESS * self.refits)


def polish(
    loss: TrimmedLoss,
    fit: Floats,
    deadline: Deadline | None = None,
    refitted_on: Floats | None = None,
) -> Floats:
    """The fit after refitting on the kept rows until they stay the same.

    An exact fit beats any other. `refitted_on` holds the shares on which `fit` is already the best.
    """

    def step(last: _Iterate) -> _Iterate | None:
        if last.shares is None:
            return None
        refitted = refit(loss, last.shares)
        if is_exact(loss, refitted):
            return _Iterate(refitted, -np.inf, None)
        residuals = loss.residuals(refitted)
        shares = loss.shares(residuals)
        changed = None if np.array_equal(shares, last.shares) else shares
        return _Iterate(refitted, float(loss.of(residuals)), changed, last.refits + 1)

    residuals = loss.residuals(fit)
    shares = loss.shares(residuals)
    if refitted_on is not None and np.array_equal(shares, refitted_on):
        return fit
    start = _Iterate(fit, float(loss.of(residuals)), shares)
    return descend(start, step, _Iterate.merit, deadline).fit


def is_exact(loss: TrimmedLoss, fit: Floats) -> bool:
    """Whether every kept residual is mere rounding."""
    weights = np.ones(loss.n) if loss.weights is None else loss.weights
    may_be_on = may_be_rounding(loss.design, loss.response, fit)
    if weights[may_be_on].sum() < loss.h * (1 - 1e-9):
        return False
    return fits_exactly(loss.design, loss.response, fit, loss.kept(fit))


def refit(loss: TrimmedLoss, shares: Floats) -> Floats:
    """The best coefficients for the rows with a share.

    Where those rows leave a direction undetermined, further rows are fitted to restore the rank.
    """
    rows = with_full_rank(loss.design, shares > 0, loss.extremeness)
    roots = np.sqrt(np.where(shares > 0, shares, 1.0)[rows]) if loss.squares else None
    return _Refit(loss, rows, roots).best()


class _Refit(LeastSquaresSystem):
    """Least squares on rows that are multiplied by `roots`, or Chebyshev regression for None."""

    def __init__(self, loss: TrimmedLoss, rows: Mask, roots: Floats | None) -> None:
        self.response, self.squares = loss.response[rows], roots is not None
        self.rows, self.factor = rows, loss.factors[0] if loss.most_levels >= _MANY_LEVELS else None
        super().__init__(loss.design[rows], np.ones(len(self.response)) if roots is None else roots)

    def best(self) -> Floats:
        origin, residuals, step = self._near_least_squares()
        spread = float(np.sqrt(np.mean((residuals - self.whitened @ step) ** 2)))
        rounding = EPS * self.roots * (np.abs(self.design) @ np.abs(origin))
        if spread <= 128 * rounding.max() and (exact := self._exact_fit()) is not None:
            return exact
        is_harmless = rounding.max() <= _HARMLESS * spread
        if not self.squares and self.factor and is_harmless:
            return origin + self._minimax_by_levels(self.factor, residuals)
        if not self.squares:
            # Aim inside the band by as much as rounding the coefficients can move each row.
            margins = np.minimum(rounding, spread / 2)
            step += minimax(self.whitened, residuals - self.whitened @ step, margins)
        if is_harmless:
            return origin + self.transform @ step
        nearest = rounded_step(origin, self.transform, step)
        return self._best_rounding(nearest, residuals - self.whitened @ step)

    def _minimax_by_levels(self, factor: Factor, residuals: Floats) -> Floats:
        """The Chebyshev fit to these residuals, with each intercept midway in its level's range."""
        columns, levels = self.design[:, factor.slopes], factor.levels[self.rows]
        slopes = np.zeros(len(factor.slopes))
        if len(slopes):
            centred = columns - level_means(columns, levels, self.roots)[levels]
            transform = whitening(centred)
            slopes = transform @ minimax_within(centred @ transform, residuals, levels)
        residuals, highs = residuals - columns @ slopes, np.full((2, factor.count), -np.inf)
        np.maximum.at(highs[0], levels, residuals)
        np.maximum.at(highs[1], levels, -residuals)
        return factor.coefficients((highs[0] - highs[1]) / 2, slopes)

    def _near_least_squares(self) -> tuple[Floats, Floats, Floats]:
        """Coefficients, their residuals, and the small step from them to least squares."""
        origin = self.transform @ self.step(self.roots * self.response)
        for left in reversed(range(_REFINEMENTS)):
            residuals = self.residuals(self.response, origin)
            step = self.step(residuals)
            if not left or np.abs(step).max() <= np.abs(residuals - self.whitened @ step).max():
                break
            origin = rounded_step(origin, self.transform, step)
        return origin, residuals, step

    def _exact_fit(self) -> Floats | None:
        fit = exact_solution(self.design, self.response)
        is_held = fit is not None and fits_exactly(self.design, self.response, fit, self.roots > 0)
        return fit if is_held else None

    def _best_rounding(self, nearest: Floats, ideal: Floats) -> Floats:
        """The floats near `nearest` whose loss is closest to that of the `ideal` residuals.

        Each candidate moves the weightiest slope to its next float, which gives the intercept
        another rounding error.
        """
        residuals, count = (
            self.residuals(self.response, nearest),
            min(_NUDGES, 10**7 // self.design.size),
        )
        enough = self._size(ideal) * (1 + _SLIGHT_LOSS)
        if len(nearest) == 1 or count < 2 or self._size(residuals) <= enough:
            return nearest
        slope = 1 + int(np.abs(self.design * nearest).max(axis=0)[1:].argmax())
        steps = np.tile(self.step(residuals - ideal), (count, 1))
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

    def _size(self, residuals: Floats) -> Floats:
        return np.asarray(np.linalg.norm(residuals, 2 if self.squares else np.inf, axis=-1))
