"""The kinds of array in use."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = csr_array

EPS = float(np.finfo(np.float64).eps)


def unmasked(values: Any) -> Any:
    """The values with NaN where a mask hides one. NumPy's conversions would uncover it."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        return [unmasked(part) for part in values]
    if not np.ma.isMaskedArray(values):
        return values
    if not np.ma.is_masked(values):
        return np.asarray(values)
    if values.dtype.kind in "mM":
        return np.where(values.mask, np.array("NaT", values.dtype), values.data)
    entries = np.asarray(values, None if values.dtype.kind in "biufc" else object)
    return np.where(values.mask, np.nan, entries)


def row_of_entries(matrix: Sparse) -> Indices:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def copy_after_ones(table: NDArray[Any]) -> Floats:
    """A copy in floats that `with_ones` can extend without copying it again."""
    whole = np.empty((len(table), table.shape[1] + 1))
    whole[:, 0], whole[:, 1:] = 1, table
    return whole[:, 1:]


def with_ones(table: Floats) -> Floats:
    """The table after a first column of ones."""
    whole = table.base
    if isinstance(whole, np.ndarray) and whole.ndim == 2:
        is_its_rest = whole[:, 1:].__array_interface__ == table.__array_interface__
        if is_its_rest and whole.shape[1] and np.all(whole[:, 0] == 1):
            return whole
    return np.column_stack([np.ones(len(table)), table])


def row_maxima(matrix: Sparse, entries: Floats) -> Floats:
    """The largest of each row's `entries`, which are not negative. An empty row has 0."""
    maxima, is_filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    maxima[is_filled] = np.maximum.reduceat(entries, matrix.indptr[:-1][is_filled])
    return maxima
