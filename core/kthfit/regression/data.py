"""The numbers of a regression, checked."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kthfit.arrays import Floats
from kthfit.errors import InputError

#: Squares of larger numbers, and their sums, would overflow.
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Data:
    """Finite predictors and responses, with no column for the intercept."""

    predictors: Floats
    response: Floats
    names: tuple[str, ...]
    weights: Floats | None = None

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> Self:
        """From arrays or data frames. X may be None for an intercept alone."""
        response = _column(y, "y")
        predictors = np.empty((len(response), 0)) if X is None else _numbers(X, "X")
        if predictors.ndim == 1:
            predictors = predictors[:, None]
        if predictors.ndim != 2:
            raise InputError(
                f"X must be a table of rows and columns, not of shape {predictors.shape}."
            )
        if len(predictors) != len(response):
            raise InputError(f"X has {len(predictors)} rows, but y has {len(response)}.")
        default_names = (f"x{column + 1}" for column in range(predictors.shape[1]))
        names = tuple(map(str, getattr(X, "columns", default_names)))
        _check_finite(predictors, "X", names)
        return cls(predictors, response, names, _weights(weights, len(response)))


def _numbers(values: Any, name: str) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from None


def _column(values: Any, name: str) -> Floats:
    column = _numbers(values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not of shape {column.shape}.")
    _check_finite(column[:, None], name)
    return column


def _weights(values: Any, rows: int) -> Floats | None:
    if values is None:
        return None
    weights = _column(values, "weights")
    if len(weights) != rows:
        raise InputError(f"There are {len(weights)} weights for {rows} rows.")
    if rows and weights.min() < 0:
        raise InputError(f"The weight at row index {weights.argmin()} is negative.")
    if not weights.any():
        raise InputError("Every weight is zero. At least one must be positive.")
    return weights


def _check_finite(table: Floats, name: str, columns: tuple[str, ...] = ()) -> None:
    if table.min(initial=0) >= -_LARGEST and table.max(initial=0) <= _LARGEST:
        return
    row, column = np.argwhere(~(np.abs(table) <= _LARGEST))[0]
    value = table[row, column]
    found = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"the huge {value:g}"
    place = f", column {columns[column]!r}" if columns else ""
    raise InputError(f"{name} has {found} at row index {row}{place}. Remove or replace that row.")
