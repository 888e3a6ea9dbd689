"""Configure, run and read a python-mip model that has CBC behind it."""

from dataclasses import replace
from threading import Event
from typing import Any

import cbcbox
import numpy as np

from kthfit._utils.deadline import Deadline
from kthfit.backend import TOLERANCE, Outcome, Program, Relay, Settings, Stop, was_interrupted
from kthfit.errors import InputError
from kthfit_mip import options
from kthfit_mip.library import INFINITY, CbcHandle
from kthfit_mip.translation import translate

#: Any other status is a failure.
STOPS = {
    "OPTIMAL": Stop.OPTIMAL,
    "INFEASIBLE": Stop.INFEASIBLE,
    "INT_INFEASIBLE": Stop.INFEASIBLE,
    "UNBOUNDED": Stop.INFEASIBLE_OR_UNBOUNDED,
    "FEASIBLE": Stop.WORK_LIMIT,
    "NO_SOLUTION_FOUND": Stop.WORK_LIMIT,
}


def solve(program: Program, settings: Settings, deadline: Deadline) -> Outcome:
    options.check(settings, cbcbox.cbc_bin_path())
    model = translate(program)
    cbc = CbcHandle(model)
    _configure(model, cbc, replace(settings, time_limit=deadline.remaining))
    cancelled, relay = Event(), Relay(settings)
    cbc.watch(relay, cancelled.is_set)
    interrupted = was_interrupted(model.optimize, cancelled.set, relay)
    stop = STOPS.get(model.status.name, Stop.FAILED)
    if interrupted:
        stop = Stop.INTERRUPTED
    elif deadline.passed:
        # CBC can take a relaxation that the clock cut short for an infeasible one.
        stop = Stop.TIME_LIMIT
    if model.status.name not in ("OPTIMAL", "FEASIBLE"):
        return Outcome(stop)
    values = np.array([variable.x for variable in model.vars], np.float64)[: program.size]
    has_branched = program.integer.any() or len(program.sos1)
    # A proof that CBC finished only after it was told to stop is not kept.
    is_doubtful = model.status.name == "OPTIMAL" and stop is not Stop.OPTIMAL
    bound = None if is_doubtful or abs(model.objective_bound) >= INFINITY else model.objective_bound
    return Outcome(stop, values, bound, cbc.nodes() if has_branched else 0)


def _configure(model: Any, cbc: CbcHandle, settings: Settings) -> None:
    model.verbose = int(settings.verbose)
    # python-mip writes its own values for these at the start of each solve.
    model.max_mip_gap, model.max_mip_gap_abs = settings.gap, 0.0
    model.integer_tol = model.infeas_tol = model.opt_tol = TOLERANCE
    parameters = options.parameters(settings)
    model.seed = int(parameters.get("randomSeed", 1))
    for name, value in parameters.items():
        if not cbc.set(name, value):
            raise InputError(f"CBC does not accept {value!r} for its option {name!r}")
