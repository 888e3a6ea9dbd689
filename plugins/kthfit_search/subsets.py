"""Finishing a box for least trimmed squares, by branching on which rows to keep.

Keeping a further row never lowers the least sum of squares, so a branch ends as soon as its rows
exceed the level (Agullo, Computational Statistics and Data Analysis 36, 2001).
"""

import math
from typing import NamedTuple

import numpy as np

from kthfit.arrays import EPS, Floats, Indices
from kthfit_search import rule
from kthfit_search.boxes import NOTES, PART, PARTS, Patch, copy
from kthfit_search.compiling import inlined, specialises
from kthfit_search.lanes import LANES
from kthfit_search.rows import MOST_LISTS, Rows, Sheet
from kthfit_search.rule import IMPROVED, SETTLED, UNDECIDED, Goal
from kthfit_search.triangle import absorb, absorb_listed, minimise

#: The longest list on which to branch.
MOST_ROWS = 256
#: Parts share out the branches of this depth.
_FORK_DEPTH = 10
# A repeated row may be kept only in part. One such row is enough, and it is put off to the end.
_KEEP, _DROP, _PUT_OFF = range(3)


class Subsets(NamedTuple):
    """The workspace for least trimmed squares."""

    #: The weight that the loss keeps in all.
    kept: float
    #: For each list, the factor of the rows that left it because they are surely kept.
    folded: Floats
    #: How many times the rounding of one row has built up in such a factor.
    growth: float
    row: Floats
    #: At each depth: the factor so far, the next choice, the weights needed and to spare, and
    #: the row that was put off.
    factors: Floats
    choices: Indices
    needed: Floats
    spare: Floats
    put_off: Indices

    @staticmethod
    def empty(width: int, count: int, kept: float) -> "Subsets":
        depth = min(count, MOST_ROWS) + 2
        folded, factors = (np.zeros((size, width + 1, width)) for size in (MOST_LISTS, depth))
        choices, put_off = np.zeros((2, depth), dtype=np.intp)
        needed, spare = np.zeros((2, depth))
        growth, row = 2 + count / 8, np.zeros(width)
        return Subsets(kept, folded, growth, row, factors, choices, needed, spare, put_off)


@specialises(rule.finish, Subsets)
def finish(
    subsets: Subsets,
    goal: Goal,
    rows: Rows,
    box: Floats,
    patch: Patch,
    sheet: Sheet,
    point: Floats,
    allowance: int,
) -> tuple[int, int]:
    if rows.length > MOST_ROWS:
        return UNDECIDED, 0
    copy(subsets.folded[rows.place], subsets.factors[0])
    level = goal.level + _add_ridge(subsets, patch, goal.level * goal.leeway)
    subsets.needed[0], subsets.spare[0] = rows.needed, rows.weight - rows.needed
    subsets.choices[0], subsets.put_off[0] = _KEEP, -1
    width, depth, nodes, outcome = len(point), 0, 0, SETTLED
    while depth >= 0:
        factor = subsets.factors[depth]
        if subsets.choices[depth] == _KEEP:
            nodes += 1
            is_foreign = depth == _FORK_DEPTH and _is_foreign(subsets, int(box[NOTES, PART]))
            if is_foreign or _exceeds(subsets, factor, level, point):
                depth -= 1
                continue
            if subsets.needed[depth] <= 0:
                minimise(factor, point)
                outcome = IMPROVED if factor[-2, -1] <= level else UNDECIDED
                break
            if nodes > allowance * width + rows.length or goal.halt[0]:
                outcome = UNDECIDED
                break
        depth += 1 if _descend(subsets, rows, depth) else -1
    return outcome, (nodes + width) * width * (width + 10) // 2


@inlined
def _is_foreign(subsets: Subsets, part: int) -> bool:
    """Whether this branch falls to another part. Only the choices that led to it decide that."""
    digits = 0
    for depth in range(_FORK_DEPTH):
        digits = 2 * digits + subsets.choices[depth]
    return part > 0 and digits % PARTS != part - 1


@inlined
def _descend(subsets: Subsets, rows: Rows, depth: int) -> bool:
    """Make the next choice for the row at this depth, if one is left."""
    needed, spare, put_off = subsets.needed[depth], subsets.spare[depth], subsets.put_off[depth]
    row = depth if depth < rows.length else put_off
    weight = rows.blocks[row // LANES, -1, row % LANES]
    choice = subsets.choices[depth]
    if choice == _DROP and weight > spare:
        choice = _PUT_OFF
    if choice > _PUT_OFF or (choice != _KEEP and depth == rows.length):
        return False
    if choice == _PUT_OFF and (weight == 1 or put_off >= 0 or spare == 0):
        return False
    subsets.choices[depth], subsets.choices[depth + 1] = choice + 1, _KEEP
    copy(subsets.factors[depth], subsets.factors[depth + 1])
    if choice == _KEEP:
        weight = min(weight, needed)
        absorb_listed(subsets.factors[depth + 1], rows.blocks, row, weight, subsets.row)
    subsets.needed[depth + 1] = needed - weight if choice == _KEEP else needed
    subsets.spare[depth + 1] = spare - weight if choice == _DROP else spare
    subsets.put_off[depth + 1] = row if choice == _PUT_OFF else put_off
    return True


@inlined
def _add_ridge(subsets: Subsets, patch: Patch, most: float) -> float:
    """Add a penalty that stays below `most` within the box, and return the most that it adds.

    Without it, rows of deficient rank would seem to fit better far along their rounding errors.
    """
    last = len(patch.centre) - 1
    least_scale = patch.centre[last] - patch.half_widths[last] - patch.doubts[last]
    if least_scale <= 0:
        return 0.0
    for axis in range(last):
        for other in range(last + 1):
            subsets.row[other] = 1.0 if other == axis else 0.0
        reach = 1 + (abs(patch.centre[axis]) + patch.half_widths[axis]) / least_scale
        absorb(subsets.factors[0], subsets.row, most / (last * reach * reach))
    return most


@inlined
def _exceeds(subsets: Subsets, factor: Floats, level: float, point: Floats) -> bool:
    """Whether the least sum of squares is above the level by more than rounding."""
    least = factor[-2, -1]
    if not least > level:
        return False
    doubt = subsets.growth * (len(point) + 8) * EPS * minimise(factor, point)
    return math.sqrt(least) - doubt > math.sqrt(level)
