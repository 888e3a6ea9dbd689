"""One search of a restricted problem, from presolve's start to a claim."""

import math
from dataclasses import replace

import numpy as np

from kthfit.backend import Claim, Settings, Stop
from kthfit.model import Point, Problem
from kthfit.presolve import Presolver, built_in_presolver
from kthfit.presolve.improvement import Improvement
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit_search import budget
from kthfit_search.checkpoint import Checkpoint
from kthfit_search.loading import LOADING
from kthfit_search.restricted.dense import DenseProblem, dense_problem
from kthfit_search.restricted.lifting import with_one_rank

#: A better start gets this share of the work that is forecast, unless that is under a moment's.
_SHARE_FOR_START, _LEAST_FOR_START = 0.1, 0.1


def solve_restricted(problem: Problem, settings: Settings, start: Point | None) -> Claim:
    dense, deadline = dense_problem(problem), Deadline(settings.time_limit)
    assert isinstance(dense, DenseProblem)
    if settings.budgeted and not budget.is_within_reach(dense, budget.BUDGET):
        forecast = budget.seconds_for(budget.work_on_restricted(dense), settings)
        return Claim(Stop.WORK_LIMIT, start, forecast=forecast)
    checkpoint = Checkpoint.of(settings, *dense.definition)
    if checkpoint and checkpoint.version == 1 and _was_pruned_wrongly_in_version_1(dense):
        start = _best_saved_point(problem, dense, checkpoint, start)
        checkpoint.state = {}
    is_resumed = bool(checkpoint and checkpoint.state)
    with deadline.passing_on_interrupt():
        presolver = built_in_presolver(problem, deadline)
        if start is None and settings.warm_start and not is_resumed:
            start = _start(problem, dense, presolver, settings.seed or 0, deadline)
    if deadline.passed and not is_resumed:
        return Claim(Stop.at(deadline), start)
    allowed = _allowed(dense, presolver) if settings.budgeted else math.inf
    lifted, refits = with_one_rank(problem), presolver
    try:
        if lifted.problem is not problem:
            refits = built_in_presolver(lifted.problem, deadline)
        first = start and lifted.express(start)
        settings = replace(settings, time_limit=deadline.remaining)
        claim = _searched(lifted.problem, dense, refits, first, settings, allowed, checkpoint)
    except (KeyboardInterrupt, OutOfTime):  # before the search took over the clock
        return Claim(Stop.at(deadline) if deadline.passed else Stop.INTERRUPTED, start)
    point = claim.point and lifted.restore(claim.point)
    return replace(claim, point=point, exact=point is not None and presolver.is_exact(point))


def _was_pruned_wrongly_in_version_1(dense: DenseProblem) -> bool:
    """Whether a trimmed sum has fractional weights, or equalities hold some constraint still."""
    weights, forms = dense.form.scenarios.weights, dense.functions.forms[:, :-1]
    if dense.is_summed and weights is not None and np.any(weights % 1):
        return True
    moving = forms[forms.any(axis=1)]
    for case in dense.cases:
        held = np.vstack([dense.equalities, case])[:, :-1]
        free = moving - moving @ np.linalg.pinv(held) @ held
        if np.any(np.abs(free).max(axis=1) <= 1e-9 * np.abs(moving).max(axis=1)):
            return True
    return False


def _best_saved_point(
    problem: Problem, dense: DenseProblem, checkpoint: Checkpoint, start: Point | None
) -> Point | None:
    restore = with_one_rank(problem).restore
    saved = [restore(dense.point_of(values)) for values in checkpoint.points(dense.size)]
    return min(filter(None, [start, *saved[:1]]), key=problem.value, default=None)


def _start(
    problem: Problem, dense: DenseProblem, presolver: Presolver, seed: int, deadline: Deadline
) -> Point | None:
    improvement = Improvement(problem, presolver, seed)
    improvement.offer(presolver.good_point(seed, deadline))
    seconds = _SHARE_FOR_START * budget.work_on_restricted(dense) / budget.WORK_PER_SECOND
    if seconds > _LEAST_FOR_START and len(dense.rows) < 10**5:
        improvement.warm_up(deadline.share(0.5), seconds)
    return improvement.best


def _searched(
    problem: Problem,
    dense: DenseProblem,
    presolver: Presolver,
    start: Point | None,
    settings: Settings,
    allowed: float,
    checkpoint: Checkpoint | None,
) -> Claim:
    with LOADING:
        from kthfit_search.monitor import Monitor
        from kthfit_search.proof import ProofRun
        from kthfit_search.restricted.incumbent import RestrictedIncumbent
        from kthfit_search.scheduler import attainable

    best = RestrictedIncumbent(problem, dense, presolver, attainable(settings.gap))
    best.offer(start)
    monitor = Monitor(settings, budget.work_on_restricted(dense))
    proof = ProofRun(best, settings, monitor, checkpoint)
    proof.run(allowed)
    best.offer(best.pending)
    point, bound = best.best, min(monitor.bound, best.value)
    stop = Stop.OPTIMAL if best.is_exact else proof.stop_at(best.value)
    if bound == math.inf:
        stop = Stop.INFEASIBLE
    return Claim(stop, point, bound, monitor.nodes, forecast=monitor.forecast)


def _allowed(dense: DenseProblem, presolver: Presolver) -> float:
    """A fit has the usual budget. Another model goes on for as long as a MIP solver would take."""
    rival = 0.0 if presolver.has_heuristic else budget.work_of_a_mip_solver(dense)
    return max(budget.BUDGET, rival)
