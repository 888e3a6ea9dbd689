"""An ordered sum from above, through the trimmed sums at which its coefficients step.

With S(k) the sum of the k smallest values and w the coefficients, the sum is w[n] S(n) plus each
(w[k] - w[k + 1]) S(k). A step up needs S(k) from below, which is linear (Ogryczak and Tamir, 2003).
A step down needs it from above, and so a binary for each value.

By themselves the two kinds cancel, and the relaxation says nothing. So each *run* of ranks with one
coefficient gets a variable for its mean. These are sorted and bounded, which keeps the relaxation
above the ordered sum of the lower bounds, and above every convex ordered sum that lies below.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices
from kthfit.model import Expression, Interval, KnownBounds, OrderedSum, SumSmallest
from kthfit.model.completions import means_of_runs
from kthfit.model.order_statistics import simplest_sum
from kthfit.model.ordered_sums import top_totals

if TYPE_CHECKING:
    from kthfit.lowering.lower import Lowering

#: A bound that follows from a cap on the sum is loosened by this share of its terms.
_MARGIN = 1e-6


def ordered_sum(lowering: Lowering, atom: OrderedSum) -> Expression:
    values, weights = atom.values, atom.coefficients
    if not values.is_affine and weights.min() < 0 < weights.max():
        # Each part moves one way with the values, and so needs them from one side only.
        rising, falling = (simplest_sum(values, np.maximum(w, 0)) for w in (weights, -weights))
        return rising - falling
    ranks = bounds_by_rank(atom, lowering.known)
    values = lowering.above(values) if weights.min() >= 0 else lowering.below(values)
    lowered = replace(atom, values=values)
    if atom.is_convex:
        return _convex(_entries(lowering, lowered, ranks), weights, atom.run_ends)
    runs = RunMeans(lowering, lowered, ranks)
    runs.choose_the_smallest()
    return runs.total


class RunMeans:
    """A variable for the mean of each run of an ordered sum of affine values.

    The `total` is at least the ordered sum once each of the sums `up_to(falls)` is held at or above
    the sum of so many smallest values. The rest of what that takes is added here.

    Attributes:
        rises, falls: The ranks, from 1, after which the coefficients step up, and down.
    """

    def __init__(self, lowering: Lowering, atom: OrderedSum, ranks: Interval) -> None:
        self._lowering, self._ranks, ends = lowering, ranks, atom.run_ends
        values = self._values = _entries(lowering, atom, ranks)
        lengths, weights = np.diff(ends, prepend=0), atom.coefficients[ends - 1]
        least, most = (np.add.reduceat(side, ends - lengths) / lengths for side in ranks)
        stands_for = means_of_runs(values, ends)
        means = Expression.of(lowering.auxiliary("mean", stands_for, lower=least, upper=most))
        self._ends, self._sums = ends, means * lengths
        self.total = self._sums @ weights
        self.rises, self.falls = ends[:-1][np.diff(weights) > 0], ends[:-1][np.diff(weights) < 0]
        lowering.add(means[:-1] <= means[1:])
        if weights[-1] or np.isfinite(most[-1]):
            lowering.add(self._sums.sum() == values.sum())
        for k in self.rises:
            lowering.add(self.up_to(k[None]) <= Expression.of(SumSmallest(values, int(k))))

    def up_to(self, ends: Indices) -> Expression:
        """For each of these `ends` of runs, the variables' sum over all the ranks so far."""
        return self._sums.transform(sparse.csr_array(1.0 * (self._ends <= ends[:, None])))

    def choose_the_smallest(
        self, encode: Callable[[SumSmallest], Expression] = Expression.of
    ) -> None:
        """Hold up the sum at each step down by a trimmed sum, which `encode` may lower itself."""
        lowering, values = self._lowering, self._values
        lowest = values.interval(lowering.known).lower
        for k in self.falls:
            # A value that always lies above the k-th smallest needs no binary.
            may_count = lowest <= max(self._ranks.upper[k - 1], np.sort(lowest)[k - 1])
            candidates = values if may_count.all() else values[may_count]
            lowering.add(self.up_to(k[None]) >= encode(SumSmallest(candidates, int(k))))


def bounds_by_rank(atom: OrderedSum, known: KnownBounds) -> Interval:
    """Bounds on the value of each rank, from those on the entries and from any cap on the sum."""
    lower, upper = (np.sort(side) for side in atom.values.interval(known))
    weights, cap = atom.coefficients, float(atom.interval(known).upper[0])
    if atom not in known or not np.isfinite(cap):
        return Interval(lower, upper)
    if weights.min() >= 0:
        return Interval(lower, np.minimum(upper, _caps(weights, lower, cap)))
    if weights.max() <= 0:
        return Interval(np.maximum(lower, -_caps(-weights[::-1], -upper[::-1], cap)[::-1]), upper)
    return Interval(lower, upper)


def _caps(weights: Floats, lower: Floats, cap: float) -> Floats:
    """The most that each rank's value can be: the ranks below it are least, and the rest equal."""
    shares = weights * np.where(weights > 0, lower, 0.0)
    before, sizes = (np.append(0.0, np.cumsum(each[:-1])) for each in (shares, np.abs(shares)))
    room, totals = cap - before + _MARGIN * (abs(cap) + sizes), top_totals(weights)
    caps = np.divide(room, totals, out=np.full(len(weights), np.inf), where=totals > 0)
    return np.maximum(np.minimum.accumulate(caps[::-1])[::-1], lower)


def _entries(lowering: Lowering, atom: OrderedSum, ranks: Interval) -> Expression:
    """The values, as variables if several steps would each repeat their rows, which may be long."""
    if len(atom.run_ends) <= 2:
        return atom.values
    entries = lowering.auxiliary("entry", atom.values, lower=ranks.lower[0], upper=ranks.upper[-1])
    lowering.add(Expression.of(entries) == atom.values)
    return Expression.of(entries)


def _convex(values: Expression, weights: Floats, ends: Indices) -> Expression:
    """Sums of the smallest for the negative coefficients, and of the largest for the positive.

    A value whose coefficient is 0 then cancels in no row, however large it is.
    """
    low, high = np.minimum(weights, 0), np.maximum(weights, 0)
    total = float(low[-1] + high[0]) * values.sum()
    for k in ends[:-1].tolist():
        if step := float(low[k] - low[k - 1]):
            total -= step * Expression.of(SumSmallest(values, k))
        if step := float(high[k] - high[k - 1]):
            total -= step * Expression.of(SumSmallest(-values, values.size - k))
    return total
