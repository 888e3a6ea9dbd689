"""State a program as a python-mip model, and what else is the same for all its solvers."""

import gc
from functools import cache
from typing import Any

import mip
import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import TOLERANCE, Program, Settings, Stop

#: Any other status is a failure.
STOPS = {
    "OPTIMAL": Stop.OPTIMAL,
    "INFEASIBLE": Stop.INFEASIBLE,
    "INT_INFEASIBLE": Stop.INFEASIBLE,
    "UNBOUNDED": Stop.INFEASIBLE_OR_UNBOUNDED,
    "FEASIBLE": Stop.WORK_LIMIT,
    "NO_SOLUTION_FOUND": Stop.WORK_LIMIT,
    "TRUNCATED": Stop.WORK_LIMIT,
}


@cache
def load_library(solver: str) -> None:
    """Make and destroy one model, so that cffi has looked up the destructor.

    That lookup takes cffi's lock. A garbage collection inside cffi would wait on it for ever.
    """
    mip.Model(solver_name=solver)
    gc.collect()


def translate(program: Program, solver: str = mip.CBC) -> Any:
    """The model, whose `vars` begin with the program's columns in order."""
    load_library(solver)
    # Left to choose, python-mip takes Gurobi wherever gurobipy is installed, and then fails.
    model = mip.Model(solver_name=solver)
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


def configure(model: Any, settings: Settings) -> None:
    model.verbose = int(settings.verbose)
    # python-mip writes its own values for these at the start of each solve.
    model.max_mip_gap, model.max_mip_gap_abs = settings.gap, 0.0
    model.integer_tol = model.infeas_tol = model.opt_tol = TOLERANCE


def values_of(model: Any, program: Program) -> Floats:
    return np.array([variable.x for variable in model.vars], np.float64)[: program.size]


def _add_column(model: Any, program: Program, column: int) -> Any:
    return model.add_var(
        name=f"x{column}",  # a start is matched to the columns by name
        lb=float(program.lower[column]),
        ub=float(program.upper[column]),
        obj=float(program.cost[column]),
        var_type=mip.INTEGER if program.integer[column] else mip.CONTINUOUS,
    )
