"""Bounds from pairs of scenarios (Luedtke, Mathematical Programming 146, 2014).

Among scenarios that are too heavy to drop together, at least one holds. So a row's excess is at
most a low quantile, over the *rival* scenarios j, of the row's largest excess while j holds. For
any multiplier m >= 0 and any row of j, that largest excess is at most the maximum of

    (row - level) - m (row of j - level).
"""

from collections.abc import Sequence

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Problem
from kthfit.numerics import order
from kthfit.presolve.strengthening.excess import Excess
from kthfit.presolve.strengthening.knapsack import Knapsack, knapsack_around
from kthfit.runtime.effort import Effort

#: The multipliers m to try, the most useful first.
_MULTIPLIERS = (1.0, 0.5, 2.0, 0.7, 1.4)
#: The rivals are the worst scenarios, up to a multiple of the weight that may be dropped. The first
#: of these multiples that the effort can pay for is used.
_RIVALS = (8.0, 4.0, 2.0, 1.2)
#: The entries of the differences between rows to hold in one array.
_ENTRIES_AT_ONCE = 2**17
#: The share of the remaining counted work that one round of comparisons may take.
_SHARE_OF_EFFORT = 0.5


def bound_by_parallel_rows(excess: Excess) -> None:
    """Bound the rows that share a left side, by comparing their constants alone."""
    parallel = excess.quantile.parallel_rows
    grouped = np.flatnonzero(parallel.is_grouped)
    heights = excess.rows.constant / parallel.scales
    floors = heights[parallel.floors[grouped]]
    rounding = 1e-12 * (np.abs(heights[grouped]) + np.abs(floors))
    excess.limit(grouped, (heights[grouped] - floors + rounding) * parallel.scales[grouped])
    excess.is_tight = bool(parallel.is_grouped.all())


def bound_by_pairs(excesses: Sequence[Excess], problem: Problem, effort: Effort) -> None:
    """Bound each level, and each row's excess by comparison with rivals, as the effort allows."""
    end = effort.spent + _SHARE_OF_EFFORT * (effort.allowed - effort.spent)
    for done, excess in enumerate(excesses):
        _bound(excess, problem, (end - effort.spent) / (len(excesses) - done), effort)


def _bound(excess: Excess, problem: Problem, seconds: float, effort: Effort) -> None:
    found = None if excess.is_tight else knapsack_around(excess.rows, problem)
    if found is None:
        return
    region, rows = found
    scenarios = excess.scenarios
    firsts = order.run_starts(scenarios.owners)
    if excess.quantile.statistic is not None:
        least = np.maximum.reduceat(-region.largest(-rows), firsts)
        excess.raise_level(float(order.kth(least, scenarios.k, scenarios.weights)))
    excess.limit(slice(None), region.largest(rows) - excess.lowest)

    # A row is bounded best by the row in the same place of other scenarios, which is much like it.
    # Two rows are often the sides of an absolute value, where either may be the like one.
    sets = scenarios.like_rows if len(scenarios.like_rows) > 2 else [np.arange(rows.shape[1])]
    sets = [each for each in sets if np.any(excess.most[each] > 0)]
    end = effort.spent + seconds
    for done, members in enumerate(sets):
        share = (end - effort.spent) / (len(sets) - done)
        _compare_within(members, excess, region, rows, share, effort)


def _compare_within(
    members: Indices, excess: Excess, region: Knapsack, rows: Floats, seconds: float, effort: Effort
) -> None:
    """Bound some rows, among which every scenario has one, by as many as the `seconds` pay for."""
    owners = excess.scenarios.owners[members]
    heights = np.maximum.reduceat(region.at_centre(rows[:, members]), order.run_starts(owners))
    worst_first, pending = np.argsort(-heights, kind="stable"), members[excess.most[members] > 0]
    affordable = seconds / region.seconds_for(rows[:, pending])
    for share in _RIVALS:
        theirs = members[np.isin(owners, _heaviest_needed(excess, worst_first, share))]
        tries = int(min(affordable / len(theirs), len(_MULTIPLIERS)))
        if tries >= (3 if share > 2 else 1):
            _compare(excess, region, rows, pending, theirs, _MULTIPLIERS[:tries], effort)
            return


def _heaviest_needed(excess: Excess, ranked: Indices, share: float) -> Indices:
    """The first `ranked` scenarios, just enough to outweigh `share` times what may be dropped."""
    scenarios = excess.scenarios
    is_enough = scenarios.must_keep_one_of(np.cumsum(scenarios.counts[ranked]) / share)
    return np.sort(ranked[: np.count_nonzero(~is_enough) + 1])


def _compare(
    excess: Excess,
    region: Knapsack,
    rows: Floats,
    pending: Indices,
    rival_rows: Indices,
    multipliers: tuple[float, ...],
    effort: Effort,
) -> None:
    owners = excess.scenarios.owners[rival_rows]
    theirs, firsts = rows[:, rival_rows], order.run_starts(owners)
    step = max(_ENTRIES_AT_ONCE // theirs.size, 1)
    for some in np.split(pending, range(step, len(pending), step)):
        if effort.is_over:
            return
        effort.spend(region.seconds_for(theirs) * len(some) * len(multipliers))
        most = np.full((len(some), theirs.shape[1]), np.inf)
        for m in multipliers:
            of_level = 0.0 if m == 1 else (m - 1) * (excess.highest if m > 1 else excess.lowest)
            differences = rows[:, some, None] - m * theirs[:, None, :]
            np.minimum(most, region.largest(differences) + of_level, out=most)
        most = np.minimum.reduceat(most, firsts, axis=1)
        rounding = region.rounding(rows[:, some]) + 2 * region.rounding(theirs).max()
        excess.limit(some, _surely_reached(excess, most, owners[firsts]) + rounding)


def _surely_reached(excess: Excess, most: Floats, rivals: Indices) -> Floats:
    """For each row, the least of its bounds that covers rivals too heavy to drop together."""
    ranking = np.argsort(most, axis=1)
    totals = np.cumsum(excess.scenarios.counts[rivals][ranking], axis=1)
    is_enough = excess.scenarios.must_keep_one_of(totals)
    ranked = np.take_along_axis(most, ranking, axis=1)
    return np.asarray(np.where(is_enough, ranked, np.inf).min(axis=1))
