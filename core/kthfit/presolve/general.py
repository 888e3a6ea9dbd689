"""Presolve for any model: units, bounds from its linear constraints, and a local search."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from kthfit.model import Expression, Point, Problem
from kthfit.model.feasibility import is_feasible
from kthfit.model.mending import mended
from kthfit.presolve.base import Attempt, Presolver, Restatement, Tuning, with_big_m
from kthfit.presolve.local_search import CountSearch, LocalSearch, local_search
from kthfit.presolve.strengthening import strengthened
from kthfit.presolve.tightening import tightened
from kthfit.presolve.units import in_fitting_units
from kthfit.runtime.deadline import Deadline, OutOfTime, keep_time
from kthfit.runtime.effort import Effort


class GeneralPresolver(Presolver):
    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._problem, self._plain = problem, in_fitting_units(problem)
        halfway = deadline.share(0.5)
        self._tight = self._plain.then(partial(tightened, deadline=halfway))
        self._was_cut_short = halfway.passed
        self.negligible = _negligible(self._tight.problem.objective)

    def good_point(self, seed: int, deadline: Deadline) -> Point | None:
        with suppress(OutOfTime):
            guess = self._tight.express(self._origin)
            if point := self._search.first_point(guess, Attempt.first(seed, deadline)):
                return self._tight.restore(point)
        point = mended(self._problem, self._origin)
        return point if is_feasible(self._problem, point) else None

    def polish(self, point: Point) -> Point:
        polished = self._search.polished(self._tight.express(point), Effort())
        return self._tight.restore(polished) if polished else point

    @property
    def choices(self) -> int:
        return self._search.choices

    def attempted(self, best: Point | None, attempt: Attempt) -> Point | None:
        found = self._search.attempted(self._tight.express(best or self._origin), attempt)
        return found and self._tight.restore(found)

    def restatements(
        self, start: Point | None, tuning: Tuning, deadline: Deadline
    ) -> Iterator[Restatement]:
        ceiling = np.inf if start is None else self._ceiling_over(self._problem.value(start))
        strengthen = partial(strengthened, tuning=tuning, deadline=deadline, ceiling=ceiling)
        chosen = self._tight if tuning.proven_bounds else self._plain
        yield chosen.then(strengthen).then(partial(with_big_m, tuning.big_m))
        if tuning.proven_bounds and self._was_cut_short:
            # The solver lacks a bound that there was no time for, so that gets the rest of it.
            tight = self._plain.then(partial(tightened, deadline=deadline))
            if deadline.passed:
                keep_time(needed=np.inf)
            yield tight.then(strengthen).then(partial(with_big_m, tuning.big_m))

    def _ceiling_over(self, value: float) -> float:
        """With room for the tolerance to which the start is feasible."""
        return value + 1e-4 * (abs(value) + float(self._tight.problem.objective.unit()[0]))

    @property
    def _origin(self) -> Point:
        return {block: np.clip(0.0, block.lower, block.upper) for block in self._problem.variables}

    @cached_property
    def _search(self) -> LocalSearch | CountSearch:
        return local_search(self._tight.problem)


def _negligible(objective: Expression) -> float:
    """Rounding in the largest term, unless a heavy penalty makes that as much as another term."""
    costs = [np.abs(m.data) * term.unit()[m.indices] for term, m in objective.terms.items()]
    sizes = np.concatenate(costs) if costs else np.ones(1)
    return float(min(1e-12 * sizes.max(), 1e-9 * sizes.min()))
