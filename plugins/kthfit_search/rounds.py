"""Deterministic parallel branch and bound, in rounds.

In a *round*, each stack of boxes gets a fixed *quota* of counted work. The incumbent, the bound and
the cuts are updated only between rounds. So nothing depends on the number of threads or on their
timing, and a search that is not cut short from outside always takes the same steps.
"""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from kthfit.backend.base import Settings, Stop
from kthfit.compiled.sources import source_digest
from kthfit_search.budget import thread_count
from kthfit_search.checkpoint import State, prefixed, within
from kthfit_search.compiling import KERNELS
from kthfit_search.explorer import StackResult
from kthfit_search.fingerprint import digest
from kthfit_search.incumbent import Incumbent
from kthfit_search.kernels.depth_first import AT_INFINITY, CANDIDATE, STUCK
from kthfit_search.kernels.losses import Goal
from kthfit_search.monitor import Monitor
from kthfit_search.passes import Pass, PassSelector
from kthfit_search.sampling import nodes_left
from kthfit_search.workers import MOST_QUOTA, Workers, WorkerThreads

#: The least gap to aim for. Rounding leaves no room for a smaller gap.
_LEAST_GAP = 1e-10
#: The largest gap to aim for. At a gap of 1, the cutoff would be 0.
_MOST_GAP = 0.99
#: The least work for one stack in a usual round.
_LEAST_QUOTA = 4_000_000
#: A quota has this much work for each entry of the data, to pay for remaking the lists of rows.
_QUOTA_PER_ENTRY = 30
#: A pass fails after this many points in a row that only rounding made look better.
_MOST_MISSES = 300
#: `Coordinates.quick_bound` is tried while the work so far is in this range. The quick bound runs
#: on one thread, and may cost as much as the work so far.
_QUICK_BOUND_RANGE = 2e7, 2e10
#: The nodes to spend on each box that a forecast samples.
_NODES_PER_SAMPLE = 24


def attainable(gap: float) -> float:
    return min(max(gap, _LEAST_GAP), _MOST_GAP)


