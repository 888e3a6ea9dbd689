"""Chebyshev regression inside a box, by the dual simplex method.

The unknowns are the point, with the box scaled to [-1, 1] on each axis, and last the largest
excess of any row over the band. The method only proposes multipliers. Whether they prove that the
rows conflict is checked afresh, so none of its tolerances can lose a fit.
"""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices

from .boxes import Node
from .jit import inlined, subroutine
from .losses import IMPROVED, PRUNED, UNDECIDED, Goal
from .rows import ROW_ERROR, RowList
from .simd import SIMD_WIDTH, SLOTS, larger, largest, load, splat, where

_TOLERANCE = 1e-12
_LEAST_PIVOT = 1e-9
#: A slight cost on the point, without which most duals start at 0 and the method may cycle.
_PERTURBATION = 1e-11
#: Among ratios that tie, this favours the largest pivot.
_TIE = 1e-15
_PIVOTS_PER_AXIS = 20
_BOUND = -1


class Basis(NamedTuple):
    """The constraints that meet at the current vertex: rows, or bounds of the box."""

    #: Moving along edges[k] loosens constraint k and keeps the others tight.
    edges: Floats
    vertex: Floats
    members: Indices
    #: The factor, with its sign, by which each member's row is multiplied.
    factors: Floats
    normal: Floats
    rates: Floats

    @staticmethod
    def empty(width: int) -> "Basis":
        vertex, factors, normal, rates = np.zeros((4, width + 1))
        members = np.zeros(width + 1, dtype=np.intp)
        return Basis(np.zeros((width + 1, width + 1)), vertex, members, factors, normal, rates)


