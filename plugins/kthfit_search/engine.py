"""The exact search: rounds of walks, between which the best fit and the bound are updated.

Nothing here depends on the number of threads or on which of them finishes first, so a search that
is not cut short by the clock always takes the same steps.
"""

import math
from dataclasses import dataclass

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend.base import Settings, Stop
from kthfit.trimmed import TrimmedLoss, is_exact, refit
from kthfit_search import budget
from kthfit_search.chart import Chart
from kthfit_search.crew import Crew, Report, compile_for
from kthfit_search.demands import Horizon
from kthfit_search.incumbent import Incumbent
from kthfit_search.rule import Goal
from kthfit_search.sweep import Sweep, Sweeps
from kthfit_search.walk import CANDIDATE, LINGERING, STUCK
from kthfit_search.watch import Watch

#: Rounding leaves no room to aim for a smaller gap, and past the larger one no level is left.
_LEAST_GAP, _MOST_GAP = 1e-10, 0.99
#: A fit's rounded coefficients may miss the gap aimed for by this factor.
_ALLOWANCE = 10
#: The most stacks in a round, and so the most threads that are of use.
_MOST_HANDS = 32
#: The work for one walk, at the least and for each entry of the data.
_QUOTA, _QUOTA_PER_ENTRY = 2_000_000, 20
#: A sweep fails after this many points in a row that only rounding made look better.
_MOST_MISSES = 300


@dataclass(frozen=True)
class Found:
    """The best fit, and a lower bound on the loss of every fit, in the data's own units."""

    stop: Stop
    coefficients: Floats
    bound: float
    nodes: int


def search(loss: TrimmedLoss, start: Floats, settings: Settings) -> Found:
    """Minimise an unweighted loss, from any start."""
    with np.errstate(all="ignore"):  # a wild point may overflow, and then loses
        if loss.h <= loss.p:
            start = refit(loss, np.zeros(loss.n))
        if is_exact(loss, start):
            return Found(Stop.OPTIMAL, start, 0.0, 0)
        if settings.budgeted and budget.is_out_of_reach(loss):
            return Found(Stop.WORK_LIMIT, start, 0.0, 0)
        try:
            compile_for(loss.squares)
            running = _Search(loss, start, settings)
        except KeyboardInterrupt:
            return Found(Stop.INTERRUPTED, start, 0.0, 0)
        return running.run()


class _Search:
    def __init__(self, loss: TrimmedLoss, start: Floats, settings: Settings) -> None:
        self.loss, self.settings = loss, settings
        self.gap = min(max(settings.gap, _LEAST_GAP), _MOST_GAP)
        self.watch = Watch(settings)
        self.best = Incumbent(loss, start, self.watch)
        self.watch.objective = self.best.value
        self.crew = Crew(settings.threads, self.watch)
        self.quota = max(_QUOTA, _QUOTA_PER_ENTRY * loss.design.size)
        self.work = self.misses = 0

    def run(self) -> Found:
        try:
            while not self._is_over() and (chart := self.best.new_chart()):
                self._search_in(chart)
            if not self.watch.stop:
                self.best.settle()
        except KeyboardInterrupt:
            self.watch.stop = Stop.INTERRUPTED
        finally:
            self.crew.dismiss()
        self.best.settle_in_haste()
        if self.best.is_exact:
            return Found(Stop.OPTIMAL, self.best.fit, 0.0, self.watch.nodes)
        bound = min(self.watch.bound, self.best.value)
        is_closed = bound >= self.best.value * (1 - _ALLOWANCE * self.settings.gap)
        stop = self.watch.stop or (Stop.OPTIMAL if is_closed else Stop.FAILED)
        return Found(stop, self.best.fit, bound, self.watch.nodes)

    def _is_over(self) -> bool:
        if self.settings.budgeted and self.work > budget.BUDGET and not self.watch.stop:
            self.watch.stop = Stop.WORK_LIMIT
        return self.best.is_exact or self.watch.passed

    def _search_in(self, chart: Chart) -> None:
        """Sweep until there is no more to prove, or a much better fit calls for a new chart."""
        sweeps, horizon = Sweeps(self.loss.p, self.gap), Horizon(chart, self.best.clause)
        while self.best.chart is chart:
            sweep = None if self._is_over() else sweeps.next(self.watch.bound / self.best.ceiling)
            if sweep is None:
                return
            self._round(sweep, chart, horizon)

    def _round(self, sweep: Sweep, chart: Chart, horizon: Horizon) -> None:
        level = sweep.share * self.best.ceiling / chart.unit
        goal = Goal(level, math.sqrt(level) if self.loss.squares else level, self.gap / 2)
        stacks = sweep.deal(min(1 + sweep.work // self.quota, _MOST_HANDS))
        reports = self.crew.walk(chart, goal, horizon.demands, stacks, self.quota)
        sweep.stacks = [report.stack for report in reports if len(report.stack)]
        sweep.work += sum(report.work for report in reports)
        self.work += sum(report.work for report in reports)
        self.watch.nodes += sum(report.nodes for report in reports)
        if not sweep.stacks:
            # Levels only fall, so every box was cleared at this level or a higher one.
            self.watch.bound = max(self.watch.bound, level * chart.unit)
        self._consider([report for report in reports if report.event == CANDIDATE], chart)
        if not self.watch.passed:
            horizon.examine([r.stack[-1] for r in reports if r.event == LINGERING], goal.band)
        if self.misses > _MOST_MISSES or any(report.event == STUCK for report in reports):
            sweep.has_failed, self.misses = True, 0

    def _consider(self, reports: list[Report], chart: Chart) -> None:
        for report in reports:
            if self.best.chart is chart and not self._is_over():
                self.misses = 0 if self.best.consider(report.point, chart) else self.misses + 1
        self.watch.objective = self.best.ceiling
