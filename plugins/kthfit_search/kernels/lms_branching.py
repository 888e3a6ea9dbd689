"""Solving a box for least median of squares, by branching on which rows to drop.

If some rows cannot all lie in the band, a fit drops the first of them, or keeps it and drops the
second, and so on. Boxes alone would never finish where the optimum is not a single point.
"""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.compiled.jit import inlined, specialises
from kthfit.compiled.simd import (
    SIMD_WIDTH,
    SLOTS,
    Vector,
    larger,
    largest,
    load,
    splat,
    store,
    total,
    where,
)

from . import losses
from .boxes import Node
from .losses import PRUNED, UNDECIDED, Goal
from .rows import ROW_ERROR, RowList, Scratch, values_at, weights_of
from .simplex import Basis, is_in_conflict, offer, solve

#: The tree is given up where a branch has dropped this many rows.
_MOST_DROPPED = 64


class Lms(NamedTuple):
    """The working arrays for least median of squares."""

    basis: Basis
    #: At each depth, the rows in conflict, their number, and how many have been dropped in turn.
    members: Indices
    sizes: Indices
    tried: Indices
    row: Floats
    factor: Floats

    @staticmethod
    def empty(width: int) -> "Lms":
        members = np.zeros((_MOST_DROPPED, width + 1), dtype=np.intp)
        sizes, tried = np.zeros((2, _MOST_DROPPED), dtype=np.intp)
        row, factor = np.zeros(width), np.zeros((width + 1, width))
        return Lms(Basis.empty(width), members, sizes, tried, row, factor)


@specialises(losses.branch_on_rows, Lms)
def branch_on_rows(
    lms: Lms, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch, node_limit: int
) -> tuple[int, int]:
    """Solve a linear program at each node, and branch on the rows that are in conflict there."""
    inside = losses.mark_undecided(lms, goal, rows, node, scratch)[1]
    undecided, unit = _scale_alike(rows, scratch.slopes)
    spare = inside + undecided - rows.needed
    # The slopes now hold the rows' scales in the linear program, negated for a dropped row.
    scales, width, depth, work = scratch.slopes, len(node.point), 0, 0
    for _ in range(node_limit):
        outcome, pivots = solve(lms, goal, rows, scales, unit, node)
        work += pivots * width * (len(rows.blocks) + 2 * width + 8) // 2
        if outcome != PRUNED:
            return outcome, work
        _record(lms, depth, rows, spare)
        while lms.tried[depth] == lms.sizes[depth]:
            if depth == 0:
                return PRUNED, work
            depth -= 1
            spare += _toggle(rows, scales, lms.members[depth, lms.tried[depth]])
            lms.tried[depth] += 1
        spare -= _toggle(rows, scales, lms.members[depth, lms.tried[depth]])
        depth += 1
        if depth == _MOST_DROPPED:
            break
    return UNDECIDED, work


@specialises(losses.offer_broken, Lms)
def offer_broken(
    lms: Lms, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> None:
    """Offer the edge of the band that some row is farthest beyond."""
    point, form = node.point, lms.row
    row, violation = _worst_row(
        rows, scales, point, goal.band * point[-1] + unit * lms.basis.vertex[-1]
    )
    block, slot, residual, rounding = row // SIMD_WIDTH, row % SIMD_WIDTH, 0.0, 0.0
    for axis in range(len(point)):
        residual += rows.blocks[block, axis, slot] * point[axis]
    for axis in range(len(point)):
        form[axis] = rows.blocks[block, axis, slot] * (1.0 if residual > 0 else -1.0)
        rounding += abs(form[axis]) * node.errors[axis]
    form[-1] -= goal.band
    offset, scale = -ROW_ERROR - 2 * (rounding + goal.band * node.errors[-1]), scales[block, slot]
    offer(lms.basis, row, violation, form, offset, scale, scale * unit)


@inlined
def _worst_row(rows: RowList, scales: Floats, point: Floats, limit: float) -> tuple[int, float]:
    worst, most = 0, 0.0
    for block in range(len(rows.blocks)):
        residuals = values_at(rows.blocks, block, 0, point)
        worst, most = worse(abs(residuals) - limit, scales, block, worst, most)
    return worst, most


@inlined
def worse(excess: Vector, scales: Floats, block: int, worst: int, most: float) -> tuple[int, float]:
    """The row with the largest scaled excess, and that excess, among `worst` and one block."""
    scale = load(scales, block)
    violations = where(scale > 0.0, larger(excess * scale, 0.0), 0.0)
    if not largest(violations) > most:
        return worst, most
    slot = largest(where(violations >= largest(violations), load(SLOTS, 0), 0.0))
    return block * SIMD_WIDTH + int(slot), largest(violations)


@inlined
def _scale_alike(rows: RowList, marks: Floats) -> tuple[float, float]:
    """Turn the marked rows' spreads into scales. Returns their weight, and the least spread."""
    weights = most = splat(0.0)
    for block in range(len(rows.blocks)):
        spreads = load(marks, block)
        scales = where(spreads > 0.0, 1.0 / spreads, 0.0)
        store(scales, marks, block)
        weights += where(spreads > 0.0, weights_of(rows.blocks, block), 0.0)
        most = larger(scales, most)
    return total(weights), 1 / largest(most) if largest(most) else 1.0


@inlined
def _record(lms: Lms, depth: int, rows: RowList, spare: float) -> None:
    """Store this depth's branches, from the rows that the LP showed cannot all be kept.

    A row gets a branch if its weight is within the `spare` weight, and no earlier branch keeps it.
    """
    size = 0
    for member in range(len(lms.basis.vertex)):
        row = lms.basis.members[member]
        if row < 0 or not is_in_conflict(lms.basis, member) or _must_keep(lms, depth, row):
            continue
        if rows.blocks[row // SIMD_WIDTH, -1, row % SIMD_WIDTH] <= spare:
            lms.members[depth, size] = row
            size += 1
    lms.sizes[depth], lms.tried[depth] = size, 0


@inlined
def _must_keep(lms: Lms, depth: int, row: int) -> bool:
    """Whether an earlier branch has dealt with the fits that drop this row."""
    for earlier in range(depth):
        for place in range(lms.tried[earlier]):
            if lms.members[earlier, place] == row:
                return True
    return False


@inlined
def _toggle(rows: RowList, scales: Floats, row: int) -> float:
    """Drop a row or take it back, and return its weight."""
    scales[row // SIMD_WIDTH, row % SIMD_WIDTH] *= -1
    return float(rows.blocks[row // SIMD_WIDTH, -1, row % SIMD_WIDTH])
