"""Configure, run and read a python-mip model that has CBC behind it."""

from dataclasses import replace
from threading import Event
from typing import Any

import cbcbox

from kthfit.backend import Outcome, Program, Relay, Settings, Stop, was_interrupted
from kthfit.errors import InputError
from kthfit.runtime.deadline import Deadline
from kthfit_mip import options
from kthfit_mip.library import INFINITY, CbcHandle
from kthfit_mip.translation import STOPS, configure, translate, values_of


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
    values = values_of(model, program)
    has_branched = program.integer.any() or len(program.sos1)
    # A proof that CBC finished only after it was told to stop is not kept.
    is_doubtful = model.status.name == "OPTIMAL" and stop is not Stop.OPTIMAL
    bound = None if is_doubtful else model.objective_bound
    if bound is not None and abs(bound) >= INFINITY:
        bound = None
    return Outcome(stop, values, bound, cbc.nodes() if has_branched else 0)


def _configure(model: Any, cbc: CbcHandle, settings: Settings) -> None:
    configure(model, settings)
    parameters = options.parameters(settings)
    model.seed = int(parameters.get("randomSeed", 1))
    for name, value in parameters.items():
        if not cbc.set(name, value):
            raise InputError(f"CBC does not accept {value!r} for its option {name!r}")
