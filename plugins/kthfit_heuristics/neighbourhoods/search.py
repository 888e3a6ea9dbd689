"""From point to point by small MIPs, whose size adapts to the work that they take.

The scenarios that are dropped at a point flatter that point, so a small MIP tends to return it.
Most moves therefore force one integer to change. The answer is polished, which chooses the
scenarios afresh, and may be taken even if it is a little worse.
"""

import math
from collections import deque
from dataclasses import replace
from statistics import median

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.backend import Program
from kthfit.heuristic import Turn
from kthfit.model import Point, Problem
from kthfit.numerics.warm_lp import WarmProgram
from kthfit.polishing import obvious_point
from kthfit.polishing.alternation import alternation_for
from kthfit.presolve.tightening import well_scaled
from kthfit.runtime import costs
from kthfit_heuristics.neighbourhoods.related import Relations
from kthfit_heuristics.neighbourhoods.small_mip import with_free_scenarios, with_soft_scenarios

#: The kinds of neighbourhood: the scenarios stay as they are, some are free, or all are soft.
_FIXED, _FREE, _SOFT = range(3)
#: The scenarios and other choices that the second kind frees, for each integer.
_FREE_PER_INTEGER = 0.3
#: The integers in the first neighbourhood of each kind, and the fewest in any.
_FIRST_SIZE, _LEAST_SIZE = 20.0, 4.0
#: The factor by which a neighbourhood grows after an easy MIP, and shrinks after a hard one.
_GROWTH = 1.25
#: The most nodes for one MIP.
_MOST_NODES = 100
#: A MIP that takes more counted seconds than this is hard.
_HARD = 0.08
#: A MIP with more entries than this in its free columns is not begun, since its root may take long.
_MOST_ENTRIES = 100_000
#: The counted seconds of one turn.
_TURN = 0.15
#: For each kind, the share of the moves that force an integer to change.
_SHARE_FORCED = {_FIXED: 0.85, _FREE: 0.3, _SOFT: 0.7}
#: The temperature, as a share of the median rise in the objective among recent worse moves.
_TEMPERATURE = 0.3


