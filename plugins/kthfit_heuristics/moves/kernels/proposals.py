"""Random moves: a step or a few, and then a chain of steps that mend the plain rows so broken.

The chain gives the usual neighbourhoods with no case of their own. In a row that sums to one it
moves the 1, in an assignment it swaps two pairs, and in a flow it closes a cycle.
"""

import math

from kthfit.compiled.jit import inlined, subroutine
from kthfit_heuristics.moves.kernels import CHANGED, PENDING, TOLERANCE, WORK
from kthfit_heuristics.moves.kernels.arrays import Circuit, State
from kthfit_heuristics.moves.kernels.chance import below, uniform
from kthfit_heuristics.moves.kernels.propagation import assign, violation

#: The share of the moves that mend inequalities too, and not only equalities.
_MENDS_INEQUALITIES = 0.6
#: The chance of one more step, in the other direction, after steps that needed no mending.
_FURTHER_STEP = 0.45
#: The chance of one more step after steps that did need mending.
_FURTHER_CHAIN = 0.15
#: The share of the mending steps in which a tie goes to the lower predicted cost.
_THRIFTY = 0.5
#: The most steps in one move.
_LONGEST_CHAIN = 40
#: The random variables that are tried, to find one that can step in a given direction.
_TRIES = 30
#: The variables that are compared, to mend a row when no other row is broken.
_CANDIDATES = 2
#: A continuous variable's shortest random step, as a share of its longest.
_SHORTEST_STEP = 2e-3
#: Every row is shorter than these primes, so such a stride visits all of a row's members.
_STRIDES = (2147483647, 1000000007, 998244353, 1610612741)
#: The units of work for picking a random variable, and for looking at a row's member.
_PICK_WORK, _MEMBER_WORK = 10, 6


@subroutine
def propose(circuit: Circuit, state: State) -> None:
    """Put a random move on trial, in the rows and the objective but not yet in the gates."""
    mends_all = uniform(state) < _MENDS_INEQUALITIES
    direction = 1.0 if uniform(state) < 0.5 else -1.0
    state.counts[PENDING] = 0
    while True:
        before = state.counts[CHANGED]
        variable, value = _random_step(circuit, state, direction)
        while variable >= 0:
            _step(circuit, state, variable, value, mends_all)
            variable, value = _mending_step(circuit, state)
        was_mended = state.counts[CHANGED] > before + 1
        if uniform(state) >= (_FURTHER_CHAIN if was_mended else _FURTHER_STEP):
            return
        direction = -direction


@inlined
def _random_step(circuit: Circuit, state: State, direction: float) -> tuple[int, float]:
    """A variable that can go in this direction and its new value, or -1 if none is found."""
    movers = circuit.movers
    for _ in range(_TRIES):
        variable = movers.indices[below(state, len(movers.indices))]
        state.counts[WORK] += _PICK_WORK
        value, lower, upper = (
            state.sources[0, variable],
            movers.lower[variable],
            movers.upper[variable],
        )
        if state.is_changed[variable] or value == (upper if direction > 0 else lower):
            continue
        longest = min(max(movers.reach[variable], abs(value)), upper - lower)
        if not movers.is_integer[variable]:
            length = longest * _SHORTEST_STEP ** uniform(state)
        elif longest > 1:
            length = math.floor((longest + 1) ** (uniform(state) ** 3))
        else:
            length = 1.0
        moved = min(max(value + direction * length, lower), upper)
        # A limit on the non-zeros can only be met at exactly zero.
        return variable, 0.0 if moved * value < 0 and uniform(state) < 0.5 else moved
    return -1, 0.0


@inlined
def _step(circuit: Circuit, state: State, variable: int, value: float, mends_all: bool) -> None:
    """Take a step, and note the plain rows that it has made worse."""
    columns, change = circuit.columns, value - state.sources[0, variable]
    assign(circuit, state, variable, value)
    for entry in range(columns.starts[variable], columns.starts[variable + 1]):
        row = columns.indices[entry]
        if row >= len(circuit.members.starts) - 1 or state.counts[PENDING] == len(state.pending):
            break
        is_worse = change * columns.coefficients[entry] * state.rows[0, row] > 0
        is_mended = mends_all or circuit.is_equality[row]
        if is_worse and is_mended and violation(circuit, row, state.rows[0, row]):
            state.pending[state.counts[PENDING]] = row
            state.counts[PENDING] += 1


@inlined
def _mending_step(circuit: Circuit, state: State) -> tuple[int, float]:
    """A step that mends the latest broken row, or -1 if the chain is at its end."""
    while state.counts[PENDING] and state.counts[CHANGED] < _LONGEST_CHAIN:
        row = state.pending[state.counts[PENDING] - 1]
        now, kept = state.rows[0, row], state.rows[1, row]
        if violation(circuit, row, now) > violation(circuit, row, kept):
            variable, value = _best_mend(circuit, state, row)
            if variable >= 0:
                return variable, value
        state.counts[PENDING] -= 1
    return -1, 0.0


@inlined
def _best_mend(circuit: Circuit, state: State, row: int) -> tuple[int, float]:
    """Of some of the row's variables that can mend it, the one that leaves fewest rows broken."""
    members, movers, excess = circuit.members, circuit.movers, state.rows[0, row]
    first, count = members.starts[row], members.starts[row + 1] - members.starts[row]
    place, stride = below(state, count), _STRIDES[below(state, len(_STRIDES))] % max(count, 1)
    # While other rows are broken too, one step may mend two rows, which is worth a whole scan.
    wanted = count if _is_another_broken(circuit, state, row) else _CANDIDATES
    best, best_value, fewest, cheapest = -1, 0.0, math.inf, math.inf
    is_thrifty = uniform(state) < _THRIFTY
    for _ in range(count):
        place += stride - count * (place + stride >= count)
        variable, coefficient = members.indices[first + place], members.coefficients[first + place]
        state.counts[WORK] += _MEMBER_WORK
        value = state.sources[0, variable]
        end = movers.lower[variable] if excess * coefficient > 0 else movers.upper[variable]
        if value == end or state.is_changed[variable]:
            continue
        length = abs(excess / coefficient)
        if movers.is_integer[variable]:
            rounding = 0.5 if circuit.is_equality[row] else TOLERANCE
            length = max(math.ceil(length - rounding), 1)
        moved = end if length >= abs(end - value) else value + math.copysign(length, end - value)
        broken = _newly_broken(circuit, state, variable, moved - value)
        cost = is_thrifty * state.slopes[variable] * (moved - value)
        if broken < fewest or (broken == fewest and cost < cheapest):
            best, best_value, fewest, cheapest = variable, moved, broken, cost
        wanted -= 1
        if wanted == 0 or fewest < -1:
            break
    return best, best_value


@inlined
def _is_another_broken(circuit: Circuit, state: State, row: int) -> bool:
    for place in range(state.counts[PENDING]):
        other = state.pending[place]
        if other != row and violation(circuit, other, state.rows[0, other]):
            return True
    return False


@inlined
def _newly_broken(circuit: Circuit, state: State, variable: int, change: float) -> int:
    """How many more plain rows would be broken after this step."""
    columns, broken = circuit.columns, 0
    for entry in range(columns.starts[variable], columns.starts[variable + 1]):
        row = columns.indices[entry]
        if row >= len(circuit.members.starts) - 1:
            break
        value = state.rows[0, row]
        after = violation(circuit, row, value + change * columns.coefficients[entry])
        broken += int(after > 0) - int(violation(circuit, row, value) > 0)
        state.counts[WORK] += _MEMBER_WORK
    return broken
