"""Any solver that Pyomo knows, through `SolverFactory(name).solve`."""

import logging
import math
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.tempfiles import TempfileManager

from kthfit.backend import Job, Outcome, Stop, parameters, unavailable
from kthfit_pyomo.translation import translate

#: Any other termination condition is a failure.
_STOPS = {
    **dict.fromkeys(("optimal", "globallyOptimal"), Stop.OPTIMAL),
    "infeasible": Stop.INFEASIBLE,
    **dict.fromkeys(("unbounded", "infeasibleOrUnbounded"), Stop.INFEASIBLE_OR_UNBOUNDED),
    "maxTimeLimit": Stop.TIME_LIMIT,
    **dict.fromkeys(
        ("feasible", "locallyOptimal", "maxIterations", "maxEvaluations"), Stop.WORK_LIMIT
    ),
    **dict.fromkeys(("resourceInterrupt", "userInterrupt"), Stop.WORK_LIMIT),
}


def names() -> dict[str, str]:
    return {name.lower(): name for name in pyo.SolverFactory if not name.startswith("_")}


def is_users_own(solver: str) -> bool:
    return not pyo.SolverFactory.get_class(names()[solver]).__module__.startswith("pyomo.")


def run(job: Job) -> Outcome:
    logger, before = logging.getLogger("pyomo"), TempfileManager.tempdir
    level, TempfileManager.tempdir = logger.level, job.folder
    logger.setLevel(level if job.settings.verbose else logging.CRITICAL)
    try:
        return _solved(job, _available(job.solver), translate(job.program))
    finally:
        logger.setLevel(level)
        TempfileManager.tempdir = before


def _available(solver: str) -> Any:
    """The plain name runs an executable. Without one, the solver's Python package will do."""
    for name in filter(None, map(names().get, (solver, f"{solver}_direct"))):
        found = pyo.SolverFactory(name)
        if found.available(exception_flag=False):
            return found
    raise unavailable("Pyomo", solver)


def _solved(job: Job, solver: Any, model: Any) -> Outcome:
    keywords: dict[str, Any] = {"tee": job.settings.verbose, "load_solutions": False}
    takes_starts = getattr(solver, "warm_start_capable", bool)()
    if takes_starts and job.program.start is not None and job.program.integer.any():
        keywords["warmstart"] = True
    if hasattr(solver, "set_instance") and not hasattr(solver, "config"):
        solver.set_instance(model)  # the older persistent interfaces need this first
    settings = job.start_clock()
    if settings.time_limit is not None and job.family is None:
        keywords["timelimit"] = math.ceil(settings.time_limit)
    dot = "_" if job.family == "cplex" else "."
    options = {name.replace(".", dot): value for name, value in job.options(settings).items()}
    if job.family in ("cbc", "glpk"):  # Pyomo puts each value on the command line as it prints
        options = dict(parameters.as_words(job.family, options))
    results = solver.solve(model, options=options, **keywords)

    stop = _STOPS.get(str(results.solver.termination_condition), Stop.FAILED)
    if stop in (Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED):
        return Outcome(stop)
    if len(results.solution):
        for variable in model.x.values():
            variable.value = None  # or the start would fill the gaps in a solution
        results.solver.status = pyo.SolverStatus.ok  # Pyomo would not load an incumbent otherwise
        model.solutions.load_from(results, default_variable_value=_unlisted(solver))
    values = np.array([variable.value for variable in model.x.values()], np.float64)
    if not len(results.solution):
        # A few solvers load their answer unasked. With the others, the model still holds the start.
        start = job.program.start
        if stop is not Stop.OPTIMAL or (start is not None and np.array_equal(values, start)):
            return Outcome(stop)
    bound = results.problem.lower_bound
    has_bound = isinstance(bound, int | float) and job.program.integer.any()
    return Outcome(
        Stop.WORK_LIMIT if stop is Stop.FAILED else stop, values, bound if has_bound else None
    )


def _unlisted(solver: Any) -> float | None:
    """The value of a variable that this solver leaves out of its solution, if it leaves any out."""
    value: float | None = getattr(solver, "default_variable_value", lambda: None)()
    return value
