"""Simulated annealing from vertex to vertex."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, kernel, subroutine
from kthfit_heuristics.pivoting.kernels.arrays import (
    COST,
    ENTRIES,
    EXCHANGE,
    SLIGHT,
    STEP,
    TRIED,
    WON_BACK,
    WORSE,
    TableauLayout,
    TableauVertex,
    Walk,
)
from kthfit_heuristics.pivoting.kernels.chance import uniform
from kthfit_heuristics.pivoting.kernels.integers import follow_links, step
from kthfit_heuristics.pivoting.kernels.scenarios import (
    drop_beyond_the_room,
    drop_within_the_room,
    fit_the_room,
    put_back_those_that_hold,
)
from kthfit_heuristics.pivoting.kernels.simplex import make_feasible, make_optimal


@kernel
def anneal(
    layout: TableauLayout,
    current: TableauVertex,
    trial: TableauVertex,
    walk: Walk,
    temperatures: Floats,
    share_of_steps: float,
    margin: float,
    entries: int,
) -> bool:
    """Solve from the `current` point, and then move until so many more `entries` are counted.

    A step on the integers is given up once it costs a `margin` more than could be accepted, since
    peeling seldom wins back more. Returns False if the first solve fails.
    """
    if not (follow_links(layout, current) and _peel(layout, current, walk)):
        return False
    _keep(current, trial, walk)
    first, on_steps = walk.counts[ENTRIES], 0.0
    while walk.counts[ENTRIES] < first + entries:
        before, cost = walk.counts[ENTRIES], current.activities[COST]
        kind = STEP if on_steps < share_of_steps * (before - first + 1) else EXCHANGE
        cutoff = cost - temperatures[kind] * math.log(uniform(walk)) + SLIGHT
        if kind == STEP:
            is_alive = step(layout, trial, walk)
        else:
            count = drop_beyond_the_room(layout, trial, walk)
            is_alive = count > 0 and make_optimal(layout, trial, walk)
            put_back_those_that_hold(layout, trial, walk)
            is_alive = is_alive and fit_the_room(layout, trial, walk, count)
        walk.tallies[kind, TRIED] += is_alive
        highest = cutoff + margin if kind == STEP else cutoff
        is_alive = is_alive and make_feasible(layout, trial, walk, highest)
        unpeeled = trial.activities[COST]
        if is_alive and _peel(layout, trial, walk) and trial.activities[COST] <= cutoff:
            walk.tallies[kind, WORSE] += trial.activities[COST] > cost + SLIGHT
            won_back = unpeeled - trial.activities[COST]
            walk.tallies[kind, WON_BACK] = max(walk.tallies[kind, WON_BACK], won_back)
            _keep(trial, current, walk)
        else:
            _keep(current, trial, walk)
        on_steps += (walk.counts[ENTRIES] - before) * (kind == STEP)
    return True


@subroutine
def _peel(layout: TableauLayout, vertex: TableauVertex, walk: Walk) -> bool:
    """Solve, and fill the room with binding scenarios, step by step. False if a solve fails."""
    cost = np.inf
    while make_optimal(layout, vertex, walk) and make_feasible(layout, vertex, walk, np.inf):
        # Scenarios are put back only after a gain, since tied optima could cycle.
        if vertex.activities[COST] < cost - SLIGHT:
            cost = vertex.activities[COST]
            put_back_those_that_hold(layout, vertex, walk)
        if not drop_within_the_room(layout, vertex, walk):
            return True
    return False


@subroutine
def _keep(source: TableauVertex, target: TableauVertex, walk: Walk) -> None:
    """Copy a feasible vertex over the other one, and note it if it is the best so far."""
    if source.activities[COST] < walk.best[-1]:
        _assign(source.activities, walk.best[:-1])
        walk.best[-1] = source.activities[COST]
    for row in range(len(source.inverse)):
        _assign(source.inverse[row], target.inverse[row])
    _assign(source.basis, target.basis)
    _assign(source.places, target.places)
    _assign(source.activities, target.activities)
    _assign(source.lower, target.lower)
    _assign(source.upper, target.upper)
    _assign(source.dropped, target.dropped)
    _assign(source.room, target.room)
    walk.counts[ENTRIES] += source.inverse.size + 3 * len(source.activities) + 5000


@inlined
def _assign(source: NDArray[Any], target: NDArray[Any]) -> None:
    for each in range(len(target)):
        target[each] = source[each]
