"""Local improvement of a candidate point, in the search's coordinates."""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics.descent import descend
from kthfit.numerics.least_squares import least_squares_steps
from kthfit.numerics.minimax import minimax_step
from kthfit.runtime.deadline import Deadline
from kthfit_search.free.free_coordinates import FreeCoordinates

_MOST_STEPS = 29
#: A step that lowers the loss by a smaller share than this is mere rounding, and is not taken.
_LEAST_GAIN = 1e-10
#: A Chebyshev step uses only the kept rows with the largest residuals: this many for each column.
_OUTER_ROWS = 100


class _Candidate(NamedTuple):
    point: Floats
    residuals: Floats
    value: float


def improved(coordinates: FreeCoordinates, start: Floats, deadline: Deadline) -> Floats:
    """The point reached by refitting on the kept rows until the loss stops falling."""

    def at(point: Floats) -> _Candidate:
        residuals = coordinates.residuals(point)
        return _Candidate(point, residuals, float(coordinates.loss.of(residuals)))

    def step(old: _Candidate) -> _Candidate | None:
        if deadline.passed or not np.isfinite(old.value):
            return None
        try:
            new = at(old.point - np.append(_step(coordinates, old.residuals), 0.0))
        except np.linalg.LinAlgError:
            return None
        return new if new.value < old.value * (1 - _LEAST_GAIN) else None

    return descend(at(start), step, lambda each: each.value, most_steps=_MOST_STEPS).point


def _step(coordinates: FreeCoordinates, residuals: Floats) -> Floats:
    design, shares = coordinates.entries[:, :-1], coordinates.loss.shares(residuals)
    if coordinates.loss.squares:
        return np.asarray(least_squares_steps(design, shares[None, :], residuals)[0])
    kept = np.flatnonzero(shares)
    count = min(_OUTER_ROWS * coordinates.loss.p, len(kept))
    outer = kept[np.argpartition(np.abs(residuals[kept]), -count)[-count:]]
    return minimax_step(design[outer], residuals[outer])
