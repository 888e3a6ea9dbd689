"""A linear model of how steps change the objective, which is learnt from the moves themselves.

Working out the gates is most of the cost of a move, and most moves are plainly bad. The model
spares those moves the gates. Where the objective is far from linear, the model's error is large,
and so it rules out little.
"""

from kthfit.compiled.jit import inlined
from kthfit_heuristics.moves.kernels.arrays import Circuit, State

#: The share of a move's error that goes into the slopes.
_SLOPE_RATE = 0.25
#: The weight of the latest move in the usual error.
_ERROR_RATE = 0.01


@inlined
def predicted(state: State, steps: int) -> float:
    """The change in the objective that the model expects of the move's first `steps`."""
    change = 0.0
    for place in range(steps):
        variable = state.changed[place]
        change += state.slopes[variable] * (state.sources[0, variable] - state.sources[1, variable])
    return change


@inlined
def learn(circuit: Circuit, state: State, steps: int, error: float) -> None:
    """Take a step of Kaczmarz's method, for a move whose change was `error` above the predicted."""
    squares = 0.0
    for place in range(steps):
        squares += _gated_step(circuit, state, state.changed[place]) ** 2
    if squares > 0:
        for place in range(steps):
            step = _gated_step(circuit, state, state.changed[place])
            state.slopes[state.changed[place]] += _SLOPE_RATE * error * step / squares
    state.usual_error[0] += _ERROR_RATE * (abs(error) - state.usual_error[0])


@inlined
def _gated_step(circuit: Circuit, state: State, variable: int) -> float:
    """A variable's step, or zero if no gate reads the variable, since its slope is then known."""
    is_read = circuit.runs.starts[variable + 1] > circuit.runs.starts[variable]
    return float(is_read * (state.sources[0, variable] - state.sources[1, variable]))
