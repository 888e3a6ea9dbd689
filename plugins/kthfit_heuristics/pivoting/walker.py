"""One walk's place, which the kernel moves in short stretches."""

import math

import numpy as np

from kthfit.arrays import Floats
from kthfit.polishing.deferral import Deferred
from kthfit.runtime import costs
from kthfit.runtime.effort import Effort
from kthfit_heuristics.pivoting.kernels.annealing import anneal
from kthfit_heuristics.pivoting.kernels.arrays import (
    ENTRIES,
    MOST_ENTRIES,
    PIVOTS,
    TableauVertex,
    Walk,
)
from kthfit_heuristics.pivoting.tableau import Tableau

#: The cost of breaking the kept scenarios, as a multiple of the objective's largest cost.
_PRICE = 1e4
#: The counted seconds by which a stretch may overrun, since the kernel cannot be interrupted.
_OVERRUN = 0.5
#: The share of the work that goes on steps of the integers, where scenarios may be dropped too.
_SHARE_OF_STEPS = 0.65


class Walker:
    """A point and its dropped scenarios. Any other discrete choices stay as they are at `values`.

    Costs are in units of the objective's largest cost, and leave out its constant.
    """

    def __init__(self, deferred: Deferred, values: Floats) -> None:
        self._deferred, groups = deferred, deferred.groups
        scale = float(np.abs(deferred.convex_at(values).cost[:-1]).max(initial=0)) or 1.0
        program = deferred.elastic_at(values, _PRICE)
        self._tableau = Tableau(program, groups, deferred.own, values, scale)
        self.layout = layout = self._tableau.layout
        self._current, self._trial = (
            TableauVertex.empty(layout, len(groups.room)) for _ in range(2)
        )
        self._walk = Walk.empty(layout)
        has_integers, may_drop = layout.columns > layout.continuous, np.any(groups.room > 0)
        self._share_of_steps = has_integers * (_SHARE_OF_STEPS if may_drop else 1.0)
        self.move_to(values)

    def move_to(self, values: Floats) -> None:
        """Go to a point, given as the program's columns, and forget the best one."""
        self._columns = self._tableau.kernel_columns(values)
        self._dropped = self._deferred.groups.highest(self._deferred.excess_at(values))
        self.forget_the_best()

    def forget_the_best(self) -> None:
        self._walk.best[-1] = math.inf

    @property
    def least_cost(self) -> float:
        return float(self._walk.best[-1])

    @property
    def best(self) -> Floats:
        """The program's columns at the least cost."""
        return self._tableau.program_columns(self._walk.best[:-1])

    def advance(
        self,
        temperatures: Floats,
        margin: float,
        seconds: float,
        random: np.random.Generator,
        effort: Effort,
    ) -> Floats | None:
        """Anneal for these counted `seconds`. Returns the tallies, or None if the start fails.

        Each stretch begins with a new basis, which clears the rounding that pivots have gathered.
        """
        walk, current, per_entry = self._walk, self._current, costs.dense_pivots(0, 1) or 1.0
        self._tableau.place(current, self._columns, self._dropped)
        random.random(out=walk.numbers)
        walk.tallies[:], walk.counts[:] = 0, 0
        walk.counts[MOST_ENTRIES] = (seconds + _OVERRUN) / per_entry
        plan = temperatures, float(self._share_of_steps), margin, int(seconds / per_entry)
        is_solved = anneal(self.layout, current, self._trial, walk, *plan)
        effort.spend(costs.dense_pivots(int(walk.counts[PIVOTS]), int(walk.counts[ENTRIES])))
        if not is_solved:
            return None
        self._columns = current.activities[: self.layout.columns].copy()
        self._dropped = current.dropped.copy()
        return walk.tallies
