"""A specialist's turn. Its claim is taken only as far as it is borne out."""

import math
from collections.abc import Callable
from dataclasses import replace

from kthfit.backend import Claim, Specialist, Stop
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_nearly_feasible
from kthfit.model.problem import copy_of_point
from kthfit.presolve import Restatement
from kthfit.registry import registry
from kthfit.solving.context import Context
from kthfit.solving.options import Options


def objection_of(solver: Specialist, problem: Problem, options: Options) -> str | None:
    unusable = options.for_a_mip_solver + ["solver_options"] * bool(options.solver_options)
    return f"it takes no {unusable[0]}" if unusable else solver.objection(problem)


def consult(
    solver: Specialist,
    context: Context,
    restatement: Restatement,
    options: Options,
    solve_again: Callable[[], Context],
) -> None:
    """Run the specialist on the restated problem, from the best point so far.

    A bound cannot be checked. So unless the user trusts it, a plugin's bound is proven again.
    """
    run, deadline = context.run, context.deadline
    run.solver, run.assumed = solver.name, restatement.assumed
    is_trusted = options.trust or registry().is_built_in(solver)
    if (report := options.callback) and (restatement.assumed or not is_trusted):
        options = replace(options, callback=lambda now: report(replace(now, bound=-math.inf)))
    with context.timing(solver.name), context.solver_running():
        start = _start_in(restatement, context)
        claim = solver.solve(restatement.problem, options.settings(deadline), start)
        is_cut_short = deadline.has_cut_a_step or deadline.remaining == 0
        run.stop, run.nodes = Stop.TIME_LIMIT if is_cut_short else claim.stop, claim.nodes
        run.forecast = claim.forecast
        is_borne_out = _take_point(claim, restatement, context)
    if restatement.assumed or not is_borne_out or not claim.bound > context.bound:
        return
    if is_trusted:
        if options.warm_start and not registry().is_built_in(solver):
            context.offer_obvious_point()  # once a bound proves a point, no other is tried
        context.prove(claim.bound)
        return
    with context.timing("confirmation"):
        second = solve_again()
    if second.point is not None:
        context.witness(second.point)
    if not context.refutes(claim.bound):
        context.prove(min(claim.bound, second.bound))
        run.unconfirmed = second.bound < claim.bound and not second.is_proven


def _start_in(restatement: Restatement, context: Context) -> Point | None:
    """A copy of the best point, so that the specialist cannot change the context's own."""
    start = context.point and restatement.carry(context.point, context.problem)
    return start and copy_of_point(start, restatement.problem)


def _take_point(claim: Claim, restatement: Restatement, context: Context) -> bool:
    """Offer the claim's point, and tell whether all that was said of the point is true."""
    if claim.point is None:
        return not claim.exact
    point = copy_of_point(claim.point, restatement.problem)
    point = point and restatement.restore(point)
    if point is None or not is_nearly_feasible(context.problem, point):
        return False
    value = context.offer(point, context.run.solver, preferred=True)
    context.run.claimed = value if value < math.inf else None
    return not claim.exact or context.check_exact()
