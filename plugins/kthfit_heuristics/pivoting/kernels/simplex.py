"""The primal and dual simplex methods, on a dense inverse of the active constraints.

A scenario problem has few columns and many rows, so that inverse is small. A pivot takes
microseconds, where a call to a general solver takes a millisecond. Nothing here proves anything.
"""

import numpy as np

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, subroutine
from kthfit_heuristics.pivoting.kernels.arrays import (
    COST,
    ENTRIES,
    MOST_ENTRIES,
    PIVOTS,
    TANGENT,
    TableauLayout,
    TableauVertex,
    Walk,
)

#: A constraint that is broken by no more than this holds, and a smaller dual counts as zero.
TOLERANCE = 1e-9
#: A sum of squares holds if its excess is below this share of the sum.
_TOLERANCE_ON_SQUARES = 1e-4
#: No smaller entry is a pivot.
_LEAST_PIVOT = 1e-7
#: A smaller entry of the inverse is only what rounding left of a zero.
_NOISE = 1e-13
#: A solve gives up, as it may be cycling, after this many pivots for each place in the basis.
_PIVOTS_PER_PLACE = 30


@subroutine
def make_optimal(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> bool:
    """Lower the cost by primal pivots, which break no further row. False if they do not end."""
    duals, activities = vertex.inverse[-1], vertex.activities
    for _ in range(_PIVOTS_PER_PLACE * layout.continuous):
        place, steepest = -1, TOLERANCE
        for each in range(layout.continuous):
            if abs(duals[each]) > steepest and _may_move(vertex, each, -duals[each]):
                place, steepest = each, abs(duals[each])
        if place < 0:
            return True
        _find_changes(layout, vertex, walk, place, -np.sign(duals[place]))
        row, length = _first_to_block(vertex, walk.changes)
        if row < 0 or walk.counts[ENTRIES] > walk.counts[MOST_ENTRIES]:
            return False
        add(activities, walk.changes, length)
        _express(layout, vertex, walk, row)
        _pivot(layout, vertex, walk, place, row)
    return False


@subroutine
def make_feasible(layout: TableauLayout, vertex: TableauVertex, walk: Walk, cutoff: float) -> bool:
    """Mend the broken constraints by dual pivots. False if that fails, or costs over `cutoff`."""
    for _ in range(_PIVOTS_PER_PLACE * (layout.continuous + 10)):
        if not vertex.activities[COST] <= cutoff:
            return False
        row, excess = _most_broken(vertex)
        if excess != 0:
            _express(layout, vertex, walk, row)
        else:
            row, excess = TANGENT, _express_a_tangent(layout, vertex, walk)
            if excess == 0:
                return True
        place = _cheapest_to_leave(vertex, walk.expressed, excess)
        if place < 0 or walk.counts[ENTRIES] > walk.counts[MOST_ENTRIES]:
            return False
        _find_changes(layout, vertex, walk, place, 1.0)
        add(vertex.activities, walk.changes, -excess / walk.expressed[place])
        _pivot(layout, vertex, walk, place, row)
    return False


@subroutine
def reseat(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> None:
    """Once limits have changed, put each constraint of the basis at the limit its dual prefers."""
    shifts = walk.gradient[: layout.continuous]
    shifts[:] = 0.0
    for place, row in enumerate(vertex.basis):
        is_low = vertex.inverse[-1, place] > 0 and vertex.lower[row] > -np.inf
        distance = (vertex.lower[row] if is_low else vertex.upper[row]) - vertex.activities[row]
        if _NOISE < abs(distance) < np.inf:
            for column in range(layout.continuous):
                shifts[column] += distance * vertex.inverse[column, place]
    for column, shift in enumerate(shifts):
        if abs(shift) > _NOISE:
            add_column(layout, walk, vertex.activities, column, shift)


@inlined
def add(totals: Floats, terms: Floats, factor: float) -> None:
    for each in range(len(totals)):
        totals[each] += factor * terms[each]


@subroutine
def add_column(
    layout: TableauLayout, walk: Walk, totals: Floats, column: int, factor: float
) -> None:
    """Add a multiple of one column of the matrix to a number for each constraint."""
    first, last = layout.first_runs[column], layout.first_runs[column + 1]
    for run in range(first, last):
        row, start, end = layout.run_rows[run], layout.run_starts[run], layout.run_starts[run + 1]
        if end - start == 1:
            totals[row] += factor * layout.run_entries[start]
        else:
            add(totals[row : row + end - start], layout.run_entries[start:end], factor)
    walk.counts[ENTRIES] += layout.run_starts[last] - layout.run_starts[first] + 8 * (last - first)


@inlined
def _may_move(vertex: TableauVertex, place: int, direction: float) -> bool:
    row = vertex.basis[place]
    if direction > 0:
        return bool(vertex.activities[row] < vertex.upper[row] - TOLERANCE)
    return bool(vertex.activities[row] > vertex.lower[row] + TOLERANCE)


@subroutine
def _find_changes(
    layout: TableauLayout, vertex: TableauVertex, walk: Walk, place: int, sign: float
) -> None:
    """Set how every activity changes as the activity at one place of the basis moves by `sign`."""
    walk.changes[:] = 0.0
    for column in range(layout.continuous):
        rate = vertex.inverse[column, place]
        if abs(rate) > _NOISE:
            add_column(layout, walk, walk.changes, column, sign * rate)


@inlined
def _first_to_block(vertex: TableauVertex, changes: Floats) -> tuple[int, float]:
    """The first constraint to reach a limit, or -1, and the step. Of ties, the fastest is taken."""
    activities, lower, upper = vertex.activities, vertex.lower, vertex.upper
    first, reach, length = -1, 1e30, 0.0
    for row in range(len(changes)):
        moved = activities[row] + reach * changes[row]
        is_passed = (moved > upper[row] + _NOISE) | (moved < lower[row] - _NOISE)
        speed = abs(changes[row])
        if is_passed and speed > _LEAST_PIVOT:
            gap = upper[row] - activities[row] if changes[row] > 0 else activities[row] - lower[row]
            padded = (max(gap, 0.0) + 100 * _NOISE) / speed
            if padded < reach:
                first, reach, length = row, padded, max(gap, 0.0) / speed
    return first, length


@inlined
def _most_broken(vertex: TableauVertex) -> tuple[int, float]:
    """The constraint that is furthest outside its limits, and its signed excess, or else 0."""
    activities, lower, upper = vertex.activities, vertex.lower, vertex.upper
    worst, most, excess = 0, TOLERANCE, 0.0
    for row in range(len(activities)):
        above, below = activities[row] - upper[row], lower[row] - activities[row]
        if (above > most) | (below > most):
            worst, most, excess = row, max(above, below), above if above > below else -below
    return worst, excess


@inlined
def _cheapest_to_leave(vertex: TableauVertex, expressed: Floats, excess: float) -> int:
    """The place in the basis that removes a row's excess at the least cost, or -1."""
    cheapest, least = -1, np.inf
    for place, rate in enumerate(expressed):
        if abs(rate) > _LEAST_PIVOT:
            direction = -np.sign(rate * excess)
            price = (max(direction * vertex.inverse[-1, place], 0.0) + 100 * _NOISE) / abs(rate)
            if price < least and _may_move(vertex, place, direction):
                cheapest, least = place, price
    return cheapest


@subroutine
def _express(layout: TableauLayout, vertex: TableauVertex, walk: Walk, row: int) -> None:
    """Write a constraint's row in terms of the basis."""
    walk.expressed[:] = 0.0
    for entry in range(layout.row_starts[row], layout.row_starts[row + 1]):
        column = layout.row_columns[entry]
        if column < layout.continuous:
            _express_column(vertex, walk, column, layout.row_entries[entry])


@inlined
def _express_column(vertex: TableauVertex, walk: Walk, column: int, factor: float) -> None:
    if vertex.places[column] >= 0:
        walk.expressed[vertex.places[column]] += factor
    elif factor != 0:
        add(walk.expressed, vertex.inverse[column], factor)
        walk.counts[ENTRIES] += len(walk.expressed)


@subroutine
def _express_a_tangent(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> float:
    """Write a broken sum's tangent in terms of the basis, and return its excess, or else 0."""
    for each in range(len(layout.first_bases) - 1):
        bases = range(layout.first_bases[each], layout.first_bases[each + 1])
        linear, squares = layout.first_bases[-1] + each, 0.0
        for row in bases:
            squares += vertex.activities[row] ** 2
        excess = squares + vertex.activities[linear]
        if excess > _TOLERANCE_ON_SQUARES * squares + _LEAST_PIVOT:
            walk.gradient[:], walk.expressed[:] = 0.0, 0.0
            _add_to_gradient(layout, walk, linear, 1.0)
            for row in bases:
                _add_to_gradient(layout, walk, row, 2 * vertex.activities[row])
            for column in range(layout.continuous):
                _express_column(vertex, walk, column, walk.gradient[column])
            return float(excess)
    return 0.0


@inlined
def _add_to_gradient(layout: TableauLayout, walk: Walk, row: int, factor: float) -> None:
    start, end = layout.row_starts[row], layout.row_starts[row + 1]
    columns, entries = layout.row_columns[start:end], layout.row_entries[start:end]
    for each in range(end - start):
        walk.gradient[np.uintp(columns[each])] += factor * entries[each]
    walk.counts[ENTRIES] += 3 * (end - start)


@subroutine
def _pivot(layout: TableauLayout, vertex: TableauVertex, walk: Walk, place: int, row: int) -> None:
    """Put the constraint that was last expressed at this place in the basis."""
    for column in range(layout.continuous + 1):
        rates = vertex.inverse[column]
        factor = rates[place] / walk.expressed[place] if abs(rates[place]) > _NOISE else 0.0
        if factor != 0:
            add(rates, walk.expressed, -factor)
            walk.counts[ENTRIES] += layout.continuous
        rates[place] = factor
    if 0 <= vertex.basis[place] < layout.continuous:
        vertex.places[vertex.basis[place]] = -1
    if 0 <= row < layout.continuous:
        vertex.places[row] = place
    vertex.basis[place] = row
    walk.counts[PIVOTS] += 1
    walk.counts[ENTRIES] += 5 * len(vertex.activities) + 30 * layout.continuous
