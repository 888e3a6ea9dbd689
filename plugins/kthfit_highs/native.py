"""Configure, run and read a loaded `highspy.Highs`, whichever library loaded it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import highspy
import numpy as np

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

#: Any other model status is a failure.
STOPS = {
    "kOptimal": Stop.OPTIMAL,
    "kInfeasible": Stop.INFEASIBLE,
    "kUnbounded": Stop.INFEASIBLE_OR_UNBOUNDED,
    "kUnboundedOrInfeasible": Stop.INFEASIBLE_OR_UNBOUNDED,
    "kTimeLimit": Stop.TIME_LIMIT,
    "kIterationLimit": Stop.WORK_LIMIT,
    "kMemoryLimit": Stop.WORK_LIMIT,
    "kObjectiveBound": Stop.WORK_LIMIT,
    "kObjectiveTarget": Stop.WORK_LIMIT,
    "kSolutionLimit": Stop.WORK_LIMIT,  # also for a limit on nodes
    "kInterrupt": Stop.INTERRUPTED,
}

#: With a start that is likely optimal, these halve the time of a proof.
_PROOF_ONLY = {
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_allow_restart": False,
    "mip_allow_cut_separation_at_nodes": False,
}


def run(
    highs: Any, columns: Sequence[int], program: Program, settings: Settings, deadline: Deadline
) -> Outcome:
    """Solve `program`, whose column j was loaded as the solver's column `columns[j]`."""
    _configure(highs, settings, deadline.remaining)
    if not _holds_all_of(highs, program):
        return Outcome(Stop.FAILED)
    is_mip = bool(program.integer.any())
    if is_mip and program.start is not None:
        highs.setSolution(program.size, np.asarray(columns), program.start)
    if serving.may_be_killed(settings):
        _send_ahead(highs, columns)
    interrupted = _run_in_new_thread(highs, Relay(settings))
    stop = Stop.INTERRUPTED if interrupted else STOPS.get(highs.getModelStatus().name, Stop.FAILED)
    if stop.leaves_no_result:
        return Outcome(stop)
    info = highs.getInfo()
    if is_mip:
        bound = info.mip_dual_bound if info.valid else -math.inf
    else:
        bound = info.objective_function_value if stop is Stop.OPTIMAL else -math.inf
    return Outcome(
        stop,
        _incumbent(highs, columns),
        bound if math.isfinite(bound) else None,
        nodes=max(info.mip_node_count, 0),
    )


def _configure(highs: Any, settings: Settings, seconds: float | None) -> None:
    if "solve_relaxation" in settings.options:
        raise InputError("HiGHS's option 'solve_relaxation' is refused: it ignores integrality")
    ours = {
        "output_flag": settings.verbose,
        "log_to_console": True,
        **parameters("highs", replace(settings, time_limit=seconds)),
        **(_PROOF_ONLY if settings.is_start_strong else {}),
    }
    for name, value in [*ours.items(), *settings.options.items()]:
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            if highs.getOptionType(name)[0] == highspy.HighsStatus.kError:
                raise InputError(f"HiGHS has no option {name!r}")
            raise InputError(f"HiGHS does not accept {value!r} for its option {name!r}")


def _holds_all_of(highs: Any, program: Program) -> bool:
    """Whether every row was loaded. HiGHS silently skips those with a huge coefficient."""
    rows = len(program.inequalities) + len(program.equalities)
    return bool(highs.getNumRow() == rows and highs.getNumCol() >= program.size)


def _send_ahead(highs: Any, columns: Sequence[int]) -> None:
    highest = -math.inf

    def report_point(event: Any) -> None:
        serving.report_point(np.array(event.data_out.mip_solution).take(columns))

    def report_bound(event: Any) -> None:
        nonlocal highest
        if highest < event.data_out.mip_dual_bound < math.inf:
            highest = event.data_out.mip_dual_bound
            serving.report_bound(highest)

    highs.cbMipImprovingSolution += report_point
    highs.cbMipInterrupt += report_bound


def _run_in_new_thread(highs: Any, relay: Relay) -> bool:
    """Run HiGHS, and tell whether Ctrl-C or the callback stopped it.

    HiGHS fixes its number of workers for as long as the thread that runs it lives, and fails if
    it is later asked for another.
    """

    def solve() -> None:
        highs.run()
        highs.resetGlobalScheduler(True)

    def report(event: Any) -> None:
        now = event.data_out
        relay.note(now.mip_primal_bound, now.mip_dual_bound, now.mip_node_count)

    if relay.is_heard:
        highs.cbMipImprovingSolution += report
        highs.cbMipInterrupt += report
    highs.HandleUserInterrupt = True
    return was_interrupted(solve, highs.cancelSolve, relay)


def _incumbent(highs: Any, columns: Sequence[int]) -> Floats | None:
    if highs.getInfo().primal_solution_status != highspy.kSolutionStatusFeasible:
        return None
    return np.array(highs.getSolution().col_value, dtype=np.float64).take(columns)
