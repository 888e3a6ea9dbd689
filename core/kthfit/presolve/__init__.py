"""Before the lowering: a start, good scaling, and the bounds from which each M is derived."""

from collections.abc import Iterable

from kthfit.hooks import hookimpl
from kthfit.model import Problem
from kthfit.presolve.base import Preparer, Restatement, Shape, Tuning
from kthfit.presolve.general import GeneralModel
from kthfit.presolve.regression.free import FreeRegression
from kthfit.presolve.regression.restricted import RestrictedRegression
from kthfit.structure import regression_in

__all__ = [
    "FreeRegression",
    "GeneralModel",
    "Preparer",
    "Restatement",
    "RestrictedRegression",
    "Shape",
    "Tuning",
    "regression_shape",
]


def regression_shape(problem: Problem) -> FreeRegression | RestrictedRegression | None:
    model = regression_in(problem)
    if model is None:
        return None
    return FreeRegression(model) if model.is_free else RestrictedRegression(model)


@hookimpl
def kthfit_preparers() -> Iterable[Preparer]:
    return [regression_shape]
