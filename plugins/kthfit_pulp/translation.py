"""State a program as a PuLP problem."""

import math
from collections.abc import Iterable
from typing import Any

import pulp

from kthfit.backend import Program

#: PuLP 4 has the class method, and PuLP 3 takes the same pairs in the constructor.
_expression = getattr(pulp.LpAffineExpression, "from_list", pulp.LpAffineExpression)


def translate(program: Program) -> tuple[Any, list[Any]]:
    """The problem and its variable for each column, which is also the order of `variables()`."""
    problem = pulp.LpProblem("kthfit", pulp.LpMinimize)
    x = [_add_column(problem, program, column) for column in range(program.size)]

    def form(terms: Iterable[tuple[int, float]]) -> Any:
        return _expression([(x[column], coefficient) for column, coefficient in terms])

    # The zero costs are listed too: PuLP leaves out a variable that appears nowhere.
    problem.setObjective(form(enumerate(program.cost.tolist())))
    for terms, limit in program.inequalities:
        problem.addConstraint(form(terms) <= limit)
    for terms, limit in program.equalities:
        problem.addConstraint(form(terms) == limit)
    if program.start is not None:
        for variable, value in zip(x, program.start.tolist(), strict=True):
            variable.varValue = value  # setInitialValue refuses a rounding error past a bound
    return problem, x


def _add_column(problem: Any, program: Program, column: int) -> Any:
    lower, upper = float(program.lower[column]), float(program.upper[column])
    return problem.add_variable(
        f"x{column:0{len(str(program.size))}}",  # padded, as PuLP 3 sorts variables by name
        lower if math.isfinite(lower) else None,
        upper if math.isfinite(upper) else None,
        pulp.LpInteger if program.integer[column] else pulp.LpContinuous,
    )
