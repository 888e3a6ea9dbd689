"""Polynomials, splines and scaling, with R's arguments. Each remembers its basis in `_state`."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS, stateful_transform
from formulaic.utils.cast import as_columns
from scipy.interpolate import BSpline

from kthfit._utils import limits
from kthfit.arrays import Floats
from kthfit.tables.formula.values import numbers


def _formulaic(name: str, x: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """One of formulaic's transforms of x, as an array or, with several columns, a frame."""
    found = TRANSFORMS[name](numbers(x), *arguments, **keywords)
    columns = as_columns(found)
    if not isinstance(columns, dict):
        return np.asarray(found)
    return pd.DataFrame({key: np.asarray(each) for key, each in columns.items()}, x.index)


def _poly(x: pd.Series, degree: Any = 1, *, raw: bool = False, _state: Any) -> Any:
    if np.ndim(x) != 1 or np.ndim(degree) or degree < 1 or degree % 1:
        raise ValueError("it takes one column, and a whole degree from 1")
    limits.check_model(len(x), degree)
    if not raw and not _state and degree >= x.nunique():
        raise ValueError("the degree must be below the number of distinct values")
    return _formulaic("poly", x, int(degree), raw=raw, _state=_state)


def _b_spline(
    x: pd.Series,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Any = None,
    *,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
    _state: Any,
) -> Any:
    """R's `bs`. The keyword-only arguments are those of formulaic's version."""
    points, intercept = numbers(x), intercept or include_intercept
    ends = (lower_bound, upper_bound) if boundary_knots is None else np.sort(boundary_knots)
    if not _state:
        _state["edges"] = _knots(points, knots, (df or 0) - degree - intercept, ends)
    lower, *inner, upper = _state["edges"]
    if (lower in inner and points.min() < lower) or (upper in inner and points.max() > upper):
        raise ValueError("a knot falls on the boundary, so the spline has no values beyond it")
    arguments = None, inner, int(degree), intercept, lower, upper, extrapolation
    return _formulaic("bs", x, *arguments)


def _natural_spline(
    x: pd.Series,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    boundary_knots: Any = None,
    *,
    _state: Any,
) -> pd.DataFrame:
    """The cubic splines with no curvature at the boundary knots, and straight beyond them."""
    points = numbers(x)
    if not _state:
        ends = (None, None) if boundary_knots is None else np.sort(boundary_knots)
        _state["edges"] = _knots(points, knots, (df or 0) - 1 - intercept, ends)
    edges = _state["edges"]
    if edges[0] == edges[1] or edges[-2] == edges[-1]:
        raise ValueError("a knot falls on the boundary, so give a smaller df or other knots")
    splines = BSpline(np.pad(edges, 3, "edge"), np.eye(len(edges) + 2)[:, 1 - intercept :], 3)
    natural = np.linalg.qr(splines(edges[[0, -1]], nu=2).T, "complete").Q[:, 2:]
    inside = np.clip(points, edges[0], edges[-1])
    basis = (splines(inside) + (points - inside)[:, None] * splines(inside, nu=1)) @ natural
    return pd.DataFrame(basis, x.index, range(1, basis.shape[1] + 1))


def _knots(points: Floats, given: Any, count: int, ends: Any) -> Floats:
    """The boundary knots, and between them those given or else `count` quantiles."""
    lower = points.min() if ends[0] is None else ends[0]
    upper = points.max() if ends[1] is None else ends[1]
    if given is None:
        limits.check_model(len(points), count)
        shares = np.linspace(0, 1, max(int(count), 0) + 2)[1:-1]
        given = np.quantile(points[(lower <= points) & (points <= upper)], shares)
    knots = np.hstack([lower, np.sort(np.ravel(given)), upper]).astype(np.float64)
    if lower == upper or np.any(np.diff(knots) < 0):
        raise ValueError(f"its knots must lie inside the range from {lower:g} to {upper:g}")
    return knots


def _stateful(name: str) -> Any:
    def transform(x: Any, *arguments: Any, _state: Any, **keywords: Any) -> Any:
        return _formulaic(name, x, *arguments, _state=_state, **keywords)

    return stateful_transform(transform)


BASES = {
    "poly": stateful_transform(_poly),
    "bs": stateful_transform(_b_spline),
    "ns": stateful_transform(_natural_spline),
    **{name: _stateful(name) for name in ("scale", "center", "standardize", "cr", "cs", "cc")},
}
