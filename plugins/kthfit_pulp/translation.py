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
    digits = len(str(program.size))  # names are padded, as PuLP 3 sorts variables by them
    columns = enumerate(zip(program.lower, program.upper, program.integer, strict=True))
    x = [add_variable(problem, f"x{j:0{digits}}", *column) for j, column in columns]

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


def add_variable(problem: Any, name: str, lower: float, upper: float, integer: bool) -> Any:
    bounds = (float(bound) if math.isfinite(bound) else None for bound in (lower, upper))
    return problem.add_variable(name, *bounds, pulp.LpInteger if integer else pulp.LpContinuous)
