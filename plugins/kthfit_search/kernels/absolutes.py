"""A trimmed sum of absolute residuals, with a penalty and constraints.

For any threshold c, the sum is at least sum(min(abs(r), c)) - c * (the weight trimmed), and each
term lies above its chord over the row's interval.
"""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.compiled.jit import inlined, specialises, subroutine
from kthfit.compiled.simd import SIMD_WIDTH, larger, load, splat, store, total, where

from . import losses, lts_bound
from .boxes import ROUNDING_SHARE, STATE, THRESHOLD, Node, copy
from .convex import (
    Convex,
    confine,
    dot,
    reach,
    tangent_at,
)
from .losses import IMPROVED, UNDECIDED, Goal
from .rows import (
    MOST_LISTS,
    ROW_ERROR,
    Lists,
    RowList,
    Scratch,
    has_room,
    measure,
    pick,
    push,
    sum_rows,
    values_at,
    weights_of,
)
from .separation import offer_constraints, offer_tangent
from .simplex import Basis, solve
from .sums import beats_cutoff, listed_sum, with_constraints

_TINY = 1e-300


class Absolutes(NamedTuple):
    """The working arrays. `plane` is the relaxation without the listed rows, then its constant."""

    convex: Convex
    basis: Basis
    plane: Floats
    row: Floats
    kept: float
    #: For each list, the signed and the absolute sum of the rows that have left as surely kept.
    fixed: Floats
    #: How many times the rounding of one row can build up in a sum in `fixed`.
    growth: float

    @staticmethod
    def empty(convex: Convex, count: int, kept: float) -> "Absolutes":
        width = convex.forms.shape[1]
        plane, row, fixed = np.zeros(width + 1), np.zeros(width), np.zeros((MOST_LISTS, 2, width))
        return Absolutes(convex, Basis.empty(width), plane, row, kept, fixed, 2 + count / 8)


@specialises(losses.relax, Absolutes)
def relax(
    loss: Absolutes, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, float]:
    if not confine(loss.convex, goal.cutoff, box, node):
        return 0.0, -1.0
    measure(rows.blocks, node, 0.0, scratch)
    threshold, spare = box[STATE, THRESHOLD], rows.weight - rows.needed
    constant, trimmed, kinks = _set_chords(rows, threshold, scratch)
    box[STATE, THRESHOLD] = lts_bound.next_threshold(threshold, (trimmed - spare) / loss.kept)
    for axis in range(len(node.centre)):
        loss.plane[axis] = loss.fixed[rows.place, 0, axis]
    loss.plane[-2] -= goal.cutoff
    rounding = loss.growth * reach(loss.fixed[rows.place, 1], node.errors)
    rounding += 2 * goal.cutoff * node.errors[-1]
    rounding += 4 * (rows.length + 64) * EPS * rows.weight * threshold
    loss.plane[-1] = constant - threshold * spare - rounding
    value = _set_plane(loss, rows, scratch.slopes, node.centre, node, node.gradient)
    has_few_kinks = 0 < kinks <= 2 * len(node.centre)
    return with_constraints(loss, goal, rows, node, scratch, value, has_few_kinks), spare


@inlined
def _set_chords(rows: RowList, threshold: float, scratch: Scratch) -> tuple[float, float, float]:
    """Set each row's slope. Returns the intercepts' sum, the weight trimmed, and the kinks."""
    intercepts = trimmed = kinks = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(scratch.sizes, block), load(scratch.spreads, block)
        near, far = larger(sizes - spreads, 0.0), sizes + (1 + 2 * ROUNDING_SHARE) * spreads
        weights, inverse = weights_of(rows.blocks, block), 1.0 / larger(far - near, _TINY)
        is_in, is_out = far <= threshold, near >= threshold
        slopes = where(is_in, 1.0, where(is_out, 0.0, (threshold - near) * inverse))
        intercepts += weights * where(is_out, threshold, near * (1.0 - slopes))
        trimmed += weights * where(is_in, 0.0, where(is_out, 1.0, (sizes - near) * inverse))
        kinks += where((near <= 0.0) & (weights > 0.0), 1.0, 0.0)
        store(weights * slopes, scratch.slopes, block)
    return total(intercepts), total(trimmed), total(kinks)


