"""One search of an orthogonal regression, from presolve's start to a claim."""

import math
from dataclasses import replace

from kthfit.backend import Claim, Settings, Stop
from kthfit.model import Point
from kthfit.presolve import PlanePresolver
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.structure import PlaneFit
from kthfit_search import budget
from kthfit_search.checkpoint import Checkpoint
from kthfit_search.loading import LOADING


def solve_orthogonal(plane: PlaneFit, settings: Settings, start: Point | None) -> Claim:
    presolver, deadline, loss = PlanePresolver(plane), Deadline(settings.time_limit), plane.loss
    checkpoint = Checkpoint.of(
        settings, "orthogonal", plane.table, plane.scales, loss.weights, loss.h, loss.squares
    )
    if checkpoint and checkpoint.state:
        given = [] if start is None else [plane.normal_at(start)]
        start = plane.point_of(min([*checkpoint.points(loss.p + 1), *given], key=plane.value))
    with deadline.passing_on_interrupt():
        start = start or presolver.good_point(settings.seed or 0, deadline)
    if plane.is_exact(start):
        return Claim(Stop.OPTIMAL, start, exact=True)
    if deadline.passed:
        return Claim(Stop.at(deadline), start)
    if settings.budgeted and budget.are_boxes_out_of_reach(loss):
        forecast = budget.seconds_for(budget.work_on_boxes(loss), settings)
        return Claim(Stop.WORK_LIMIT, start, forecast=forecast)
    try:
        settings = replace(settings, time_limit=deadline.remaining)
        return _searched(presolver, start, settings, checkpoint)
    except (KeyboardInterrupt, OutOfTime):  # before the search took over the clock
        return Claim(Stop.at(deadline) if deadline.passed else Stop.INTERRUPTED, start)


def _searched(
    presolver: PlanePresolver, start: Point, settings: Settings, checkpoint: Checkpoint | None
) -> Claim:
    with LOADING:
        from kthfit_search.monitor import Monitor
        from kthfit_search.orthogonal.incumbent import PlaneIncumbent
        from kthfit_search.proof import ProofRun

    plane = presolver.plane
    monitor = Monitor(settings, budget.work_on_boxes(plane.loss))
    best = PlaneIncumbent(presolver, plane.normal_at(start), monitor)
    proof = ProofRun(best, settings, monitor, checkpoint)
    proof.run(budget.allowed(plane.loss) if settings.budgeted else math.inf)
    point, value = plane.point_of(best.normal), best.upper_bound
    if best.is_exact:
        return Claim(Stop.OPTIMAL, point, nodes=monitor.nodes, exact=True)
    bound = min(monitor.bound, value)
    return Claim(proof.stop_at(value), point, bound, monitor.nodes, forecast=monitor.forecast)
