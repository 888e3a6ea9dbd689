"""What can be done for a model of no known shape."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from kthfit.deadline import Deadline
from kthfit.model import Point, Problem
from kthfit.prepare.base import Restatement, Shape, Tuning
from kthfit.prepare.descent import Descent
from kthfit.prepare.tightening import tightened


class GeneralModel(Shape):
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.negligible = 1e-12 * float(problem.objective.unit()[0])

    def good_point(self, seed: int, deadline: Deadline) -> Point | None:
        blocks = self._problem.variables
        origin = {block: np.clip(0.0, block.lower, block.upper) for block in blocks}
        return self._descent.from_point(origin, deadline)

    def polish(self, point: Point) -> Point:
        return self._descent.from_point(point) or point

    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        problem = tightened(self._problem, deadline) if tuning.proven_bounds else self._problem
        yield Restatement(replace(problem, big_m=tuning.big_m))

    @cached_property
    def _descent(self) -> Descent:
        return Descent(self._problem)
