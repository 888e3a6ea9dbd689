"""The bound of LMS, for scenarios of one-sided rows and with a penalty and constraints.

A scenario holds where none of its rows is above the *level*, a linear form. For a k-th smallest,
the level is the cutoff less a tangent to the penalty. In a chance constraint the level is zero,
and the cutoff caps the penalty instead. In a block, a scenario's rows lie one after another.
"""

import math
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.compiled.jit import inlined, specialises, subroutine
from kthfit.compiled.simd import SIMD_WIDTH, larger, load, splat, store, total, where

from . import lms_bound, lms_branching, losses
from .boxes import ROUNDING_SHARE, Node
from .convex import (
    Convex,
    allows_centre,
    confine,
    curvature,
    dot,
    reach,
    tangent_at,
    with_multipliers,
)
from .lms_branching import Lms, worse
from .losses import Goal
from .rows import ROW_ERROR, RowList, Scratch, aligned, values_at, weights_of
from .separation import offer_constraints
from .simplex import Basis, offer


class Counting(NamedTuple):
    """The working arrays. The first six fields are the same as in `Lms`."""

    basis: Basis
    members: Indices
    sizes: Indices
    tried: Indices
    row: Floats
    factor: Floats
    convex: Convex
    #: The number of rows in each scenario.
    height: int
    has_level: bool
    level: Floats
    #: For each scenario, the row that stands for the scenario in the box.
    chosen: Floats
    #: For each scenario, the most by which any of its rows can exceed the level in the box.
    highest: Floats

    @staticmethod
    def empty(convex: Convex, blocks: int, height: int, has_level: bool) -> "Counting":
        width = convex.forms.shape[1]
        arrays = np.zeros(width), aligned(blocks), aligned(blocks)
        return Counting(*Lms.empty(width), convex, height, has_level, *arrays)


specialises(losses.fix_rows, Counting)(lms_bound.fix_rows)
specialises(losses.branch_on_rows, Counting)(lms_branching.branch_on_rows)


@specialises(losses.relax, Counting)
def relax(
    loss: Counting, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, float]:
    if not confine(loss.convex, math.inf if loss.has_level else goal.cutoff, box, node):
        return 0.0, -1.0
    _measure(loss, rows, node, _set_level(loss, goal, node.centre, node), scratch)
    possible, lost, _ = lms_bound.bound_count(rows.blocks, scratch)
    value, spare = lms_bound.value_and_spare(rows, possible, lost)
    if spare < 0:
        return value, spare
    _sum_chosen(loss, rows, scratch.slopes, node.gradient, False)
    return with_multipliers(loss.convex, node, value), spare


@specialises(losses.score_axes, Counting)
def score_axes(
    loss: Counting, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, bool]:
    rise = curvature(loss.convex, 0, node) if loss.has_level else 0.0
    undecided = at_centre = splat(0.0)
    for block in range(len(rows.blocks)):
        crosses = load(loss.highest, block) + rise > 0.0
        priorities = where(crosses, load(scratch.priorities, block), 0.0)
        store(priorities, scratch.priorities, block)
        undecided += where(priorities > 0.0, 1.0, 0.0)
        sizes = load(scratch.sizes, block) + ROUNDING_SHARE * load(scratch.spreads, block)
        at_centre += where(sizes > 0.0, 0.0, weights_of(rows.blocks, block))
    _sum_chosen(loss, rows, scratch.priorities, node.scores, True)
    return total(undecided), total(at_centre) >= rows.needed and allows_centre(loss.convex, node)


@specialises(losses.mark_undecided, Counting)
def mark_undecided(
    loss: Counting, goal: Goal, rows: RowList, node: Node, scratch: Scratch
) -> tuple[float, float]:
    undecided = inside = splat(0.0)
    for block in range(len(rows.blocks)):
        is_undecided, spreads = load(scratch.priorities, block) > 0.0, load(scratch.spreads, block)
        weights = where(load(scratch.sizes, block) > spreads, 0.0, weights_of(rows.blocks, block))
        store(where(is_undecided, spreads, 0.0), scratch.slopes, block)
        undecided += where(is_undecided, 1.0, 0.0)
        inside += where(is_undecided, 0.0, weights)
    return total(undecided), total(inside)


