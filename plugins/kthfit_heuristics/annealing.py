"""Simulated annealing on the set of dropped scenarios, with a linear program for each set.

To *peel* is to drop the scenarios with the largest duals, a few at a time, and to put back the
dropped scenarios that then hold, until no more may be dropped. Each move disturbs the set and peels
it again. A group's *room* is the weight of its scenarios that may be dropped.
"""

import math
from collections import deque
from contextlib import suppress
from statistics import median
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.numerics.lazy_lp import TOLERANCE, LazyProgram
from kthfit.polishing.deferral import Groups
from kthfit.runtime.deadline import OutOfTime
from kthfit.runtime.effort import Effort
from kthfit_heuristics.diving import dive

#: The share of the remaining room that one step of peeling fills with dropped scenarios.
_PEELED = 0.15
#: A ranking is blurred by random factors, whose logarithms have this standard deviation.
_NOISE = 0.5
#: The first temperature, as a share of the median rise in cost among recent worse moves.
_TEMPERATURE = 0.7
#: The share of the moves that shift the point at random. The others release binding scenarios.
_SHARE_OF_SHIFTS = 0.2


class Selected(NamedTuple):
    """A set of dropped scenarios, with its optimum and each scenario's excess and dual there."""

    dropped: Mask
    values: Floats
    cost: float
    excess: Floats
    duals: Floats


