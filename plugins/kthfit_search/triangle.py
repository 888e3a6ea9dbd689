"""A sum of squared residuals, held as a triangular factor that takes in one row at a time.

The update is Gentleman's rotation without square roots (1973). A factor is a matrix with the
pivots d on its diagonal and a unit triangle U above, for the sum d @ (U @ z) ** 2. One further row
holds each column's sum of squares, which measures the rounding. The least sum over all fits is
the last pivot.
"""

import math

from kthfit.arrays import Floats
from kthfit_search.boxes import Patch
from kthfit_search.compiling import inlined, subroutine
from kthfit_search.lanes import LANES

_UNDERFLOW = 1e-290


@inlined
def absorb_listed(factor: Floats, blocks: Floats, row: int, weight: float, spare: Floats) -> None:
    """Take in a row of a list, by way of the array `spare`."""
    for axis in range(len(spare)):
        spare[axis] = blocks[row // LANES, axis, row % LANES]
    absorb(factor, spare, weight)


@subroutine
def absorb(factor: Floats, row: Floats, weight: float) -> None:
    """Take in a row, and overwrite it."""
    width = len(row)
    for axis in range(width):
        factor[width, axis] += weight * row[axis] * row[axis]
    for axis in range(width):
        entry = row[axis]
        pivot = factor[axis, axis] + weight * entry * entry
        if pivot < _UNDERFLOW:
            if entry:  # leaving out the rest of the row can only lower the sum
                return
            continue
        cosine, sine = factor[axis, axis] / pivot, weight * entry / pivot
        factor[axis, axis] = pivot
        weight *= cosine
        for later in range(axis + 1, width):
            old = factor[axis, later]
            factor[axis, later] = cosine * old + sine * row[later]
            row[later] -= entry * old


@inlined
def add_tangent(factor: Floats, patch: Patch, growth: float) -> float:
    """Add the sum's gradient at the centre to the patch, and return its value, less rounding."""
    width = len(patch.centre)
    value = doubt = 0.0
    for axis in range(width):
        residual = patch.centre[axis]
        for later in range(axis + 1, width):
            residual += factor[axis, later] * patch.centre[later]
        pull = factor[axis, axis] * residual
        value += pull * residual
        patch.gradient[axis] += 2 * pull
        for later in range(axis + 1, width):
            patch.gradient[later] += 2 * pull * factor[axis, later]
        doubt += math.sqrt(factor[width, axis]) * patch.doubts[axis]
    return value - 2 * growth * doubt * math.sqrt(value)


@inlined
def minimise(factor: Floats, point: Floats) -> float:
    """Set `point` to the least-squares fit, and return the size of its residuals' terms."""
    last = len(point) - 1
    point[last], terms = 1.0, math.sqrt(factor[last + 1, last])
    for axis in range(last - 1, -1, -1):
        entry = 0.0
        for later in range(axis + 1, last + 1):
            entry -= factor[axis, later] * point[later]
        point[axis] = entry
        terms += math.sqrt(factor[last + 1, axis]) * abs(entry)
    return terms
