"""Deterministic parallel branch and bound, in rounds.

In a *round*, each stack of boxes gets a fixed *quota* of counted work. The incumbent, the bound and
the cuts are updated only between rounds. So nothing depends on the number of threads or on which
finishes first, and a search that is not cut short from outside always takes the same steps.
"""

import math
from itertools import compress

from kthfit.backend.base import Settings, Stop
from kthfit_search import budget
from kthfit_search.cuts import CutSeparator
from kthfit_search.incumbent import Incumbent
from kthfit_search.kernels.depth_first import AT_INFINITY, CANDIDATE, STUCK
from kthfit_search.kernels.losses import Goal
from kthfit_search.monitor import Monitor
from kthfit_search.passes import Pass, PassSelector
from kthfit_search.workers import StackResult, WorkerThreads

#: Rounding leaves no room to aim for a smaller gap, and past the larger one no cutoff is left.
_LEAST_GAP, _MOST_GAP = 1e-10, 0.99
#: A quota is enough, for each entry of the data, to pay for remaking the lists of rows.
_LEAST_QUOTA, _QUOTA_PER_ENTRY, _MOST_QUOTA = 4_000_000, 60, 200_000_000
#: A pass fails after this many points in a row that only rounding made look better.
_MOST_MISSES = 300


class Scheduler:
    """Runs the rounds in one set of coordinates, after `work` has been spent in earlier ones."""

    def __init__(self, best: Incumbent, settings: Settings, monitor: Monitor, work: int) -> None:
        assert best.coordinates is not None
        loss, coordinates = best.loss, best.coordinates
        self.coordinates, self.best, self.monitor, self.work = coordinates, best, monitor, work
        self.budget = budget.allowed(loss) if settings.budgeted else math.inf
        self.gap = min(max(settings.gap, _LEAST_GAP), _MOST_GAP)
        self.quota = min(max(_QUOTA_PER_ENTRY * loss.design.size, _LEAST_QUOTA), _MOST_QUOTA)
        self.passes = PassSelector(loss, self.gap, settings.budgeted)
        self.separator = CutSeparator(coordinates, best.cuts)
        self.workers = WorkerThreads(coordinates, settings.threads)
        self.misses = 0

    def run(self) -> int:
        """Go on until the search ends or needs new coordinates. Returns all the work so far."""
        with self.workers:
            while current := self._next_pass():
                if self.work > self.budget:
                    self.monitor.stop = self.monitor.stop or Stop.WORK_LIMIT
                    break
                if current.node_limit:
                    self._branch_on_rows(current)
                else:
                    self._branch_on_boxes(current)
        return self.work

    def _next_pass(self) -> Pass | None:
        if not self._goes_on():
            return None
        return self.passes.next(self.monitor.bound / self.best.upper_bound)

    def _goes_on(self) -> bool:
        is_centred = self.best.coordinates is self.coordinates
        return is_centred and not self.best.is_exact and not self.monitor.passed

    def _branch_on_rows(self, current: Pass) -> None:
        """Try to solve each box without splitting. One that yields a better fit is tried again."""
        before, goal = self.best.upper_bound, self._goal(current)
        results = self.workers.explore(goal, self.separator.packed, current.stacks, quota=1)
        current.stacks = list(compress(current.stacks, (len(result.stack) for result in results)))
        self._collect(results, current, goal)
        gave_up = any(len(result.stack) and result.event != CANDIDATE for result in results)
        current.has_failed = gave_up or self.best.upper_bound == before

    def _branch_on_boxes(self, current: Pass) -> None:
        """Explore each stack for one quota of work."""
        before, goal = self.best.upper_bound, self._goal(current)
        stacks = current.stacks_for_round(self.quota)
        results = self.workers.explore(goal, self.separator.packed, stacks, self.quota)
        current.stacks = [result.stack for result in results if len(result.stack)]
        self._collect(results, current, goal)
        if self._goes_on():
            far_boxes = [result.stack[-1] for result in results if result.event == AT_INFINITY]
            self.separator.separate(far_boxes, goal.band)
        is_stuck = self.best.upper_bound == before and any(r.event == STUCK for r in results)
        if is_stuck or self.misses > _MOST_MISSES:
            current.has_failed, self.misses = True, 0

    def _goal(self, current: Pass) -> Goal:
        cutoff = current.share * self.best.upper_bound / self.coordinates.unit
        band = math.sqrt(cutoff) if self.coordinates.loss.squares else cutoff
        return Goal(cutoff, band, self.gap / 2, current.node_limit, self.monitor.halt)

    def _collect(self, results: list[StackResult], current: Pass, goal: Goal) -> None:
        if not current.stacks:
            # Cutoffs only fall, so every box was pruned at this cutoff or a higher one.
            self.monitor.bound = max(self.monitor.bound, goal.cutoff * self.coordinates.unit)
        work = sum(result.work for result in results)
        current.work, self.work = current.work + work, self.work + work
        self.monitor.nodes += sum(result.nodes for result in results)
        for result in results:
            if result.event in (CANDIDATE, STUCK) and self._goes_on():
                is_better = self.best.consider(result.point, self.coordinates)
                self.misses = 0 if is_better else self.misses + 1
                self.monitor.objective = self.best.upper_bound
