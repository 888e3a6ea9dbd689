"""The function `fit`."""

import math
from dataclasses import fields
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kthfit._utils.deadline import Deadline
from kthfit.errors import InputError
from kthfit.registry import registry
from kthfit.regression.data import Data, is_table
from kthfit.regression.restrictions import Constraints, Restrictions
from kthfit.regression.result import Fit
from kthfit.regression.statement import state
from kthfit.solving import Options, solve
from kthfit.solving.result import Report

CUTOFF = 2.5


def fit(
    X: Any = None,
    y: Any = None,
    method: str = "lms",
    *,
    data: Any = None,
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
    cutoff: float = CUTOFF,
    **options: Any,
) -> Fit:
    """Fit a regression, and prove the fit optimal. The data come in one of three ways:

        fit(X, y)                       arrays, or a data frame that may hold text and dates
        fit("y ~ x + g", data=table)    a formula; rows with missing values are left out
        fit(data=table)                 the last column on all the others, likewise

    With `data`, `weights` may name a column. A row is an outlier beyond `cutoff` scales.
    `options` are those of every solve: `solver`, `formulation`, `time_limit`, `gap` and so on.
    """
    if "formula" in options:
        raise InputError("Give the formula first, with no keyword: fit('y ~ x', data=table).")
    chosen = Options.of(options)
    deadline = Deadline(chosen.time_limit)
    kind = registry().methods[method]
    if isinstance(cutoff, bool) or not isinstance(cutoff, Real) or not 0 < cutoff < math.inf:
        raise InputError(f"cutoff must be a positive, finite number, not {cutoff!r}.")
    data = gather(X, y, data, weights, intercept)
    intercept = bool(intercept) and data.allows_intercept
    restrictions = Restrictions(penalty, alpha, budget, lower, upper, constraints, max_nonzero)
    with deadline.enforced():
        statement = state(data, kind, h, intercept, restrictions)
    point = None if start is None else statement.point(start)
    result = solve(statement.problem, chosen, point, deadline)
    restrictions = restrictions.for_method(kind)
    return Fit(
        **{each.name: getattr(result, each.name) for each in fields(Report)},
        method=kind.name,
        n=len(data.response),
        p=statement.p,
        h=statement.kept_weight if kind.takes_h else None,
        has_intercept=intercept,
        redundant=tuple(data.names[at - intercept] for at in np.flatnonzero(statement.redundant)),
        penalty=restrictions.penalty,
        alpha=restrictions.alpha,
        budget=restrictions.budget,
        is_restricted=not restrictions.leave_slopes_free,
        cutoff=float(cutoff),
        data=data,
        kept_weight=statement.kept_weight,
        solution=result.point[statement.variable] if result.has_answer else None,
    )


def gather(X: Any, y: Any, table: Any = None, weights: Any = None, intercept: bool = True) -> Data:
    """The data, from any of the ways in which `fit` takes them, or already gathered as X."""
    if isinstance(X, Data):
        return X
    if isinstance(X, str) and table is None:
        y, table = None, y
    if table is None and (y is None or isinstance(y, str)):
        raise InputError("Give fit(X, y), fit('y ~ x', data=table) or fit(data=table).")
    if table is not None and (y is not None or not isinstance(X, str | None)):
        raise InputError("With data, give a formula such as 'y ~ x' in place of X and y.")
    if table is None and not is_table(X):
        return Data.of(X, y, weights)

    from kthfit.regression.from_tables import from_predictors, from_table

    if table is None:
        return from_predictors(X, y, weights, intercept)
    return from_table(table, X, weights, intercept)
