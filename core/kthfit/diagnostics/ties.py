"""Fits with the same loss: which to prefer, and whether there is another.

Given the slopes, a level of a factor can often keep other rows at no cost. The rule is that it
keeps as many as it can, those centred nearest its median, and has its intercept at their centre.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.concentration.multistart import good_fit
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import order
from kthfit.numerics.rank import independent_columns
from kthfit.structure.factors import Factor, every_factor
from kthfit.structure.trimmed_loss import TrimmedLoss

#: Losses that differ by this share are equal, and intercepts by this share of a typical residual.
_EQUAL, _SAME = 1e-11, 1e-8
#: Up to this many entries, discrete data are searched again for another plane.
_SMALL = 2000


class LossShape(StrEnum):
    #: The h-th smallest size, the sum of the h smallest squares, and the sum of all the sizes.
    BAND = auto()
    SQUARES = auto()
    ABSOLUTE = auto()


class _Level(NamedTuple):
    """One level's rows by rising deviation, which is a residual in the response's units."""

    deviations: Floats
    errors: Floats
    weights: Floats
    #: How much of each weight the loss keeps.
    shares: Floats
    median: float

    def band_centres(self, width: float, spare: float) -> tuple[Floats, Floats]:
        """The ends of each range of shifts that puts the most in the band, but for `spare`."""
        reach = width * self.errors
        ends = np.append(self.deviations - reach, self.deviations + reach)
        ranking = np.argsort(ends, kind="stable")
        depths = np.cumsum(np.append(self.weights, -self.weights)[ranking])
        deepest = np.flatnonzero(depths[:-1] >= depths.max() * (1 - _EQUAL) - spare)
        return ends[ranking[deepest]], ends[ranking[deepest + 1]]

    def least_squares_centres(self) -> Floats:
        """The mean of each run of sorted rows that weighs and costs as much as the kept ones."""
        edges = np.append(0.0, np.cumsum(self.weights))
        if not (kept := min(self.shares.sum(), edges[-1])):
            return np.array([self.median])
        cost = self.shares @ np.where(self.shares > 0, self.deviations / self.errors, 0) ** 2
        values, precisions = self.deviations - self.median, self.weights / self.errors**2
        starts = np.union1d(edges[edges <= edges[-1] - kept], edges[edges >= kept] - kept)
        moments = precisions, precisions * values, precisions * values**2
        anchor = int(np.searchsorted(values, 0))
        mass, first, second = (
            np.interp(starts + kept, edges, each) - np.interp(starts, edges, each)
            for each in (_sums_from(anchor, moment) for moment in moments)
        )
        is_equal = second - first**2 / mass <= cost + _EQUAL * (cost + second)
        return np.append(0.0, (first / mass + self.median)[is_equal])


class Ties:
    """For a free fit on the marked columns, whose loss looks at a weight of h."""

    def __init__(
        self, sample: Sample, columns: Mask, cells: Sequence[Mask], shape: LossShape, h: float
    ) -> None:
        self._sample = sample = sample.part(sample.copies > 0, columns)
        self._weights = sample.copies if sample.weights is None else sample.weights
        self._factors = every_factor(sample.design, [each[columns] for each in cells])
        self._columns, self._shape, self._h = columns, shape, h

    def preferred(self, optimum: Floats) -> Floats:
        """The fit that the rule chooses. Crossed factors take two turns each."""
        fit, chosen = optimum[self._columns], optimum.copy()
        for factor in self._factors * min(len(self._factors), 2):
            residuals = self._sample.without_rounding(fit)
            shifts = np.array([shift for shift, _ in self._choices(factor, residuals)])
            shifts[np.abs(shifts) <= self._negligible(residuals)] = 0.0
            fit = fit + shifts @ factor.effects
        chosen[self._columns] = fit
        return chosen

    def exist(self, optimum: Floats) -> bool:
        """Whether another fit is found with the same loss. There may be one that is not."""
        fit = optimum[self._columns]
        residuals = self._sample.without_rounding(fit)
        leeways = (
            room for each in self._factors for _, room in self._choices(each, residuals, True)
        )
        return bool(len(fit)) and (
            max(leeways, default=0.0) > self._negligible(residuals)
            or self._has_flat_direction(residuals)
            or self._has_rival(residuals)
        )

    def _choices(
        self, factor: Factor, residuals: Floats, may_keep_fewer: bool = False
    ) -> Iterator[tuple[float, float]]:
        """For each level, the shift that the rule chooses, and the span of those as good."""
        errors, weights = self._sample.errors, self._weights
        deviations = residuals * errors
        if self._shape is LossShape.ABSOLUTE:
            lower, upper = factor.middles(deviations, weights / errors)
            yield from zip((lower + upper) / 2, upper - lower, strict=True)
            return
        sizes, ranking = np.abs(residuals), order.ranking_within(factor.levels, deviations)
        medians = np.mean(factor.middles(deviations, weights, ranking), axis=0)
        shares = order.shares(sizes, self._h, self._sample.weights)
        width = float(sizes[shares > 0].max()) * (1 + _EQUAL)
        spare = float(weights @ (sizes <= width) - self._h) * may_keep_fewer
        members = np.split(ranking, order.run_starts(factor.levels[ranking])[1:])
        for rows, median in zip(members, medians, strict=True):
            level = _Level(deviations[rows], errors[rows], weights[rows], shares[rows], median)
            if self._shape is LossShape.BAND:
                lower, upper = level.band_centres(width, spare)
            else:
                lower = upper = level.least_squares_centres()
            centres = np.sort(lower + upper) / 2
            distances = np.abs(centres - median)
            nearest = np.argmax(distances <= distances.min() * (1 + _SAME))
            yield float(centres[nearest]), float(upper.max() - lower.min())

    def _negligible(self, residuals: Floats) -> float:
        middle = min(self._h, float(self._weights.sum()) * 0.75)
        sizes = np.abs(residuals) * self._sample.errors
        return _SAME * float(order.kth(sizes, np.ceil(middle), self._sample.weights))

    def _has_flat_direction(self, residuals: Floats) -> bool:
        """Whether the rows that decide the loss leave the coefficients room to move."""
        sizes, sample = np.abs(residuals), self._sample
        if self._shape is LossShape.ABSOLUTE:
            deciding = sizes <= self._negligible(residuals) / sample.errors
        else:
            width = float(order.kth(sizes, self._h, sample.weights))
            least = width * (1 - _SAME) if self._shape is LossShape.BAND else 0.0
            deciding = (least <= sizes) & (sizes <= width * (1 + _SAME))
        if not (deciding.any() and independent_columns(sample.design.compress(deciding, 0)).all()):
            return True
        if self._shape is LossShape.SQUARES or not sizes.any():
            return False
        if self._shape is LossShape.BAND:
            tight = sample.part(deciding, np.ones(sample.design.shape[1], dtype=bool))
            factors = (self._weights * np.sign(residuals))[deciding, None]
            pulls = tight.basis(np.ones(len(factors)))[1] * factors
            return bool(factors.any()) and _lie_in_a_half_space(pulls)
        if deciding.sum() > sample.design.shape[1]:
            return False
        pulls = sample.basis(deciding.astype(np.float64))[1] * self._weights[:, None]
        multipliers = np.linalg.solve(pulls[deciding].T, np.sign(residuals * ~deciding) @ pulls)
        return bool(abs(np.abs(multipliers).max() - 1) <= _SAME)

    def _has_rival(self, residuals: Floats) -> bool:
        """Discrete data often have quite another plane with the same loss."""
        sample, every = self._sample, np.ones(len(residuals), dtype=bool)
        is_worth_a_search = sample.design.size <= _SMALL and sample.is_discrete(every)
        if self._shape is LossShape.ABSOLUTE or not is_worth_a_search:
            return False
        design, response = sample.divided_by_errors
        loss = TrimmedLoss(
            design, response, self._h, self._shape is LossShape.SQUARES, sample.weights
        )
        value, least = float(loss.of(residuals)), self._negligible(residuals)
        rivals = (sample.without_rounding(good_fit(loss, seed)) for seed in (1, 2))
        return any(
            abs(loss.of(each) - value) <= 1e-9 * value
            and np.abs((each - residuals) * sample.errors).max() > 100 * least
            for each in rivals
        )


def _sums_from(anchor: int, terms: Floats) -> Floats:
    """Running sums that are 0 at the anchor, so that a far term spoils none near it."""
    before = -np.cumsum(terms[:anchor][::-1])[::-1]
    return np.concatenate([before, [0.0], np.cumsum(terms[anchor:])])


def _lie_in_a_half_space(vectors: Floats) -> bool:
    """For vectors of full rank: whether no positive weights make them add up to 0."""
    if len(vectors) == vectors.shape[1] + 1:
        balance = np.linalg.svd(vectors)[0][:, -1]
        return bool(min(balance.max(), -balance.min()) > -_SAME)
    from scipy.optimize import nnls

    return bool(nnls(vectors.T, -vectors.sum(axis=0))[1] > _SAME * np.abs(vectors).sum())
