"""Concentration steps for any model: fix the discrete choices, solve what is left, and repeat."""

import math
from contextlib import suppress

from kthfit._utils.deadline import Deadline, OutOfTime
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_nearly_feasible
from kthfit.numerics.convex import minimiser, with_choices_of

_MOST_STEPS = 20
#: With more columns than this, a step must gain this share to be followed by another.
_LARGE, _LEAST_GAIN = 1000, 1e-3


class Descent:
    """A problem, ready to be descended from any number of points."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._assembly = Assembly(lower(problem, Formulation()))

    def from_point(self, point: Point, deadline: Deadline | None = None) -> Point | None:
        """A feasible point that no step improves, or None. The given one need not be feasible."""
        best, least = None, math.inf
        choices = self._assembly.write(point)
        for _ in range(_MOST_STEPS):
            # The first step may use the grace after the deadline: without it there is no point.
            seconds = deadline.remaining if deadline and best else None
            values = None
            with suppress(OutOfTime):
                values = minimiser(with_choices_of(self._assembly.program, choices), seconds)
            if values is None:
                break
            full = self._assembly.read(values)
            point = {block: full[block] for block in self._problem.variables}
            if not is_nearly_feasible(self._problem, point) or self._problem.value(point) >= least:
                break
            best, before, least = point, least, self._problem.value(point)
            crawls = len(choices) > _LARGE and least > before - _LEAST_GAIN * abs(least)
            earlier, choices = choices, self._assembly.write(point)
            is_settled = (earlier == choices)[self._assembly.program.integer].all()
            if is_settled or crawls or (deadline and deadline.passed):
                break
        return best