@subroutine
def solve(
    basis: Basis, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> tuple[int, int]:
    """Fit the rows with a positive scale into the band. Returns the outcome and the pivots.

    PRUNED means that the members of the basis with a nonzero factor cannot all be kept.
    """
    point, width = node.point, len(node.point)
    _start(basis)
    for pivots in range(1, _PIVOTS_PER_AXIS * (width + 1)):
        for axis in range(width):
            point[axis] = node.centre[axis] + node.half_widths[axis] * basis.vertex[axis]
        excess = unit * basis.vertex[width]
        if excess > 0 and _proves_conflict(basis, goal, rows, node):
            return PRUNED, pivots
        row, violation = _worst_row(rows, scales, point, goal.band * point[-1] + excess)
        bound, overshoot = _worst_bound(basis)
        if max(violation, overshoot) <= _TOLERANCE:
            is_better = excess < goal.tolerance * goal.band * point[-1] and point[-1] > 0
            return IMPROVED if is_better else UNDECIDED, pivots
        factor = 0.0
        if overshoot > violation:
            row, violation = _BOUND, overshoot
            for axis in range(width + 1):
                basis.normal[axis] = 0.0
            basis.normal[bound] = -1.0 if basis.vertex[bound] > 0 else 1.0
        else:
            factor = _set_row_normal(basis, goal, rows, row, scales, unit, node)
        leaving = _pivot(basis, violation)
        if leaving < 0 or goal.halt[0]:
            break
        basis.members[leaving], basis.factors[leaving] = row, factor
    return UNDECIDED, pivots


@inlined
def _start(basis: Basis) -> None:
    """A corner of the box, with an excess below that of any undecided row."""
    size = len(basis.vertex)
    for member in range(size):
        for axis in range(size):
            basis.edges[member, axis] = 0.0
        basis.edges[member, member] = 1.0
        basis.vertex[member], basis.members[member], basis.factors[member] = -1.0, _BOUND, 0.0
    basis.vertex[size - 1] = -2.0


@inlined
def _worst_row(rows: RowList, scales: Floats, point: Floats, limit: float) -> tuple[int, float]:
    worst, most = 0, 0.0
    for block in range(len(rows.blocks)):
        residuals = splat(0.0)
        for axis in range(len(point)):
            residuals += load(rows.blocks, block, axis) * point[axis]
        scale = load(scales, block)
        violations = where(scale > 0.0, larger((abs(residuals) - limit) * scale, 0.0), 0.0)
        if largest(violations) > most:
            most = largest(violations)
            slot = largest(where(violations >= most, load(SLOTS, 0), 0.0))
            worst = block * SIMD_WIDTH + int(slot)
    return worst, most


@inlined
def _worst_bound(basis: Basis) -> tuple[int, float]:
    worst = 0
    for axis in range(len(basis.vertex) - 1):
        if abs(basis.vertex[axis]) > abs(basis.vertex[worst]):
            worst = axis
    return worst, abs(basis.vertex[worst]) - 1


@inlined
def _set_row_normal(
    basis: Basis, goal: Goal, rows: RowList, row: int, scales: Floats, unit: float, node: Node
) -> float:
    """Set the normal to that of the band's edge that the row is beyond, and return its factor."""
    block, slot, width = row // SIMD_WIDTH, row % SIMD_WIDTH, len(node.point)
    residual = 0.0
    for axis in range(width):
        residual += rows.blocks[block, axis, slot] * node.point[axis]
    scale = scales[block, slot]
    factor = scale if residual > 0 else -scale
    for axis in range(width):
        basis.normal[axis] = -factor * rows.blocks[block, axis, slot] * node.half_widths[axis]
    basis.normal[width - 1] += scale * goal.band * node.half_widths[width - 1]
    basis.normal[width] = scale * unit
    return float(factor)


@inlined
def _pivot(basis: Basis, violation: float) -> int:
    """Bring in the constraint with `basis.normal`, and return the place that it takes, or -1."""
    size, steepest = len(basis.vertex), 0.0
    for member in range(size):
        rate = 0.0
        for axis in range(size):
            rate += basis.edges[member, axis] * basis.normal[axis]
        basis.rates[member], steepest = rate, max(steepest, rate)
    leaving, least = -1, np.inf
    for member in range(size):
        if basis.rates[member] > _LEAST_PIVOT * steepest:
            dual = basis.edges[member, size - 1]
            for axis in range(size - 1):
                dual += _PERTURBATION * basis.edges[member, axis]
            ratio = (max(dual, 0.0) + _TIE) / basis.rates[member]
            if ratio < least:
                leaving, least = member, ratio
    if leaving < 0:
        return leaving
    for axis in range(size):
        basis.edges[leaving, axis] /= basis.rates[leaving]
        basis.vertex[axis] += violation * basis.edges[leaving, axis]
    for member in range(size):
        if member != leaving:
            for axis in range(size):
                basis.edges[member, axis] -= basis.rates[member] * basis.edges[leaving, axis]
    return leaving


@inlined
def _proves_conflict(basis: Basis, goal: Goal, rows: RowList, node: Node) -> bool:
    """Whether the members' excesses, weighted by the duals, are positive all over the box."""
    width, least = len(node.centre), 0.0
    for axis in range(width):
        slope = size = 0.0
        band = goal.band if axis == width - 1 else 0.0
        for member in range(width + 1):
            row = basis.members[member]
            if is_in_conflict(basis, member):
                multiple = basis.edges[member, width] * basis.factors[member]
                entry = rows.blocks[row // SIMD_WIDTH, axis, row % SIMD_WIDTH]
                slope += multiple * entry - abs(multiple) * band
                size += abs(multiple) * (abs(entry) + band)
                least -= abs(multiple) * ROW_ERROR
        least += slope * node.centre[axis] - abs(slope) * node.half_widths[axis]
        least -= 2 * size * node.errors[axis]
    return least > 0


@inlined
def is_in_conflict(basis: Basis, member: int) -> bool:
    """Whether a member is a row with a positive dual."""
    return bool(basis.members[member] != _BOUND and basis.edges[member, -1] > 0)
