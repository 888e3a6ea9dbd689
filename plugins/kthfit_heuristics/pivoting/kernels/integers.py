"""Moves on the integers, which the simplex method sees only through the limits that they set."""

import numpy as np

from kthfit.compiled.jit import inlined, subroutine
from kthfit_heuristics.pivoting.kernels.arrays import (
    COST,
    ENTRIES,
    STALE,
    TANGENT,
    TableauLayout,
    TableauVertex,
    Walk,
)
from kthfit_heuristics.pivoting.kernels.chance import is_touched, pick, uniform
from kthfit_heuristics.pivoting.kernels.simplex import TOLERANCE, add_column, reseat

#: The most integers whose promise is compared, to choose one.
_MOST_RIVALS = 16.0


@subroutine
def step(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> bool:
    """Move one integer by 1, perhaps another the opposite way, and more to mend rows of integers.

    The vertex then follows its basis, and may need dual pivots. False if no such move is found.
    """
    _find_row_duals(layout, vertex, walk)
    column, sign = _promising(layout, vertex, walk, 0.0, 0)
    wants_a_swap = uniform(walk) < 0.5
    for count in range(len(walk.touched)):
        if column < 0:
            break
        add_column(layout, walk, vertex.activities, column, sign)
        walk.touched[count] = column
        row = _broken_row(layout, vertex, walk)
        if row >= 0:
            column, sign = _mending(layout, vertex, walk, row, count + 1)
        elif wants_a_swap and count == 0:
            column, sign = _promising(layout, vertex, walk, -sign, 1)
        elif follow_links(layout, vertex):
            for place in range(layout.continuous):
                if layout.are_tangents_local and vertex.basis[place] == TANGENT:
                    vertex.basis[place] = STALE
            reseat(layout, vertex, walk)
            return True
        else:
            break
    return False


@subroutine
def follow_links(layout: TableauLayout, vertex: TableauVertex) -> bool:
    """Set the limits that depend on the integers. False if some column's bounds then cross."""
    for column in range(layout.continuous):
        vertex.lower[column], vertex.upper[column] = layout.floors[column], layout.limits[column]
    for link, row in enumerate(layout.link_rows):
        column, switch = layout.link_columns[link], layout.link_switches[link]
        is_on = switch < 0 or vertex.activities[switch] > 0.5
        vertex.upper[row] = layout.limits[row] if is_on and column < 0 else np.inf
        if is_on and column >= 0:
            slack, entry = layout.limits[row] - vertex.activities[row], layout.link_entries[link]
            bound = vertex.activities[column] + slack / entry
            if entry > 0:
                vertex.upper[column] = min(vertex.upper[column], bound)
            else:
                vertex.lower[column] = max(vertex.lower[column], bound)
            if vertex.lower[column] > vertex.upper[column] + TOLERANCE:
                return False
    return True


@inlined
def _find_row_duals(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> None:
    """Put in `walk.changes` how fast the cost rises as the integers add to each activity."""
    duals = walk.changes
    duals[:] = 0.0
    for place, row in enumerate(vertex.basis):
        duals[row] = -vertex.inverse[-1, place]
    for link, row in enumerate(layout.link_rows):
        column = layout.link_columns[link]
        if column >= 0 and abs(vertex.activities[row] - layout.limits[row]) < TOLERANCE:
            duals[row] = max(duals[column] / layout.link_entries[link], 0.0)
    duals[COST] = 1.0


@subroutine
def _reduced_cost(layout: TableauLayout, walk: Walk, column: int) -> float:
    total = 0.0
    for run in range(layout.first_runs[column], layout.first_runs[column + 1]):
        start, end = layout.run_starts[run], layout.run_starts[run + 1]
        for entry in range(start, end):
            total += layout.run_entries[entry] * walk.changes[layout.run_rows[run] + entry - start]
        walk.counts[ENTRIES] += 5 * (end - start)
    return total


@inlined
def _may_step(vertex: TableauVertex, walk: Walk, column: int, sign: float, touched: int) -> bool:
    is_within = vertex.lower[column] <= vertex.activities[column] + sign <= vertex.upper[column]
    return bool(is_within) and not is_touched(walk, column, touched)


@subroutine
def _promising(
    layout: TableauLayout, vertex: TableauVertex, walk: Walk, sign: float, touched: int
) -> tuple[int, float]:
    """Of a few random steps, the one with the least reduced cost: its column or -1, and its sign.

    A `sign` of 0 allows either direction.
    """
    integers, rivals = layout.columns - layout.continuous, int(_MOST_RIVALS ** uniform(walk))
    if sign == 0:
        sign = 1.0 if uniform(walk) < 0.5 else -1.0
    chosen, least = -1, np.inf
    for _ in range(4 * integers):
        column = layout.continuous + pick(walk, integers)
        if _may_step(vertex, walk, column, sign, touched):
            cost, rivals = sign * _reduced_cost(layout, walk, column), rivals - 1
            if cost < least:
                chosen, least = column, cost
            if rivals <= 0:
                break
    return chosen, sign


@inlined
def _broken_row(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> int:
    """A broken row of integers alone, or -1."""
    walk.counts[ENTRIES] += 10 * len(layout.whole_rows)
    for row in layout.whole_rows:
        activity = vertex.activities[row]
        if not layout.floors[row] - TOLERANCE <= activity <= layout.limits[row] + TOLERANCE:
            return int(row)
    return -1


@subroutine
def _mending(
    layout: TableauLayout, vertex: TableauVertex, walk: Walk, row: int, touched: int
) -> tuple[int, float]:
    """As `_promising`, among the steps that take a broken row towards its limits."""
    start, end = layout.row_starts[row], layout.row_starts[row + 1]
    needed = -1.0 if vertex.activities[row] > layout.limits[row] else 1.0
    chosen, chosen_sign, least, rivals = -1, 0.0, np.inf, int(_MOST_RIVALS ** uniform(walk))
    for _ in range(4 * (end - start)):
        entry = start + pick(walk, end - start)
        column, sign = layout.row_columns[entry], needed * np.sign(layout.row_entries[entry])
        if _may_step(vertex, walk, column, sign, touched):
            cost, rivals = sign * _reduced_cost(layout, walk, column), rivals - 1
            if cost < least:
                chosen, chosen_sign, least = column, sign, cost
            if rivals <= 0:
                break
    return chosen, chosen_sign
