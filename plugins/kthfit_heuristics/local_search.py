"""The local search on one problem: a first point, and then attempts at a better one."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Mask
from kthfit.model import Point, Problem
from kthfit.numerics.lazy_lp import LazyProgram
from kthfit.polishing.alternation import SquaresAlternation, alternation_for
from kthfit.runtime import costs
from kthfit.runtime.deadline import OutOfTime
from kthfit.runtime.effort import Effort
from kthfit_heuristics.annealing import Annealing

#: The first cost of breaking the kept scenarios, as a multiple of the objective's largest cost.
_FIRST_PRICE = 1e4
#: The price of breaking the kept scenarios rises after each walk that finds no point, up to this.
_LAST_PRICE = 1e8
#: A shake, with its descent, counts as this many of a walk's moves.
_MOVES_PER_SHAKE = 3
#: A fresh walk tries one random sample of scenarios as a start for each this many moves.
_MOVES_PER_SAMPLE = 10


@dataclass(frozen=True)
class Attempt:
    """One walk of the local search."""

    #: Whether to begin away from the best point so far.
    is_fresh: bool
    moves: int
    random: np.random.Generator
    effort: Effort


class LocalSearch:
    """Walks from point to point by exchanges and by shakes.

    An *exchange* changes the dropped scenarios or the integers, by annealing on a linear program. A
    *shake* changes any other discrete choices, by a random step and then concentration steps.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._alternation = problem, alternation_for(problem)
        self._deferred = deferred = self._alternation.deferred
        is_squares = isinstance(self._alternation, SquaresAlternation)
        self._may_drop = bool(np.any(deferred.groups.room > 0))
        self._exchanges = not is_squares and (self._may_drop or bool(deferred.integers.any()))
        self._shakes = self._alternation.has_hidden_choices
        self._price = _FIRST_PRICE
        #: The usual size of a shake. It grows while shakes lead back to the same local optimum.
        self._reach = 0.1

    def first_point(self, guess: Point, attempt: Attempt) -> Point | None:
        """A feasible point, found quickly, or None. The guess makes the choices left to shakes."""
        found = self._exchanged(guess, attempt, moves=0) if self._exchanges else None
        return found or self._alternation.from_point(guess, attempt.effort)

    def attempted(self, around: Point, attempt: Attempt) -> Point | None:
        """The best feasible point on one walk, or None. A fresh walk begins away from `around`."""
        if self._shakes:
            return self._shaken(around, attempt)
        found = self._exchanged(around, attempt, attempt.moves)
        if found is None:
            self._price = min(30 * self._price, _LAST_PRICE)
        return found

    def _exchanged(self, point: Point, attempt: Attempt, moves: int) -> Point | None:
        """The feasible point that annealing reaches in so many moves, or None."""
        deferred, effort = self._deferred, attempt.effort
        values = deferred.assembly.write(point)
        lazy = LazyProgram(deferred.elastic_at(values, self._price), values, effort)
        effort.spend(costs.walk_setup(lazy.program.inequalities.matrix.nnz))
        annealing = Annealing(lazy, deferred.groups, deferred.own, attempt.random, effort)
        start = annealing.afresh(moves // _MOVES_PER_SAMPLE) if attempt.is_fresh else None
        start = start or annealing.at(values, deferred.excess_at(values))
        if start is None:
            return None
        best = annealing.annealed(start, moves)
        found = self._alternation.point_at(best.values)
        if self._shakes or not deferred.is_linear:
            with suppress(OutOfTime):
                return self._alternation.from_point(deferred.read(best.values), effort) or found
        return found

    def _shaken(self, around: Point, attempt: Attempt) -> Point | None:
        """Iterated local search: descend from random steps away from the best point so far."""
        random, best, least = attempt.random, None, math.inf
        with suppress(OutOfTime):
            for count in range(max(attempt.moves // _MOVES_PER_SHAKE, 1)):
                is_far = attempt.is_fresh and (best is None or count % 4 == 0)
                size = self._reach * (10 ** random.uniform(1, 3) if is_far else random.lognormal())
                found = self._descended(best or around, size, attempt)
                value = self._problem.value(found) if found else math.inf
                if best and not is_far:
                    self._reach *= 1.3 if math.isclose(value, least, rel_tol=1e-7) else 1 / 1.1
                    self._reach = min(max(self._reach, 1e-4), 1e3)
                if value < least:
                    best, least = found, value
                if attempt.effort.is_over:
                    break
        return best

    def _descended(self, point: Point, size: float, attempt: Attempt) -> Point | None:
        """The local optimum after one shake of this size, or None if that is infeasible."""
        deferred, random = self._deferred, attempt.random
        values = deferred.assembly.write(point)
        if self._may_drop and not self._exchanges and random.random() < 0.5:
            dropped = deferred.groups.highest(deferred.excess_at(values))
            return self._alternation.from_point(
                point, attempt.effort, self._swapped(dropped, random)
            )
        values += size * random.normal(size=len(values))
        if self._exchanges:
            return self._exchanged(deferred.read(values), attempt, _MOVES_PER_SHAKE)
        return self._alternation.from_point(deferred.read(values), attempt.effort)

    def _swapped(self, dropped: Mask, random: np.random.Generator) -> Mask:
        """The mask of dropped scenarios, with one random scenario dropped in place of another."""
        scores = dropped + random.random(len(dropped))
        scores[random.integers(len(dropped))] = 2
        return self._deferred.groups.highest(scores)
