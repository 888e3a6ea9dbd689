"""The bound for least median of squares: how many rows can a point of the box keep in the band?

Over a row's interval of residuals, its 0-or-1 count lies under a line that falls from 1 at the edge
of the band to 0 at the interval's far end. The lines add up to one linear function of the point.
Rows that pull in opposite directions cancel in it, which they cannot when each is bounded alone.
"""

from kthfit.arrays import EPS, Floats

from . import losses
from .boxes import ROUNDING_SHARE, Node
from .jit import inlined, specialises
from .lms_branching import Lms
from .losses import Goal
from .rows import Lists, RowList, Scratch, has_room, measure, push, sum_rows, weights_of
from .simd import larger, load, splat, store, total, where

#: With more undecided rows than this, a third of them choose the axis as well as all would.
_MANY_ROWS = 240
#: As a priority, this only marks its row as undecided.
_TINY = 1e-100


@specialises(losses.relax, Lms)
def relax(
    lms: Lms, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, float]:
    """Relax to the weight needed, less a linear bound on the weight that lies in the band."""
    measure(rows, node, goal.band, scratch)
    value, spare, slope_sum = bound_count(rows, scratch)
    if spare >= 0:
        sum_rows(rows, scratch.slopes, node.gradient, False, 1)
        node.gradient[-1] -= goal.band * slope_sum
    return value, spare


@inlined
def bound_count(rows: RowList, scratch: Scratch) -> tuple[float, float, float]:
    """Set each measured row's slope. Returns the value, the spare weight and the slopes' sum."""
    possible = lost = slope_sum = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(scratch.sizes, block), load(scratch.spreads, block)
        weights = where(sizes > spreads, 0.0, weights_of(rows.blocks, block))
        priorities = weights / (spreads + larger(sizes, 0.0))
        slopes = where(sizes > 0.0, priorities, 0.0)
        possible += weights
        lost += slopes * sizes
        slope_sum += slopes
        store(priorities, scratch.priorities, block)
        store(slopes * load(scratch.signs, block), scratch.slopes, block)
    spare = total(possible) - rows.needed
    value = total(lost) - spare - (rows.length + 64) * EPS * rows.weight
    return value, spare, total(slope_sum)


@specialises(losses.score_axes, Lms)
def score_axes(
    lms: Lms, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, bool]:
    """Score the axes by how far they move the rows that are in the band in part of the box."""
    breadth = 2 * goal.band * (node.centre[-1] - node.half_widths[-1])
    per_scale = 1 / max(node.half_widths[-1], _TINY)
    undecided = at_centre = for_scale = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes, spreads = load(scratch.sizes, block), load(scratch.spreads, block)
        weights = weights_of(rows.blocks, block)
        crosses = (1 + ROUNDING_SHARE) * spreads + sizes > 0.0
        # If a row can leave the band only by the far edge, it is the scale that decides it.
        beyond = where(crosses, 0.0, where(spreads - sizes > breadth, weights, 0.0))
        priorities = where(crosses, load(scratch.priorities, block), _TINY * beyond)
        store(priorities, scratch.priorities, block)
        undecided += where(priorities > 0.0, 1.0, 0.0)
        at_centre += where(sizes + ROUNDING_SHARE * spreads > 0.0, 0.0, weights)
        responses = load(rows.blocks, block, len(node.centre) - 1)
        for_scale += priorities * abs(load(scratch.signs, block) * responses - goal.band)
        for_scale += beyond * per_scale
    stride = 3 if total(undecided) > max(0.7 * rows.length, _MANY_ROWS) else 1
    sum_rows(rows, scratch.priorities, node.scores, True, stride)
    node.scores[-1] = total(for_scale) / stride
    return total(undecided), total(at_centre) >= rows.needed


@specialises(losses.fix_rows, Lms)
def fix_rows(
    lms: Lms, goal: Goal, lists: Lists, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> bool:
    """Drop the decided rows. Those that are always in the band count towards the weight needed."""
    inside = length = splat(0.0)
    for block in range(len(rows.blocks)):
        is_open = load(scratch.priorities, block) > 0.0
        is_out = load(scratch.sizes, block) > load(scratch.spreads, block)
        inside += where(is_open, 0.0, where(is_out, 0.0, weights_of(rows.blocks, block)))
        length += where(is_open, 1.0, 0.0)
    if not has_room(lists, rows, total(length)):
        return False
    push(lists, rows, scratch.priorities, rows.needed - total(inside))
    return True
