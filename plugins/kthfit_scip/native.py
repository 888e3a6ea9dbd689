"""Configure, run and read a loaded `pyscipopt.Model`, whichever library loaded it."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np

from kthfit.backend import TOLERANCE, Outcome, Program, Settings, Stop
from kthfit.errors import InputError
from kthfit_scip.silence import silence

#: A value for each of the model's variables. SCIP takes zero for any that is left out.
Start: TypeAlias = list[tuple[Any, float]]

#: Any other status is a failure.
STOPS = {
    "optimal": Stop.OPTIMAL,
    "gaplimit": Stop.OPTIMAL,
    "infeasible": Stop.INFEASIBLE,
    "unbounded": Stop.INFEASIBLE_OR_UNBOUNDED,
    "inforunbd": Stop.INFEASIBLE_OR_UNBOUNDED,
    "timelimit": Stop.TIME_LIMIT,
    "bestsollimit": Stop.WORK_LIMIT,
    "duallimit": Stop.WORK_LIMIT,
    "memlimit": Stop.WORK_LIMIT,
    "nodelimit": Stop.WORK_LIMIT,
    "primallimit": Stop.WORK_LIMIT,
    "restartlimit": Stop.WORK_LIMIT,
    "sollimit": Stop.WORK_LIMIT,
    "stallnodelimit": Stop.WORK_LIMIT,
    "totalnodelimit": Stop.WORK_LIMIT,
    "userinterrupt": Stop.INTERRUPTED,
}

#: SCIP takes any number from this size up for infinity.
INFINITY = 1e20


def can_hold(program: Program) -> bool:
    """SCIP raises a bare Exception at an infinite coefficient."""
    blocks = (program.inequalities, program.equalities, program.indicators, program.quadratics)
    coefficients = np.concatenate([program.cost, *(rows.matrix.data for rows in blocks)])
    return bool(np.abs(coefficients).max() < INFINITY)


def start_of(program: Program, columns: Sequence[Any]) -> Start:
    if program.start is None:
        return []
    return list(zip(columns, program.start.tolist(), strict=True))


def run(model: Any, columns: Sequence[Any], start: Start, settings: Settings) -> Outcome:
    """Solve the model, and report the values of the variables in `columns`."""
    with nullcontext() if settings.verbose else silence():
        _configure(model, settings)
        if start:
            _offer(model, start)
        stop = _optimize(model)
    if stop in (Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED, Stop.FAILED):
        return Outcome(stop)
    values = None
    if model.getNSols():
        best = model.getBestSol()
        values = np.array([model.getSolVal(best, column) for column in columns])
    bound = model.getDualbound()
    is_finite = not model.isInfinity(abs(bound))
    return Outcome(stop, values, bound if is_finite else None, model.getNTotalNodes())


def _configure(model: Any, settings: Settings) -> None:
    model.hideOutput(not settings.verbose)
    ours: dict[str, bool | int | float | str | None] = {
        "limits/gap": settings.gap,
        "limits/absgap": 0.0,
        "numerics/feastol": TOLERANCE,  # for integrality too
        "numerics/epsilon": TOLERANCE / 10,  # by default it would be level with the tolerance
        # With less room, propagation through squares cuts off points that are feasible only just.
        "constraints/nonlinear/varboundrelax": "b",
        "constraints/nonlinear/varboundrelaxamount": 1e-6,
        "constraints/nonlinear/conssiderelaxamount": 1e-6,
        # SCIP 10's conflict analysis cuts off the optimum of about 1 in 400 small models with ties.
        "conflict/enable": False,
        "limits/time": None if settings.time_limit is None else min(settings.time_limit, INFINITY),
        "limits/totalnodes": settings.node_limit,
        "randomization/randomseedshift": None if settings.seed is None else settings.seed % 2**31,
    }
    for name, value in [*ours.items(), *settings.options.items()]:
        if value is not None:
            _set(model, name, value)


def _set(model: Any, name: str, value: bool | int | float | str) -> None:
    try:
        # PySCIPOpt would convert the value, reading 2.5 as 2 and "off" as true.
        if type(model.getParam(name))(value) != value:
            raise ValueError(value)
        model.setParam(name, value)
    except KeyError:
        raise InputError(f"SCIP has no option {name!r}") from None
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"SCIP does not accept {value!r} for its option {name!r}") from None


def _offer(model: Any, start: Start) -> None:
    solution = model.createSol()
    for variable, value in start:
        model.setSolVal(solution, variable, value)
    model.addSol(solution)


def _optimize(model: Any) -> Stop:
    try:
        model.optimize()
    except Exception as error:  # PySCIPOpt has no class of its own for "error in LP solver"
        if not str(error).startswith("SCIP"):
            raise
        return Stop.FAILED
    return STOPS.get(model.getStatus(), Stop.FAILED)
