"""The solver `interior-point`: any convex regression, through Clarabel."""

from contextlib import suppress

from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Point, Problem
from kthfit.model.feasibility import is_feasible
from kthfit.numerics.convex import ConicProgram
from kthfit.polishing import general, obvious_point, regressions
from kthfit.presolve.regression.restricted import RestrictedFraming
from kthfit.presolve.regression.step import framing_of
from kthfit.presolve.units import constraints_alone
from kthfit.runtime.deadline import Deadline, OutOfTime

#: Clarabel's bound is not believed on a program with a larger coefficient than this.
_LARGEST_TRUSTED = 1e6


class InteriorPoint(Specialist):
    """Convex regressions with any penalty, bounds or constraints, by Clarabel."""

    name = "interior-point"
    priority = 105

    def objection(self, problem: Problem) -> str | None:
        framing = framing_of(problem)
        if isinstance(framing, RestrictedFraming) and framing.is_convex:
            return None
        return "it takes only a convex regression with a penalty, bounds or constraints"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        framing, deadline = framing_of(problem), Deadline(settings.time_limit)
        assert isinstance(framing, RestrictedFraming)
        point = _minimiser(framing, deadline)
        if point is None:
            return Claim(Stop.FAILED)
        if framing.form.is_exact(point):
            return Claim(Stop.OPTIMAL, point, exact=True)
        with suppress(OutOfTime):
            if (bound := _bound(framing, point, deadline)) is not None:
                return Claim(Stop.OPTIMAL, point, bound + framing.form.constant)
        return Claim(Stop.FAILED, point)


def _minimiser(framing: RestrictedFraming, deadline: Deadline) -> Point | None:
    """The optimal point, or None. By convexity, any descent that ends feasible ends there."""
    point = regressions.best_descent(framing, regressions.plain_guesses(framing.form), deadline)
    point = point or _any_feasible_point(framing)
    return point and regressions.polished(framing, point)


def _any_feasible_point(framing: RestrictedFraming) -> Point | None:
    """A point that meets the constraints, found with no objective, or None.

    This is needed where the restrictions lie too far from every guess for one frame to hold both.
    """
    alone = constraints_alone(framing.form.problem)
    found = guess = obvious_point(alone.problem)
    with suppress(OutOfTime):
        found = general.polished(alone.problem, guess) or guess
    point = framing.point_of(framing.fit_of(alone.restore(found)))
    return point if is_feasible(framing.form.problem, point) else None


def _bound(framing: RestrictedFraming, point: Point, deadline: Deadline) -> float | None:
    """Clarabel's dual bound in a frame around the point, or None if it cannot be trusted."""
    ceiling = 1.001 * framing.form.problem.value(point)
    frame = framing.frame_around(point, ceiling)
    assembly = Assembly(lower(framing.in_frame(frame).problem, Formulation()))
    # Within a box, a coefficient that is too small for Clarabel has a bounded effect.
    if assembly.lossy and (box := framing.box(frame, ceiling, deadline.share(0.5))):
        assembly = Assembly(lower(framing.in_frame(frame, box).problem, Formulation()))
    if assembly.largest_coefficient > _LARGEST_TRUSTED or assembly.lossy:
        return None
    bound = ConicProgram(assembly.program).dual_bound(deadline.remaining)
    return None if bound is None else assembly.objective_for(bound)
