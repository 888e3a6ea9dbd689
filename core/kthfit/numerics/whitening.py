"""Changes of variables that remove the offsets, units and correlations of a design's columns."""

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.numerics import factoring, order

#: A row that lies more than this many robust standard units out is scaled back to this distance.
_ORDINARY = 8.0


def whitening(rows: Floats) -> Floats:
    """An upper triangular T for which the columns of rows @ T are orthonormal."""
    rows = np.asfortranarray(rows)  # as LAPACK takes them, and as NumPy reduces them quickly
    scales = _or_one(np.abs(rows).max(axis=0, initial=0))
    triangle = factoring.triangle(rows / scales)
    pivots = np.diagonal(triangle)
    np.fill_diagonal(triangle, np.where(np.abs(pivots) < EPS, EPS, pivots))
    inverse = np.triu(np.linalg.inv(triangle))
    return np.asarray(inverse * np.sign(np.diagonal(triangle)) / scales[:, None])


def damping(extremeness: Floats) -> Floats:
    """Row factors that stop a few far rows from making all the others look alike."""
    return _ORDINARY / np.maximum(extremeness, _ORDINARY)


def extremeness(columns: Floats, centred: bool) -> Floats:
    """Each row's largest entry, in robust standard units."""
    return np.asarray(np.abs(standardised(columns, centred)).max(axis=1, initial=0))


def standardised(columns: Floats, centred: bool = True) -> Floats:
    columns = np.asfortranarray(columns)
    deviations = columns - order.median(columns.T) if centred else columns
    return deviations / spreads(deviations, centred=False)


def spreads(columns: Floats, centred: bool) -> Floats:
    """Each column's median absolute deviation, or 1. Zeros are left out, to allow for dummies."""
    sizes = np.sort(np.abs((columns - order.median(columns.T) if centred else columns).T))
    zeros = (sizes == 0).sum(axis=1)
    return _or_one(sizes[np.arange(len(sizes)), (zeros + len(columns) - 1) // 2])


def distinct_spread(values: Floats) -> float:
    """The distinct values' typical deviation or, if smaller, their typical size.

    A fill value counts only once, and so cannot inflate the result.
    """
    distinct = np.unique(values)[:, None]
    size = float(spreads(distinct, centred=False)[0]) if distinct.any() else np.inf
    return min(size, float(spreads(distinct, centred=True)[0])) if len(distinct) > 1 else size


def _or_one(scales: Floats) -> Floats:
    return np.where(scales > 0, scales, 1.0)
