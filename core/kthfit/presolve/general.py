"""Presolve for any model: units, bounds from its linear constraints, and a descent."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from kthfit._utils.deadline import Deadline, OutOfTime, keep_time
from kthfit.model import Expression, Point, Problem
from kthfit.model.feasibility import is_feasible
from kthfit.model.mending import mended
from kthfit.presolve.base import Presolver, Restatement, Tuning, with_big_m
from kthfit.presolve.descent import Descent
from kthfit.presolve.tightening import tightened
from kthfit.presolve.units import in_fitting_units


class GeneralPresolver(Presolver):
    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._problem, self._plain = problem, in_fitting_units(problem)
        halfway = deadline.share(0.5)
        self._tight = self._plain.then(partial(tightened, deadline=halfway))
        self._was_cut_short = halfway.passed
        self.negligible = _negligible(self._tight.problem.objective)

    def good_point(self, seed: int, deadline: Deadline) -> Point | None:
        blocks = self._problem.variables
        origin = {block: np.clip(0.0, block.lower, block.upper) for block in blocks}
        with suppress(OutOfTime):
            if point := self._descended(origin, deadline):
                return point
        point = mended(self._problem, origin)
        return point if is_feasible(self._problem, point) else None

    def polish(self, point: Point) -> Point:
        return self._descended(point, Deadline()) or point

    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        chosen = self._tight if tuning.proven_bounds else self._plain
        yield chosen.then(partial(with_big_m, tuning.big_m))
        if tuning.proven_bounds and self._was_cut_short:
            # The solver lacks a bound that there was no time for, so that gets the rest of it.
            tight = self._plain.then(partial(tightened, deadline=deadline))
            if deadline.passed:
                keep_time(needed=np.inf)
            yield tight.then(partial(with_big_m, tuning.big_m))

    def _descended(self, point: Point, deadline: Deadline) -> Point | None:
        descended = self._descent.from_point(self._tight.express(point), deadline)
        return descended and self._tight.restore(descended)

    @cached_property
    def _descent(self) -> Descent:
        return Descent(self._tight.problem)


def _negligible(objective: Expression) -> float:
    """Rounding in the largest term, unless a heavy penalty makes that as much as another term."""
    costs = [np.abs(m.data) * term.unit()[m.indices] for term, m in objective.terms.items()]
    sizes = np.concatenate(costs) if costs else np.ones(1)
    return float(min(1e-12 * sizes.max(), 1e-9 * sizes.min()))
