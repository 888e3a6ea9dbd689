"""The path through a specialist, whose claim is taken only as far as it is borne out."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from kthfit.backend import Claim, Specialist, Stop
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_nearly_feasible
from kthfit.registry import registry
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.watch import withdraw_progress
from kthfit.solving.options import Options
from kthfit.solving.verification import Verifier


def objection_of(solver: Specialist, problem: Problem, options: Options) -> str | None:
    unusable = options.for_a_mip_solver + ["solver_options"] * bool(options.solver_options)
    return f"it takes no {unusable[0]}" if unusable else solver.objection(problem)


def consult(
    solver: Specialist,
    verifier: Verifier,
    options: Options,
    start: Point | None,
    deadline: Deadline,
    solve_again: Callable[[], Verifier],
) -> None:
    """Run the specialist. A bound cannot be checked, so a plugin's must be proven again."""
    run = verifier.run
    run.solver = solver.name
    if start is not None:
        verifier.offer(start)
    if (report := options.callback) and not registry().is_built_in(solver):
        options = replace(options, callback=lambda now: report(replace(now, bound=-math.inf)))
    claim = solver.solve(verifier.problem, options.settings(deadline), start)
    is_cut_short = deadline.has_cut_a_step or deadline.remaining == 0
    run.stop, run.nodes = Stop.TIME_LIMIT if is_cut_short else claim.stop, claim.nodes
    run.forecast = claim.forecast
    is_borne_out = _take_point(claim, verifier)
    withdraw_progress()
    if not is_borne_out or not claim.bound > verifier.bound:
        return
    if registry().is_built_in(solver):
        verifier.prove(claim.bound)
        return
    second = solve_again()
    if second.point is not None:
        verifier.witness(second.point)
    if not verifier.refutes(claim.bound):
        verifier.prove(min(claim.bound, second.bound))
        run.unconfirmed = second.bound < claim.bound and not second.is_proven


def _take_point(claim: Claim, verifier: Verifier) -> bool:
    """Offer the claim's point, and tell whether all that was said of it is true."""
    if claim.point is None:
        return not claim.exact
    point = _copied(claim.point, verifier.problem)
    if point is None or not is_nearly_feasible(verifier.problem, point):
        return False
    value = verifier.offer(point, preferred=True)
    verifier.run.claimed = value if value < math.inf else None
    return not claim.exact or verifier.check_exact()


def _copied(point: Point, problem: Problem) -> Point | None:
    """The point in floats of our own, unless it lacks some variable's values."""
    if not isinstance(point, Mapping):
        return None
    values = {block: np.array(point.get(block, ()), np.float64) for block in problem.variables}
    return values if all(values[block].shape == (block.size,) for block in values) else None
