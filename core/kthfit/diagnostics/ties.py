"""Fits with the same loss: which to prefer, and whether there is another.

Given the slopes, a level of a factor can often keep other rows at no cost. The rule is that it
keeps as many as it can, those centred nearest its median, and has its intercept at their centre.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import order
from kthfit.numerics.rank import independent_columns
from kthfit.presolve.heuristic.multistart import good_fit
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
    """One level's rows. Its deviations are in the response's units, unlike residuals."""

    deviations: Floats
    errors: Floats
    weights: Floats
    kept: float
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
        if not self.kept:
            return np.array([self.median])
        sizes = np.abs(self.deviations) / self.errors
        cost = float(order.sum_smallest(sizes**2, self.kept, self.weights))
        ranking = np.argsort(self.deviations)
        values, weights = self.deviations[ranking] - self.median, self.weights[ranking]
        edges = np.append(0.0, np.cumsum(weights))
        starts = np.unique(np.clip(np.append(edges, edges - self.kept), 0, edges[-1] - self.kept))
        moments = weights / self.errors[ranking] ** 2 * values ** np.arange(3)[:, None]
        mass, first, second = (
            np.interp(starts + self.kept, edges, each) - np.interp(starts, edges, each)
            for each in _sums_from(int(np.searchsorted(values, 0)), moments)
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
        medians = np.mean(factor.middles(deviations, weights), axis=0)
        sizes, ranking = np.abs(residuals), np.argsort(factor.levels, kind="stable")
        shares = order.shares(sizes, self._h, self._sample.weights)
        width = float(sizes[shares > 0].max()) * (1 + _EQUAL)
        spare = float(weights @ (sizes <= width) - self._h) * may_keep_fewer
        members = np.split(ranking, order.run_starts(factor.levels[ranking])[1:])
        for rows, median in zip(members, medians, strict=True):
            level = _Level(
                deviations[rows], errors[rows], weights[rows], shares[rows].sum(), median
            )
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
        if not (deciding.any() and independent_columns(sample.design[deciding]).all()):
            return True
        if self._shape is LossShape.SQUARES or not sizes.any():
            return False
        pulls = sample.basis(deciding.astype(np.float64))[1] * self._weights[:, None]
        if self._shape is LossShape.BAND:
            return bool(sizes[deciding].any()) and _lie_in_a_half_space(
                pulls[deciding] * np.sign(residuals[deciding, None])
            )
        if deciding.sum() > pulls.shape[1]:
            return False
        multipliers = np.linalg.solve(pulls[deciding].T, np.sign(residuals * ~deciding) @ pulls)
        return bool(abs(np.abs(multipliers).max() - 1) <= _SAME)

    def _has_rival(self, residuals: Floats) -> bool:
        """Discrete data often have quite another plane with the same loss."""
        sample, every = self._sample, np.ones(len(residuals), dtype=bool)
        is_worth_a_search = sample.design.size <= _SMALL and sample.is_discrete(every)
        if self._shape is LossShape.ABSOLUTE or not is_worth_a_search:
            return False
        design, response = sample.design / sample.errors[:, None], sample.response / sample.errors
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
    before = -np.cumsum(terms[:, :anchor][:, ::-1], axis=1)[:, ::-1]
    return np.hstack([before, np.zeros((len(terms), 1)), np.cumsum(terms[:, anchor:], axis=1)])


def _lie_in_a_half_space(vectors: Floats) -> bool:
    """For vectors of full rank: whether no positive weights make them add up to 0."""
    if len(vectors) == vectors.shape[1] + 1:
        balance = np.linalg.svd(vectors)[0][:, -1]
        return bool(min(balance.max(), -balance.min()) > -_SAME)
    from scipy.optimize import nnls

    return bool(nnls(vectors.T, -vectors.sum(axis=0))[1] > _SAME * np.abs(vectors).sum())
