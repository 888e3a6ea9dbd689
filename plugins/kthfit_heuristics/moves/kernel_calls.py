"""Calling each kernel with nothing to do, which makes Numba load or compile the kernel."""

import numpy as np

from kthfit.model import Expression, Problem, Variable
from kthfit_heuristics.moves.circuit import circuit_of
from kthfit_heuristics.moves.kernels.annealing import anneal, place
from kthfit_heuristics.moves.kernels.arrays import State
from kthfit_heuristics.moves.statement import RowStatement


def call_kernels(kind: str) -> None:
    block = Variable.free("x", 1)
    circuit = circuit_of(RowStatement.of(Problem((block,), Expression.of(block))))
    state, values = State.of(circuit), np.zeros(1)
    place(circuit, state, values)
    anneal(circuit, state, values, 0.0, 1.0, 1.0, 0)
