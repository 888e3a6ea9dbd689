"""The solver `interior-point`: any convex regression, through Clarabel."""

from contextlib import suppress

from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Point, Problem
from kthfit.numerics.convex import ConicProgram
from kthfit.presolve import RestrictedPresolver, regression_presolver
from kthfit.runtime.deadline import Deadline, OutOfTime

#: The bound is not believed on a program with a larger coefficient than this.
_LARGEST_TRUSTED = 1e6


class InteriorPoint(Specialist):
    """Convex regressions with any penalty, bounds or constraints, by Clarabel."""

    name = "interior-point"
    priority = 105

    def objection(self, problem: Problem) -> str | None:
        presolver = regression_presolver(problem)
        if isinstance(presolver, RestrictedPresolver) and presolver.is_convex:
            return None
        return "it takes only a convex regression with a penalty, bounds or constraints"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        presolver, deadline = regression_presolver(problem), Deadline(settings.time_limit)
        assert isinstance(presolver, RestrictedPresolver)
        point = presolver.good_point(settings.seed or 0, deadline)
        if point is None:
            return Claim(Stop.FAILED)
        if presolver.is_exact(point):
            return Claim(Stop.OPTIMAL, point, exact=True)
        with suppress(OutOfTime):
            if (bound := _bound(presolver, point, deadline)) is not None:
                return Claim(Stop.OPTIMAL, point, bound + presolver.form.constant)
        return Claim(Stop.FAILED, point)


def _bound(presolver: RestrictedPresolver, point: Point, deadline: Deadline) -> float | None:
    ceiling = 1.001 * presolver.form.problem.value(point)
    frame = presolver.frame_around(point, ceiling)
    assembly = Assembly(lower(presolver.in_frame(frame).problem, Formulation()))
    # A box limits what a coefficient that is too small for the solver can do.
    if assembly.lossy and (box := presolver.box(frame, ceiling, deadline.share(0.5))):
        assembly = Assembly(lower(presolver.in_frame(frame, box).problem, Formulation()))
    if assembly.largest_coefficient > _LARGEST_TRUSTED or assembly.lossy:
        return None
    bound = ConicProgram(assembly.program).dual_bound(deadline.remaining)
    return None if bound is None else assembly.objective_for(bound)
