"""What trimmed sums of squares and of absolute values share under restrictions.

Where a constraint or a kink crosses the box, a small linear program finds the multipliers that make
the bound exact to second order. The program's point is also the candidate for a better fit.
"""

import math
from typing import Any

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, subroutine
from kthfit.compiled.simd import load, splat, store, total, where

from . import lts_bound
from .boxes import STATE, THRESHOLD, Node, greatest_slack
from .convex import (
    Convex,
    curvature,
    cuts_box,
    dot,
    tangent_at,
    with_multipliers,
)
from .losses import PRUNED, Goal
from .rows import (
    RowList,
    Scratch,
    values_at,
    weights_of,
)
from .simplex import solve


@inlined
def with_constraints(
    loss: Any,
    goal: Goal,
    rows: RowList,
    node: Node,
    scratch: Scratch,
    constant: float,
    has_kinks: bool,
) -> float:
    """The relaxation at the centre, with the constraints added. Infinite if the box is pruned."""
    value = with_multipliers(loss.convex, node, constant + dot(node.gradient, node.centre))
    is_crossed = has_kinks or curvature(loss.convex, 0, node) > 0
    for function in range(1, len(loss.convex.margins)):
        is_crossed |= cuts_box(loss.convex, function)
    is_open = is_crossed and greatest_slack(node, value) >= 0
    if is_open and solve(loss, goal, rows, scratch.slopes, 1.0, node)[0] == PRUNED:
        return math.inf
    return value


@subroutine
def listed_sum(rows: RowList, box: Floats, node: Node, scratch: Scratch, squares: bool) -> float:
    """An upper bound on the trimmed sum of the listed rows at `node.point`."""
    for block in range(len(rows.blocks)):
        store(abs(values_at(rows.blocks, block, 0, node.point)), scratch.slopes, block)
    low, high = lts_bound.bracket(rows, scratch.slopes, box[STATE, THRESHOLD])
    terms = weight = splat(0.0)
    for block in range(len(rows.blocks)):
        sizes = load(scratch.slopes, block)
        weights = where(sizes <= high, weights_of(rows.blocks, block), 0.0)
        terms += weights * (sizes * sizes if squares else sizes)
        weight += weights
    return total(terms) - (total(weight) - rows.needed) * (low * low if squares else low)


@inlined
def beats_cutoff(convex: Convex, goal: Goal, node: Node, size: float) -> bool:
    tangent_at(convex, 0, node.point, node, convex.spare_row)
    penalty = dot(convex.spare_row, node.point)
    return bool(size + penalty < (goal.cutoff + goal.tolerance) * node.point[-1])
