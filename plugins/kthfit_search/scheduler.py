"""Deterministic parallel branch and bound, in rounds.

In a *round*, each stack of boxes gets a fixed *quota* of counted work. The incumbent, the bound and
the cuts are updated only between rounds. So nothing depends on the number of threads or on which
finishes first, and a search that is not cut short from outside always takes the same steps.
"""

from itertools import compress

from kthfit.backend.base import Settings, Stop
from kthfit_search.base import Incumbent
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


def attainable(gap: float) -> float:
    return min(max(gap, _LEAST_GAP), _MOST_GAP)


class Scheduler:
    """Runs the rounds in one set of coordinates, for as long as some work is `allowed`."""

    def __init__(self, best: Incumbent, settings: Settings, monitor: Monitor, allowed: float):
        assert best.coordinates is not None
        coordinates, plan = best.coordinates, best.coordinates.plan(settings.budgeted)
        self.coordinates, self.best, self.monitor = coordinates, best, monitor
        self.allowed, self.cost, self.gap = allowed, plan.cost, attainable(settings.gap)
        self.quota = min(max(_QUOTA_PER_ENTRY * plan.entries, _LEAST_QUOTA), _MOST_QUOTA)
        self.passes = PassSelector(plan, self.gap)
        self.separator = coordinates.separator()
        self.workers = WorkerThreads(coordinates, settings.threads)
        self.misses = 0

    def run(self) -> float:
        """Go on until the search ends or needs new coordinates. Returns the work left."""
        with self.workers:
            while current := self._next_pass():
                if self.allowed < 0:
                    self.monitor.stop = self.monitor.stop or Stop.WORK_LIMIT
                    break
                if current.node_limit:
                    self._branch_on_rows(current)
                else:
                    self._branch_on_boxes(current)
        return self.allowed

    def _next_pass(self) -> Pass | None:
        if not self._goes_on():
            return None
        return self.passes.next(self.best.proven_share)

    def _goes_on(self) -> bool:
        is_centred = self.best.coordinates is self.coordinates
        return is_centred and not self.best.is_exact and not self.monitor.passed

    def _branch_on_rows(self, current: Pass) -> None:
        """Try to solve each box without splitting. One that yields a better fit is tried again."""
        before, goal = self.best.upper_bound, self._goal(current)
        results = self.workers.explore(goal, self.separator.packed, current.stacks, quota=1)
        current.stacks = list(compress(current.stacks, (len(result.stack) for result in results)))
        self._collect(results, current)
        gave_up = any(len(result.stack) and result.event != CANDIDATE for result in results)
        current.has_failed = gave_up or self.best.upper_bound == before

    def _branch_on_boxes(self, current: Pass) -> None:
        """Explore each stack for one quota of work."""
        before, goal = self.best.upper_bound, self._goal(current)
        stacks = current.stacks_for_round(self.quota)
        quota = int(self.quota / self.cost)
        results = self.workers.explore(goal, self.separator.packed, stacks, quota)
        current.stacks = [result.stack for result in results if len(result.stack)]
        self._collect(results, current)
        far_boxes = [result.stack[-1] for result in results if result.event == AT_INFINITY]
        is_stuck = self._goes_on() and not self.separator.separate(far_boxes, goal.band)
        is_stuck |= self.best.upper_bound == before and any(r.event == STUCK for r in results)
        if is_stuck or self.misses > _MOST_MISSES:
            current.has_failed, self.misses = True, 0

    def _goal(self, current: Pass) -> Goal:
        cutoff = self.best.cutoff(current.share)
        level, band, tolerance = map(
            float, self.coordinates.aim(cutoff, self.gap / 2 * abs(cutoff))
        )
        return Goal(level, band, tolerance, current.node_limit, self.monitor.halt)

    def _collect(self, results: list[StackResult], current: Pass) -> None:
        best, monitor = self.best, self.monitor
        if not current.stacks:
            # Cutoffs only fall, so every box was pruned at this cutoff or a higher one.
            best.prove(best.cutoff(current.share), current.is_final)
        work = round(self.cost * sum(result.work for result in results))
        current.work, self.allowed = current.work + work, self.allowed - work
        monitor.nodes += sum(result.nodes for result in results)
        for result in results:
            if result.event in (CANDIDATE, STUCK) and self._goes_on():
                self.misses = 0 if best.consider(result.point) else self.misses + 1
        monitor.objective, monitor.bound = best.upper_bound, best.bound
