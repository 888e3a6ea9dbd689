"""A sum of squared residuals, held as a triangular factor that takes in one row at a time.

The update is Gentleman's rotation without square roots (1973). A factor is a matrix with the
pivots d on its diagonal and a unit triangle U above, for the sum d @ (U @ z) ** 2. One further row
holds each column's sum of squares, which measures the rounding. The least sum over all fits is
the last pivot.
"""

import math

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, subroutine
from kthfit.compiled.simd import SIMD_WIDTH

from .boxes import Node

_UNDERFLOW = 1e-290


@inlined
def add_listed_row(factor: Floats, blocks: Floats, row: int, weight: float, buffer: Floats) -> None:
    """Add a row of a list to the factor, by way of `buffer`."""
    for axis in range(len(buffer)):
        buffer[axis] = blocks[row // SIMD_WIDTH, axis, row % SIMD_WIDTH]
    add_row(factor, buffer, weight)


@subroutine
def add_row(factor: Floats, row: Floats, weight: float) -> None:
    """Add a weighted row to the factor. The row is overwritten."""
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
def add_tangent(factor: Floats, node: Node, growth: float) -> float:
    """Add the sum's gradient at the centre to the node's. Returns the sum, less rounding."""
    width = len(node.centre)
    value = error = 0.0
    for axis in range(width):
        residual = node.centre[axis]
        for later in range(axis + 1, width):
            residual += factor[axis, later] * node.centre[later]
        weighted = factor[axis, axis] * residual
        value += weighted * residual
        node.gradient[axis] += 2 * weighted
        for later in range(axis + 1, width):
            node.gradient[later] += 2 * weighted * factor[axis, later]
        error += math.sqrt(factor[width, axis]) * node.errors[axis]
    return value - 2 * growth * error * math.sqrt(value)


@inlined
def value_at(factor: Floats, point: Floats) -> float:
    value = 0.0
    for axis in range(len(point)):
        residual = point[axis]
        for later in range(axis + 1, len(point)):
            residual += factor[axis, later] * point[later]
        value += factor[axis, axis] * residual * residual
    return value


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
