"""Any solver that PuLP knows, through `LpProblem.solve`."""

import inspect
import warnings
from typing import Any

import numpy as np
import pulp

from kthfit.backend import Job, Outcome, Settings, Stop, parameters, unavailable
from kthfit_pulp import statuses
from kthfit_pulp.translation import translate

#: "cplex" stands for the first of CPLEX, CPLEX_PY and CPLEX_CMD that can run.
_SUFFIXES = ("", "_py", "_cmd")


def kinds() -> dict[str, list[Any]]:
    """The classes that each name may stand for."""
    with warnings.catch_warnings(action="ignore"):  # of classes that PuLP 4 drops
        known = {name.lower(): type(pulp.getSolver(name, msg=False)) for name in pulp.listSolvers()}
    stems = {name.removesuffix(suffix) for name in known for suffix in _SUFFIXES}
    return {s: [known[s + each] for each in _SUFFIXES if s + each in known] for s in sorted(stems)}


def is_users_own(solver: str) -> bool:
    return not all(kind.__module__.startswith("pulp.") for kind in kinds()[solver])


def run(job: Job) -> Outcome:
    kind = next((each for each in kinds()[job.solver] if each(msg=False).available()), None)
    if kind is None:
        raise unavailable("PuLP", job.solver)
    problem, x = translate(job.program)
    solver = kind(**_keywords(job, kind, job.start_clock()))
    solver.tmpDir = job.folder
    report = problem.solve(solver)
    stop = statuses.stop_of(problem, report, kind, job.folder)
    if stop in (Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED):
        return Outcome(stop)
    # PuLP leaves numbers in the variables whatever happened. Verification sorts them out.
    values = np.array([variable.varValue for variable in x], np.float64)
    native = getattr(problem, "solverModel", None) if job.program.integer.any() else None
    return Outcome(stop, values, *parameters.bound_and_nodes(job.family, native))


def _keywords(job: Job, kind: Any, settings: Settings) -> dict[str, Any]:
    """A solver's class takes its own options either as keywords or as a list of words."""
    accepted, options = inspect.signature(kind).parameters, job.options(settings)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    common = {"warmStart": job.program.start is not None and bool(job.program.integer.any())}
    keywords: dict[str, Any] = {"msg": settings.verbose} | statuses.log_keywords(kind, job.folder)
    keywords |= {name: value for name, value in common.items() if name in accepted}
    if job.family is None:
        limits = {"timeLimit": settings.time_limit, "gapRel": settings.gap, "gapAbs": 0.0}
        return keywords | {k: v for k, v in limits.items() if k in accepted or takes_any} | options
    if "options" not in accepted:
        return keywords | options
    if issubclass(kind, pulp.SCIP_PY):  # it converts each word with int() or float()
        options = {k: int(v) if isinstance(v, bool) else v for k, v in options.items()}
    pairs = parameters.as_words(job.family, options).items()
    return keywords | {"options": [word for pair in pairs for word in _spelt(job.family, *pair)]}


def _spelt(family: str, name: str, value: str) -> list[Any]:
    match family:
        case "glpk":
            return [f"--{name}", value] if value else [f"--{name}"]
        case "cbc":
            return [f"{name} {value}"]
        case "cplex":
            return [f"set {name.replace('.', ' ')} {value}"]
        case "gurobi":
            return [(name, value)]
    return [f"{name}={value}"]
