"""Carrying a change of some variables through the rows and the gates, and keeping or undoing it."""

import math

from kthfit.compiled.jit import inlined, subroutine
from kthfit.compiled.simd import SIMD_WIDTH, larger, load, store
from kthfit_heuristics.moves.kernels import (
    ALLOTMENT,
    BROKEN_ROWS,
    CHANGED,
    GATED_PENALTY,
    KTH,
    LARGEST,
    OBJECTIVE,
    ORDERED,
    PLAIN_PENALTY,
    SQUARE,
    TOLERANCE,
    WORK,
)
from kthfit_heuristics.moves.kernels.arrays import Circuit, State
from kthfit_heuristics.moves.kernels.ranking import kth_smallest, ordered_sum, split, sum_up_to

# The units of work, where adding to one block of arguments is 1.
_SOURCE_WORK, _ROW_WORK, _RUN_WORK, _GATE_WORK = 20, 6, 4, 8
#: The units of work for ranking one block of scenarios, and for sorting one scenario.
_RANKING_WORK, _SORTING_WORK = 9, 12
#: The fixed cost of ranking, counted as this many further blocks.
_FURTHER_BLOCKS = 12


@inlined
def violation(circuit: Circuit, row: int, value: float) -> float:
    amount = abs(value) if circuit.is_equality[row] else value
    return amount if amount > TOLERANCE else 0.0


@inlined
def assign(circuit: Circuit, state: State, source: int, value: float) -> None:
    """Give a source its one new value in this move, and update the objective and the rows."""
    change = value - state.sources[0, source]
    state.sources[0, source], state.is_changed[source] = value, True
    state.changed[state.counts[CHANGED]] = source
    state.counts[CHANGED] += 1
    state.totals[0, OBJECTIVE] += change * circuit.costs[source]
    columns, plain_rows = circuit.columns, len(circuit.members.starts) - 1
    for entry in range(columns.starts[source], columns.starts[source + 1]):
        row = columns.indices[entry]
        before = violation(circuit, row, state.rows[0, row])
        state.rows[0, row] += change * columns.coefficients[entry]
        after = violation(circuit, row, state.rows[0, row])
        penalty = PLAIN_PENALTY if row < plain_rows else GATED_PENALTY
        state.totals[0, penalty] += state.prices[row] * (after - before)
        state.totals[0, BROKEN_ROWS] += int(after > 0) - int(before > 0)
    state.counts[WORK] += _SOURCE_WORK
    state.counts[WORK] += _ROW_WORK * (columns.starts[source + 1] - columns.starts[source])


@subroutine
def propagate(circuit: Circuit, state: State) -> None:
    """Update the arguments of every changed source, and each gate that reads those arguments."""
    gates, done = circuit.gates, 0
    for depth in range(len(gates.depth_starts) - 1):
        for place in range(done, state.counts[CHANGED]):
            _update_arguments(circuit, state, state.changed[place])
        done, first = state.counts[CHANGED], gates.depth_starts[depth]
        for place in range(first, first + state.queued[depth]):
            gate = state.queue[place]
            state.is_queued[gate] = False
            if gates.kinds[gate] == ALLOTMENT:
                _allot(circuit, state, gate)
            else:
                _set_output(circuit, state, gates.outputs[gate], _value(circuit, state, gate))
        state.counts[WORK] += _GATE_WORK * state.queued[depth]
        state.queued[depth] = 0


@subroutine
def settle(circuit: Circuit, state: State, is_kept: bool, is_propagated: bool) -> None:
    """Keep the move on trial, or undo it."""
    origin, target = (0, 1) if is_kept else (1, 0)
    into = state.kept_arguments if is_kept else state.arguments
    out_of = state.arguments if is_kept else state.kept_arguments
    columns, runs = circuit.columns, circuit.runs
    for place in range(state.counts[CHANGED]):
        source = state.changed[place]
        state.sources[target, source] = state.sources[origin, source]
        state.is_changed[source] = False
        for entry in range(columns.starts[source], columns.starts[source + 1]):
            row = columns.indices[entry]
            state.rows[target, row] = state.rows[origin, row]
        if is_propagated:
            for run in range(runs.starts[source], runs.starts[source + 1]):
                first = runs.blocks[run]
                for block in range(first, first + runs.offsets[run + 1] - runs.offsets[run]):
                    store(load(out_of, block), into, block)
    for total in range(state.totals.shape[1]):
        state.totals[target, total] = state.totals[origin, total]
    state.counts[CHANGED] = 0


