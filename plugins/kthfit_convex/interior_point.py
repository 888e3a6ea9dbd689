"""The solver `interior-point`: any convex regression, through Clarabel."""

from contextlib import suppress

from kthfit._utils.deadline import Deadline, OutOfTime
from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Point, Problem
from kthfit.numerics.convex import dual_bound
from kthfit.presolve import RestrictedRegression, regression_shape

#: The bound is not believed on a program with a larger coefficient than this.
_LARGEST_TRUSTED = 1e6


class InteriorPoint(Specialist):
    """Convex regressions with any penalty, bounds or constraints, by Clarabel."""

    name = "interior-point"
    priority = 105

    def objection(self, problem: Problem) -> str | None:
        shape = regression_shape(problem)
        if isinstance(shape, RestrictedRegression) and shape.is_convex:
            return None
        return "it takes only a convex regression with a penalty, bounds or constraints"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        shape, deadline = regression_shape(problem), Deadline(settings.time_limit)
        assert isinstance(shape, RestrictedRegression)
        point = shape.good_point(settings.seed or 0, deadline)
        if point is None:
            return Claim(Stop.FAILED)
        if shape.is_exact(point):
            return Claim(Stop.OPTIMAL, point, exact=True)
        with suppress(OutOfTime):
            if (bound := _bound(shape, point, deadline)) is not None:
                return Claim(Stop.OPTIMAL, point, bound + shape.model.constant)
        return Claim(Stop.FAILED, point)


def _bound(shape: RestrictedRegression, point: Point, deadline: Deadline) -> float | None:
    ceiling = 1.001 * shape.model.problem.value(point)
    frame = shape.frame_around(point, ceiling)
    assembly = Assembly(lower(shape.in_frame(frame).problem, Formulation()))
    # A box limits what a coefficient that is too small for the solver can do.
    if assembly.lossy and (box := shape.box(frame, ceiling, deadline.share(0.5))):
        assembly = Assembly(lower(shape.in_frame(frame, box).problem, Formulation()))
    if assembly.largest_coefficient > _LARGEST_TRUSTED or assembly.lossy:
        return None
    bound = dual_bound(assembly.program, deadline.remaining)
    return None if bound is None else assembly.objective_for(bound)
