"""Before the lowering: a start, good scaling, and the bounds from which each M is derived."""

from collections.abc import Iterable

from kthfit.hooks import hookimpl
from kthfit.model import Problem
from kthfit.presolve.base import Preparer, Presolver, Restatement, Tuning
from kthfit.presolve.general import GeneralPresolver
from kthfit.presolve.planes import PlanePresolver
from kthfit.presolve.regression.free import FreePresolver
from kthfit.presolve.regression.restricted import RestrictedPresolver
from kthfit.runtime.deadline import Deadline
from kthfit.structure import plane_in, regression_in

__all__ = [
    "FreePresolver",
    "GeneralPresolver",
    "PlanePresolver",
    "Preparer",
    "Presolver",
    "Restatement",
    "RestrictedPresolver",
    "Tuning",
    "built_in_presolver",
    "regression_presolver",
]


def built_in_presolver(problem: Problem, deadline: Deadline) -> Presolver:
    if plane := plane_in(problem):
        return PlanePresolver(plane)
    return regression_presolver(problem) or GeneralPresolver(problem, deadline)


def regression_presolver(problem: Problem) -> FreePresolver | RestrictedPresolver | None:
    model = regression_in(problem)
    if model is None:
        return None
    return FreePresolver(model) if model.is_free else RestrictedPresolver(model)


@hookimpl
def kthfit_preparers() -> Iterable[Preparer]:
    return [regression_presolver]
