"""Ruling out boxes in which tied rows keep least median of squares from being pruned.

With a discrete response, hundreds of rows may lie on the edge of the best fit's band, at a point
or all along a line. Boxes there would have to be as small as the gap.

But an optimum is the Chebyshev fit of its *tight* rows, those whose residual is its loss. So a
weighted mean of their signed residuals is the same at every fit, and equals that loss. Hence if at
any one fit, the *witness*, every row that may be tight in a box has a signed residual above the
cutoff, the box holds no better optimum. A proven floor under the loss leaves few such rows.
"""

from kthfit.arrays import EPS, Floats
from kthfit.compiled.jit import inlined, specialises
from kthfit.compiled.simd import SIMD_WIDTH, SLOTS, Vector, largest, load, splat, where

from . import losses
from .boxes import ROUNDING_SHARE, Node
from .givens import add_row, minimise
from .lms_branching import Lms
from .losses import Goal
from .rows import ROW_ERROR, interval, weights_of

#: A ridge penalty, which holds the witness still in the directions that the tight rows leave free.
_RIDGE = 1e-16
#: In place of a row, `_first_short_row` may find none, or one that may be tight with either sign.
_NONE, _EITHER_SIGN = -1, -2


def _never(loss: object, goal: Goal, root: Floats, node: Node) -> bool:
    return False


@specialises(losses.holds_no_optimum, Lms, otherwise=_never)
def holds_no_optimum(loss: Lms, goal: Goal, root: Floats, node: Node) -> bool:
    """Seek a witness that puts rows on the edge of the best band, adding each that falls short."""
    factor, witness, width = loss.factor, node.point, len(node.point)
    for row in range(width + 1):
        for axis in range(width):
            factor[row, axis] = _RIDGE if row == axis else 0.0
    for _ in range(width + 1):
        minimise(factor, witness)
        row, sign = _first_short_row(root, goal, node, witness)
        if row < 0:
            return row == _NONE
        for axis in range(width):
            loss.row[axis] = sign * root[row // SIMD_WIDTH, axis, row % SIMD_WIDTH]
        loss.row[-1] -= goal.ceiling
        add_row(factor, loss.row, 1.0)
    return False


@inlined
def _first_short_row(root: Floats, goal: Goal, node: Node, witness: Floats) -> tuple[int, float]:
    """A row that may be tight in the box but is in the band at the witness, and its sign."""
    highest = (node.centre[-1] + node.padded_widths[-1]) * (1 + ROUNDING_SHARE)
    lowest = (node.centre[-1] - node.padded_widths[-1]) * (1 - ROUNDING_SHARE)
    depth, breadth = (goal.band - goal.floor) * highest, (goal.band + goal.floor) * lowest
    for block in range(len(root)):
        sizes, spreads, signs = interval(root, block, node, goal.band)
        weights = where(sizes > spreads, 0.0, weights_of(root, block))
        if largest(where(spreads - sizes < breadth, 0.0, weights)) > 0:
            return _EITHER_SIGN, 0.0
        tight = where(sizes + (1 + 3 * ROUNDING_SHARE) * spreads + depth < 0.0, 0.0, weights)
        short = where(_least_at(root, block, signs, witness) > goal.band, 0.0, tight)
        if largest(short) > 0:
            slot = largest(where(short > 0.0, load(SLOTS, 0), 0.0))
            sign = largest(where(abs(load(SLOTS, 0) - slot) < 0.5, signs, -1.0))
            return block * SIMD_WIDTH + int(slot), sign
    return _NONE, 0.0


@inlined
def _least_at(root: Floats, block: int, signs: Vector, witness: Floats) -> Vector:
    """The signed residuals at the witness, less all that rounding may have added."""
    residuals = errors = splat(0.0)
    for axis in range(len(witness)):
        entries = load(root, block, axis)
        residuals += entries * witness[axis]
        errors += (abs(entries) * ((len(witness) + 8) * EPS) + ROW_ERROR) * abs(witness[axis])
    return signs * residuals - errors
