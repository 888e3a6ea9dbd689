"""The exact search, from a start to a proven optimum or to whatever ends it sooner."""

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
from kthfit_search.compiling import compile_for
from kthfit_search.incumbent import Incumbent
from kthfit_search.monitor import Monitor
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
    best = Incumbent(loss, start, monitor)
    monitor.objective = best.value
    monitor.run(partial(_prove, best, settings, monitor))
    if best.is_exact:
        return Found(Stop.OPTIMAL, best.fit, 0.0, monitor.nodes)
    fit, value = best.without_refit()
    is_closed = monitor.bound >= value * (1 - _GAP_TOLERANCE * settings.gap)
    stop = Stop.OPTIMAL if is_closed else monitor.stop or Stop.FAILED
    return Found(stop, fit, min(monitor.bound, value), monitor.nodes)


@np.errstate(all="ignore")  # a wild point may overflow, and then loses
def _prove(best: Incumbent, settings: Settings, monitor: Monitor) -> None:
    best.is_exact = is_exact(best.loss, best.fit)
    if best.is_exact:
        return
    if settings.budgeted and budget.is_out_of_reach(best.loss):
        monitor.stop = Stop.WORK_LIMIT
        return
    compile_for(best.loss.squares, monitor)
    work = 0
    while not monitor.passed and best.recentre():
        work = Scheduler(best, settings, monitor, work).run()
    if not monitor.passed:
        best.refit_pending()
