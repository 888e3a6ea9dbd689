"""Metropolis moves at one temperature, with prices on the rows that adapt as they go."""

import math

from kthfit.arrays import Floats
from kthfit.compiled.jit import inlined, kernel, subroutine
from kthfit_heuristics.moves.kernels import (
    BROKEN_ROWS,
    CHANGED,
    GATED_PENALTY,
    OBJECTIVE,
    PLAIN_PENALTY,
    WORK,
)
from kthfit_heuristics.moves.kernels.arrays import Circuit, State, Tally
from kthfit_heuristics.moves.kernels.chance import uniform
from kthfit_heuristics.moves.kernels.propagation import (
    assign,
    enqueue,
    propagate,
    settle,
    violation,
)
from kthfit_heuristics.moves.kernels.proposals import propose
from kthfit_heuristics.moves.kernels.slopes import learn, predicted

#: At each repricing, a broken row's price rises by this share.
_RISE = 0.05
#: Where all rows hold, all prices fall by a share that is at least this, and at most `_RISE`.
_LEAST_FALL = 1e-5
#: The prices' fall changes by this share at each repricing, until half of the points are feasible.
_FALL_RATE = 0.01
#: A price stays within these multiples of the usual change in the objective.
_LEAST_PRICE, _MOST_PRICE = 1e-2, 1e6
#: Between two repricings come this many moves, and one more for each so many rows.
_MOVES_PER_REPRICING, _ROWS_PER_MOVE = 20, 16
#: A change in the score within this share of the usual change in the objective is rounding.
_NEUTRAL = 1e-9
#: A move skips the gates if it would be refused even were it this many usual errors better.
_BENEFIT_OF_DOUBT = 1.5
#: The share of such moves that get the gates all the same, so that wrong slopes are corrected.
_RECHECKED = 0.03
#: The units of work for each move, beyond those of its steps and gates.
_MOVE_WORK = 200


@kernel
def anneal(
    circuit: Circuit,
    state: State,
    best_values: Floats,
    best: float,
    temperature: float,
    usual_change: float,
    work: int,
) -> Tally:
    """Make moves for this much `work`. A feasible point below `best` goes into `best_values`."""
    totals, neutral = state.totals, _NEUTRAL * usual_change
    moves = rises = changes = 0
    log_changes = 0.0
    interval = _MOVES_PER_REPRICING + len(state.prices) // _ROWS_PER_MOVE
    state.counts[WORK] = 0
    while True:
        if totals[1, BROKEN_ROWS] == 0 and totals[1, OBJECTIVE] < best - neutral:
            best = totals[1, OBJECTIVE]
            for variable in range(len(best_values)):
                best_values[variable] = state.sources[1, variable]
            state.counts[WORK] += len(best_values) // 2
        if state.counts[WORK] >= work:
            return Tally(best, moves, rises, changes, log_changes, state.counts[WORK])
        if moves % interval == 0:
            _reprice(circuit, state, usual_change)
        moves += 1
        state.counts[WORK] += _MOVE_WORK
        propose(circuit, state)
        allowed = neutral - temperature * math.log(1 - uniform(state))
        steps = state.counts[CHANGED]
        expected = predicted(state, steps)
        # The gates can at best mend all of their rows.
        least = expected - _BENEFIT_OF_DOUBT * state.usual_error[0] - totals[0, GATED_PENALTY]
        least += totals[0, PLAIN_PENALTY] - totals[1, PLAIN_PENALTY]
        is_hopeless = least > allowed and uniform(state) >= _RECHECKED
        if not is_hopeless:
            propagate(circuit, state)
            learn(circuit, state, steps, totals[0, OBJECTIVE] - totals[1, OBJECTIVE] - expected)
        rise = _rise(state)
        change = abs(expected if is_hopeless else totals[0, OBJECTIVE] - totals[1, OBJECTIVE])
        if change > neutral:
            changes, log_changes = changes + 1, log_changes + math.log(change)
        is_kept = not is_hopeless and rise <= allowed
        rises += is_kept and rise > neutral
        settle(circuit, state, is_kept, not is_hopeless)


@kernel
def place(circuit: Circuit, state: State, values: Floats) -> None:
    """Work out the state at these values of the variables from nothing, which sheds rounding."""
    rows = len(state.prices)
    for copy in range(2):
        for source in range(len(circuit.costs)):
            state.sources[copy, source] = 0.0
        for row in range(rows):
            state.rows[copy, row] = circuit.constants[1 + row]
    for argument in range(len(state.arguments)):
        constant = circuit.constants[1 + rows + argument]
        state.arguments[argument] = state.kept_arguments[argument] = constant
    state.totals[0, OBJECTIVE], state.counts[CHANGED] = circuit.constants[0], 0
    _add_up_penalties(circuit, state)
    for variable in range(len(values)):
        if values[variable]:
            assign(circuit, state, variable, values[variable])
    for gate in range(len(state.queue)):
        enqueue(circuit, state, gate)
    propagate(circuit, state)
    settle(circuit, state, True, True)


@inlined
def _rise(state: State) -> float:
    """How much the move on trial raises the score."""
    rise = 0.0
    for total in (OBJECTIVE, PLAIN_PENALTY, GATED_PENALTY):
        rise += state.totals[0, total] - state.totals[1, total]
    return rise


@inlined
def _reprice(circuit: Circuit, state: State, usual_change: float) -> None:
    is_feasible = state.totals[1, BROKEN_ROWS] == 0
    fall = state.fall[0] * (1 + (_FALL_RATE if is_feasible else -_FALL_RATE))
    state.fall[0] = min(max(fall, _LEAST_FALL), _RISE)
    highest = 0.0
    for row in range(len(state.prices)):
        if violation(circuit, row, state.rows[1, row]):
            state.prices[row] *= 1 + _RISE
            highest = max(highest, state.prices[row])
    # At the cap the other prices fall instead, so that a row which stays broken gains on them.
    factor = 1 - state.fall[0] if is_feasible else min(_MOST_PRICE * usual_change / highest, 1.0)
    for row in range(len(state.prices)):
        state.prices[row] = max(factor * state.prices[row], _LEAST_PRICE * usual_change)
    _add_up_penalties(circuit, state)


@subroutine
def _add_up_penalties(circuit: Circuit, state: State) -> None:
    plain = gated = broken = 0.0
    for row in range(len(state.prices)):
        amount = violation(circuit, row, state.rows[1, row])
        broken += amount > 0
        if row < len(circuit.members.starts) - 1:
            plain += state.prices[row] * amount
        else:
            gated += state.prices[row] * amount
    for copy in range(2):
        state.totals[copy, PLAIN_PENALTY], state.totals[copy, GATED_PENALTY] = plain, gated
        state.totals[copy, BROKEN_ROWS] = broken
    state.counts[WORK] += 3 * len(state.prices)