class NeighbourhoodSearch:
    """One solve's search, on a well scaled copy of the problem.

    Attributes:
        is_of_use: False for a model that has nothing to free but scenarios, or that is too large.
    """

    def __init__(self, problem: Problem) -> None:
        self._scaled = well_scaled(problem)
        self._alternation = alternation_for(self._scaled.problem)
        self._deferred = deferred = self._alternation.deferred
        self.is_of_use = bool(deferred.integers.any() or deferred.choices.any())
        if not self.is_of_use:
            return
        values = deferred.assembly.write(obvious_point(self._scaled.problem))
        program = deferred.convex_at(values, np.zeros(len(values), dtype=bool))
        self._integers = np.flatnonzero(
            deferred.own & program.integer & (program.lower < program.upper)
        )
        self._relations = Relations(program)
        #: The size of each kind of neighbourhood that suits the model.
        self._sizes = dict.fromkeys([_FIXED, _FREE, _SOFT], _FIRST_SIZE)
        if not (len(self._integers) and deferred.groups.size):
            del self._sizes[_SOFT]
        if not len(self._integers):
            del self._sizes[_FIXED]
        self._has_begun_from_nothing = False
        #: The point that the moves begin from, its objective, and the least that has been seen.
        self._point: Point | None = None
        self._objective = self._least = math.inf
        self._losses: deque[float] = deque(maxlen=30)

    def take(self, turn: Turn) -> None:
        """Make one turn's moves. The first turn makes none, so that a solver may try first."""
        if turn.number and not (turn.best or self._has_begun_from_nothing):
            self._has_begun_from_nothing = True
            turn.offer(self._from_nothing(turn), is_fresh=True)
        if not turn.number or (best := turn.best) is None:
            turn.spend(_TURN)
            return
        if turn.objective < self._least:
            self._point = self._scaled.express(best)
            self._objective = self._least = turn.objective
        while self.is_of_use and turn.effort.spent < _TURN and not turn.is_over:
            if found := self._moved(turn):
                self._consider(found, turn)

    def _from_nothing(self, turn: Turn) -> Point | None:
        """A first point, from the MIP in which every integer and choice is free."""
        deferred = self._deferred
        values = deferred.assembly.write(obvious_point(self._scaled.problem))
        dropped = deferred.groups.highest(excess := deferred.excess_at(values))
        free = _near_the_threshold(excess, dropped, round(_FIRST_SIZE))
        program = deferred.convex_at(values, np.zeros(len(values), dtype=bool))
        program = with_free_scenarios(program, deferred.groups, values, dropped, free)
        answer, _ = self._solved(replace(program, start=None), turn)
        found = None if answer is None else self._polished(answer, turn)
        return found and self._scaled.restore(found)

    def _polished(self, answer: Floats, turn: Turn) -> Point | None:
        point = self._deferred.read(answer[: len(self._deferred.own)])
        return self._alternation.from_point(point, turn.effort)

    def _consider(self, found: Point, turn: Turn) -> None:
        point = self._scaled.restore(found)
        objective = turn.problem.value(point)
        if objective < turn.objective:
            objective = turn.offer(point)
        loss = objective - self._objective
        if 1e-9 * abs(objective) < loss < math.inf:
            self._losses.append(loss)
        temperature = _TEMPERATURE * median(self._losses or [0.0])
        # The allowance is measured from the best point, so that the moves cannot drift far.
        if loss <= 0 or objective - self._least < turn.random.exponential(temperature):
            self._point, self._objective = found, objective
            self._least = min(self._least, objective)

    def _moved(self, turn: Turn) -> Point | None:
        """The polished answer of one small MIP, if that differs from the present point."""
        assert self._point is not None
        deferred, random = self._deferred, turn.random
        values, kind = deferred.assembly.write(self._point), int(random.choice([*self._sizes]))
        size = self._sizes[kind]
        freed = self._related(values, round(size), random)
        others = round(size * (_FREE_PER_INTEGER if len(freed) else 1)) * (kind == _FREE)
        is_fixed = deferred.choices & ~self._wavering(values, freed, others, random)
        is_fixed[np.setdiff1d(self._integers, freed)] = True

        program = deferred.convex_at(values, is_fixed)
        if kind == _SOFT:
            program = with_soft_scenarios(program, deferred.groups, values)
        else:
            dropped = deferred.groups.highest(excess := deferred.excess_at(values))
            free = _near_the_threshold(excess, dropped, others)
            program = with_free_scenarios(program, deferred.groups, values, dropped, free)
        if len(freed) and random.random() < _SHARE_FORCED[kind]:
            program = _with_a_change(program, int(freed[0]), values, random)
        answer, is_easy = self._solved(program, turn)
        choices = (deferred.groups.size + np.count_nonzero(deferred.choices)) * (kind == _FREE)
        most = max(len(self._integers), choices / _FREE_PER_INTEGER, _LEAST_SIZE)
        self._sizes[kind] = (
            min(size * _GROWTH, most) if is_easy else max(size / _GROWTH, _LEAST_SIZE)
        )
        if answer is None or (program.start is not None and np.allclose(answer, program.start)):
            return None
        return self._polished(answer, turn)

    def _solved(self, program: Program, turn: Turn) -> tuple[Floats | None, bool]:
        """The best point found, and whether the program was easy."""
        is_free = program.lower < program.upper
        blocks = program.inequalities, program.equalities
        entries = sum(int(np.count_nonzero(is_free[rows.matrix.indices])) for rows in blocks)
        if entries > _MOST_ENTRIES:
            self.is_of_use = max(self._sizes.values()) > _LEAST_SIZE
            turn.spend(costs.small_mip(0, 0))
            return None, False
        warm = WarmProgram(program)
        with turn.effort.deadline.enforced():
            branched = warm.branch(
                program.integer, program.start, _MOST_NODES, takes_any=self._point is None
            )
        turn.spend(seconds := costs.small_mip(entries, warm.pivots))
        return branched.values, branched.is_finished and seconds < _HARD

    def _related(self, values: Floats, count: int, random: np.random.Generator) -> Indices:
        """So many integers near a few random seeds, of which most are not 0. A seed is first."""
        if not len(self._integers):
            return self._integers
        in_use = self._integers[values[self._integers] != 0]
        pool = in_use if len(in_use) else self._integers
        seeds = random.permutation(pool)[: int(max(count / 4, 1) ** random.random() ** 2)]
        if random.random() < 0.25:
            seeds[0] = random.choice(self._integers)
        shuffled = random.permutation(self._integers)
        distances = self._relations.distances(seeds, random)
        distances[seeds[0]] = -1
        return shuffled[np.argsort(distances[shuffled], kind="stable")[:count]]

    def _wavering(
        self, values: Floats, freed: Indices, count: int, random: np.random.Generator
    ) -> Mask:
        """About so many of the statistics' own binaries: those that small shakes change first."""
        deferred = self._deferred
        is_moved, has_changed = deferred.own & ~deferred.integers, np.zeros(len(values), dtype=bool)
        is_moved[freed] = True
        for reach in np.geomspace(1e-3, 3, 8) if deferred.choices.any() else ():
            if (missing := count - np.count_nonzero(has_changed)) <= 0:
                break
            shaken = values + reach * is_moved * random.normal(size=len(values))
            differs = deferred.assembly.write(deferred.read(shaken)) != values
            new = np.flatnonzero(deferred.choices & differs & ~has_changed)
            has_changed[random.permutation(new)[:missing]] = True
        return has_changed


def _near_the_threshold(excess: Floats, dropped: Mask, count: int) -> Indices:
    """About so many scenarios: the least broken of the `dropped`, and the tightest of the rest."""
    ranking = np.argsort(-excess, kind="stable")
    broken = ranking[dropped[ranking]][::-1][: count // 2]
    return np.concatenate([broken, ranking[~dropped[ranking]][: count - len(broken)]])


def _with_a_change(
    program: Program, column: int, values: Floats, random: np.random.Generator
) -> Program:
    """The program with one integer held above or below its present value."""
    lower, upper, value = program.lower.copy(), program.upper.copy(), values[column]
    if value - 1 < lower[column] or (value + 1 <= upper[column] and random.random() < 0.5):
        lower[column] = value + 1
    else:
        upper[column] = value - 1
    return replace(program, lower=lower, upper=upper, start=None)
