"""Bounds on variables that follow from linear rows, one row at a time."""

import numpy as np

from kthfit.arrays import Floats, Sparse, row_of_entries

#: How many times every row tightens the bounds.
_PASSES = 3


def propagated(rows: Sparse, limits: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Tighter bounds on x from rows @ x <= limits, rounded outwards. `rows` stores no zeros."""
    row, column, rises = row_of_entries(rows), rows.indices, rows.data > 0
    lower, upper = lower.copy(), upper.copy()

    def row_sums(entries: Floats) -> Floats:
        return np.asarray(np.bincount(row, entries, len(limits))[row], dtype=np.float64)

    for _ in range(_PASSES):
        least = rows.data * np.where(rises, lower[column], upper[column])
        is_open = np.isinf(least)
        least[is_open] = 0
        doubt = 1e-13 * (np.abs(limits[row]) + row_sums(np.abs(least)))
        reach = (limits[row] + doubt - row_sums(least) + least) / rows.data
        is_bounded = row_sums(1.0 * is_open) == is_open
        np.minimum.at(upper, column[is_bounded & rises], reach[is_bounded & rises])
        np.maximum.at(lower, column[is_bounded & ~rises], reach[is_bounded & ~rises])
    return lower, upper
