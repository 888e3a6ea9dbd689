"""Configure, run and read a loaded `pyscipopt.Model`, whichever library loaded it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from pyscipopt import SCIP_EVENTTYPE

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats
from kthfit.backend import (
    TOLERANCE,
    Outcome,
    Program,
    Relay,
    Settings,
    Stop,
    serving,
    was_interrupted,
)
from kthfit.errors import InputError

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

#: The settings that keep SCIP clear of its known faults.
SAFEGUARDS: dict[str, bool | float | str] = {
    # With less room, propagation through squares cuts off points that are feasible only just.
    "constraints/nonlinear/varboundrelax": "b",
    "constraints/nonlinear/varboundrelaxamount": 1e-6,
    "constraints/nonlinear/conssiderelaxamount": 1e-6,
    # SCIP 10's conflict analysis cuts off the optimum of about 1 in 400 small models with ties.
    "conflict/enable": False,
    # Its heuristics call Ipopt, which aborts inside METIS on large models. Bounds come from LPs.
    "nlp/disable": True,
}

_IMPROVEMENTS = (SCIP_EVENTTYPE.BESTSOLFOUND, SCIP_EVENTTYPE.DUALBOUNDIMPROVED)


def can_hold(program: Program) -> bool:
    """Whether every coefficient is finite to SCIP, which otherwise raises a bare Exception."""
    blocks = (program.inequalities, program.equalities, program.indicators, program.quadratics)
    coefficients = np.concatenate([program.cost, *(rows.matrix.data for rows in blocks)])
    return bool(np.abs(coefficients).max() < INFINITY)


def start_of(program: Program, columns: Sequence[Any]) -> Start:
    if program.start is None:
        return []
    return list(zip(columns, program.start.tolist(), strict=True))


def run(
    model: Any, columns: Sequence[Any], start: Start, settings: Settings, deadline: Deadline
) -> Outcome:
    """Solve the model, and report the values of the variables in `columns`."""
    if start:
        _offer(model, start)
    _configure(model, settings, deadline.remaining)
    relay = Relay(settings)
    with ExitStack() as handlers:
        if serving.may_be_killed(settings):
            send = partial(_send_ahead, model, columns)
            handlers.enter_context(_handling(model, "send_ahead", _IMPROVEMENTS, send))
        if relay.is_heard:
            events = [*_IMPROVEMENTS, SCIP_EVENTTYPE.NODESOLVED]
            report = partial(_report, model, relay)
            handlers.enter_context(_handling(model, "report", events, report))
        stop = _optimize(model, relay)
    if stop.leaves_no_result:
        return Outcome(stop)
    values = _incumbent(model, columns) if model.getNSols() else None
    return Outcome(stop, values, _bound(model), model.getNTotalNodes())


def _incumbent(model: Any, columns: Sequence[Any]) -> Floats:
    best = model.getBestSol()
    return np.array([model.getSolVal(best, column) for column in columns])


def _bound(model: Any) -> float | None:
    bound: float = model.getDualbound()
    return None if model.isInfinity(abs(bound)) else bound


@contextmanager
def _handling(
    model: Any, name: str, events: Sequence[int], handle: Callable[[Any], None]
) -> Iterator[None]:
    """Only within the block: when SCIP later frees its tree, its bound jumps to the incumbent."""
    is_solving = True
    model.attachEventHandlerCallback(
        lambda _, event: handle(event) if is_solving else None, events, name
    )
    try:
        yield
    finally:
        is_solving = False


def _send_ahead(model: Any, columns: Sequence[Any], event: Any) -> None:
    if event.getType() == SCIP_EVENTTYPE.BESTSOLFOUND:
        serving.report_point(_incumbent(model, columns))
    elif (bound := _bound(model)) is not None:
        serving.report_bound(bound)


def _report(model: Any, relay: Relay, _: object) -> None:
    # The primal bound lags behind the event of a new incumbent.
    cost = model.getSolObjVal(model.getBestSol()) if model.getNSols() else INFINITY
    relay.note(cost, model.getDualbound(), model.getNTotalNodes(), INFINITY)


def _configure(model: Any, settings: Settings, seconds: float | None) -> None:
    model.hideOutput(not settings.verbose)
    ours: dict[str, bool | int | float | str | None] = {
        "limits/gap": settings.gap,
        "limits/absgap": 0.0,
        "numerics/feastol": TOLERANCE,  # for integrality too
        "numerics/epsilon": TOLERANCE / 10,  # by default it would be level with the tolerance
        **SAFEGUARDS,
        "misc/catchctrlc": False,
        "limits/time": None if seconds is None else min(seconds, INFINITY),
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


def _optimize(model: Any, relay: Relay) -> Stop:
    try:
        if was_interrupted(model.optimizeNogil, model.interruptSolve, relay):
            return Stop.INTERRUPTED
    except Exception as error:  # PySCIPOpt has no class of its own for "error in LP solver"
        if not str(error).startswith("SCIP"):
            raise
        return Stop.FAILED
    return STOPS.get(model.getStatus(), Stop.FAILED)
