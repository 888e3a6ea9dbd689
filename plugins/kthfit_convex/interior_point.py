"""The solver `interior-point`: any convex regression, through Clarabel."""

from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.deadline import Deadline
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Point, Problem
from kthfit.prepare import RestrictedRegression, regression_shape
from kthfit.prepare.continuous import dual_bound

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
        framed = shape.in_frame(shape.frame_around(point, 1.001 * problem.value(point)))
        assembly = Assembly(lower(framed.problem, Formulation()))
        is_trusted = assembly.largest_coefficient <= _LARGEST_TRUSTED and not assembly.lossy
        bound = dual_bound(assembly.program, deadline.remaining) if is_trusted else None
        if bound is None:
            return Claim(Stop.TIME_LIMIT if deadline.passed else Stop.FAILED, point)
        return Claim(Stop.OPTIMAL, point, assembly.objective_for(bound))
