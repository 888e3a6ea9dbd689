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
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.budget import BUDGET, WORK_PER_SECOND, first_bound, is_out_of_reach
from kthfit_search.loading import LOADING

_NOT_A_REGRESSION = "it takes only a loss on residuals, over continuous variables"
#: Whole-number weights become repeated rows, up to this many more.
_MOST_REPEATS = 10**6


class Search(Specialist):
    """Exact branch and bound on the coefficients, for LMS and LTS."""

    name = "search"
    requires = {"numba": "numba"}  # noqa: RUF012
    priority = 100

    def objection(self, problem: Problem) -> str | None:
        presolver = regression_presolver(problem)
        if presolver is None:
            return _NOT_A_REGRESSION
        if not isinstance(presolver, FreePresolver):
            return "it takes no penalty, bound or constraint on the coefficients"
        if not presolver.is_trimmed_loss:
            return "it takes only the h-th smallest residual, or the sum of the h smallest squares"
        weights, h = presolver.form.weights, presolver.form.h
        if weights is not None and (
            np.any(weights % 1) or h % 1 or (weights - 1).sum() > _MOST_REPEATS
        ):
            return "it takes only weights that are modest whole numbers"
        return None

    @blas.one_thread()
    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        presolver, deadline = regression_presolver(problem), Deadline(settings.time_limit)
        assert isinstance(presolver, FreePresolver)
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
    if not (loss.p and is_out_of_reach(loss, max(work, BUDGET))):
        return fit
    improvement = Improvement(problem, presolver, settings.seed or 0)
    improvement.offer(presolver.point_of(fit))
    # A bound above 0 is worth most of the time, if there can be one.
    share = 1.0 if first_bound(loss) > work else 0.25
    improvement.run(Effort.filling(share * seconds, deadline))
    return presolver.fit_of(improvement.best) if improvement.best else fit


def _with_repeated_rows(loss: TrimmedLoss) -> TrimmedLoss:
    if loss.weights is None:
        return loss
    rows = np.repeat(np.arange(loss.n), loss.weights.astype(np.intp))
    return TrimmedLoss(loss.design[rows], loss.response[rows], int(loss.h), loss.squares)