class Rounds:
    """Runs the rounds in one set of coordinates, until the `allowed` work is spent."""

    def __init__(self, best: Incumbent[Any], settings: Settings, monitor: Monitor, allowed: float):
        assert best.coordinates is not None
        self.coordinates, self.best, self.monitor = best.coordinates, best, monitor
        self.plan, self.gap = self.coordinates.plan(settings.budgeted), attainable(settings.gap)
        self.allowed, self.settings = allowed, settings
        self.quota = min(max(_QUOTA_PER_ENTRY * self.plan.entries, _LEAST_QUOTA), MOST_QUOTA)
        self.passes = PassSelector(self.plan, self.gap)
        self.separator, self.explorer = self.coordinates.separator(), self.coordinates.explorer()
        self.workers = self._workers()
        self.misses, self.has_tried_quick_bound = 0, False
        #: When these rounds began, and their nodes and work so far. The three give the pace.
        self.began, self.nodes, self.work = time.monotonic(), 0, 0

    def run(self, after_round: Callable[[], None]) -> None:
        """Go on until the search ends or needs new coordinates."""
        with closing(self.workers):
            while self._goes_on() and (current := self.passes.next(self.best.proven_share)):
                if self.allowed < 0:
                    self.monitor.stop = self.monitor.stop or Stop.WORK_LIMIT
                    break
                if current.node_limit:
                    self._branch_on_rows(current)
                else:
                    self._branch_on_boxes(current)
                    self._try_quick_bound()
                self.monitor.objective, self.monitor.bound = self.best.upper_bound, self.best.bound
                after_round()

    @property
    def is_centred(self) -> bool:
        return self.best.coordinates is self.coordinates

    def state(self) -> State:
        """All that a later run needs to go on, or nothing once new coordinates are due."""
        if not self.is_centred:
            return {}
        state = prefixed("coordinates/", self.coordinates.choices)
        state |= prefixed("passes/", self.passes.state())
        state |= prefixed("cuts/", self.separator.state())
        return state | {"rows": np.array(self._rows())}

    def restore(self, state: State) -> None:
        self.separator.restore(within(state, "cuts/"))
        has_same_rows = state["rows"] == self._rows()
        self.passes.restore(within(state, "passes/"), self.explorer.width, has_same_rows)

    def seconds_left(self) -> float | None:
        """A rough forecast of the rest of the proof at the pace so far, or None if too early."""
        main, seconds = self.passes.main, time.monotonic() - self.began
        is_on_boxes = self.passes.row_pass.has_failed and main.stacks and not main.has_failed
        if not (is_on_boxes and self.is_centred and self.work > self.quota):
            return None
        goal = self._goal(main)._replace(halt=np.zeros(1, dtype=np.intp))
        quota = int(_NODES_PER_SAMPLE * self.work / self.nodes / self.plan.cost)
        explore = partial(self.explorer.explore, goal, self.separator.packed, quota)
        nodes = nodes_left(main.stacks, self.explorer.width, explore)
        if nodes is None:
            return seconds * max(self.plan.work - main.work, main.work) / self.work
        return seconds * nodes / self.nodes

    def _workers(self) -> Workers:
        if self.settings.cluster is None:
            return WorkerThreads(self.explorer, thread_count(self.settings))
        from kthfit_search.cluster import ClusterWorkers

        return ClusterWorkers(self.explorer, self.best.kind, self.settings.cluster, self.monitor)

    def _rows(self) -> str:
        """A digest of the rows and the kernels, which fix how a row pass is cut into parts."""
        is_over = self.passes.row_pass.has_failed
        return "" if is_over else digest(self.explorer.blocks, source_digest(KERNELS.source))

    def _goes_on(self) -> bool:
        return self.is_centred and not self.best.is_exact and not self.monitor.passed

    def _branch_on_rows(self, current: Pass) -> None:
        """Try to solve each box without splitting. A box that yields a better fit is retried."""
        before, stacks = self.best.upper_bound, current.stacks
        # A box cannot be saved half done, so a checkpoint needs rounds of few boxes.
        count = len(stacks) if self.settings.checkpoint is None else self.workers.size
        results = self.workers.explore(
            self._goal(current), self.separator.packed, stacks[:count], quota=1
        )
        unsolved = [index for index, result in enumerate(results) if len(result.stack)]
        current.stacks = [stacks[index] for index in unsolved] + stacks[count:]
        self._collect(results, current)
        gave_up = any(results[index].event != CANDIDATE for index in unsolved)
        if unsolved and not self.monitor.passed:
            current.has_failed = gave_up or self.best.upper_bound == before

    def _branch_on_boxes(self, current: Pass) -> None:
        """Explore each stack for one quota of work."""
        before, goal = self.best.upper_bound, self._goal(current)
        count, quota = self.workers.round_after(current.work, self.quota)
        results = self.workers.explore(
            goal, self.separator.packed, current.split(count), int(quota / self.plan.cost)
        )
        current.stacks = [result.stack for result in results if len(result.stack)]
        self._collect(results, current)
        if not self._goes_on():
            return
        far_boxes = [result.stack[-1] for result in results if result.event == AT_INFINITY]
        is_stuck = not self.separator.separate(far_boxes, goal.band)
        is_stuck |= self.best.upper_bound == before and any(r.event == STUCK for r in results)
        if is_stuck or self.misses > _MOST_MISSES:
            current.has_failed, self.misses = True, 0

    def _try_quick_bound(self) -> None:
        is_due = _QUICK_BOUND_RANGE[0] <= self.work <= _QUICK_BOUND_RANGE[1]
        if is_due and self._goes_on() and not (self.has_tried_quick_bound or self.best.bound > 0):
            bound = self.coordinates.quick_bound(self.work, self.monitor.halt)
            if bound is not None:
                self.best.bound, self.has_tried_quick_bound = max(self.best.bound, bound), True

    def _goal(self, current: Pass) -> Goal:
        cutoff = self.best.cutoff(current.share)
        level, band, tolerance = map(
            float, self.coordinates.aim(cutoff, self.gap / 2 * abs(cutoff))
        )
        goal = Goal(level, band, tolerance, current.node_limit, self.monitor.halt)
        if self.plan.has_ties:
            ends = self.best.bound, self.best.upper_bound
            floor, ceiling = (float(self.coordinates.aim(end, 0.0)[1]) for end in ends)
            return goal._replace(floor=floor, ceiling=ceiling)
        return goal

    def _collect(self, results: list[StackResult], current: Pass) -> None:
        best = self.best
        if not current.stacks:
            # Cutoffs only fall, so every box was pruned at this cutoff or a higher one.
            best.prove(best.cutoff(current.share), current.is_final)
        work = round(self.plan.cost * sum(result.work for result in results))
        nodes = sum(result.nodes for result in results)
        current.work, self.allowed = current.work + work, self.allowed - work
        self.work, self.nodes = self.work + work, self.nodes + nodes
        self.monitor.nodes += nodes
        for result in results:
            if result.event in (CANDIDATE, STUCK) and self._goes_on():
                self.misses = 0 if best.consider(result.point) else self.misses + 1
