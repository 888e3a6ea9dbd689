"""The exact search, from a start to a proven optimum or to whatever ends it sooner."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats
from kthfit.backend.base import Settings, Stop
from kthfit.presolve.heuristic.multistart import good_fit, on_ordinary_rows
from kthfit.presolve.heuristic.refit import is_exact, refit
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search import budget
from kthfit_search.base import Incumbent
from kthfit_search.compiling import compile_for
from kthfit_search.incumbent import FreeIncumbent
from kthfit_search.monitor import Monitor
from kthfit_search.panel import PanelIncumbent
from kthfit_search.scheduler import Scheduler

#: A fit's rounded coefficients may miss the gap aimed for by this factor.
_GAP_TOLERANCE = 10


@dataclass(frozen=True)
class Found:
    """The best fit, and a lower bound on the loss of every fit, in the data's own units."""

    stop: Stop
    coefficients: Floats
    bound: float
    nodes: int


@np.errstate(all="ignore")
def search(loss: TrimmedLoss, start: Floats, settings: Settings) -> Found:
    """Minimise an unweighted loss from any start. With no proof, try also without far rows."""
    deadline = Deadline(settings.time_limit)
    found = _search_once(loss, start, settings)
    if found.stop not in (Stop.FAILED, Stop.WORK_LIMIT):
        return found

    def again(rest: TrimmedLoss) -> Floats:
        quiet = replace(settings, time_limit=deadline.remaining, callback=None)
        return search(rest, good_fit(rest, settings.seed or 0, deadline), quiet).coefficients

    rivals = [found.coefficients, on_ordinary_rows(loss, again) if found.nodes else None]
    if found.stop is Stop.FAILED:  # a poor start may have led where floats cannot follow
        rivals.append(good_fit(loss, settings.seed or 0, deadline))
    best = min((fit for fit in rivals if fit is not None), key=loss.value)
    stop = Stop.OPTIMAL if is_exact(loss, best) else found.stop
    return replace(found, stop=stop, coefficients=best)


def _search_once(loss: TrimmedLoss, start: Floats, settings: Settings) -> Found:
    monitor = Monitor(settings)
    if loss.h <= loss.p:
        start = refit(loss, np.zeros(loss.n))
    best: FreeIncumbent | PanelIncumbent
    if budget.is_a_panel(loss):
        best, is_hopeless = PanelIncumbent(loss, start, monitor), budget.is_panel_out_of_reach(loss)
    else:
        best, is_hopeless = FreeIncumbent(loss, start, monitor), budget.is_out_of_reach(loss)
    allowed = (-1.0 if is_hopeless else budget.allowed(loss)) if settings.budgeted else math.inf
    prove(best, settings, monitor, allowed)
    fit, value = best.without_refit()
    if best.is_exact:
        return Found(Stop.OPTIMAL, fit, 0.0, monitor.nodes)
    return Found(stop_of(monitor, value, settings), fit, min(monitor.bound, value), monitor.nodes)


def prove(best: Incumbent, settings: Settings, monitor: Monitor, allowed: float) -> None:
    """Search until the gap closes, the `allowed` work is spent or the monitor says to stop."""
    monitor.objective, monitor.bound = best.upper_bound, best.bound
    if not best.is_exact:
        monitor.run(partial(_prove, best, settings, monitor, allowed))


def stop_of(monitor: Monitor, value: float, settings: Settings) -> Stop:
    slack = _GAP_TOLERANCE * settings.gap * abs(value) if value < math.inf else 0.0
    return Stop.OPTIMAL if monitor.bound >= value - slack else monitor.stop or Stop.FAILED


@np.errstate(all="ignore")  # a wild point may overflow, and then loses
def _prove(best: Incumbent, settings: Settings, monitor: Monitor, allowed: float) -> None:
    while best.coordinates is None and not monitor.passed:
        if allowed < 0:
            monitor.stop = Stop.WORK_LIMIT
            break
        compile_for(best.kind, monitor)
        if monitor.passed or not best.recentre():
            break
        allowed = Scheduler(best, settings, monitor, allowed).run()
    if not monitor.passed:
        best.settle()
