"""The extended mixing formulation of Luedtke, Ahmed and Nemhauser (Math. Programming 122, 2010).

Sort the rows a x + c <= 0 that share a left side, so that c[1] >= c[2] >= ... The first q of their
scenarios cannot all be dropped, so row q always holds. Each step down to it is paid for in turn:

    a x + c[1] <= sum((c[t] - c[t + 1]) u[t]),    1 >= u[1] >= ... >= u[q - 1] >= 0,    u <= 1 - d.

Exact with no bounds. One row for each left side, and a variable and two rows for each step.
A row whose left side too few scenarios share gets a big-M.
"""

import numpy as np
from scipy import sparse

from kthfit.formulations.bigm import BigM
from kthfit.lowering import Lowering, trimming
from kthfit.model import Expression, KthSmallest, Problem
from kthfit.model.completions import all_so_far
from kthfit.structure import ParallelRows, Scenarios, quantiles_in


class Mixing(BigM):
    """Sorted constants in place of an M, where scenarios share their left sides."""

    name = "mixing"

    def suits(self, problem: Problem) -> bool:
        return any(each.parallel_rows.is_grouped.any() for each in quantiles_in(problem))

    def chance_constraint(self, lowering: Lowering, scenarios: Scenarios) -> None:
        parallel = ParallelRows.of(scenarios.rows, scenarios)
        if parallel.is_grouped.any():
            _mix(lowering, scenarios.rows, scenarios, parallel)
        else:
            super().chance_constraint(lowering, scenarios)

    def kth_smallest(self, lowering: Lowering, atom: KthSmallest) -> Expression:
        scenarios = Scenarios(atom.values, atom.k, atom.weights)
        if not (scenarios.has_rows and scenarios.power == 1 and scenarios.trims):
            return super().kth_smallest(lowering, atom)
        parallel = ParallelRows.of(scenarios.rows - Expression.of(atom), scenarios)
        if not parallel.is_grouped.any():
            return super().kth_smallest(lowering, atom)
        level = Expression.of(lowering.auxiliary("level", Expression.of(atom)))
        _mix(lowering, scenarios.rows - level, scenarios, parallel)
        return level


def _mix(
    lowering: Lowering, rows: Expression, scenarios: Scenarios, parallel: ParallelRows
) -> None:
    ranking, owners = parallel.ranking, scenarios.owners
    ranked = rows[ranking] / parallel.scales[ranking]
    is_floor = parallel.floors[ranking] == ranking
    steps, others = np.flatnonzero(~is_floor), np.flatnonzero(~parallel.is_grouped)
    lowering.add(ranked[is_floor] <= 0)

    may_drop = np.isin(np.arange(scenarios.values.size), owners[np.append(ranking[steps], others)])
    kept = trimming.choose_among(lowering, scenarios, may_drop)
    if kept is None:
        return
    if len(others):
        rest, off = rows[others], 1 - kept[owners[others]]
        lowering.add_as_needed(rest <= lowering.big_m(rest) * off, urgency=rest)
    if len(steps):
        groups = np.unique(np.cumsum(is_floor)[steps], return_inverse=True)[1]
        dropped = 1 - kept[owners[ranking[steps]]]
        taken = Expression.of(lowering.auxiliary("step", all_so_far(dropped, groups)))
        is_first = np.diff(groups, prepend=-1) > 0
        later = np.flatnonzero(~is_first)
        heights = -np.diff(ranked.constant)[steps]
        relief = sparse.csr_array((heights, (groups, np.arange(len(steps))))) @ taken
        lowering.add(ranked[steps[is_first]] <= relief)
        lowering.add(taken <= dropped)
        if len(later):
            lowering.add(taken[later] <= taken[later - 1])
