"""What the search accepts, and how a problem reaches it."""

from dataclasses import replace

import numpy as np

from kthfit._utils import blas
from kthfit._utils.deadline import Deadline
from kthfit._utils.effort import Effort
from kthfit.arrays import Floats
from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.model import Point, Problem
from kthfit.presolve import FreePresolver, regression_presolver
from kthfit.presolve.heuristic.multistart import good_fit
from kthfit.presolve.heuristic.refit import is_exact
from kthfit.presolve.improvement import Improvement
from kthfit.structure import needs_no_big_m, plane_in
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.budget import (
    BUDGET,
    WORK_PER_SECOND,
    first_bound,
    is_a_panel,
    is_out_of_reach,
    is_panel_out_of_reach,
    suits_restricted,
)
from kthfit_search.loading import LOADING
from kthfit_search.orthogonal.solving import solve_orthogonal
from kthfit_search.restricted.dense import DenseProblem, Objection, dense_problem
from kthfit_search.restricted.solving import solve_restricted

#: Whole-number weights become repeated rows, up to this many more.
_MOST_REPEATS = 10**6


class Search(Specialist):
    """Exact branch and bound on the variables, for a scenario problem that has few of them."""

    name = "search"
    requires = {"numba": "numba"}  # noqa: RUF012
    priority = 100

    def objection(self, problem: Problem) -> str | None:
        if _free_presolver(problem) is None and not plane_in(problem):
            if isinstance(dense := dense_problem(problem), Objection):
                return str(dense)
            if not dense.form.scenarios.trims:
                return "it takes only a statistic that drops some rows"
        return None

    def is_promising(self, problem: Problem, settings: Settings) -> bool:
        if _free_presolver(problem) is not None or plane_in(problem):
            return True
        dense = dense_problem(problem)
        assert isinstance(dense, DenseProblem)
        return suits_restricted(dense, settings.time_limit) and not needs_no_big_m(problem)

    @blas.one_thread()
    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        presolver, deadline = _free_presolver(problem), Deadline(settings.time_limit)
        if plane := plane_in(problem):
            return solve_orthogonal(plane, settings, start)
        if presolver is None:
            return solve_restricted(problem, settings, start)
        loss = _with_repeated_rows(presolver.loss)
        with deadline.passing_on_interrupt():
            fit = _first_fit(
                loss, None if start is None else presolver.fit_of(start), settings, deadline
            )
            if settings.time_limit and settings.warm_start and not settings.budgeted:
                fit = _improved(problem, presolver, fit, settings, deadline)
        if is_exact(loss, fit):
            return Claim(Stop.OPTIMAL, presolver.point_of(fit), exact=True)
        if not loss.p:
            return Claim(
                Stop.OPTIMAL, presolver.point_of(fit), presolver.objective_for(loss.value(fit))
            )
        if deadline.passed:
            return Claim(Stop.at(deadline), presolver.point_of(fit))
        return _searched(presolver, loss, fit, replace(settings, time_limit=deadline.remaining))


def _free_presolver(problem: Problem) -> FreePresolver | None:
    """The presolver, if the problem is free LMS or LTS with modest whole weights."""
    presolver = regression_presolver(problem)
    if not (isinstance(presolver, FreePresolver) and presolver.form.is_trimmed_loss):
        return None
    weights, h = presolver.form.weights, presolver.form.h
    is_whole = weights is None or not (
        np.any(weights % 1) or h % 1 or (weights - 1).sum() > _MOST_REPEATS
    )
    return presolver if is_whole else None


def _searched(
    presolver: FreePresolver, loss: TrimmedLoss, fit: Floats, settings: Settings
) -> Claim:
    try:
        with LOADING:
            from kthfit_search.engine import search

        found = search(loss, fit, _in_units_of(presolver, settings))
    except KeyboardInterrupt:  # while Numba was loading
        return Claim(Stop.INTERRUPTED, presolver.point_of(fit))
    point, bound = presolver.point_of(found.coefficients), presolver.objective_for(found.bound)
    exact = found.bound == 0 and is_exact(loss, found.coefficients)
    return Claim(found.stop, point, bound, found.nodes, exact)


def _in_units_of(presolver: FreePresolver, settings: Settings) -> Settings:
    """The settings, with progress reported as the problem's own objective."""
    callback, convert = settings.callback, presolver.objective_for
    if callback is None:
        return settings
    return replace(
        settings,
        callback=lambda now: callback(
            replace(now, objective=convert(now.objective), bound=convert(now.bound))
        ),
    )


def _first_fit(
    loss: TrimmedLoss, given: Floats | None, settings: Settings, deadline: Deadline
) -> Floats:
    if given is not None:
        return given
    return good_fit(loss, settings.seed or 0, deadline) if settings.warm_start else np.zeros(loss.p)


def _improved(
    problem: Problem, presolver: FreePresolver, fit: Floats, settings: Settings, deadline: Deadline
) -> Floats:
    """The fit after more of the heuristic, with the time that a proof could not use."""
    loss, seconds = presolver.loss, settings.time_limit or 0.0
    work = WORK_PER_SECOND * seconds
    is_hopeless = is_panel_out_of_reach if is_a_panel(loss) else is_out_of_reach
    if not (loss.p and is_hopeless(loss, max(work, BUDGET))):
        return fit
    improvement = Improvement(problem, presolver, settings.seed or 0)
    improvement.offer(presolver.point_of(fit))
    # A bound above 0 is worth most of the time, if there can be one.
    share = 1.0 if first_bound(loss.n, loss.p) > work else 0.25
    improvement.run(Effort.filling(share * seconds, deadline))
    return presolver.fit_of(improvement.best) if improvement.best else fit


def _with_repeated_rows(loss: TrimmedLoss) -> TrimmedLoss:
    if loss.weights is None:
        return loss
    rows = np.repeat(np.arange(loss.n), loss.weights.astype(np.intp))
    return TrimmedLoss(loss.design[rows], loss.response[rows], int(loss.h), loss.squares)
