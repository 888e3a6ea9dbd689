"""Statistics of values that each take one of several costs, by counting those above each cost.

With N[h] values above the cost v[h], the sum of the k smallest of n is convex in the counts:

    k v[0] + sum((v[h + 1] - v[h]) max(N[h] - (n - k), 0)).

So where an ordered sum steps down it needs no binary and no M, and where it steps up it is linear
as ever. A k-th smallest has a binary for each cost, as in the radius models of location problems.

Exact if the shares are binary. Split shares, or too many distinct costs, get the binaries of `bigm`
too, and the counts then only raise the bound. One row for each cost, and a variable for each cost
and step down. Any other statistic is as in `mixing`.
"""

import math
from functools import partial

import numpy as np

from kthfit.arrays import Floats
from kthfit.formulations.mixing import Mixing
from kthfit.lowering import Assembly, Builder, Lowering, trimming
from kthfit.lowering.counting import Counts, grid_for
from kthfit.lowering.ordering import RunMeans, bounds_by_rank
from kthfit.model import Expression, Interval, KthSmallest, Linear, OrderedSum, Problem, SumSmallest
from kthfit.model.merging import coefficients_of
from kthfit.numerics.duality import DualBounds
from kthfit.structure.alternatives import Alternatives, ranked_alternatives

#: The most distinct costs that are counted exactly, and the most of those times the steps down.
_MOST_COSTS, _MOST_CELLS = 5000, 100_000
#: The number of costs in a coarse grid, which only raises the bound.
_COARSE = 64
#: With no more steps up than this, each also gets a binary for each cost.
_FEW_RISES = 1


class Radius(Mixing):
    """Counts of the values above each cost, where each value takes one of several costs."""

    name = "radius"

    def suits(self, problem: Problem) -> bool:
        found = ranked_alternatives(problem)
        return any(each.is_pure or not isinstance(atom, KthSmallest) for atom, each in found)

    def kth_smallest(self, lowering: Lowering, atom: KthSmallest) -> Expression:
        alternatives = Alternatives.of(atom.values, lowering.problem)
        if alternatives and alternatives.is_pure and atom.weights is None and atom.extreme < 1:
            cap, k = float(atom.interval(lowering.known).upper[0]), int(atom.k)
            if 1 < len(grid := grid_for(alternatives, cap)) <= _MOST_COSTS:
                caps = np.where(np.arange(atom.values.size) < k, cap, np.inf)
                return Counts(lowering, alternatives, grid, caps).kth_smallest(k)
        return super().kth_smallest(lowering, atom)

    def sum_smallest(self, lowering: Lowering, atom: SumSmallest) -> Expression:
        if atom.weights is None and atom.k < atom.values.size:
            same = OrderedSum(atom.values, coefficients_of(atom))
            lowering.narrow(same, atom.interval(lowering.known))
            if (counted := _counted(lowering, same)) is not None:
                return counted
        return super().sum_smallest(lowering, atom)

    def ordered_sum(self, lowering: Lowering, atom: OrderedSum) -> Expression:
        counted = None if atom.is_convex else _counted(lowering, atom)
        return super().ordered_sum(lowering, atom) if counted is None else counted


def _counted(lowering: Lowering, atom: OrderedSum) -> Expression | None:
    """None if the values are no alternatives, or if they all have the same cost."""
    alternatives = Alternatives.of(atom.values, lowering.problem)
    if alternatives is None:
        return None
    ranks, caps = bounds_by_rank(atom, lowering.known), np.full(atom.values.size, np.inf)
    if alternatives.is_pure:
        if np.any(np.diff(atom.coefficients) > 0):  # only a step up gains from low ranks that rise
            caps = _caps_on_the_lowest(alternatives, lowering.problem)
        caps = np.minimum(ranks.upper, caps)
        ranks = Interval(np.minimum(ranks.lower, caps), caps)
    if len(grid := grid_for(alternatives, caps[atom.run_ends[-2] - 1])) < 2:
        return None
    runs = RunMeans(lowering, atom, ranks)
    is_exact = alternatives.is_pure and len(grid) <= min(_MOST_COSTS, _MOST_CELLS / len(runs.falls))
    if not is_exact:
        runs.choose_the_smallest(partial(trimming.sum_smallest, lowering))
        grid = _coarse(grid)
    counts = Counts(lowering, alternatives, grid, caps)
    lowering.add(runs.up_to(runs.falls) >= counts.floors(runs.falls))
    if alternatives.is_pure and len(runs.rises):
        lowering.add(runs.up_to(runs.rises) <= counts.chords(runs.rises))
    if is_exact and len(runs.rises) <= _FEW_RISES:
        for k in runs.rises:
            lowering.add(runs.up_to(k[None]) <= counts.ceiling(int(k)))
    return runs.total


def _coarse(grid: Floats) -> Floats:
    """Both ends of the grid, and costs between that are closer together among the low ones."""
    places = np.linspace(0, 1, _COARSE) ** 2 * (len(grid) - 1)
    return np.unique(grid[places.astype(int)])


def _caps_on_the_lowest(alternatives: Alternatives, problem: Problem) -> Floats:
    """A cap for each rank, from how many values the constraints hold at their least cost."""
    least = np.full(alternatives.owners.max() + 1, np.inf)
    np.minimum.at(least, alternatives.owners, alternatives.costs)
    at_least = alternatives.shares[alternatives.costs == least[alternatives.owners]].sum()
    linear = Builder(problem)
    linear.constraints = [
        c for c in problem.constraints if isinstance(c, Linear) and c.body.is_affine
    ]
    linear.objective = at_least
    assembly, caps = Assembly(linear), np.full(len(least), np.inf)
    cost = assembly.matrix_of(at_least).toarray()[0]
    fewest = -math.inf if assembly.lossy else DualBounds(assembly.program).least(cost)
    if math.isfinite(fewest) and (count := math.ceil(fewest + at_least.constant[0] - 1e-6)) > 0:
        caps[:count] = np.sort(least)[-count:]
    return caps
