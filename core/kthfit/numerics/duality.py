"""A bound on a linear program that holds in floating point (Neumaier and Shcherbina, 2004)."""

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.numerics.program import Rows


def least_cost(cost: Floats, rows: Rows, duals: Floats, lower: Floats, upper: Floats) -> float:
    """No point within the rows and bounds costs less, for any duals of the right signs.

    A column with no bound on the side that its reduced cost needs makes that minus infinity.
    """
    reduced = cost + duals @ rows.matrix
    doubt = (len(duals) + len(cost)) * EPS * (np.abs(cost) + np.abs(duals) @ abs(rows.matrix))
    is_open = np.isinf(upper - lower)
    # What rounding left of a zero, as a basic column has.
    reduced[is_open & (np.abs(reduced) <= doubt)] = 0
    ends = np.where(reduced > 0, lower, np.where(reduced < 0, upper, 0.0))
    sizes = np.where(is_open, np.abs(ends), np.maximum(np.abs(lower), np.abs(upper)))
    if not np.isfinite(ends).all():
        return -np.inf
    rounding = doubt @ sizes + len(duals) * EPS * np.abs(duals) @ np.abs(rows.limit)
    return float(reduced @ ends - duals @ rows.limit - rounding)
