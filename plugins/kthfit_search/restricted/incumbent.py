"""The best point of a restricted problem, and the walk through its sets of non-zeros."""

import math
from typing import Any

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_feasible, is_nearly_feasible
from kthfit.model.mending import mended
from kthfit.presolve import Presolver
from kthfit.structure import Aggregate
from kthfit_search.base import AxisChoices, Incumbent
from kthfit_search.checkpoint import State
from kthfit_search.restricted.coordinates import RestrictedCoordinates, kind_of
from kthfit_search.restricted.dense import DenseProblem

#: New coordinates are due once the best point is this far away, or its rows this much closer.
_FAR_AWAY, _MUCH_CLOSER = 64.0, 0.125
#: A point that keeps running away suggests that there is no optimum.
_MOST_MOVES = 60
#: A refit costs as much as many small gains, so it comes after 4, 8, 16, ... of them.
_FIRST_REFIT = 4
#: The most refits in a row that gain nothing.
_MOST_TRIES = 12


class RestrictedIncumbent(Incumbent):
    """`best` has been checked against the problem. A slightly better point may be pending."""

    coordinates: RestrictedCoordinates | None

    def __init__(
        self, problem: Problem, dense: DenseProblem, presolver: Presolver, gap: float
    ) -> None:
        self._problem, self._dense, self._presolver, self._gap = problem, dense, presolver, gap
        self.best: Point | None = None
        self.value = self.upper_bound = math.inf
        self.bound = self._floor = float(problem.objective.interval().lower[0])
        self.pending: Point | None = None
        self._case = self._moves = self._gains = self._misses = 0
        self._tried: list[bytes] = []
        #: Whether the present coordinates rule out every count above the best.
        self._is_next_count = False

    @property
    def kind(self) -> str:
        return kind_of(self._dense, has_point=self.upper_bound < math.inf)

    def offer(self, point: Point | None) -> None:
        if point is None or not is_nearly_feasible(self._problem, point):
            return
        point = mended(self._problem, point)
        value = self._problem.value(point) if is_feasible(self._problem, point) else math.inf
        if value - 1e-12 * abs(value) < self.value:  # a refit has exact zeros, so it wins a tie
            self.best, self.value = point, value
            self.upper_bound = min(self.upper_bound, value)
            self.is_exact = value <= self._floor or self._presolver.is_exact(point)

    @property
    def searches_left(self) -> int:  # type: ignore[override]
        return len(self._dense.cases) - self._case

    def points(self) -> Floats:
        points = [self._dense.values_of(each) for each in (self.best, self.pending) if each]
        return np.reshape(points, (-1, self._dense.size))

    def state(self) -> dict[str, Any]:
        return {**super().state(), "case": self._case}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._case = range(len(self._dense.cases))[int(state["case"])]
        for values in state["points"].reshape(-1, self._dense.size):
            self.offer(point := self._dense.point_of(values))
            self._refit(point)
        # The earlier cases were ruled out under the saved cutoff, so it must not rise.
        self.upper_bound = min(self.upper_bound, float(state["upper_bound"]))

    def can_resume(self, choices: AxisChoices) -> bool:
        """A first point, or a higher count, changes what the kernels are asked."""
        return bool(choices["needed"] == self._needed())

    def recentre(self, choices: AxisChoices) -> bool:
        if self.coordinates is not None or self.is_exact or self._moves > _MOST_MOVES:
            return False
        dense, point = self._dense, self.pending or self.best
        near = dense.values_of(point) if point else np.clip(0.0, *dense.bounds)
        self._moves, self._tried = self._moves + 1, []
        self.coordinates = RestrictedCoordinates.around(
            dense, self._case, near, self._needed(), choices
        )
        return self.coordinates is not None

    def consider(self, point: Floats) -> bool:
        coordinates, before = self.coordinates, self.upper_bound
        assert coordinates is not None
        values = coordinates.space.values(point)
        if not np.isfinite(values).all():
            return False
        value, stated = coordinates.objective_at(point), self._dense.point_of(values)
        moves_origin = self._outgrows(coordinates, point)
        if value < before and not moves_origin:
            self.upper_bound, self.pending, self._gains = value, stated, self._gains + 1
            if self._gains >= _FIRST_REFIT and self._gains.bit_count() == 1:
                self._refit(stated)
        elif self._is_worth_a_refit(coordinates, point, value):
            self._refit(stated)
        is_gain = self.upper_bound < before
        self._misses = 0 if is_gain else self._misses + 1
        if is_gain:
            self._tried.clear()
            if self.best is not None and self.pending is None:  # a refit may have leapt
                refitted = coordinates.space.point_of(self._dense.values_of(self.best))
                moves_origin |= self._outgrows(coordinates, refitted)
            self.coordinates = None if moves_origin else coordinates
        return is_gain

    def _outgrows(self, coordinates: RestrictedCoordinates, point: Floats) -> bool:
        """Whether a gain at this point calls for new coordinates."""
        if self.upper_bound == math.inf or self._dense.form.statistic is Aggregate.COUNT:
            return True
        is_far = np.abs(point).max() > _FAR_AWAY * point[-1]
        return bool(is_far or coordinates.spread_at(point) < _MUCH_CLOSER)

    def settle(self) -> None:
        if self.pending is not None:
            self._refit(self.pending)

    def prove(self, cutoff: float, is_final: bool) -> None:
        """Cutoffs only fall, so the earlier cases have been ruled out at this one too."""
        if self._case + 1 == len(self._dense.cases):
            super().prove(self.upper_bound if self._is_next_count else cutoff, is_final)
        elif is_final:
            self._case, self._moves, self.coordinates = self._case + 1, 0, None

    def _is_worth_a_refit(
        self, coordinates: RestrictedCoordinates, point: Floats, value: float
    ) -> bool:
        """A point that is far, slightly infeasible or one of many misses may lead to a gain."""
        is_outdated = self.upper_bound <= value < math.inf and self._misses < _FIRST_REFIT
        if is_outdated or len(self._tried) >= _MOST_TRIES:
            return False
        kept = coordinates.kept_at(point)
        is_new = kept not in self._tried or value < self.upper_bound
        self._tried += [kept] * is_new
        return is_new

    def _refit(self, point: Point) -> None:
        pending = self.upper_bound
        self.offer(self._presolver.polish(point))
        if self.value > pending - 1e-9 * abs(pending) or pending == math.inf:
            self.offer(point)
        if self.value <= pending + 1e-12 * abs(pending):
            self.pending = None

    def _needed(self) -> float:
        """The weight to keep, in the scenarios' counts. Any feasible point is a start."""
        dense, scenarios = self._dense, self._dense.form.scenarios
        counts, total = scenarios.counts, float(scenarios.counts.sum())
        is_whole = not np.any(counts % 1) and total < 2**52
        rounding = 0.0 if is_whole else 4 * len(counts) * EPS * total
        if self.upper_bound == math.inf and dense.form.statistic is not Aggregate.CHANCE_CONSTRAINT:
            return 0.0
        if dense.form.statistic is not Aggregate.COUNT:
            needed = total - scenarios.spare
            return math.ceil(needed - 1e-9) if is_whole else max(needed - rounding, EPS * needed)
        granule = 1.0 if scenarios.weights is None else float(scenarios.weights[0] / counts[0])
        self._is_next_count = is_whole
        if is_whole:
            return round((dense.constant - self.upper_bound) / granule) + 1.0
        return max(dense.constant - self.cutoff(1 - self._gap) - rounding, EPS * counts.min())
