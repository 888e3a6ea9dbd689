"""What the search accepts, and how a problem reaches it."""

from dataclasses import replace

import numpy as np

from kthfit.backend import Claim, Settings, Specialist
from kthfit.model import Point, Problem
from kthfit.presolve import FreePresolver, regression_presolver
from kthfit.runtime import blas
from kthfit.runtime.deadline import Deadline
from kthfit.structure import needs_no_big_m, plane_in
from kthfit_search.budget import suits_restricted
from kthfit_search.connection import connected
from kthfit_search.free import solve_free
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
    is_resumable = True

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
        deadline = Deadline(settings.time_limit)
        with connected(settings.cluster) as client:
            settings = replace(settings, cluster=client, time_limit=deadline.remaining)
            if plane := plane_in(problem):
                return solve_orthogonal(plane, settings, start)
            if presolver := _free_presolver(problem):
                return solve_free(problem, presolver, settings, start)
            return solve_restricted(problem, settings, start)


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
