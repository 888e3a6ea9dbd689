"""Smaller M values: bounds on how far each scenario's rows can lie above their level.

The bounds hold at every feasible point whose objective is within the problem's ceiling. They are
stored in the problem's implied bounds, where every formulation and rewrite finds them.
"""

import math
from dataclasses import replace

from kthfit.model import OrderedSum, Point, Problem
from kthfit.presolve.base import Restatement, Step, Tuning
from kthfit.presolve.strengthening.excess import Excess, excesses_in, with_bounds_on
from kthfit.presolve.strengthening.nested import with_implied_chances
from kthfit.presolve.strengthening.pairwise import bound_by_pairs, bound_by_parallel_rows
from kthfit.presolve.strengthening.relaxation import Relaxation
from kthfit.runtime.effort import Effort

__all__ = ["Strengthening", "strengthened"]

_STEP = "Each M is cut down by comparing the scenarios with each other."
#: With no more binaries than this, a solver is done before the linear programs would be.
FEW_BINARIES = 60
#: The most passes of linear programs, each on a new and tighter relaxation.
_MOST_PASSES = 12
#: The counted work that strengthening is allowed on the smallest problem.
_LEAST_SECONDS = 0.1
#: The further counted work that is allowed for each scenario that needs a binary.
_SECONDS_PER_SCENARIO = 0.03
#: The most counted work that is allowed on any problem.
_MOST_SECONDS = 120.0
#: The most counted work that is allowed, as a share of the time limit.
_SHARE_OF_LIMIT = 0.25


class Strengthening(Step):
    """Cuts each M down to what a point can need if it is no worse than the best known point."""

    name, priority, is_for_mip, needs_best = "strengthening", 10, True, True

    def applies(self, problem: Problem, tuning: Tuning) -> bool:
        return tuning.strengthens

    def restate(self, problem: Problem, best: Point | None, tuning: Tuning) -> Restatement:
        if best is None or problem.ceiling < math.inf:
            return strengthened(problem, tuning)
        # The room allows for the tolerance to which the best point is feasible.
        value = problem.value(best)
        room = 1e-4 * (abs(value) + float(problem.objective.unit()[0]))
        return strengthened(problem, tuning, value + room)


def strengthened(problem: Problem, tuning: Tuning, ceiling: float | None = None) -> Restatement:
    """The problem with tighter known bounds, and with the `ceiling` if that can bound a rank."""
    if not tuning.strengthens:
        return Restatement(problem)
    capped = with_implied_chances(problem if ceiling is None else replace(problem, ceiling=ceiling))
    if not (excesses := excesses_in(capped)):
        has_ranks = any(isinstance(term, OrderedSum) for term in problem.all_terms())
        return Restatement(capped if has_ranks else problem)
    seconds = _LEAST_SECONDS + _SECONDS_PER_SCENARIO * _binaries(excesses)
    seconds = min(seconds, _SHARE_OF_LIMIT * tuning.seconds, _MOST_SECONDS)
    _tighten(excesses, capped, Effort(seconds, tuning.deadline.share(0.5)))
    tight = with_bounds_on(excesses, capped)
    floor = min(float(tight.objective.interval(tight.implied).lower[0]), tight.ceiling)
    return Restatement(tight, steps=(_STEP,), floor=floor)


def _tighten(excesses: list[Excess], problem: Problem, effort: Effort) -> None:
    """Bound the excesses by pairs and by the relaxation in turn, as each gains from the other."""
    for excess in excesses:
        bound_by_parallel_rows(excess)
    pending = [excess for excess in excesses if not excess.is_tight]
    bound_by_pairs(pending, problem, effort)
    for count in range(_MOST_PASSES):
        if effort.is_over or _binaries(pending) <= FEW_BINARIES:
            return
        relaxation = Relaxation.of(with_bounds_on(excesses, problem), excesses, effort)
        if relaxation is None:
            return
        before = {excess: excess.most.copy() for excess in pending}
        raised = [excess for excess in pending if relaxation.raises_level(excess)]
        bound_by_pairs(raised, problem, effort)
        if count:  # the rows wait for a relaxation that includes the levels' new bounds
            for excess in pending:
                relaxation.bound_rows(excess)
            pending = [excess for excess in pending if excess.has_gained_on(before[excess])]


def _binaries(excesses: list[Excess]) -> int:
    return sum(excess.binaries for excess in excesses)
