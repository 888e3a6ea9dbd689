"""Binaries that switch scenarios on and are only counted, searched as a chance constraint."""

import math
from contextlib import suppress
from functools import lru_cache

import numpy as np

from kthfit.model import Expression, KthSmallest, Linear, Point, Problem
from kthfit.presolve.base import Attempt
from kthfit.presolve.local_search.attempts import LocalSearch
from kthfit.runtime.deadline import OutOfTime
from kthfit.runtime.effort import Effort
from kthfit.structure import Aggregate, ScenarioProblem

_SECONDS_TO_RESTATE = 0.02


class CountSearch:
    """The binaries are set last, from the scenarios that hold. A count to maximise is guessed."""

    def __init__(self, form: ScenarioProblem) -> None:
        self._form, self.choices = form, form.scenarios.values.size
        weights = form.scenarios.weights
        self._weights = np.ones(self.choices) if weights is None else weights
        self._is_fixed = form.statistic is Aggregate.CHANCE_CONSTRAINT
        self._search_at = lru_cache(maxsize=4)(self._with_count)

    def first_point(self, guess: Point, attempt: Attempt) -> Point | None:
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

    def polished(self, point: Point, effort: Effort) -> Point | None:
        count = self._form.scenarios.k if self._is_fixed else self._form.count_at(point)
        return self._switched(self._search_at(count).polished(point, effort))

    def attempted(self, around: Point, attempt: Attempt) -> Point | None:
        if self._is_fixed:
            return self._switched(
                self._search_at(self._form.scenarios.k).attempted(around, attempt)
            )
        # With other terms in the objective, a lower count may be the better one.
        has_penalty, random = bool(self._form.penalty.terms), attempt.random
        steps = random.choice([-1, 0, 1]) * self.choices ** (random.random() ** 2)
        count = self._form.count_at(around) + self._weights.min() * (steps if has_penalty else 1)
        attempt.effort.spend(_SECONDS_TO_RESTATE)
        found = self._switched(self._search_at(count).attempted(around, attempt))
        return found if found or has_penalty else around

    def _with_count(self, count: float) -> LocalSearch:
        form, scenarios = self._form, self._form.scenarios
        constraints = [c for i, c in enumerate(form.problem.constraints) if i not in form.stated_by]
        k = min(count, self._weights.sum())
        k = math.ceil(k - 1e-9) if scenarios.weights is None else k
        if k > 0:
            kth = KthSmallest(scenarios.values, k, scenarios.weights)
            constraints.append(Linear(Expression.of(kth)))
        others = tuple(block for block in form.problem.variables if block is not form.switches)
        return LocalSearch(Problem(others, form.penalty, tuple(constraints)))

    def _switched(self, point: Point | None) -> Point | None:
        return point and self._form.with_switches(point)
