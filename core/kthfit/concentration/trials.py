"""Steps that improve many trial fits at once, in plain floating-point arithmetic."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kthfit.arrays import Floats
from kthfit.concentration.within import WithinLoss
from kthfit.numerics.least_squares import least_squares_steps
from kthfit.numerics.minimax import minimax_step
from kthfit.structure.trimmed_loss import TrimmedLoss


@dataclass(frozen=True)
class Trials:
    """Trial fits, one in each row of `fits`, with their residuals and their values of the loss."""

    loss: TrimmedLoss
    fits: Floats
    residuals: Floats
    values: Floats

    @classmethod
    def of(cls, loss: TrimmedLoss, fits: Floats) -> Self:
        """The fits with their losses. A factor's or a minimax loss's intercepts are set first."""
        fits = np.where(np.isfinite(fits), fits, 0.0)
        residuals = loss.response - fits @ loss.design.T
        if isinstance(loss, WithinLoss):
            residuals = loss.centred(residuals)
            return cls(loss, fits, residuals, loss.of(residuals))
        if loss.squares or loss.weights is not None or not loss.has_intercept:
            return cls(loss, fits, residuals, loss.of(residuals))
        centres, half_widths = _shortest_intervals(residuals, int(loss.h))
        fits[:, 0] += centres / loss.design[0, 0]
        return cls(loss, fits, residuals - centres[:, None], half_widths)

    def best(self, count: int) -> Self:
        """The `count` fits with the lowest losses, leaving out any that repeats another's loss."""
        ranking = np.argsort(self.values, kind="stable")
        ranked = self.values[ranking]
        chosen = ranking[np.append(True, ranked[1:] > ranked[:-1] * (1 + 1e-9))][:count]
        return type(self)(self.loss, self.fits[chosen], self.residuals[chosen], self.values[chosen])

    def with_those_of(self, other: Self) -> Self:
        fits, residuals = (
            np.vstack([self.fits, other.fits]),
            np.vstack([self.residuals, other.residuals]),
        )
        return type(self)(self.loss, fits, residuals, np.append(self.values, other.values))

    def or_better(self, fits: Floats) -> Self:
        """These trials, each replaced by the same row of `fits` where that has a lower loss."""
        new = self.of(self.loss, fits)
        worse = ~(new.values < self.values)
        new.fits[worse], new.values[worse] = self.fits[worse], self.values[worse]
        new.residuals[worse] = self.residuals[worse]
        return new

    def concentrated(self, noise: Floats | float = 0.0) -> Floats:
        """Least squares on the rows that each fit keeps (Rousseeuw and Van Driessen, 2006)."""
        shares = self.loss.shares(self.residuals + noise)
        if isinstance(self.loss, WithinLoss):
            return self.fits + list(map(self.loss.least_squares_step, shares, self.residuals))
        return self.fits + least_squares_steps(self.loss.design, shares, self.residuals)

    def narrowed(self) -> Floats:
        """Chebyshev regression on the rows that each fit keeps."""
        kept = self.loss.shares(self.residuals) > 0
        if isinstance(self.loss, WithinLoss):
            return self.fits + list(map(self.loss.minimax_step, kept, self.residuals))
        steps = [
            minimax_step(self.loss.design[rows], residuals[rows])
            for rows, residuals in zip(kept, self.residuals, strict=True)
        ]
        return self.fits + np.array(steps)

    def relocated(self) -> Self:
        """The trials, with new intercepts for each further factor where these lower the loss."""
        loss, trials = self.loss, self
        if isinstance(loss, WithinLoss):
            for index in range(len(loss.others)):
                steps = loss.other_factor_steps(index, trials.residuals)
                trials = trials.or_better(trials.fits + steps)
        return trials


def _shortest_intervals(residuals: Floats, count: int) -> tuple[Floats, Floats]:
    """The centre and half-width of the shortest interval that holds `count` of each row."""
    ranked = np.sort(residuals)
    lengths = ranked[:, count - 1 :] - ranked[:, : ranked.shape[1] - count + 1]
    trials, firsts = np.arange(len(ranked)), lengths.argmin(axis=1)
    half_widths = lengths[trials, firsts] / 2
    return ranked[trials, firsts] + half_widths, half_widths