@subroutine
def _set_plane(
    loss: Absolutes, rows: RowList, slopes: Floats, point: Floats, node: Node, form: Floats
) -> float:
    """Set the relaxation, with each row's sign and the penalty's tangent as at a point."""
    margin, width = tangent_at(loss.convex, 0, point, node, form), len(form)
    for axis in range(width):
        form[axis] += loss.plane[axis]
    for block in range(len(rows.blocks)):
        multiples = load(slopes, block)
        multiples *= where(values_at(rows.blocks, block, 0, point) < 0.0, -1.0, 1.0)
        store(multiples, slopes, block)
    sum_rows(rows.blocks, slopes, loss.convex.spare_row, False)
    for axis in range(width):
        form[axis] += loss.convex.spare_row[axis]
    for block in range(len(rows.blocks)):
        store(abs(load(slopes, block)), slopes, block)
    sum_rows(rows.blocks, slopes, loss.convex.spare_row, True)
    rounding = (2 + len(rows.blocks) / 8) * reach(loss.convex.spare_row, node.errors)
    return float(loss.plane[-1] - 2 * margin - rounding - rows.weight * ROW_ERROR)


@specialises(losses.offer_broken, Absolutes)
def offer_broken(
    loss: Absolutes, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> None:
    constant = _set_plane(loss, rows, scales, node.point, node, loss.row)
    offer_tangent(loss.basis, loss.row, constant, node)
    offer_constraints(loss.convex, goal, loss.basis, node)


@specialises(losses.score_axes, Absolutes)
def score_axes(
    loss: Absolutes, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, bool]:
    """Score the axes by how far they move the rows that straddle the threshold or zero."""
    threshold, straddling = box[STATE, THRESHOLD], splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(scratch.sizes, block), load(scratch.spreads, block)
        weights = weights_of(rows.blocks, block)
        straddles = ((abs(sizes - threshold) < spreads) | (sizes < spreads)) & (weights > 0.0)
        priorities = where(straddles, weights * threshold / (threshold + spreads), 0.0)
        store(priorities, scratch.priorities, block)
        straddling += where(straddles, 1.0, 0.0)
    sum_rows(rows.blocks, scratch.priorities, node.scores, True)
    return 1.5 * total(straddling), False


@specialises(losses.fix_rows, Absolutes)
def fix_rows(
    loss: Absolutes,
    goal: Goal,
    lists: Lists,
    rows: RowList,
    box: Floats,
    node: Node,
    scratch: Scratch,
) -> bool:
    """Drop the rows that are surely trimmed, and add up the surely kept rows of known sign."""
    low, high = lts_bound.last_kept_range(rows, box, scratch)
    if not has_room(lists, rows, lts_bound.mark_undecided(rows, scratch, low, high, _TINY)):
        return False
    fixed, needed = loss.fixed[rows.place + 1], rows.needed
    copy(loss.fixed[rows.place], fixed)
    for row in lists.picks[: pick(lists.picks, rows, scratch.priorities)]:
        block, slot = row // SIMD_WIDTH, row % SIMD_WIDTH
        needed -= scratch.priorities[block, slot]
        for axis in range(len(node.centre)):
            entry = scratch.priorities[block, slot] * rows.blocks[block, axis, slot]
            fixed[0, axis] += scratch.signs[block, slot] * entry
            fixed[1, axis] += abs(entry)
    push(lists, rows, scratch.slopes, needed)
    return True


@specialises(losses.branch_on_rows, Absolutes)
def try_a_point(
    loss: Absolutes,
    goal: Goal,
    rows: RowList,
    box: Floats,
    node: Node,
    scratch: Scratch,
    limit: int,
) -> tuple[int, int]:
    outcome, pivots = solve(loss, goal, rows, scratch.slopes, 1.0, node)
    if outcome == IMPROVED:
        size = dot(loss.fixed[rows.place, 0], node.point)
        size += listed_sum(rows, box, node, scratch, False)
        outcome = IMPROVED if beats_cutoff(loss.convex, goal, node, size) else UNDECIDED
    return outcome, pivots * len(node.point) * (len(rows.blocks) + len(node.point))