@specialises(losses.offer_broken, Counting)
def offer_broken(
    loss: Counting, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> None:
    """Offer the row that is farthest above the level, with the level taken at `node.point`."""
    point, width = node.point, len(node.point)
    margin = _set_level(loss, goal, point, node)
    limit = dot(loss.level, point) + unit * loss.basis.vertex[-1]
    worst, most, column = 0, 0.0, 0
    for first in range(0, loss.height * width, width):
        before = most
        for block in range(len(rows.blocks)):
            excess = values_at(rows.blocks, block, first, point) - limit
            worst, most = worse(excess, scales, block, worst, most)
        column = first if most > before else column
    block, slot = worst // SIMD_WIDTH, worst % SIMD_WIDTH
    for axis in range(width):
        loss.row[axis] = rows.blocks[block, column + axis, slot] - loss.level[axis]
    offset, scale = -margin - 2 * reach(loss.row, node.errors), scales[block, slot]
    offer(loss.basis, worst, most, loss.row, offset, scale, scale * unit)
    offer_constraints(loss.convex, goal, loss.basis, node)


@inlined
def _set_level(loss: Counting, goal: Goal, point: Floats, node: Node) -> float:
    """Set the level from the penalty's tangent at a point. Returns a margin for rounding."""
    if not loss.has_level:
        return ROW_ERROR
    margin = tangent_at(loss.convex, 0, point, node, loss.level)
    for axis in range(len(point)):
        loss.level[axis] *= -1
    loss.level[-1] += goal.cutoff
    return ROW_ERROR + 2 * (margin + reach(loss.level, node.errors))


@subroutine
def _measure(loss: Counting, rows: RowList, node: Node, margin: float, scratch: Scratch) -> None:
    """Each scenario's size and spread, from the row that is above the level in most of the box."""
    width = len(node.centre)
    for block in range(len(rows.blocks)):
        sizes = spreads = chosen = highest = splat(-math.inf)
        for row in range(loss.height):
            size, spread = splat(0.0), splat(margin / ROUNDING_SHARE)
            for axis in range(width):
                entries = load(rows.blocks, block, row * width + axis) - loss.level[axis]
                size += entries * node.centre[axis]
                spread += abs(entries) * node.padded_widths[axis]
            highest = larger(size + spread, highest)
            size -= ROUNDING_SHARE * spread
            if row == 0:
                sizes, spreads, chosen = size, spread, splat(0.0)
                continue
            is_worse = size * spreads > sizes * spread
            sizes, spreads = where(is_worse, size, sizes), where(is_worse, spread, spreads)
            chosen = where(is_worse, float(row), chosen)
        store(sizes, scratch.sizes, block)
        store(spreads, scratch.spreads, block)
        store(splat(1.0), scratch.signs, block)
        store(chosen, loss.chosen, block)
        store(highest, loss.highest, block)


@subroutine
def _sum_chosen(
    loss: Counting, rows: RowList, multiples: Floats, sums: Floats, absolute: bool
) -> None:
    """Add up multiples of the chosen rows less the level, or of their absolute values."""
    width = len(sums)
    for axis in range(width):
        summed = splat(0.0)
        for block in range(len(rows.blocks)):
            entries = load(rows.blocks, block, axis)
            for row in range(1, loss.height):
                is_reached = load(loss.chosen, block) >= float(row)
                entries = where(is_reached, load(rows.blocks, block, row * width + axis), entries)
            entries -= loss.level[axis]
            summed += load(multiples, block) * (abs(entries) if absolute else entries)
        sums[axis] = total(summed)
