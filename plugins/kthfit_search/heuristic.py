"""The solver that returns the point which presolve finds."""

from kthfit._utils import blas
from kthfit._utils.deadline import Deadline
from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.model import Point, Problem
from kthfit.presolve import regression_presolver

_NOT_A_REGRESSION = "it takes only a loss on residuals, over continuous variables"


class Heuristic(Specialist):
    """A good fit at any size, with no proof."""

    name = "heuristic"
    priority = -100

    def objection(self, problem: Problem) -> str | None:
        return None if regression_presolver(problem) else _NOT_A_REGRESSION

    @blas.one_thread()
    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        presolver, deadline = regression_presolver(problem), Deadline(settings.time_limit)
        assert presolver is not None
        with deadline.passing_on_interrupt():
            found = presolver.good_point(settings.seed or 0, deadline)
            points = [each for each in (found, start and presolver.polish(start)) if each]
        best = points[0] if len(points) == 1 else min(points, key=problem.value, default=None)
        stop = Stop.at(deadline) if deadline.passed else Stop.HEURISTIC
        return Claim(stop, best, exact=best is not None and presolver.is_exact(best))
