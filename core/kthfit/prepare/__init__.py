"""Before the lowering: a start, good scaling, and the bounds from which each M is derived."""

from collections.abc import Iterable

from kthfit.hooks import hookimpl
from kthfit.model import Problem
from kthfit.prepare.base import Preparer, Restatement, Shape, Tuning
from kthfit.prepare.free import FreeRegression
from kthfit.prepare.general import GeneralModel
from kthfit.prepare.residuals import ResidualModel
from kthfit.prepare.restricted import RestrictedRegression

__all__ = [
    "FreeRegression",
    "GeneralModel",
    "Preparer",
    "ResidualModel",
    "Restatement",
    "RestrictedRegression",
    "Shape",
    "Tuning",
    "regression_shape",
]


def regression_shape(problem: Problem) -> FreeRegression | RestrictedRegression | None:
    model = ResidualModel.of(problem)
    if model is None:
        return None
    return FreeRegression(model) if model.is_free else RestrictedRegression(model)


@hookimpl
def kthfit_preparers() -> Iterable[Preparer]:
    return [regression_shape]
