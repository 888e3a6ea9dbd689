"""One search of an orthogonal regression, from presolve's start to a claim."""

import math
from dataclasses import replace

from kthfit._utils.deadline import Deadline, OutOfTime
from kthfit.backend import Claim, Settings, Stop
from kthfit.model import Point
from kthfit.presolve import PlanePresolver
from kthfit.structure import PlaneFit
from kthfit_search import budget
from kthfit_search.loading import LOADING


def solve_orthogonal(plane: PlaneFit, settings: Settings, start: Point | None) -> Claim:
    presolver, deadline = PlanePresolver(plane), Deadline(settings.time_limit)
    with deadline.passing_on_interrupt():
        start = start or presolver.good_point(settings.seed or 0, deadline)
    if plane.is_exact(start):
        return Claim(Stop.OPTIMAL, start, exact=True)
    if deadline.passed:
        return Claim(Stop.at(deadline), start)
    if settings.budgeted and budget.are_boxes_out_of_reach(plane.loss):
        return Claim(Stop.WORK_LIMIT, start)
    try:
        return _searched(presolver, start, replace(settings, time_limit=deadline.remaining))
    except (KeyboardInterrupt, OutOfTime):  # before the search took over the clock
        return Claim(Stop.at(deadline) if deadline.passed else Stop.INTERRUPTED, start)


def _searched(presolver: PlanePresolver, start: Point, settings: Settings) -> Claim:
    with LOADING:
        from kthfit_search.engine import prove, stop_of
        from kthfit_search.monitor import Monitor
        from kthfit_search.orthogonal.incumbent import PlaneIncumbent

    plane, monitor = presolver.plane, Monitor(settings)
    best = PlaneIncumbent(presolver, plane.normal_at(start), monitor)
    prove(best, settings, monitor, budget.allowed(plane.loss) if settings.budgeted else math.inf)
    point, value = plane.point_of(best.normal), best.upper_bound
    if best.is_exact:
        return Claim(Stop.OPTIMAL, point, nodes=monitor.nodes, exact=True)
    return Claim(stop_of(monitor, value, settings), point, min(monitor.bound, value), monitor.nodes)
