"""One run of a proof: its rounds in each set of coordinates, its checkpoint and its forecast."""

import math
from functools import partial
from typing import Generic

import numpy as np

from kthfit.backend.base import Settings, Stop
from kthfit.errors import UnavailableError
from kthfit_search.budget import WORK_OF_A_GOOD_START
from kthfit_search.checkpoint import Checkpoint, prefixed, within
from kthfit_search.compiling import KERNELS
from kthfit_search.coordinates import AxisChoices
from kthfit_search.incumbent import Incumbent
from kthfit_search.job import Found, Solution
from kthfit_search.monitor import Monitor
from kthfit_search.rounds import Rounds

#: A gap up to this many times the one asked for counts as closed, since coefficients are rounded.
_GAP_TOLERANCE = 10


class ProofRun(Generic[Solution]):
    """One run towards a proof, which earlier runs may have begun."""

    def __init__(
        self,
        best: Incumbent[Solution],
        settings: Settings,
        monitor: Monitor,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._best, self._settings, self._monitor = best, settings, monitor
        self._checkpoint = checkpoint
        self._rounds: Rounds | None = None

    def run(self, allowed: float) -> None:
        """Search until the gap closes, the `allowed` work is spent or the monitor says to stop."""
        best, monitor, checkpoint = self._best, self._monitor, self._checkpoint
        if checkpoint and checkpoint.state:
            with checkpoint.reading():
                best.restore(within(checkpoint.state, "best/"))
        monitor.objective, monitor.bound = best.upper_bound, best.bound
        if best.is_exact:
            return
        if allowed > WORK_OF_A_GOOD_START:
            monitor.run(partial(self._search_and_forecast, allowed))
        elif best.kind in KERNELS.ready:
            monitor.run_briefly(partial(self._search, allowed))
        else:
            monitor.run(partial(self._search, allowed))

    def found(self) -> Found[Solution]:
        """The best solution and bound, and why the run ended."""
        best, monitor = self._best, self._monitor
        solution, value = best.result()
        if best.is_exact:
            return Found(Stop.OPTIMAL, solution, best.floor, monitor.nodes)
        slack = _GAP_TOLERANCE * self._settings.gap * abs(value) if value < math.inf else 0.0
        stop = monitor.stop or Stop.FAILED
        if monitor.bound >= value - slack:
            stop = Stop.OPTIMAL if value < math.inf else Stop.INFEASIBLE
        return Found(stop, solution, min(monitor.bound, value), monitor.nodes, monitor.forecast)

    @np.errstate(all="ignore")  # a wild point may overflow, and then loses
    def _search(self, allowed: float) -> None:
        best, monitor = self._best, self._monitor
        while best.coordinates is None and not monitor.passed:
            if allowed < 0:
                monitor.stop = Stop.WORK_LIMIT
                break
            KERNELS.compile_for(best.kind, monitor)
            if monitor.passed or not (rounds := self._next_rounds(allowed)):
                break
            self._rounds = rounds
            self._save_if_due()
            try:
                rounds.run(self._save_if_due)
            except UnavailableError:  # the cluster failed, between two rounds
                self._save()
                raise
            allowed = rounds.allowed
        if not monitor.passed:
            best.settle()
        self._save()

    def _next_rounds(self, allowed: float) -> Rounds | None:
        best, checkpoint = self._best, self._checkpoint
        new = partial(Rounds, best, self._settings, self._monitor, allowed)
        if checkpoint is None or (choices := self._saved_choices(checkpoint)) is None:
            return new() if best.recentre(AxisChoices()) else None
        with checkpoint.reading():
            if not best.recentre(choices):
                return None
            # Earlier runs pruned boxes under the saved cutoff, so the cutoff must not rise.
            best.upper_bound = min(best.upper_bound, float(checkpoint.state["best/upper_bound"]))
            rounds = new()
            rounds.restore(checkpoint.state)
        return rounds

    def _saved_choices(self, checkpoint: Checkpoint) -> AxisChoices | None:
        """The choices that fix the saved boxes' coordinates, or None if the boxes are of no use."""
        if self._rounds or "rows" not in checkpoint.state:
            return None
        choices = AxisChoices(within(checkpoint.state, "coordinates/"))
        with checkpoint.reading():
            return choices if self._best.can_resume(choices) else None

    def _save_if_due(self) -> None:
        if self._checkpoint and self._checkpoint.is_due:
            self._save()

    def _save(self) -> None:
        if self._checkpoint and self._rounds:
            self._checkpoint.save(prefixed("best/", self._best.state()) | self._rounds.state())

    def _search_and_forecast(self, allowed: float) -> None:
        self._search(allowed)
        monitor = self._monitor
        if not (monitor.stop and self._rounds):
            return
        if (seconds := self._rounds.seconds_left()) is None:
            monitor.forecast = max(monitor.forecast, 2 * monitor.elapsed)
        else:
            seconds *= self._best.searches_left
            monitor.forecast = seconds if self._checkpoint else monitor.elapsed + seconds
