"""Configure, run and read a loaded `pyscipopt.Model`, whichever library loaded it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from pyscipopt import SCIP_EVENTTYPE

from kthfit.arrays import Floats
from kthfit.backend import (
    Outcome,
    Program,
    Relay,
    Settings,
    Stop,
    serving,
    was_interrupted,
)
from kthfit.backend.parameters import parameters
from kthfit.errors import InputError
from kthfit.runtime.deadline import Deadline
from kthfit_scip.lazy_rows import LazyRows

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
    lazy = LazyRows(model, columns, settings.lazy_rows) if settings.lazy_rows else None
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
    if lazy and lazy.error:
        raise lazy.error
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
    ours = parameters("scip", replace(settings, time_limit=seconds)) | {"misc/catchctrlc": False}
    for name, value in [*ours.items(), *settings.options.items()]:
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
