"""Rounds of walks in one chart, between which the best fit and the bound are updated.

Nothing here depends on the number of threads or on which of them finishes first, so a search that
is not cut short from outside always takes the same steps.
"""

import math

from kthfit.backend.base import Settings, Stop
from kthfit_search import budget
from kthfit_search.chart import Chart
from kthfit_search.crew import Crew, Report
from kthfit_search.demands import Horizon
from kthfit_search.incumbent import Incumbent
from kthfit_search.rule import Goal
from kthfit_search.sweep import Sweep, Sweeps
from kthfit_search.walk import CANDIDATE, LINGERING, STUCK
from kthfit_search.watch import Watch

#: Rounding leaves no room to aim for a smaller gap, and past the larger one no level is left.
_LEAST_GAP, _MOST_GAP = 1e-10, 0.99
#: The work of one walk: enough, for each entry of the data, to pay for making its lists.
_LEAST_QUOTA, _QUOTA_PER_ENTRY, _MOST_QUOTA = 4_000_000, 60, 200_000_000
#: A sweep fails after this many points in a row that only rounding made look better.
_MOST_MISSES = 300
#: It fails sooner if they keep leading back to the same rows.
_MOST_REPEATS = 40


class Rounds:
    """The search within one chart, after `work` has gone on earlier ones."""

    def __init__(
        self, chart: Chart, best: Incumbent, settings: Settings, watch: Watch, work: int
    ) -> None:
        loss = chart.loss
        self.chart, self.best, self.watch, self.work = chart, best, watch, work
        self.budget = budget.allowed(loss) if settings.budgeted else math.inf
        self.gap = min(max(settings.gap, _LEAST_GAP), _MOST_GAP)
        self.quota = min(max(_QUOTA_PER_ENTRY * loss.design.size, _LEAST_QUOTA), _MOST_QUOTA)
        self.sweeps = Sweeps(loss, self.gap, settings.budgeted)
        self.horizon = Horizon(chart, best.clause)
        self.crew = Crew(chart, settings.threads)
        self.misses = 0

    def close(self) -> None:
        self.crew.close()

    def run(self) -> int:
        """Go on while there is more to prove in this chart. Returns all the work so far."""
        while self._goes_on() and (sweep := self.sweeps.next(self.watch.bound / self.best.ceiling)):
            if self.work > self.budget:
                self.watch.stop = self.watch.stop or Stop.WORK_LIMIT
                break
            if sweep.allowance:
                self._open(sweep)
            else:
                self._advance(sweep)
        return self.work

    def _goes_on(self) -> bool:
        return self.best.chart is self.chart and not self.best.is_exact and not self.watch.passed

    def _open(self, sweep: Sweep) -> None:
        """Try to settle each box whole. One that turns up a better fit gets another try."""
        ceiling, goal = self.best.ceiling, self._goal(sweep)
        reports = self.crew.walk(goal, self.horizon.demands, sweep.stacks, quota=1)
        sweep.stacks = [box for box, r in zip(sweep.stacks, reports, strict=True) if len(r.stack)]
        self._take_in(reports, sweep, goal)
        is_beaten = any(len(report.stack) and report.event != CANDIDATE for report in reports)
        sweep.has_failed = is_beaten or self.best.ceiling == ceiling

    def _advance(self, sweep: Sweep) -> None:
        """Walk each stack for one quota of work."""
        ceiling, goal = self.best.ceiling, self._goal(sweep)
        reports = self.crew.walk(goal, self.horizon.demands, sweep.deal(self.quota), self.quota)
        sweep.stacks = [report.stack for report in reports if len(report.stack)]
        self._take_in(reports, sweep, goal)
        if self._goes_on():
            self.horizon.examine([r.stack[-1] for r in reports if r.event == LINGERING], goal.band)
        is_stuck = self.best.ceiling == ceiling and any(r.event == STUCK for r in reports)
        if is_stuck or self.misses > _MOST_MISSES or self.best.repeats > _MOST_REPEATS:
            sweep.has_failed, self.misses, self.best.repeats = True, 0, 0

    def _goal(self, sweep: Sweep) -> Goal:
        level = sweep.share * self.best.ceiling / self.chart.unit
        band = math.sqrt(level) if self.chart.loss.squares else level
        return Goal(level, band, self.gap / 2, sweep.allowance, self.watch.halt)

    def _take_in(self, reports: list[Report], sweep: Sweep, goal: Goal) -> None:
        if not sweep.stacks:
            # Levels only fall, so every box was cleared at this level or a higher one.
            self.watch.bound = max(self.watch.bound, goal.level * self.chart.unit)
        work = sum(report.work for report in reports)
        sweep.work, self.work = sweep.work + work, self.work + work
        self.watch.nodes += sum(report.nodes for report in reports)
        for report in reports:
            if report.event in (CANDIDATE, STUCK) and self._goes_on():
                self.misses = 0 if self.best.consider(report.point, self.chart) else self.misses + 1
                self.watch.objective = self.best.ceiling
