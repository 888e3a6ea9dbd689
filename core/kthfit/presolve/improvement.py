"""Spend an allowance of work on attempts at a better point, each a little longer than the last.

The attempts do not depend on the allowance, so a larger one only adds to them.
"""

import math
from contextlib import suppress

import numpy as np

from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_feasible
from kthfit.model.mending import mended
from kthfit.presolve.base import Attempt, Presolver
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.runtime.effort import Effort
from kthfit.runtime.watch import note_progress
from kthfit.structure import needs_no_big_m

_FIRST_MOVES, _GROWTH, _MOST_MOVES = 12, 1.25, 2000
#: Objectives this close, relatively, are of the same optimum.
_SAME = 1e-7
#: The least that an attempt counts for, so that any allowance comes to an end.
_SECONDS_PER_ATTEMPT = 2e-3
#: With no more binaries than this, a solver needs no better start than the first.
_FEW_CHOICES = 60
#: The work on a warm start for each binary, and the most for a regression and for any other model.
_SECONDS_PER_CHOICE, _MOST_FOR_A_FIT, _MOST_FOR_A_MODEL = 4e-3, 1.0, 10.0


class Improvement:
    """The best feasible point so far, and a search for a better one that can be taken up again."""

    def __init__(self, problem: Problem, presolver: Presolver, seed: int) -> None:
        self._problem, self._presolver = problem, presolver
        self._random, self._attempts = np.random.default_rng([seed, 1]), 0
        self.best: Point | None = None
        self._least, self._repeats = math.inf, 0
        #: False if the last run ended while more attempts still looked worthwhile.
        self.is_settled = True

    @property
    def is_confirmed(self) -> bool:
        """Whether a fresh attempt has come to the best objective a second time."""
        return self._repeats > 0

    def offer(self, point: Point | None) -> None:
        """Go on from this feasible point, if it is the best."""
        if point is not None and (value := self._problem.value(point)) < self._least:
            self.best, self._least, self._repeats = point, value, 0
            note_progress(value)

    def warm_up(self, deadline: Deadline, most_seconds: float = math.inf) -> None:
        """The short run that goes before a solver, in proportion to the solver's own task."""
        with suppress(OutOfTime):
            if deadline.passed or (choices := self._presolver.choices) <= _FEW_CHOICES:
                return
            if self.best and needs_no_big_m(self._problem):
                return
            most = _MOST_FOR_A_FIT if self._presolver.has_heuristic else _MOST_FOR_A_MODEL
            self.run(Effort(min(_SECONDS_PER_CHOICE * choices, most, most_seconds), deadline))

    def run(self, effort: Effort, may_settle: bool = True) -> None:
        """It settles, and stops early, once several fresh attempts have come to the best value."""
        enough = 2 + math.log2(1 + effort.allowed) if may_settle else math.inf
        self.is_settled = False
        with suppress(OutOfTime):
            while not (self.is_settled or effort.is_over):
                self.is_settled = self._repeats >= enough or self._cannot_gain()
                if not self.is_settled:
                    self._attempt(effort)

    def _cannot_gain(self) -> bool:
        if not self._presolver.choices or self._least <= self._problem.derived(_floor):
            return True
        return self.best is not None and self._presolver.is_exact(self.best)

    def _attempt(self, effort: Effort) -> None:
        number, self._attempts = self._attempts, self._attempts + 1
        moves = round(min(_FIRST_MOVES * _GROWTH ** min(number, 50), _MOST_MOVES))
        attempt = Attempt(self.best is None or number % 2 == 1, moves, self._random, effort)
        effort.spend(_SECONDS_PER_ATTEMPT)
        point = self._presolver.attempted(self.best, attempt)
        point = point and mended(self._problem, point)
        if not (point and is_feasible(self._problem, point)):
            return
        if math.isclose(self._problem.value(point), self._least, rel_tol=_SAME):
            self._repeats += attempt.is_fresh
        else:
            self.offer(point)


def _floor(problem: Problem) -> float:
    return float(problem.objective.interval().lower[0])
