"""Concentration steps for any model: fix the discrete choices, solve what is left, and repeat."""

from collections import deque

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_nearly_feasible
from kthfit.numerics.convex import minimiser, with_choices_of
from kthfit.numerics.descent import descend

#: With more columns than this, a step must gain this share to be followed by another.
_LARGE, _LEAST_GAIN = 1000, 1e-3


class Descent:
    """A problem, ready to be descended from any number of points."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._assembly = Assembly(lower(problem, Formulation()))

    def from_point(self, point: Point, deadline: Deadline) -> Point | None:
        """A feasible point that no step improves, or None. The given one need not be feasible."""
        program = self._assembly.program

        def solved(choices: Floats, seconds: float | None) -> Point | None:
            values = minimiser(with_choices_of(program, choices), seconds)
            full = None if values is None else self._assembly.read(values)
            found = full and {block: full[block] for block in self._problem.variables}
            return found if found and is_nearly_feasible(self._problem, found) else None

        def step(point: Point) -> Point | None:
            choices.append(self._assembly.write(point))
            is_settled = (choices[-2] == choices[-1])[program.integer].all()
            return None if is_settled else solved(choices[-1], deadline.remaining)

        # The first step may use the grace after the deadline: without it there is no point.
        choices = deque([self._assembly.write(point)], maxlen=2)
        first = solved(choices[0], None)
        if first is None or deadline.passed:
            return first
        gain = _LEAST_GAIN if program.size > _LARGE else 0.0
        return descend(first, step, self._problem.value, deadline, least_gain=gain)
