"""LMS with an intercept for each level of a factor. The boxes hold only the slopes.

Over a box, each row is within the band for an interval of its level's intercept. So a level keeps
no more rows than the deepest overlap of its intervals. Each level fills whole blocks.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.compiled.jit import inlined, specialises, subroutine
from kthfit.compiled.simd import SIMD_WIDTH, larger, largest, load, splat, store, total, where

from . import losses
from .boxes import Node
from .convex import reach
from .losses import PRUNED, UNDECIDED, Goal
from .rows import ROW_ERROR, Lists, RowList, Scratch, values_at, weights_of
from .simplex import ALWAYS, Basis, offer, solve


class PanelLms(NamedTuple):
    #: Level l has the blocks from edges[l] up to edges[l + 1].
    edges: Indices
    #: How far each axis moves a typical row.
    scores: Floats
    basis: Basis
    row: Floats

    @staticmethod
    def over(edges: Indices, scores: Floats) -> "PanelLms":
        return PanelLms(edges, scores, Basis.empty(len(scores)), np.zeros(len(scores)))


@specialises(losses.relax, PanelLms)
def relax(
    panel: PanelLms, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, float]:
    band = goal.band * (node.centre[-1] + node.padded_widths[-1]) + ROW_ERROR
    for block in range(len(rows.blocks)):
        spreads = splat(band)
        for axis in range(len(node.centre)):
            spreads += abs(load(rows.blocks, block, axis)) * node.padded_widths[axis]
        store(values_at(rows.blocks, block, 0, node.centre), scratch.sizes, block)
        store(spreads, scratch.spreads, block)
    point_to_origin(node)
    return -1.0, _spare_weight(panel, rows, scratch.sizes, scratch.spreads, scratch.signs)


@specialises(losses.score_axes, PanelLms)
def score_axes(
    panel: PanelLms, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, bool]:
    for axis in range(len(node.scores)):
        node.scores[axis] = panel.scores[axis]
    # The centre of a box that moves the rows by more than the band is unlikely to be of use.
    if reach(panel.scores, node.half_widths) > goal.band * node.centre[-1]:
        return float(rows.length), False
    for block in range(len(rows.blocks)):
        store(splat(goal.band * node.centre[-1]), scratch.priorities, block)
    spare = _spare_weight(panel, rows, scratch.sizes, scratch.priorities, scratch.slopes)
    return float(rows.length), spare >= 0


@subroutine
def _spare_weight(
    panel: PanelLms, rows: RowList, sizes: Floats, spreads: Floats, depths: Floats
) -> float:
    """The levels' deepest overlaps in all, less the weight needed, if that is not negative.

    Otherwise some negative number. `depths` gets the overlap at the low end of each interval.
    """
    spare = rows.weight - rows.needed
    for level in range(len(panel.edges) - 1):
        first, end = panel.edges[level], panel.edges[level + 1]
        deepest = weight = splat(0.0)
        for block in range(first, end):
            ends, depth = load(sizes, block) - load(spreads, block), splat(0.0)
            for other in range(first, end):
                for slot in range(SIMD_WIDTH):
                    size, spread = sizes[other, slot], spreads[other, slot]
                    is_outside = (ends < size - spread) | (ends > size + spread)
                    depth += where(is_outside, 0.0, rows.blocks[other, -1, slot])
            store(depth, depths, block)
            deepest = larger(depth, deepest)
            weight += weights_of(rows.blocks, block)
        spare -= total(weight) - largest(deepest)
        if spare < 0:
            break
    return spare


@specialises(losses.branch_on_rows, PanelLms)
def solve_for_sure_rows(
    panel: PanelLms,
    goal: Goal,
    rows: RowList,
    box: Floats,
    node: Node,
    scratch: Scratch,
    limit: int,
) -> tuple[int, int]:
    """With no row to spare, a level keeps the rows that are in all of its deepest overlaps.

    A linear program on those rows ends the search where the best slopes are not a single point.
    """
    spare = -rows.needed
    for level in range(len(panel.edges) - 1):
        spare += _mark_sure_rows(rows, scratch, panel.edges[level], panel.edges[level + 1])
    if spare > 0:
        return UNDECIDED, 0
    unit = reach(panel.scores, node.padded_widths)
    outcome, pivots = solve(panel, goal, rows, scratch.slopes, unit, node)
    return PRUNED if outcome == PRUNED else UNDECIDED, pivots * len(rows.blocks)


@inlined
def _mark_sure_rows(rows: RowList, scratch: Scratch, first: int, end: int) -> float:
    """Give one level's surely kept rows a positive slope. Returns its deepest overlap."""
    deepest, lowest, highest = splat(0.0), splat(-math.inf), splat(-math.inf)
    for block in range(first, end):
        deepest = larger(load(scratch.signs, block), deepest)
    for block in range(first, end):
        ends = load(scratch.sizes, block) - load(scratch.spreads, block)
        is_deepest = load(scratch.signs, block) >= largest(deepest)
        lowest = larger(where(is_deepest, 0.0 - ends, -math.inf), lowest)
        highest = larger(where(is_deepest, ends, -math.inf), highest)
    for block in range(first, end):
        sizes, spreads = load(scratch.sizes, block), load(scratch.spreads, block)
        is_sure = (sizes - spreads <= -largest(lowest)) & (sizes + spreads >= largest(highest))
        store(where(is_sure, weights_of(rows.blocks, block), 0.0), scratch.slopes, block)
    return largest(deepest)


