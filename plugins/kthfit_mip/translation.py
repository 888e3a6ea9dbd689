"""State a program as a python-mip model."""

from typing import Any

import mip

from kthfit.backend import Program


def translate(program: Program) -> Any:
    """The model, whose `vars` begin with the program's columns in order."""
    # Left to choose, python-mip takes Gurobi wherever gurobipy is installed, and then fails.
    model = mip.Model(solver_name=mip.CBC)
    model.verbose = 0
    x = [_add_column(model, program, column) for column in range(program.size)]

    def form(terms: list[tuple[int, float]]) -> Any:
        return mip.LinExpr(expr={x[column]: coefficient for column, coefficient in terms})

    for terms, limit in program.inequalities:
        model.add_constr(form(terms) <= limit)
    for terms, limit in program.equalities:
        model.add_constr(form(terms) == limit)
    for left, right in program.sos1:
        model.add_sos([(x[left], 1), (x[right], 2)], 1)
    if len(program.sos1) and not program.integer.any():
        # With no integer at all, CBC prints a warning and python-mip overlooks the incumbent.
        model.add_var(name="unused", ub=0, var_type=mip.INTEGER)
    if program.start is not None:
        model.start = list(zip(x, program.start.tolist(), strict=True))
    return model


def _add_column(model: Any, program: Program, column: int) -> Any:
    return model.add_var(
        name=f"x{column}",  # a start is matched to the columns by name
        lb=float(program.lower[column]),
        ub=float(program.upper[column]),
        obj=float(program.cost[column]),
        var_type=mip.INTEGER if program.integer[column] else mip.CONTINUOUS,
    )
