"""Configure, run and read a loaded `gurobipy.Model`, whichever library loaded it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gurobipy
import numpy as np
from gurobipy import GRB

from kthfit.arrays import Floats
from kthfit.backend import Outcome, Program, Relay, Rows, Settings, Stop, was_interrupted
from kthfit.backend.parameters import parameters
from kthfit.errors import InputError, UnavailableError
from kthfit.runtime.deadline import Deadline

#: Any other status is a failure, a local optimum included.
STOPS = {
    GRB.OPTIMAL: Stop.OPTIMAL,
    GRB.INFEASIBLE: Stop.INFEASIBLE,
    GRB.INF_OR_UNBD: Stop.INFEASIBLE_OR_UNBOUNDED,
    GRB.UNBOUNDED: Stop.INFEASIBLE_OR_UNBOUNDED,
    GRB.TIME_LIMIT: Stop.TIME_LIMIT,
    GRB.CUTOFF: Stop.WORK_LIMIT,
    GRB.ITERATION_LIMIT: Stop.WORK_LIMIT,
    GRB.MEM_LIMIT: Stop.WORK_LIMIT,
    GRB.NODE_LIMIT: Stop.WORK_LIMIT,
    GRB.SOLUTION_LIMIT: Stop.WORK_LIMIT,
    GRB.USER_OBJ_LIMIT: Stop.WORK_LIMIT,
    GRB.WORK_LIMIT: Stop.WORK_LIMIT,
    GRB.INTERRUPTED: Stop.INTERRUPTED,
}


def environment() -> Any:
    """An environment that prints no banner. Leaving its `with` gives the licence back."""
    try:
        return gurobipy.Env(params={"OutputFlag": 0})
    except gurobipy.GurobiError as error:
        raise UnavailableError(f"Gurobi has no usable licence: {error}") from None


def run(
    model: Any, columns: Sequence[Any], program: Program, settings: Settings, deadline: Deadline
) -> Outcome:
    """Solve `program`, whose column j was loaded as the variable `columns[j]`."""
    _configure(model, settings, deadline.remaining)
    if program.start is not None:
        model.setAttr("Start", columns, program.start.tolist())
    relay = Relay(settings)
    lazy = _LazyRows(model, columns, settings.lazy_rows) if settings.lazy_rows else None
    # In the main thread, Gurobi would print a line at Ctrl-C.
    interrupted = was_interrupted(lambda: _optimize(model, relay, lazy), model.terminate, relay)
    if lazy and lazy.error:
        raise lazy.error
    stop = Stop.INTERRUPTED if interrupted else STOPS.get(model.Status, Stop.FAILED)
    if stop.leaves_no_result:
        return Outcome(stop)
    if not model.IsMIP and stop is not Stop.OPTIMAL:
        return Outcome(stop)  # an unfinished iterate need not be feasible
    values = np.array(model.getAttr("X", columns)) if model.SolCount else None
    return Outcome(stop, values, _bound(model), int(model.NodeCount))


def _configure(model: Any, settings: Settings, seconds: float | None) -> None:
    ours = parameters("gurobi", replace(settings, time_limit=seconds))
    for name, value in [("OutputFlag", settings.verbose), *ours.items(), *settings.options.items()]:
        _set(model, name, value)


def _set(model: Any, name: str, value: bool | int | float | str) -> None:
    """Set an option or refuse it. Gurobi would only warn, and take the nearest valid value."""
    known = {known.lower() for known in dir(GRB.Param) if not known.startswith("_")}
    if name.replace("_", "").lower() not in known:
        raise InputError(f"Gurobi has no option {name!r}")
    refusal = InputError(f"Gurobi does not accept {value!r} for its option {name!r}")
    try:
        _, kind, _, least, most, _ = model.getParamInfo(name)
        if isinstance(value, str) != (kind is str):
            raise refusal
        if kind is not str and not (least <= value <= most and kind(value) == value):
            raise refusal
        model.setParam(name, kind(value))
    except gurobipy.GurobiError as error:
        raise refusal from error


class _LazyRows:
    """Rejects each of Gurobi's new points that breaks a lazy row, by adding the row."""

    def __init__(self, model: Any, columns: Sequence[Any], find: Callable[[Floats], Rows]) -> None:
        self._model, self._columns, self._find = model, columns, find
        #: What went wrong in the callback, where Gurobi would only print it.
        self.error: Exception | None = None
        model.setParam("LazyConstraints", 1)  # this also bars the reductions that need every row

    def check(self) -> None:
        model, columns = self._model, self._columns
        try:
            for terms, limit in self._find(np.array(model.cbGetSolution(columns))):
                model.cbLazy(gurobipy.LinExpr([(rate, columns[j]) for j, rate in terms]) <= limit)
        except Exception as error:
            self.error = error
            model.terminate()


def _optimize(model: Any, relay: Relay, lazy: _LazyRows | None) -> None:
    def report(_: Any, where: int) -> None:
        if lazy and where == GRB.Callback.MIPSOL:
            lazy.check()
        if where != GRB.Callback.MIP:
            return
        codes = GRB.Callback.MIP_OBJBST, GRB.Callback.MIP_OBJBND, GRB.Callback.MIP_NODCNT
        cost, bound, nodes = map(model.cbGet, codes)
        relay.note(cost, bound, nodes, GRB.INFINITY)

    try:
        model.optimize(report if relay.is_heard or lazy else None)
    except gurobipy.GurobiError as error:
        if error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED:
            raise UnavailableError(
                "The problem is too large for this Gurobi licence, which allows 2000 variables"
                " and 2000 constraints, or 200 variables with quadratic terms: install a full"
                " licence, or use the solver highs or scip"
            ) from None
        if error.errno == GRB.Error.NO_LICENSE:
            raise UnavailableError(f"Gurobi has no usable licence: {error}") from None
        raise


def _bound(model: Any) -> float | None:
    bound = getattr(model, "ObjBound", -GRB.INFINITY) if model.IsMIP else model.ObjVal
    return float(bound) if abs(bound) < GRB.INFINITY else None