@specialises(losses.offer_broken, PanelLms)
def offer_widest_pair(
    panel: PanelLms, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> None:
    """Offer the two marked rows of one level that are farthest apart."""
    point, form, widest, top, bottom = node.point, panel.row, -1.0, 0, 0
    for level in range(len(panel.edges) - 1):
        width, high, low = _range_of(
            rows, scales, point, panel.edges[level], panel.edges[level + 1]
        )
        if width > widest:
            widest, top, bottom = width, high, low
    rounding = ROW_ERROR + 2 * goal.band * node.errors[-1]
    for axis in range(len(point)):
        upper = rows.blocks[top // SIMD_WIDTH, axis, top % SIMD_WIDTH]
        lower = rows.blocks[bottom // SIMD_WIDTH, axis, bottom % SIMD_WIDTH]
        form[axis] = (upper - lower) / 2
        rounding += (abs(upper) + abs(lower)) * node.errors[axis]
    form[-1] -= goal.band
    violation = (max(widest, 0.0) / 2 - goal.band * point[-1]) / unit - panel.basis.vertex[-1]
    offer(panel.basis, ALWAYS, violation, form, -rounding, 1 / unit, 1.0)


@inlined
def _range_of(
    rows: RowList, marks: Floats, point: Floats, first: int, end: int
) -> tuple[float, int, int]:
    """The range of the marked rows' residuals in some blocks, and the rows at its two ends."""
    high, low, top, bottom = -math.inf, math.inf, 0, 0
    for row in range(first * SIMD_WIDTH, end * SIMD_WIDTH):
        if marks[row // SIMD_WIDTH, row % SIMD_WIDTH] > 0:
            value = 0.0
            for axis in range(len(point)):
                value += rows.blocks[row // SIMD_WIDTH, axis, row % SIMD_WIDTH] * point[axis]
            high, top = (value, row) if value > high else (high, top)
            low, bottom = (value, row) if value < low else (low, bottom)
    return high - low, top, bottom


@inlined
def point_to_origin(node: Node) -> None:
    """With no relaxation, a tiny gradient makes a split try the half nearer the origin first."""
    for axis in range(len(node.centre)):
        node.gradient[axis] = 1e-200 * node.centre[axis]
    node.gradient[-1] = 0.0


@specialises(losses.fix_rows, PanelLms)
def keep_all_rows(
    panel: Any, goal: Goal, lists: Lists, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> bool:
    return False