@inlined
def enqueue(circuit: Circuit, state: State, gate: int) -> None:
    if not state.is_queued[gate]:
        depth = circuit.gates.depths[gate]
        state.is_queued[gate] = True
        state.queue[circuit.gates.depth_starts[depth] + state.queued[depth]] = gate
        state.queued[depth] += 1


@inlined
def _update_arguments(circuit: Circuit, state: State, source: int) -> None:
    runs, change = circuit.runs, state.sources[0, source] - state.sources[1, source]
    for run in range(runs.starts[source], runs.starts[source + 1]):
        first, end = runs.offsets[run], runs.offsets[run + 1]
        shift = runs.blocks[run] - first
        for block in range(first, end):
            moved = load(state.arguments, block + shift) + change * load(runs.coefficients, block)
            store(moved, state.arguments, block + shift)
        enqueue(circuit, state, runs.gates[run])
        state.counts[WORK] += _RUN_WORK + 2 * (end - first)


@inlined
def _set_output(circuit: Circuit, state: State, output: int, value: float) -> None:
    if value != state.sources[0, output]:
        assign(circuit, state, output, value)


@inlined
def _value(circuit: Circuit, state: State, gate: int) -> float:
    gates = circuit.gates
    kind, first, count = gates.kinds[gate], gates.starts[gate], gates.scenarios[gate]
    values = state.arguments[first : gates.ends[gate]]
    if kind == SQUARE:
        return float(values[0] ** 2)
    if kind == LARGEST:
        state.counts[WORK] += len(values)
        most = -math.inf
        for i in range(len(values)):
            most = max(most, values[i])
        return most
    weights = gates.weights[first : first + count]
    if kind == ORDERED:
        state.counts[WORK] += _SORTING_WORK * count
        return ordered_sum(values, weights, state.order[first:])
    blocks, rank, floor = count // SIMD_WIDTH, gates.ranks[gate], gates.floors[gate]
    state.counts[WORK] += len(values) // SIMD_WIDTH
    if len(values) > count:
        for block in range(blocks):
            store(load(values, block), state.scratch, block)
        for start in range(blocks, len(values) // SIMD_WIDTH, blocks):
            for block in range(blocks):
                worst = larger(load(state.scratch, block), load(values, start + block))
                store(worst, state.scratch, block)
        values = state.scratch[:count]
    if floor > -math.inf and split(values, weights, floor)[0] >= rank:
        return 0.0
    state.counts[WORK] += _RANKING_WORK * (blocks + _FURTHER_BLOCKS)
    kth = state.guesses[gate] = kth_smallest(values, weights, rank, state.guesses[gate])
    return kth if kind == KTH else sum_up_to(values, weights, rank, kth, floor)


@inlined
def _allot(circuit: Circuit, state: State, gate: int) -> None:
    """Meet a need from shares in order, each up to its cap. The first output is what is unmet."""
    gates = circuit.gates
    first, output = gates.starts[gate], gates.outputs[gate]
    unmet = state.arguments[first]
    # Once the shares of the last allotment are all accounted for, the later shares are zero.
    allotted, last_used = 0, state.order[first]
    for share in range(1, gates.ends[gate] - first):
        if unmet <= TOLERANCE and share > last_used:
            break
        cap = min(state.arguments[first + share], gates.weights[first + share])
        amount = max(min(cap, unmet), 0.0)
        unmet -= amount
        allotted = share if amount > 0 or state.sources[0, output + share] > 0 else allotted
        _set_output(circuit, state, output + share, amount)
        state.counts[WORK] += _ROW_WORK // 2
    state.order[first] = allotted
    _set_output(circuit, state, output, unmet)
