"""The path through a formulation and a general solver."""

import math
from collections.abc import Sequence
from dataclasses import replace

from kthfit._utils import blas
from kthfit._utils.deadline import Deadline
from kthfit._utils.watch import note_progress, unreported, withdraw_progress
from kthfit.backend import Backend, Stop
from kthfit.model import Point
from kthfit.model.mending import mended
from kthfit.presolve import Presolver
from kthfit.presolve.units import constraints_alone
from kthfit.solving.options import Options
from kthfit.solving.outer_approximation import OuterApproximation
from kthfit.solving.selection import presolver_for, select
from kthfit.solving.verification import Verifier

#: A much better point than the start gives a smaller M, and so another chance of a proof.
_MOST_PREPARATIONS = 12
_FINISHED = (Stop.OPTIMAL, Stop.FAILED, Stop.INFEASIBLE)


@blas.one_thread()
def solve_as_mip(
    verifier: Verifier,
    backends: Sequence[Backend],
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> None:
    verifier.run.solver, verifier.run.formulation = backends[0].name, options.formulation
    presolver = presolver_for(verifier.problem, deadline)
    start = _starting_point(verifier, presolver, backends, options, start, deadline)
    withdraw_progress()
    note_progress(verifier.objective)
    if start is None and presolver.has_heuristic:
        return
    for _ in range(_MOST_PREPARATIONS):
        if verifier.check_exact():
            return
        if deadline.passed:
            verifier.run.stop = Stop.at(deadline)
            return
        selection = select(
            presolver.restatements(start, options.tuning, deadline), backends, options
        )
        OuterApproximation(verifier, presolver, selection, options, deadline).run(start)
        verifier.check_exact()
        at_start = verifier.problem.value(start) if start else -math.inf
        may_gain = 0 < verifier.objective < 0.999 * at_start and options.big_m is None
        if verifier.is_proven or verifier.run.stop not in _FINISHED or not may_gain:
            return
        start = verifier.point


def _starting_point(
    verifier: Verifier,
    presolver: Presolver,
    backends: Sequence[Backend],
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> Point | None:
    """The point to prepare around. With no warm start, only an exact fit is kept as an answer."""
    with deadline.passing_on_interrupt():
        start = start or presolver.good_point(options.seed, deadline)
    if start is None and presolver.has_heuristic:
        start = _any_feasible_point(verifier, backends, options, deadline)
        start = start and presolver.polish(start)
    if start is not None:
        start = mended(verifier.problem, start)
    if start is None or verifier.witness(start) == math.inf:
        return None
    if options.warm_start or presolver.is_exact(start):
        verifier.offer(start)
    return start


def _any_feasible_point(
    verifier: Verifier, backends: Sequence[Backend], options: Options, deadline: Deadline
) -> Point | None:
    """Solve the constraints alone, since the scale of the data has no say in what is feasible."""
    alone = constraints_alone(verifier.problem)
    inner = Verifier(alone.problem, options.attainable_gap)
    options = replace(options, formulation=None, big_m=None)
    with unreported():
        solve_as_mip(inner, backends, options, None, deadline)
    verifier.run.solver, verifier.run.stop = inner.run.solver, inner.run.stop
    if inner.bound == math.inf:
        verifier.prove(math.inf)
    return inner.point and alone.restore(inner.point)
