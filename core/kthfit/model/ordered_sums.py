"""A weighted sum of sorted values, which is also known as an ordered median or an L-statistic."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, final

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import EPS, Floats, Indices
from kthfit.errors import InputError
from kthfit.model.expression import Expression, ExpressionLike, real_numbers
from kthfit.model.statistic import Statistic, entries_of
from kthfit.model.terms import Interval

if TYPE_CHECKING:
    from kthfit.lowering import Lowering


@final
@dataclass(frozen=True, eq=False)
class OrderedSum(Statistic):
    """The sum of the sorted values, each times the coefficient of its rank."""

    #: One for each rank, from the smallest value up. They may have any signs.
    coefficients: Floats

    @classmethod
    def of(cls, values: ExpressionLike, /, coefficients: ArrayLike) -> Expression:
        """As in `kthfit.ordered_sum`, but never replaced by a simpler statistic."""
        entries, weights = entries_of(values), real_numbers(coefficients)
        if not np.isfinite(weights).all():
            raise InputError("A weight of the ordered sum is missing, NaN or infinite.")
        if weights.shape != (entries.size,):
            raise InputError(
                f"An ordered sum needs a vector with a weight for each of its {entries.size} "
                f"values, not an array of shape {weights.shape}."
            )
        return super().of(entries, weights)

    def value(self, entries: Floats) -> float:
        return _weighted_total(self.coefficients, np.sort(entries))

    def rank_weights(self, entries: Floats) -> Floats:
        weights = np.empty(len(entries))
        weights[np.argsort(entries, kind="stable")] = self.coefficients
        return weights

    def bounds(self, lower: Floats, upper: Floats) -> tuple[float, float]:
        """The value of each rank lies between the entries' bounds of that rank."""
        lower, upper = np.sort(lower), np.sort(upper)
        weights = self.coefficients
        return _least(weights, lower, upper), -_least(-weights, lower, upper)

    def above(self, lowering: Lowering) -> Expression:
        return lowering.formulation.ordered_sum(lowering, self)

    def below(self, lowering: Lowering) -> Expression:
        lower, upper = self.interval(lowering.known)
        lowering.narrow(self._negative, Interval(-upper, -lower))
        return -lowering.above(Expression.of(self._negative))

    @property
    def is_convex(self) -> bool:
        """Whether it is a convex function of its values, as it is if no coefficient falls."""
        return bool(np.all(np.diff(self.coefficients) >= 0))

    @property
    def run_ends(self) -> Indices:
        """The last rank, from 1, of each run of equal coefficients."""
        return np.flatnonzero(np.diff(self.coefficients, append=np.nan)) + 1

    @cached_property
    def _negative(self) -> OrderedSum:
        """There is only ever one, since known bounds are looked up by a term's identity."""
        return replace(self, coefficients=-self.coefficients)


def top_totals(coefficients: Floats) -> Floats:
    """For each rank, the sum of the coefficients from that rank up. Mere rounding gives 0."""
    totals, sizes = (np.cumsum(each[::-1])[::-1] for each in (coefficients, np.abs(coefficients)))
    return np.where(np.abs(totals) > 4 * EPS * sizes, totals, 0.0)


def _least(weights: Floats, lower: Floats, upper: Floats) -> float:
    """A floor on weights @ s, for a sorted s between the sorted bounds `lower` and `upper`.

    The sum is also one of the gaps between neighbours, times the `top_totals`. No gap is negative,
    which shows that a range or a mean difference is not.
    """
    by_rank = _weighted_total(weights, np.where(weights > 0, lower, upper))
    if weights.min() >= 0 or weights.max() <= 0:
        return by_rank
    totals = top_totals(weights)
    narrowest = np.append(lower[0], np.maximum(lower[1:] - upper[:-1], 0))
    widest = np.append(upper[0], upper[1:] - lower[:-1])
    return float(np.fmax(by_rank, _weighted_total(totals, np.where(totals > 0, narrowest, widest))))


def _weighted_total(weights: Floats, values: Floats) -> float:
    """An infinite value counts for nothing if its weight is 0."""
    is_used = weights != 0
    return float(weights[is_used] @ values[is_used])
