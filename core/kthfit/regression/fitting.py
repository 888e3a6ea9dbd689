"""The function `fit`."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kthfit.deadline import Deadline
from kthfit.registry import registry
from kthfit.regression.data import Data
from kthfit.regression.restrictions import Constraints, Restrictions
from kthfit.regression.result import Fit
from kthfit.regression.statement import state
from kthfit.solving import Options, solve
from kthfit.solving.result import Report


def fit(
    X: Any,
    y: Any,
    method: str = "lms",
    *,
    h: float | str | None = None,
    intercept: bool = True,
    weights: ArrayLike | None = None,
    penalty: str | None = None,
    alpha: float | None = None,
    budget: float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    constraints: "Constraints | None" = None,
    max_nonzero: int | None = None,
    start: ArrayLike | None = None,
    **options: Any,
) -> Fit:
    """Fit y on the columns of X, and prove the fit optimal.

    `options` are those of every solve: `solver`, `formulation`, `time_limit`, `gap` and so on.
    """
    chosen = Options.of(options)
    deadline = Deadline(chosen.time_limit)
    data, kind = Data.of(X, y, weights), registry().methods[method]
    restrictions = Restrictions(penalty, alpha, budget, lower, upper, constraints, max_nonzero)
    statement = state(data, kind, h, intercept, restrictions)
    point = None if start is None else statement.point(start)
    result = solve(statement.problem, chosen, point, deadline)
    solution = None
    if result.has_answer:
        solution = np.append([] if intercept else [0.0], result.point[statement.variable])
    redundant = np.flatnonzero(statement.redundant) - intercept
    return Fit(
        **{each.name: getattr(result, each.name) for each in fields(Report)},
        method=kind.name,
        n=len(data.response),
        p=statement.p,
        h=statement.kept_weight if kind.takes_h else None,
        has_intercept=intercept,
        redundant=tuple(data.names[column] for column in redundant),
        data=data,
        kept_weight=statement.kept_weight,
        solution=solution,
    )
