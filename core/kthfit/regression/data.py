"""The numbers of a regression, checked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from kthfit._utils import limits
from kthfit.arrays import Floats, Indices, Mask, copy_after_ones, unmasked, with_ones
from kthfit.diagnostics.sample import Sample
from kthfit.errors import InputError
from kthfit.numerics import compensated

if TYPE_CHECKING:
    import pandas as pd

    from kthfit.tables.encoding import Encoding

#: Squares of larger numbers, and their sums, would overflow.
_LARGEST = 1e100
_MEANINGS_OF_WEIGHTS = "sampling", "counts"


class PerRow(NamedTuple):
    """The keywords that give a value for each row, or with a table the name of such a column."""

    weights: Any = None
    sigma: Any = None
    groups: Any = None

    @classmethod
    def popped(cls, keywords: dict[str, Any]) -> Self:
        return cls(*(keywords.pop(name, None) for name in cls._fields))

    @property
    def column_names(self) -> list[str]:
        return [each for each in self if isinstance(each, str)]

    def arrays(self, rows: int) -> dict[str, Floats]:
        """Those that are given, with NaN for a gap, and with a number for each group."""
        arrays = {}
        for name, given in self._asdict().items():
            if isinstance(given, str):
                raise InputError(f"{name} can name a column only with data=. Give its values.")
            if given is not None:
                arrays[name] = _column(_numbered(given) if name == "groups" else given, name)
                if len(arrays[name]) != rows:
                    raise InputError(
                        f"There are {len(arrays[name])} {name} values for {rows} rows. "
                        "Give one for each."
                    )
        return arrays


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
    #: The column that gave `sigma`.
    sigma_name: str | None = None
    #: The line of each of the table's rows in the file that it was read from, or 0 if in doubt.
    lines: Indices | None = None


@dataclass(frozen=True, eq=False)
class Data:
    """Finite predictors and responses, with no column for the intercept."""

    predictors: Floats
    #: Less any offset.
    response: Floats
    names: tuple[str, ...]
    weights: Floats | None = None
    response_name: str = "y"
    origin: Origin | None = None
    sigma: Floats | None = None
    #: A number for each row's cluster.
    groups: Floats | None = None
    offset: Floats | None = None
    #: For an orthogonal fit, the error of each predictor and then of the response.
    error_scales: Floats | None = None
    #: "counts" of observations, or "sampling" weights, with which each row is one observation.
    weights_are: str = "sampling"
    #: Whether the rows were taken from a table's, whose `origin` no longer fits them.
    was_table: bool = False

    @classmethod
    def of(cls, X: Any, y: Any, per_row: PerRow | None = None) -> Self:
        """From numbers. X may be None for an intercept alone."""
        response = _column(y, "y")
        predictors = np.empty((len(response), 0)) if X is None else as_matrix(X)
        if len(predictors) != len(response):
            raise InputError(
                f"X has {len(predictors)} rows, but y has {len(response)}. Give one y for each row."
            )
        names = tuple(f"x{column + 1}" for column in range(predictors.shape[1]))
        arrays: dict[str, Any] = (per_row or PerRow()).arrays(len(response))
        return cls(predictors, response, names, **arrays).checked()

    def checked(self) -> Self:
        limits.check_model(*self.predictors.shape)
        self._check_finite(self.predictors, "X", self.names)
        for name, values in self._per_row.items():
            self._check_finite(values[:, None], name, (name,))
        self._check_finite(self.response[:, None], "y", (self.response_name,))
        if self.weights is not None:
            if self.weights.min(initial=0) < 0:
                raise InputError(
                    f"The weight at row index {self.rows[self.weights.argmin()]} is negative. "
                    "Give weights of 0 or more."
                )
            if not self.weights.any():
                raise InputError("Every weight is zero. At least one must be positive.")
        if self.sigma is not None:
            self._check_sigma(self.sigma)
        if self.groups is not None:
            groups = self.groups if self.weights is None else self.groups[self.weights > 0]
            if len(np.unique(groups)) < 2:
                raise InputError("groups holds only one group. Clustered errors need several.")
        return self

    def with_weights_as(self, meaning: str) -> Self:
        if not (isinstance(meaning, str) and meaning in _MEANINGS_OF_WEIGHTS):
            raise InputError(f"weights_are must be 'sampling' or 'counts', not {meaning!r}.")
        return replace(self, weights_are=meaning)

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

    def lines_at(self, positions: Indices) -> list[int | None] | None:
        """These rows' lines in their file, if they came from one."""
        if self.origin is None or self.origin.lines is None:
            return None
        return [line or None for line in self.origin.lines[positions].tolist()]

    def spread(self, values: NDArray[Any], filler: object) -> NDArray[Any]:
        """A value for each row that the user gave, with the filler at rows that were left out."""
        if self.origin is None or self.origin.used.all():
            return values.copy()
        spread = np.full(len(self.origin.used), filler, dtype=values.dtype)
        spread[self.origin.used] = values
        return spread

    def fitted_and_residuals(self, estimates: Floats) -> tuple[Floats, Floats]:
        """For each row that the user gave. Any intercept is the first of the estimates."""
        design = with_ones(self.predictors) if len(estimates) > len(self.names) else self.predictors
        fitted = compensated.affine(design, estimates, 0.0 if self.offset is None else self.offset)
        residuals = compensated.affine(design, -estimates, self.response)
        return self.spread(fitted, np.nan), self.spread(residuals, np.nan)

    def on_rows(self, rows: Mask | Indices) -> Self:
        parts: dict[str, Any] = {name: values[rows] for name, values in self._per_row.items()}
        places = np.arange(len(self.response))[rows]
        # Taken with their ones, the rows need no second copy to become a design.
        predictors = with_ones(self.predictors).take(places, axis=0)[:, 1:]
        parts |= {"origin": None, "was_table": self.was_table or self.origin is not None}
        return replace(self, predictors=predictors, response=self.response[rows], **parts)

    def in_sorted_order(self) -> Self:
        """The rows in an order that depends only on their values."""
        ranking = np.argsort(self.response)
        repeats = np.diff(self.response[ranking]) == 0
        is_tied = np.append(repeats, False) | np.append(False, repeats)
        if repeats.any():
            tied = ranking[is_tied]
            extras = [each[tied] for each in (self.weights, self.sigma) if each is not None]
            table = np.column_stack([self.response[tied], self.predictors[tied], *extras])
            as_bytes = np.ascontiguousarray(table).view(f"V{8 * table.shape[1]}").ravel()
            tied = tied[np.argsort(as_bytes)]
            ranking[is_tied] = tied[np.argsort(self.response[tied], kind="stable")]
        return self.on_rows(ranking)

    def sample(self, intercept: bool) -> Sample:
        design = with_ones(self.predictors) if intercept else self.predictors
        groups = None if self.groups is None else self.groups.astype(np.intp)
        scales, are_counts = self.scales(intercept), self.weights_are == "counts"
        return Sample(design, self.response, self.weights, self.sigma, groups, scales, are_counts)

    def scales(self, intercept: bool) -> Floats | None:
        """Any `error_scales`, after a 0 for any intercept."""
        return (
            None if self.error_scales is None else np.append([0.0] * intercept, self.error_scales)
        )

    def terms(self, intercept: bool) -> dict[str, list[int]]:
        """The positions of each term's coefficients."""
        expansion = self.origin and self.origin.encoding.expansion
        plain = {name: [column] for column, name in enumerate(self.names)}
        terms = expansion.term_columns if expansion else plain
        return {name: [column + intercept for column in each] for name, each in terms.items()}

    def cells(self, intercept: bool) -> list[Mask]:
        """Sets of coefficients that may make up a factor, though they are no plain dummies."""
        expansion = self.origin and self.origin.encoding.expansion
        places = np.arange(-intercept, len(self.names))
        return [np.isin(places, [-1, *each]) for each in (expansion.cells if expansion else ())]

    def columns_of(self, X: Any) -> tuple[Floats, Floats | None]:
        """New rows' predictors and offset: by name if both came from tables, else by position."""
        if self.origin and is_table(X):
            return self.origin.encoding.columns(X)
        if hasattr(X, "cells"):  # a file, for a fit on arrays
            X = np.column_stack([X.column(name).reindex(X.cells.index) for name in X.names])
        encoding = self.origin and self.origin.encoding
        inputs, rows = encoding.inputs if encoding else self.names, np.asarray(unmasked(X))
        rows = rows[:, None] if rows.ndim == 1 and len(inputs) == 1 else rows
        if rows.ndim != 2 or rows.shape[1] != len(inputs):
            raise InputError(
                f"X has the shape {rows.shape}, but the fit needs rows of {len(inputs)} columns. "
                f"Give a table of {', '.join(inputs)}."
            )
        if encoding and encoding.expansion:
            return encoding.columns(dict(zip(inputs, rows.T, strict=True)))
        return as_matrix(rows), None

    @property
    def _per_row(self) -> dict[str, Floats]:
        arrays = {name: getattr(self, name) for name in (*PerRow._fields, "offset")}
        return {name: values for name, values in arrays.items() if values is not None}

    def _check_sigma(self, sigma: Floats) -> None:
        sizes = np.maximum(np.abs(self.predictors).max(axis=1, initial=1), np.abs(self.response))
        for row in np.flatnonzero(sigma <= sizes / _LARGEST)[:1]:
            raise InputError(
                f"sigma is {sigma[row]:g} at row index {self.rows[row]}, and the row cannot be "
                "divided by that. Give each row a positive error."
            )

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
    return (
        is_named or hasattr(source, "columns") or hasattr(source, "cells") or type(source) is dict
    )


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


def _numbered(labels: Any) -> Floats:
    import pandas as pd

    if np.ndim(labels) != 1:
        raise InputError(f"groups must be one column of labels, not of shape {np.shape(labels)}.")
    codes = pd.factorize(pd.Series(unmasked(labels)))[0]
    return np.where(codes < 0, np.nan, codes)
