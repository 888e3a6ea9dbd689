"""One search of free LMS or LTS, from the choice of a start to a claim."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Claim, Settings, Stop
from kthfit.concentration.kept_rows import is_exact, polish
from kthfit.concentration.multistart import good_fit
from kthfit.model import Point, Problem
from kthfit.presolve import FreePresolver
from kthfit.presolve.improvement import Improvement
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.effort import Effort
from kthfit.runtime.watch import request_stop
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.budget import (
    BUDGET,
    WORK_OF_A_GOOD_START,
    WORK_PER_SECOND,
    first_bound,
    is_a_panel,
    is_out_of_reach,
    is_panel_out_of_reach,
    seconds_for,
    work_on_free,
)
from kthfit_search.checkpoint import Checkpoint
from kthfit_search.loading import LOADING

if TYPE_CHECKING:
    from kthfit_search.engine import Found

#: With more, local optima are so many that the search would creep from one to the next.
_MOST_ROWS_FOR_A_ROUGH_START = 1000


def solve_free(
    problem: Problem, presolver: FreePresolver, settings: Settings, start: Point | None
) -> Claim:
    loss, deadline = _with_repeated_rows(presolver.loss), Deadline(settings.time_limit)
    checkpoint = Checkpoint.of(settings, "free", loss.design, loss.response, loss.h, loss.squares)
    fits = [] if start is None else [presolver.fit_of(start)]
    if checkpoint and checkpoint.state:
        fits += [polish(loss, fit) for fit in checkpoint.points(loss.p)]
    early = _early(presolver, loss, settings) if not fits and _is_small(loss, settings) else None
    if early and early.stop in (Stop.OPTIMAL, Stop.INTERRUPTED):
        return _claim(presolver, loss, early)
    with deadline.passing_on_interrupt():
        if early:  # the heuristic takes but a moment here, even if compiling took all the time
            fits = [good_fit(loss, settings.seed or 0), early.coefficients]
        fit = _first_fit(loss, fits, settings, deadline)
        is_for_the_best_fit = not (settings.budgeted or settings.is_for_a_long_proof)
        if settings.time_limit and settings.warm_start and is_for_the_best_fit:
            fit = _improved(problem, presolver, loss, fit, settings, deadline)
    point = presolver.point_of(fit)
    if is_exact(loss, fit):
        return Claim(Stop.OPTIMAL, point, exact=True)
    if not loss.p:
        return Claim(Stop.OPTIMAL, point, presolver.objective_for(loss.value(fit)))
    if deadline.passed and not (checkpoint and checkpoint.state):
        forecast = seconds_for(work_on_free(loss, is_a_panel(loss)), settings)
        return Claim(Stop.at(deadline), point, forecast=forecast)
    settings = _in_units_of(presolver, replace(settings, time_limit=deadline.remaining))
    try:
        with LOADING:
            from kthfit_search.engine import search

        return _claim(presolver, loss, search(loss, fit, settings, checkpoint))
    except KeyboardInterrupt:  # while Numba was loading
        return Claim(Stop.INTERRUPTED, point)


def _is_small(loss: TrimmedLoss, settings: Settings) -> bool:
    """Whether the proof should cost less than a good start would."""
    is_open = settings.warm_start and settings.time_limit != 0 and 0 < loss.p < loss.h < loss.n
    is_cheap = is_open and work_on_free(loss) < WORK_OF_A_GOOD_START / 2
    return is_cheap and loss.n <= _MOST_ROWS_FOR_A_ROUGH_START and not settings.is_for_a_long_proof


def _early(presolver: FreePresolver, loss: TrimmedLoss, settings: Settings) -> "Found | None":
    try:
        with LOADING:
            from kthfit_search.engine import search_early

        return search_early(loss, _in_units_of(presolver, settings))
    except KeyboardInterrupt:  # then the usual start is the answer
        request_stop()
        return None


def _claim(presolver: FreePresolver, loss: TrimmedLoss, found: "Found") -> Claim:
    point, bound = presolver.point_of(found.coefficients), presolver.objective_for(found.bound)
    exact = found.bound == 0 and is_exact(loss, found.coefficients)
    return Claim(found.stop, point, bound, found.nodes, exact, found.forecast)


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
    loss: TrimmedLoss, given: list[Floats], settings: Settings, deadline: Deadline
) -> Floats:
    if given:
        return min(given, key=loss.value)
    return good_fit(loss, settings.seed or 0, deadline) if settings.warm_start else np.zeros(loss.p)


def _improved(
    problem: Problem,
    presolver: FreePresolver,
    loss: TrimmedLoss,
    fit: Floats,
    settings: Settings,
    deadline: Deadline,
) -> Floats:
    """The fit after more of the heuristic, with the time that a proof on `loss` could not use."""
    seconds = settings.time_limit or 0.0
    work = WORK_PER_SECOND * seconds
    is_hopeless = is_panel_out_of_reach if is_a_panel(loss) else is_out_of_reach
    if not (loss.p and is_hopeless(loss, max(work, BUDGET))):
        return fit
    improvement = Improvement(problem, presolver, settings.seed or 0)
    improvement.offer(presolver.point_of(fit))
    # A bound above 0 is worth most of the time, if there can be one.
    has_no_bound = first_bound(loss.n, loss.p) > work and is_hopeless(loss, 10 * max(work, BUDGET))
    share = 1.0 if has_no_bound else 0.25
    improvement.run(Effort.filling(share * seconds, deadline))
    return presolver.fit_of(improvement.best) if improvement.best else fit


def _with_repeated_rows(loss: TrimmedLoss) -> TrimmedLoss:
    if loss.weights is None:
        return loss
    rows = np.repeat(np.arange(loss.n), loss.weights.astype(np.intp))
    return TrimmedLoss(loss.design[rows], loss.response[rows], int(loss.h), loss.squares)
