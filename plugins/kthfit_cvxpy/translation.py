"""State a program as a CVXPY problem."""

from typing import Any

import cvxpy as cp
import numpy as np

from kthfit.arrays import Indices
from kthfit.backend import Program


def translate(program: Program) -> Any:
    """The problem. Its one variable has an entry for each column, and holds any start."""
    x = variable_for(program, np.arange(program.size), "x")
    if program.start is not None:
        x.value = program.start
    return cp.Problem(cp.Minimize(program.cost @ x), constraints_on(x, program))


def variable_for(program: Program, columns: Indices, name: str) -> Any:
    integers = np.flatnonzero(program.integer[columns])
    bounds = [program.lower[columns], program.upper[columns]]
    return cp.Variable(len(columns), name, bounds=bounds, integer=len(integers) > 0 and (integers,))


def constraints_on(x: Any, program: Program) -> list[Any]:
    less, equal, squares = program.inequalities, program.equalities, program.quadratics
    constraints = []
    if len(less):
        constraints.append(less.matrix @ x <= less.limit)
    if len(equal):
        constraints.append(equal.matrix @ x == equal.limit)
    if len(squares):
        constraints.append(
            cp.square(x[program.factors[:, 0]]) + squares.matrix @ x <= squares.limit
        )
    return constraints
