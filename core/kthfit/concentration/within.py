"""A trimmed loss of the slopes alone: each level of a factor fits its own intercept."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.numerics import compensated, order
from kthfit.numerics.intercepts import Levels, level_means, level_medians
from kthfit.numerics.least_squares import least_squares_steps
from kthfit.numerics.minimax import minimax_step
from kthfit.structure.factors import Factor
from kthfit.structure.frames import power_of_two, robust_whitening
from kthfit.structure.trimmed_loss import TrimmedLoss

#: How many quantiles of a level's residuals stand in for them when its intercept is chosen.
_RESOLUTION = 48
#: The best intercepts are found exactly if that takes fewer operations than this.
_QUICK_TO_SOLVE = 3e7
#: To choose intercepts, weights become repeated rows: on average at most about this many for a row.
_MOST_REPEATS = 4


@dataclass(frozen=True, eq=False)
class WithinLoss(TrimmedLoss):
    """A trimmed loss whose design holds only the slopes. `levels` gives each row's level."""

    levels: Indices = field(kw_only=True)
    #: For each further factor, each row's level, and the slopes that raise each level by 1.
    others: tuple[tuple[Indices, Floats], ...] = field(default=(), kw_only=True)

    def centred(self, residuals: Floats) -> Floats:
        """Each vector of residuals, less a good intercept for each level."""
        return np.asarray(residuals - self._intercepts(self._layouts[0], residuals)[:, self.levels])

    def best_intercepts(self, residuals: Floats) -> Floats:
        """The best intercepts for one vector of residuals, unless weights had to be rounded."""
        layout = self._layouts[0]
        return layout.best_intercepts(residuals, self._kept_in(layout), self.squares)

    def final_intercepts(self, residuals: Floats) -> Floats:
        """The best intercepts if they are quick to find, and otherwise good intercepts."""
        if (
            self.n * (self.n / 8 if self.squares else np.bincount(self.levels).max())
            < _QUICK_TO_SOLVE
        ):
            return self.best_intercepts(residuals)
        return np.asarray(self._intercepts(self._layouts[0], residuals[None])[0])

    def other_factor_steps(self, index: int, residuals: Floats) -> Floats:
        """The changes in the slopes that give a further factor good intercepts, all else fixed."""
        levels, effects = self.others[index]
        return self._intercepts(self._layouts[1 + index], residuals) @ effects[np.unique(levels)]

    def least_squares_step(self, shares: Floats, residuals: Floats) -> Floats:
        """The change in the slopes for least squares on the rows with a share."""
        rows = np.flatnonzero(shares)
        table = np.column_stack([self.design[rows], residuals[rows]])
        table -= level_means(table, self.levels[rows], shares[rows])[self.levels[rows]]
        return np.asarray(least_squares_steps(table[:, :-1], shares[None, rows], table[:, -1])[0])

    def minimax_step(self, kept: Mask, residuals: Floats) -> Floats:
        """The change in the slopes for Chebyshev regression on the kept rows."""
        design, levels = self.design[kept], self.levels[kept]
        design -= level_means(design, levels, np.ones(len(levels)))[levels]
        return minimax_step(design, residuals[kept], levels)

    def differences(self, random: np.random.Generator) -> TrimmedLoss:
        """The differences between random rows of one level, in which the intercepts cancel."""
        rows = order.ranking_within(self.levels, random.random(self.n))
        is_pair = self.levels[rows[1:]] == self.levels[rows[:-1]]
        table = np.diff(np.column_stack([self.design, self.response])[rows], axis=0)[is_pair]
        return TrimmedLoss(table[:, :-1], table[:, -1], len(table))

    def on_rows(self, rows: Indices) -> Self:
        if len(rows) == self.n:
            return self
        others = tuple((levels[rows], effects) for levels, effects in self.others)
        sample = replace(super().on_rows(rows), levels=_renumbered(self.levels[rows]))
        return replace(sample, others=others)

    @cached_property
    def _layouts(self) -> list[Levels]:
        repeats = None
        if self.weights is not None:
            is_modest = not np.any(self.weights % 1) and self.weights.mean() <= _MOST_REPEATS
            unit = 1.0 if is_modest else self.weights.mean() / _MOST_REPEATS
            repeats = np.maximum(np.round(self.weights / unit), 1).astype(np.intp)
        factors = [self.levels, *(_renumbered(levels) for levels, _ in self.others)]
        return [Levels(levels, repeats) for levels in factors]

    def _kept_in(self, layout: Levels) -> int:
        return min(math.ceil(self.h * layout.size / self.total_weight), layout.size)

    def _intercepts(self, layout: Levels, residuals: Floats) -> Floats:
        return layout.intercepts(residuals, self._kept_in(layout), self.squares, _RESOLUTION)


class WithinFrame:
    """Coordinates for the slopes alone, with the intercepts of the largest factor eliminated.

    The columns are centred on their medians in each level of that factor, and then whitened.
    """

    def __init__(self, loss: TrimmedLoss) -> None:
        self._whole, self._factor = loss, loss.factors[0]
        others = [each for each in loss.factors[1:] if each.count > 2]
        table = np.column_stack([loss.design[:, self._factor.slopes], loss.response])
        table -= level_medians(table, self._factor.levels)[self._factor.levels]
        self.loss = WithinLoss(
            table[:, :-1],
            table[:, -1],
            loss.h,
            loss.squares,
            loss.weights,
            levels=self._factor.levels,
        )
        unit = power_of_two(float(np.median(np.abs(self.loss.response))))
        transform = robust_whitening(self.loss, np.ones(loss.n, dtype=bool))
        self._to_slopes = unit * transform
        self.scaled = replace(
            self.loss,
            design=compensated.product(self.loss.design, transform, 1e-9),
            response=self.loss.response / unit,
            others=tuple((each.levels, self._effects(each, transform)) for each in others),
        )

    def coefficients(self, point: Floats) -> Floats:
        """The coefficients of the whole design, intercepts too, for a point of whitened slopes."""
        slopes, columns = self._to_slopes @ point, self._whole.design[:, self._factor.slopes]
        residuals = compensated.affine(columns, -slopes, self._whole.response)
        return self._factor.coefficients(self.loss.final_intercepts(residuals), slopes)

    def _effects(self, other: Factor, transform: Floats) -> Floats:
        """The other factor's effects on the whitened slopes, with the constant taken out."""
        own, slopes = self._factor.effects, self._factor.slopes
        rest = np.delete(np.arange(self._whole.p), slopes)
        intercepts = np.linalg.solve(own[:, rest].T, other.effects[:, rest].T).T
        effects = (other.effects - intercepts @ own)[:, slopes]
        return np.asarray(np.linalg.solve(transform, effects.T).T, dtype=np.float64)


def _renumbered(levels: Indices) -> Indices:
    return np.unique(levels, return_inverse=True)[1]
