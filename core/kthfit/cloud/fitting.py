"""The function `scatter`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kthfit._utils.text import unknown
from kthfit.cloud.result import Plane, Scatter
from kthfit.errors import InputError
from kthfit.regression.coverage import resolve_h
from kthfit.regression.data import Data, as_matrix, is_table
from kthfit.runtime import blas
from kthfit.runtime.deadline import Deadline
from kthfit.solving import Options
from kthfit.solving.result import Status


@blas.one_thread()
def scatter(
    X: Any,
    method: str = "mcd",
    *,
    columns: Sequence[str] | None = None,
    h: float | str | None = None,
    time_limit: float | None = None,
) -> Scatter:
    """A centre and a covariance that outliers cannot move, and each row's distance from them.

    Args:
        X: An array or a data frame. Of a frame, the columns of numbers and the rows with no gap.
        method: "mcd" (minimum covariance determinant) or "mve" (minimum volume ellipsoid).
        columns: The names of the columns to use.
        h: How many of the n rows to cover: a count, or a fraction from a half to 1. By default it
            is (n + p + 1) // 2 for p columns, which resists the most outliers.
        time_limit: Seconds for the search and a proof. With none, only a quick proof is tried.

    Returns:
        The estimates and the outliers, with a `status` that is "optimal" only if that is proven.

    Examples:
        >>> cloud = kthfit.scatter([[0, 0], [1, 0], [0, 1], [1, 1], [0.5, 0.4], [0.4, 0.7], [9, 9]])
        >>> cloud.status, cloud.outliers
        ('optimal', array([6]))
    """
    from kthfit.cloud.criteria import CRITERIA
    from kthfit.cloud.estimate import estimate, sorting_order

    options = Options.of({"time_limit": time_limit})
    deadline = Deadline(options.time_limit)
    if not isinstance(method, str) or method not in CRITERIA:
        raise InputError(unknown("method", str(method), list(CRITERIA)))
    data = gather_points(X, columns)
    n, p = data.predictors.shape
    kept = _checked_h(h, n, p)
    # Sorted rows make the random starts the same for any order of the rows.
    ranking = sorting_order(data.predictors)
    limited = None if time_limit is None else deadline
    found = estimate(data.predictors[ranking], kept, CRITERIA[method], limited)
    gap = 0.0 if found.plane is not None else -math.expm1(min(found.bound - found.objective, 0))
    is_proven = gap <= options.gap
    distances = found.distances[np.argsort(ranking)]
    with np.errstate(over="ignore"):
        objective, bound = np.exp([found.objective, min(found.bound, found.objective)]).tolist()
    return Scatter(
        status=Status.OPTIMAL if is_proven else Status.FEASIBLE,
        reason=None if is_proven else found.reason,
        objective=objective,
        bound=bound,
        gap=gap,
        solver="branching" if found.nodes else "sorting" if p == 1 else "heuristic",
        nodes=found.nodes,
        options={"time_limit": options.time_limit, "gap": options.gap},
        seconds=deadline.elapsed,
        method=method,
        h=kept,
        log_objective=found.objective,
        location=found.reweighted[0],
        covariance=found.reweighted[1],
        raw_location=found.raw[0],
        raw_covariance=found.raw[1],
        distances=data.spread(distances, np.nan),
        whitening=found.whitening,
        limit=found.limit,
        subset=data.spread(np.isin(np.arange(n), ranking[found.members]), False),
        plane=None if found.plane is None else Plane.of(found.plane),
        data=data,
    )


def gather_points(X: Any, columns: Sequence[str] | None) -> Data:
    """The points as the predictors of a `Data`, whose response is idle."""
    if is_table(X):
        from kthfit.regression.from_tables import from_numbers

        return from_numbers(X, [columns] if isinstance(columns, str) else columns)
    if columns is not None:
        raise InputError("columns needs a table with names. Give just those columns of the array.")
    points = as_matrix(X)
    return Data.of(points, np.zeros(len(points)))


def _checked_h(h: float | str | None, n: int, p: int) -> int:
    if not p:
        raise InputError("There is no column of numbers. Give at least one.")
    if n <= p:
        raise InputError(
            f"Too few rows: a covariance of {p} columns needs at least {p + 1} rows, and there are "
            f"{n}. Add rows, or remove columns."
        )
    least, kept = max(p + 1, (n + 1) // 2), int(resolve_h(h, n, p, least=1))
    if kept < least:
        raise InputError(
            f"h = {kept} is too few: it must be at least half of the rows, and more than the "
            f"columns. Give an h from {least} to {n}."
        )
    return kept
