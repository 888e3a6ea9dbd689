"""Any solver that CVXPY knows, through `Problem.solve`."""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from kthfit.backend import Job, Outcome, Settings, Stop, parameters, unavailable
from kthfit_cvxpy.translation import translate

#: Any other status is a failure.
_STOPS = {
    cp.OPTIMAL: Stop.OPTIMAL,
    cp.INFEASIBLE: Stop.INFEASIBLE,
    **dict.fromkeys(
        (cp.UNBOUNDED, cp.settings.INFEASIBLE_OR_UNBOUNDED), Stop.INFEASIBLE_OR_UNBOUNDED
    ),
    **dict.fromkeys((cp.OPTIMAL_INACCURATE, cp.USER_LIMIT), Stop.WORK_LIMIT),
}
#: The keyword that holds all of a solver's own options, where there is one.
_NESTED = {"cplex": "cplex_params", "scip": "scip_params", "scipy": "scipy_options"}
#: The statuses of SciPy's `milp` for a limit on time or iterations, and for an unknown reason.
_SCIPY_LIMIT, _SCIPY_OTHER = 1, 4


def run(job: Job) -> Outcome:
    if job.solver.upper() not in cp.installed_solvers():
        raise unavailable("CVXPY", job.solver)
    problem = translate(job.program)
    options = _options(job, job.start_clock())
    keywords = {_NESTED[job.solver]: options} if job.solver in _NESTED else options
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they repeat the status
        if job.solver == "scipy":
            _solve_with_scipy(problem, job.settings.verbose, keywords)
        else:
            problem.solve(job.solver.upper(), verbose=job.settings.verbose, **keywords)
    stop, [x] = _STOPS.get(problem.status, Stop.FAILED), problem.variables()
    if stop.leaves_no_result or x.value is None:
        return Outcome(stop)
    native = problem.solver_stats.extra_stats if job.program.integer.any() else None
    native = native.get("model") if isinstance(native, dict) else native
    return Outcome(stop, np.array(x.value), *parameters.bound_and_nodes(job.family, native))


def _solve_with_scipy(problem: Any, verbose: bool, keywords: dict[str, Any]) -> None:
    """SciPy has no status for a node limit, so `solve` would raise and lose the incumbent."""
    data, chain, inverse = problem.get_problem_data(cp.SCIPY)
    found = chain.solve_via_data(problem, data, verbose=verbose, solver_opts=keywords)
    if found["status"] == _SCIPY_OTHER and found["x"] is not None:
        found["status"] = _SCIPY_LIMIT
    problem.unpack_results(found, chain, inverse)


def _options(job: Job, settings: Settings) -> dict[str, Any]:
    """CVXPY reaches a few solvers through other libraries, which have names of their own."""
    seconds = settings.time_limit
    ours: dict[str, Any]
    if job.solver == "scipy":
        ours = {
            "mip_rel_gap": settings.gap,
            "time_limit": seconds,
            "node_limit": settings.node_limit,
        }
    elif job.family == "glpk":
        ours = {"tm_lim": seconds and int(1000 * seconds)}
    elif job.family == "cbc":
        ours = {"allowableFractionGap": settings.gap, "maximumSeconds": seconds}
    else:
        return job.options(settings)
    return {name: value for name, value in ours.items() if value is not None} | {**settings.options}
