"""The numbers of a regression, checked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from kthfit._utils import limits
from kthfit.arrays import Floats, Indices, Mask, copy_after_ones, unmasked
from kthfit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from kthfit.tables.encoding import Encoding

#: Squares of larger numbers, and their sums, would overflow.
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Origin:
    """Where in a table the data came from."""

    encoding: "Encoding"
    #: Which of the table's rows are used.
    used: Mask
    #: A label for each of the table's rows.
    labels: "pd.Index | None" = None
    #: What was decided on the way, in sentences for the summary.
    notes: tuple[str, ...] = ()
    #: False where a formula has no intercept.
    intercept: bool = True


@dataclass(frozen=True, eq=False)
class Data:
    """Finite predictors and responses, with no column for the intercept."""

    predictors: Floats
    response: Floats
    names: tuple[str, ...]
    weights: Floats | None = None
    response_name: str = "y"
    origin: Origin | None = None

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> Self:
        """From numbers. X may be None for an intercept alone."""
        response = _column(y, "y")
        predictors = np.empty((len(response), 0)) if X is None else as_matrix(X)
        if len(predictors) != len(response):
            raise InputError(
                f"X has {len(predictors)} rows, but y has {len(response)}. Give one y for each row."
            )
        names = tuple(f"x{column + 1}" for column in range(predictors.shape[1]))
        weights, n = None if weights is None else _column(weights, "weights"), len(response)
        if weights is not None and len(weights) != n:
            raise InputError(f"There are {len(weights)} weights for {n} rows. Give one for each.")
        return cls(predictors, response, names, weights).checked()

    def checked(self) -> Self:
        limits.check_model(*self.predictors.shape)
        self._check_finite(self.predictors, "X", self.names)
        self._check_finite(self.response[:, None], "y", (self.response_name,))
        if self.weights is not None:
            self._check_finite(self.weights[:, None], "weights", ("weights",))
            if self.weights.min(initial=0) < 0:
                raise InputError(
                    f"The weight at row index {self.rows[self.weights.argmin()]} is negative. "
                    "Weights count rows: give 0 or more."
                )
            if not self.weights.any():
                raise InputError("Every weight is zero. At least one must be positive.")
        return self

    @property
    def allows_intercept(self) -> bool:
        return self.origin is None or self.origin.intercept

    @property
    def total_weight(self) -> float:
        return len(self.response) if self.weights is None else float(self.weights.sum())

    @property
    def rows(self) -> Indices:
        """Each row's position in what the user gave."""
        return np.flatnonzero(self.origin.used) if self.origin else np.arange(len(self.response))

    @property
    def left_out(self) -> Indices:
        return np.flatnonzero(~self.origin.used if self.origin else [])

    def spread(self, values: NDArray[Any], filler: object) -> NDArray[Any]:
        """A value for each row that the user gave, with the filler at rows that were left out."""
        if self.origin is None or self.origin.used.all():
            return values.copy()
        spread = np.full(len(self.origin.used), filler, dtype=values.dtype)
        spread[self.origin.used] = values
        return spread

    def on_rows(self, rows: Mask) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        part = replace(self, predictors=self.predictors[rows], response=self.response[rows])
        return replace(part, weights=weights, origin=None)

    def predictors_of(self, X: Any) -> Floats:
        """New rows as predictors: by name from a table if this came from one, else by position."""
        if self.origin and is_table(X):
            return self.origin.encoding.predictors(X)
        encoding = self.origin and self.origin.encoding
        inputs, rows = encoding.inputs if encoding else self.names, np.asarray(unmasked(X))
        rows = rows[:, None] if rows.ndim == 1 and len(inputs) == 1 else rows
        if rows.ndim != 2 or rows.shape[1] != len(inputs):
            raise InputError(
                f"X has the shape {rows.shape}, but the fit needs rows of {len(inputs)} columns. "
                f"Give a table of {', '.join(inputs)}."
            )
        if encoding and encoding.expansion:
            return encoding.predictors(dict(zip(inputs, rows.T, strict=True)))
        return as_matrix(rows)

    def _check_finite(self, table: Floats, part: str, columns: tuple[str, ...]) -> None:
        if table.min(initial=0) >= -_LARGEST and table.max(initial=0) <= _LARGEST:
            return
        row, column = np.argwhere(~(np.abs(table) <= _LARGEST))[0]
        value = table[row, column]
        found = (
            "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"the huge {value:g}"
        )
        is_unnamed = columns[column] == part and not self.origin
        place = "" if is_unnamed else f", column {columns[column]!r}"
        raise InputError(
            f"{'The data' if self.origin else part} has {found} at row index {self.rows[row]}"
            f"{place}. Remove or replace that row."
        )


def is_table(source: Any) -> bool:
    """Whether its columns have names, as in a data frame, a named series or a dict."""
    is_named = isinstance(getattr(source, "name", None), str) and hasattr(source, "to_frame")
    return is_named or hasattr(source, "columns") or type(source) is dict


def as_matrix(X: Any) -> Floats:
    matrix = _numbers(X, "X")
    if matrix.ndim not in (1, 2):
        raise InputError(f"X must be a table of rows and columns, not of shape {matrix.shape}.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _numbers(values: Any, name: str) -> Floats:
    """The values as floats, copied: the caller's array may change before diagnostics run."""
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse. Give {name}.toarray().")
    try:
        array = np.asarray(unmasked(values))
        if array.dtype.kind in "cmM":
            raise TypeError("they are complex" if array.dtype.kind == "c" else "they are dates")
        if array.ndim == 2:
            limits.check_model(*array.shape)
        return copy_after_ones(array) if array.ndim == 2 else array.astype(np.float64)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        remedy = "For text or dates, give a data frame." if name == "X" else "Convert it first."
        raise InputError(f"{name} must hold real numbers: {error}. {remedy}") from None


def _column(values: Any, name: str) -> Floats:
    column = _numbers(values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"{name} must be one column of numbers, not of shape {column.shape}.")
    return column
