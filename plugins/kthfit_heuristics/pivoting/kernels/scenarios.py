"""Moves on the dropped scenarios. `kthfit_heuristics.annealing` explains peeling and room."""

import numpy as np

from kthfit.compiled.jit import inlined, subroutine
from kthfit_heuristics.pivoting.kernels.arrays import ENTRIES, TableauLayout, TableauVertex, Walk
from kthfit_heuristics.pivoting.kernels.chance import is_touched, uniform
from kthfit_heuristics.pivoting.kernels.simplex import TOLERANCE

#: The share of a group's room that one step of peeling fills.
_PEELED = 0.2
#: The chance that an exchange drops one more scenario.
_ONE_MORE = 0.3
#: In peeling, each dual is divided by a uniform random number to this power. An exchange uses 1.
_BLUR_IN_PEELING = 0.3


@subroutine
def drop_beyond_the_room(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> int:
    """Drop a few binding scenarios, note them as touched, and return their count."""
    count = 0
    while count < len(walk.touched) and (count == 0 or uniform(walk) < _ONE_MORE):
        scenario = _most_binding(layout, vertex, walk, 1.0, np.inf)
        if scenario < 0:
            break
        _set_dropped(layout, vertex, scenario, True)
        walk.touched[count] = scenario
        count += 1
    return count


@subroutine
def fit_the_room(layout: TableauLayout, vertex: TableauVertex, walk: Walk, touched: int) -> bool:
    """Put back the least broken scenarios, but not the `touched` ones. False if none is left."""
    for each in range(touched):
        group = layout.groups[walk.touched[each]]
        while vertex.room[group] < -TOLERANCE:
            scenario = _least_broken(layout, vertex, walk, group, touched)
            if scenario < 0:
                return False
            _set_dropped(layout, vertex, scenario, False)
    return True


@subroutine
def drop_within_the_room(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> bool:
    """Drop the scenarios for one step of peeling, and tell whether there were any."""
    filled = 0.0
    while True:
        scenario = _most_binding(layout, vertex, walk, _BLUR_IN_PEELING, 0.0)
        if scenario < 0:
            return filled > 0
        _set_dropped(layout, vertex, scenario, True)
        filled += layout.weights[scenario]
        if filled > _PEELED * vertex.room[layout.groups[scenario]]:
            return True


@inlined
def _set_dropped(
    layout: TableauLayout, vertex: TableauVertex, scenario: int, is_dropped: bool
) -> None:
    vertex.dropped[scenario], weight = is_dropped, layout.weights[scenario]
    vertex.room[layout.groups[scenario]] += -weight if is_dropped else weight
    for row in range(layout.first_rows[scenario], layout.first_rows[scenario + 1]):
        vertex.upper[row] = np.inf if is_dropped else layout.limits[row]


@inlined
def _excess(layout: TableauLayout, vertex: TableauVertex, scenario: int) -> float:
    most = -np.inf
    for row in range(layout.first_rows[scenario], layout.first_rows[scenario + 1]):
        most = max(most, (vertex.activities[row] - layout.limits[row]) * layout.divisors[row])
    return most


@subroutine
def put_back_those_that_hold(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> None:
    for scenario, is_dropped in enumerate(vertex.dropped):
        if is_dropped and _excess(layout, vertex, scenario) < -TOLERANCE:
            _set_dropped(layout, vertex, scenario, False)
    walk.counts[ENTRIES] += 5 * len(vertex.dropped)


@subroutine
def _most_binding(
    layout: TableauLayout, vertex: TableauVertex, walk: Walk, blur: float, beyond: float
) -> int:
    """The kept scenario with roughly the largest dual for its weight, or -1.

    The scenario must fit its group's room, or go no further than `beyond` that room.
    """
    chosen, highest = -1, 0.0
    for place, row in enumerate(vertex.basis):
        scenario, dual = layout.owners[row], -vertex.inverse[-1, place]
        if scenario < 0 or dual < TOLERANCE or vertex.dropped[scenario]:
            continue
        weight = layout.weights[scenario]
        if 0 < weight <= vertex.room[layout.groups[scenario]] + beyond + TOLERANCE:
            score = dual / (layout.divisors[row] * weight) / uniform(walk) ** blur
            if score > highest:
                chosen, highest = scenario, score
    return chosen


@subroutine
def _least_broken(
    layout: TableauLayout, vertex: TableauVertex, walk: Walk, group: int, touched: int
) -> int:
    """The group's dropped scenario with roughly the least excess that is not touched, or -1."""
    chosen, lowest = -1, np.inf
    for scenario, is_dropped in enumerate(vertex.dropped):
        if is_dropped and layout.groups[scenario] == group:
            score = _excess(layout, vertex, scenario) * uniform(walk)
            if score < lowest and not is_touched(walk, scenario, touched):
                chosen, lowest = scenario, score
    walk.counts[ENTRIES] += 10 * len(vertex.dropped)
    return chosen
