"""Local search for a model whose binaries only switch scenarios on, and are counted."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from kthfit.model import Point
from kthfit.polishing.general import with_count
from kthfit.runtime import costs
from kthfit.runtime.deadline import OutOfTime
from kthfit.structure import Aggregate, ScenarioProblem
from kthfit_heuristics.local_search import Attempt, LocalSearch


class CountSearch:
    """Searches the model as a chance constraint, and then sets the binaries of the held scenarios.

    Where the count is to be maximised, the search guesses a count, and requires that many
    scenarios.
    """

    def __init__(self, form: ScenarioProblem) -> None:
        self._form, self._size = form, form.scenarios.values.size
        weights = form.scenarios.weights
        self._weights = np.ones(self._size) if weights is None else weights
        self._is_fixed = form.statistic is Aggregate.CHANCE_CONSTRAINT
        self._search_at = lru_cache(maxsize=4)(lambda count: LocalSearch(with_count(form, count)))

    def first_point(self, guess: Point, attempt: Attempt) -> Point | None:
        """A feasible point, or None. A count to be maximised is found by bisection."""

        def at(count: float) -> Point | None:
            return self._switched(self._search_at(count).first_point(guess, attempt))

        if self._is_fixed:
            return at(self._form.scenarios.k)
        points, low, high = [], 0.0, float(self._weights.sum() + self._weights.min())
        with suppress(OutOfTime):
            while high - low > 1.001 * self._weights.min() and not attempt.effort.deadline.passed:
                count = (low + high) / 2
                points.append(point := at(count))
                low, high = (
                    (max(count, self._form.count_at(point)), high) if point else (low, count)
                )
        return min(filter(None, points), key=self._form.problem.value, default=None)

    def attempted(self, around: Point, attempt: Attempt) -> Point | None:
        """The point from one walk, at the required count or at a count near that of `around`."""
        if self._is_fixed:
            return self._switched(
                self._search_at(self._form.scenarios.k).attempted(around, attempt)
            )
        # With other terms in the objective, a lower count may be the better one.
        has_penalty, random = bool(self._form.penalty.terms), attempt.random
        steps = random.choice([-1, 0, 1]) * self._size ** (random.random() ** 2)
        count = self._form.count_at(around) + self._weights.min() * (steps if has_penalty else 1)
        attempt.effort.spend(costs.local_search_setup())
        found = self._switched(self._search_at(count).attempted(around, attempt))
        return found if found or has_penalty else around

    def _switched(self, point: Point | None) -> Point | None:
        return point and self._form.with_switches(point)