class Annealing:
    """The annealing moves on one program. `own` marks the columns of the problem's variables."""

    def __init__(
        self,
        lazy: LazyProgram,
        groups: Groups,
        own: Mask,
        random: np.random.Generator,
        effort: Effort,
    ) -> None:
        self._lazy, self._groups, self._own = lazy, groups, own
        self._random, self._effort = random, effort
        program = lazy.program
        self._integers = np.flatnonzero(own & program.integer & (program.lower < program.upper))
        #: The share of the moves that free some integers. Without scenarios or continuous
        #: variables, no other move could change anything.
        self._share_of_dives = 0.5 if groups.size and np.any(own & ~program.integer) else 1.0

    def at(self, values: Floats, excess: Floats) -> Selected | None:
        """A peeled set of scenarios with a point's integers, begun from its highest `excess`."""
        self._free(np.empty(0, np.intp), values)
        return self._peeled(self._groups.highest(excess))

    def afresh(self, samples: int) -> Selected | None:
        """The best set found by peeling from all the scenarios, and from some random `samples`."""
        self._free(self._integers, self._lazy.program.lower)
        found = [self._made_whole(self._peeled(np.zeros(self._groups.size, dtype=bool)))]
        with suppress(OutOfTime):
            found.extend(self._from_sample() for _ in range(samples) if not self._effort.is_over)
        return min(filter(None, found), key=lambda each: each.cost, default=None)

    def annealed(self, start: Selected, moves: int) -> Selected:
        """The best set on a walk of so many moves, which accepts a worse set ever less often."""
        best = current = start
        losses: deque[float] = deque(maxlen=50)
        with suppress(OutOfTime):
            for left in range(moves, 0, -1):
                if self._effort.is_over:
                    break
                if (moved := self._moved(current)) is None:
                    continue
                if _is_below(current.cost, moved.cost):
                    losses.append(moved.cost - current.cost)
                    temperature = _TEMPERATURE * median(losses) * left / moves
                    if losses[-1] > self._random.exponential(temperature):
                        continue
                current = moved
                best = min(best, current, key=lambda each: each.cost)
        return best

    def _from_sample(self) -> Selected | None:
        """A set peeled from the optimum of a few random scenarios, which may hold no outlier."""
        size, columns = self._groups.size, int(np.count_nonzero(self._own))
        count = self._log_uniform(min(columns + 1, size), size)
        self._free(self._integers, self._lazy.program.lower)
        sampled = self._solved(self._random.permutation(size) >= count)
        return sampled and self._made_whole(self._peeled(self._groups.highest(sampled.excess)))

    def _moved(self, current: Selected) -> Selected | None:
        """A random neighbour of the current set, or None if the move finds no optimum."""
        freed = self._integers[:0]
        if len(self._integers) and self._random.random() < self._share_of_dives:
            count = self._log_uniform(min(2, len(self._integers)), len(self._integers))
            freed = self._random.choice(self._integers, count, replace=False)
        self._free(freed, current.values)
        is_shift = self._groups.size and self._random.random() < _SHARE_OF_SHIFTS
        excess = self._shifted(current) if is_shift else self._released(current)
        moved = None if excess is None else self._peeled(self._groups.highest(excess, 0.0))
        return self._made_whole(moved) if len(freed) else moved

    def _released(self, current: Selected) -> Floats | None:
        """Each scenario's excess, blurred, after dropping binding scenarios beyond the room."""
        binding = self._binding(current)
        dropped = current.dropped.copy()
        dropped[binding[: self._random.integers(1, max(len(binding) * 3 // 5, 3))]] = True
        released = self._solved(dropped)
        return released and self._blurred(released.excess - TOLERANCE)

    def _shifted(self, current: Selected) -> Floats:
        """Each scenario's excess after a random step that takes some scenarios past the level."""
        direction = self._random.normal(size=len(self._own)) * self._own
        rows = self._lazy.program.inequalities
        values = rows.matrix @ current.values - rows.limit
        changes = rows.matrix @ direction
        passed = self._log_uniform(1, self._groups.size)
        nearest = np.argpartition(np.abs(current.excess), passed - 1)[:passed]
        usual = np.abs(self._groups.worst(changes)[nearest]).mean() or 1.0
        return self._groups.worst(values + changes * (abs(current.excess[nearest[-1]]) / usual))

    def _peeled(self, dropped: Mask) -> Selected | None:
        """The set that peeling reaches from these dropped scenarios, or None with no optimum."""
        current, cost = self._solved(dropped), math.inf
        with suppress(OutOfTime):
            while current and not self._effort.deadline.passed:
                # Scenarios are put back only after a gain, since tied optima could cycle.
                if _is_below(current.cost, cost):
                    current = current._replace(
                        dropped=current.dropped & (current.excess > -TOLERANCE)
                    )
                dropped, cost = current.dropped.copy(), current.cost
                dropped[more := self._next_to_drop(current)] = True
                if not len(more) or (peeled := self._solved(dropped)) is None:
                    break
                current = peeled
        return current

    def _next_to_drop(self, current: Selected) -> Indices:
        """The scenarios for the next step of peeling, the binding ones first.

        If much room is left, the nearest slack scenarios are dropped too, to keep the steps few.
        """
        groups = self._groups
        room, ranked = groups.room_left(current.dropped), self._binding(current)
        ranked = ranked[groups.weights[ranked] <= room[groups.group[ranked]]]
        if len(ranked) and _PEELED * room.sum() > groups.weights[ranked].sum():
            is_slack = ~current.dropped & (current.duals <= 0)
            slack = np.flatnonzero(is_slack & np.isin(groups.group, groups.group[ranked]))
            ranked = np.concatenate(
                [ranked, slack[np.argsort(-current.excess[slack], kind="stable")]]
            )
        return groups.leading(ranked, room, _PEELED) if len(ranked) else ranked

    def _binding(self, current: Selected) -> Indices:
        """The kept scenarios with a positive dual, roughly in falling order of dual per weight."""
        binding = np.flatnonzero((current.duals > 0) & ~current.dropped)
        prices = self._blurred(current.duals[binding] / self._groups.weights[binding])
        return binding[np.argsort(-prices)]

    def _solved(self, dropped: Mask) -> Selected | None:
        groups = self._groups
        if (optimum := self._lazy.solve(dropped[groups.owners])) is None:
            return None
        excess, duals = groups.worst(optimum.excess), groups.summed(optimum.duals)
        return Selected(dropped, optimum.values, optimum.cost, excess, duals)

    def _free(self, freed: Indices, values: Floats) -> None:
        """Fix the integers at these `values`, except the `freed` and switches equated with them."""
        program = self._lazy.program
        if not program.integer.any():
            return
        is_free = ~program.integer
        is_free[freed] = True
        ties = abs(program.equalities.matrix)
        is_free |= ~self._own & (ties.T @ (ties @ (is_free & program.integer)) > 0)
        whole = np.round(values)
        self._lazy.set_bounds(
            np.where(is_free, program.lower, whole), np.where(is_free, program.upper, whole)
        )

    def _made_whole(self, relaxed: Selected | None) -> Selected | None:
        """The set peeled again after a dive has fixed the free integers, or None if none could."""
        if relaxed is None or not len(self._integers):
            return relaxed
        left_out = relaxed.dropped[self._groups.owners]
        is_whole = dive(self._lazy, left_out, self._random, self._effort.deadline)
        return self._peeled(relaxed.dropped) if is_whole else None

    def _blurred(self, numbers: Floats) -> Floats:
        return numbers * np.exp(_NOISE * self._random.standard_normal(len(numbers)))

    def _log_uniform(self, least: int, most: int) -> int:
        """A random whole number from `least` to `most`, each order of magnitude being as likely."""
        return min(int(least * ((most + 1) / least) ** self._random.random()), most) if most else 0


def _is_below(cost: float, other: float) -> bool:
    return cost < other - 1e-10 * abs(cost)
