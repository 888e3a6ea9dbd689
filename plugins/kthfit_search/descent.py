"""Local improvement of a point, within a chart."""

import math

import numpy as np

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats
from kthfit.numerics.least_squares import least_squares_steps
from kthfit.numerics.minimax import minimax_step
from kthfit_search.chart import Chart

_MOST_STEPS = 30
_LEAST_GAIN = 1e-10
#: A Chebyshev fit is all but sure to rest on rows among this many of the farthest, for each column.
_OUTER_ROWS = 100


def descended(chart: Chart, point: Floats, deadline: Deadline) -> Floats:
    """Refit on the kept rows for as long as that helps."""
    best, least = point, math.inf
    for _ in range(_MOST_STEPS):
        residuals = chart.residuals(point)
        value = float(chart.loss.of(residuals))
        if not value < least * (1 - _LEAST_GAIN) or deadline.passed:
            break
        best, least = point, value
        try:
            point = point - np.append(_step(chart, residuals), 0.0)
        except np.linalg.LinAlgError:
            break
    return best


def _step(chart: Chart, residuals: Floats) -> Floats:
    design, shares = chart.entries[:, :-1], chart.loss.shares(residuals)
    if chart.loss.squares:
        return np.asarray(least_squares_steps(design, shares[None, :], residuals)[0])
    kept = np.flatnonzero(shares)
    count = min(_OUTER_ROWS * chart.loss.p, len(kept))
    outer = kept[np.argpartition(np.abs(residuals[kept]), -count)[-count:]]
    return minimax_step(design[outer], residuals[outer])
