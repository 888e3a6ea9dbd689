"""Trimmed sums and quantiles of alternatives, from how many values lie above each cost.

Sort the costs that occur, v[0] < v[1] < ..., and let N[h] count the values above v[h]. The counts
are linear in the shares. Of n values, the k-th smallest is above v[h] if N[h] > n - k, and the sum
of the k smallest is k v[0] + sum((v[h + 1] - v[h]) max(N[h] - (n - k), 0)), which is convex in N.

That sum is only a floor if shares are split, since the sum of the smallest is concave in the
values. It is also a floor on a coarser grid, where N[h] is the mean count from v[h] to v[h + 1].
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices
from kthfit.model import Expression, as_expression
from kthfit.model.completions import counts_from_the_end, is_positive, positive_part
from kthfit.model.expression import stacked
from kthfit.structure.alternatives import Alternatives

if TYPE_CHECKING:
    from kthfit.lowering.lower import Lowering

#: A cost counts as within a cap if it passes the cap by no more than this share of either.
_ROUNDING = 1e-9


def grid_for(alternatives: Alternatives, cap: float) -> Floats:
    """The distinct costs, up to the first that is beyond the `cap`."""
    costs = np.unique(alternatives.costs)
    return costs[: np.searchsorted(costs, _with_room(np.array(cap), costs), side="right") + 1]


def _with_room(caps: Floats, costs: Floats) -> Floats:
    """The caps, loosened for the rounding in a cost, which is a coefficient plus a constant."""
    return np.asarray(caps + _ROUNDING * (np.abs(caps) + np.median(np.abs(costs))))


class Counts:
    """A variable for each step of a `grid` of costs, for how many of the values lie above it.

    `caps` has an upper bound for the value of each rank. The alternatives must be pure for any of
    those to be finite.
    """

    def __init__(
        self, lowering: Lowering, alternatives: Alternatives, grid: Floats, caps: Floats
    ) -> None:
        self._lowering, self._size = lowering, len(caps)
        self._least, self._widths = float(grid[0]), np.diff(grid)
        #: For each step, the most values that can lie above its lower end.
        self._most = self._size - np.searchsorted(_highest(alternatives, caps), grid[:-1], "right")
        ending = alternatives.shares.transform(_last_steps(alternatives.costs, grid))
        stands_for = counts_from_the_end(ending)
        counts = Expression.of(
            lowering.auxiliary("count", stands_for, lower=0, upper=self._most.astype(float))
        )
        lowering.add(counts - stacked([counts[1:], as_expression(0.0)]) == ending)
        self._counts = counts

    def floors(self, ranks: Indices) -> Expression:
        """For each of the rising `ranks`, at least the sum of so many smallest values on the grid.

        The count at each step is dealt out among the runs between the ranks. To fill the highest
        run first gives the true sums, and no other way gives less for any of them.
        """
        spare = self._size - ranks
        room = np.clip(self._most - spare[:, None], 0, np.diff(ranks, prepend=0)[:, None])
        runs, steps = np.nonzero(room)
        floors = as_expression(ranks * self._least)
        if not len(runs):
            return floors
        stands_for = positive_part(self._counts[steps] - spare[runs])
        dealt = Expression.of(
            self._lowering.auxiliary("dealt", stands_for, upper=room[runs, steps])
        )
        at_steps = _summing(steps, np.ones(len(steps)), len(self._widths))
        self._lowering.add((self._counts - spare[-1] - dealt.transform(at_steps))[room.any(0)] <= 0)
        by_run = dealt.transform(_summing(runs, self._widths[steps], len(ranks)))
        # Variables for the runs' parts keep each of the sums from repeating the earlier long rows.
        parts = Expression.of(self._lowering.variable_for("part", by_run))
        return floors + parts.transform(sparse.csr_array(np.tri(len(ranks))))

    def chords(self, ranks: Indices) -> Expression:
        """For each of the `ranks`, a linear cap on the sum of so many smallest pure values."""
        slopes = np.maximum(self._most - (self._size - ranks)[:, None], 0) / self._most.clip(1)
        return self._counts.transform(sparse.csr_array(slopes * self._widths)) + ranks * self._least

    def kth_smallest(self, k: int) -> Expression:
        """At least the k-th smallest of pure values, if the grid has every cost up to its cap."""
        steps, is_above = self._is_above(k)
        return (
            is_above @ self._widths[steps] + self._least
            if len(steps)
            else as_expression(self._least)
        )

    def ceiling(self, k: int) -> Expression:
        """At most the sum of the k smallest values, on the same terms as `kth_smallest`."""
        steps, is_above = self._is_above(k)
        if not len(steps):
            return as_expression(k * self._least)
        counts, spare = self._counts[steps], self._size - k
        among = Expression.of(self._lowering.auxiliary("among", positive_part(counts - spare)))
        self._lowering.add(among <= (self._most[steps] - spare) * is_above)
        self._lowering.add(among <= counts - spare * is_above)
        return among @ self._widths[steps] + k * self._least

    def _is_above(self, k: int) -> tuple[Indices, Expression]:
        """The steps that the k-th smallest may be above, and binaries that are 1 where it is."""
        spare = self._size - k
        steps = np.flatnonzero(self._most > spare)
        counts = self._counts[steps]
        if not len(steps):
            return steps, counts
        is_above = Expression.of(self._lowering.binary("above", is_positive(counts - spare - 0.5)))
        self._lowering.add(counts - spare <= (self._most[steps] - spare) * is_above)
        if len(steps) > 1:
            self._lowering.add(is_above[1:] <= is_above[:-1])
        return steps, is_above


def _highest(alternatives: Alternatives, caps: Floats) -> Floats:
    """For each rank, the largest cost within its cap."""
    costs = np.unique(alternatives.costs)
    within = np.searchsorted(costs, _with_room(caps, costs), "right")
    return np.asarray(costs[(within - 1).clip(0)])


def _last_steps(costs: Floats, grid: Floats) -> sparse.csr_array:
    """For each step, by how much each alternative counts more there than at the next step."""
    steps = (np.searchsorted(grid, costs) - 1).clip(0, len(grid) - 2)
    covered = np.clip((costs - grid[steps]) / np.diff(grid)[steps], 0, 1)
    own = _summing(steps, covered, len(grid) - 1)
    before = _summing((steps - 1).clip(0), (1 - covered) * (steps > 0), len(grid) - 1)
    return sparse.csr_array(own + before)


def _summing(rows: Indices, factors: Floats, count: int) -> sparse.csr_array:
    """The matrix that adds each entry of a vector, times its factor, to one of `count` rows."""
    return sparse.csr_array((factors, (rows, np.arange(len(rows)))), (count, len(rows)))
