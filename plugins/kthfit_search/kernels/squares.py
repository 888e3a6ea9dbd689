"""A trimmed sum of squares with a penalty and constraints. Both are added to the bound of LTS."""

from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, specialises, subroutine
from kthfit.compiled.simd import load, smaller, splat, store, total, where

from . import losses, lts_bound
from .boxes import Node
from .convex import (
    Convex,
    confine,
    dot,
    reach,
    tangent_at,
)
from .givens import value_at
from .losses import IMPROVED, UNDECIDED, Goal
from .lts_branching import Lts
from .rows import (
    Lists,
    RowList,
    Scratch,
)
from .separation import offer_constraints, offer_tangent
from .simplex import Basis, solve
from .sums import beats_cutoff, listed_sum, with_constraints


class Squares(NamedTuple):
    """The working arrays. `plane` holds the slopes of the sum's relaxation, then its constant."""

    convex: Convex
    basis: Basis
    plane: Floats
    row: Floats
    lts: Lts

    @staticmethod
    def empty(convex: Convex, count: int, kept: float) -> "Squares":
        width = convex.forms.shape[1]
        plane, row = np.zeros(width + 1), np.zeros(width)
        return Squares(convex, Basis.empty(width), plane, row, Lts.empty(width, count, kept))


@specialises(losses.relax, Squares)
def relax(
    loss: Squares, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, float]:
    if not confine(loss.convex, goal.cutoff, box, node):
        return 0.0, -1.0
    value, spare = losses.relax(loss.lts, goal, rows, box, node, scratch)
    for axis in range(len(node.centre)):
        loss.plane[axis] = node.gradient[axis]
    loss.plane[-1] = value - dot(node.gradient, node.centre) - 2 * reach(node.gradient, node.errors)
    value = _set_plane(loss, node.centre, node, node.gradient)
    return with_constraints(loss, goal, rows, node, scratch, value, False), spare


@subroutine
def _set_plane(loss: Squares, point: Floats, node: Node, form: Floats) -> float:
    """Set the relaxation, with the penalty's tangent at a point, and return its constant.

    The tangent is multiplied by s once more, and the product is made linear at the centre.
    """
    margin = tangent_at(loss.convex, 0, point, node, form)
    at_centre, spread = dot(form, node.centre), reach(form, node.half_widths)
    scale, half_width = node.centre[-1], node.half_widths[-1]
    for axis in range(len(form)):
        form[axis] = loss.plane[axis] + scale * form[axis]
    form[-1] += at_centre
    return float(loss.plane[-1] - at_centre * scale - half_width * spread - 4 * margin)


@specialises(losses.offer_broken, Squares)
def offer_broken(
    loss: Squares, goal: Goal, rows: RowList, scales: Floats, unit: float, node: Node
) -> None:
    offer_tangent(loss.basis, loss.row, _set_plane(loss, node.point, node, loss.row), node)
    offer_constraints(loss.convex, goal, loss.basis, node)


@specialises(losses.score_axes, Squares)
def score_axes(
    loss: Squares, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, bool]:
    return losses.score_axes(loss.lts, goal, rows, box, node, scratch)


@specialises(losses.fix_rows, Squares)
def fix_rows(
    loss: Squares,
    goal: Goal,
    lists: Lists,
    rows: RowList,
    box: Floats,
    node: Node,
    scratch: Scratch,
) -> bool:
    low, high = lts_bound.last_kept_range(rows, box, scratch)
    length = lts_bound.mark_undecided(rows, scratch, low, high, 0.0)
    if length == 1:
        length = _keep_the_last_in_part(rows, scratch)
    return lts_bound.push_undecided(loss.lts, lists, rows, scratch, length)


@inlined
def _keep_the_last_in_part(rows: RowList, scratch: Scratch) -> float:
    """Keep as much of a lone undecided row as makes up the weight needed. Returns 0 rows left.

    A threshold would bound that row's term only to first order.
    """
    kept = splat(0.0)
    for block in range(len(rows.blocks)):
        kept += load(scratch.priorities, block)
    share = max(rows.needed - total(kept), 0.0)
    for block in range(len(rows.blocks)):
        marks = load(scratch.slopes, block)
        shares = where(marks > 0.0, smaller(marks, share), load(scratch.priorities, block))
        store(shares, scratch.priorities, block)
        store(splat(0.0), scratch.slopes, block)
    return 0.0


@specialises(losses.branch_on_rows, Squares)
def try_a_point(
    loss: Squares, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch, limit: int
) -> tuple[int, int]:
    """In place of branching on rows, evaluate a feasible point where the relaxation is low."""
    outcome, pivots = solve(loss, goal, rows, scratch.slopes, 1.0, node)
    if outcome == IMPROVED:
        fixed = value_at(loss.lts.fixed_factors[rows.place], node.point)
        size = (fixed + listed_sum(rows, box, node, scratch, True)) / node.point[-1]
        outcome = IMPROVED if beats_cutoff(loss.convex, goal, node, size) else UNDECIDED
    return outcome, pivots * len(node.point) ** 2
