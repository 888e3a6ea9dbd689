"""The solver that returns the best point that presolve's heuristics find."""

from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.model import Point, Problem
from kthfit.presolve import FreePresolver, PlanePresolver, built_in_presolver
from kthfit.presolve.improvement import Improvement
from kthfit.runtime import blas
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.effort import Effort

#: The seconds of work with no time limit. A free regression has a quicker heuristic of its own.
_USUAL_EFFORT = 1.0


class Heuristic(Specialist):
    """A good point at any size, with no proof."""

    name = "heuristic"
    priority = -100

    def objection(self, problem: Problem) -> str | None:
        return None

    @blas.one_thread()
    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        deadline, seed = Deadline(settings.time_limit), settings.seed or 0
        with deadline.passing_on_interrupt():
            presolver = built_in_presolver(problem, deadline)
            improvement = Improvement(problem, presolver, seed)
            improvement.offer(presolver.good_point(seed, deadline))
            improvement.offer(start and presolver.polish(start))
            if settings.time_limit is not None:
                improvement.run(Effort.filling(settings.time_limit, deadline))
            elif not isinstance(presolver, FreePresolver | PlanePresolver):
                improvement.run(Effort(_USUAL_EFFORT, deadline))
        best, stop = improvement.best, Stop.at(deadline) if deadline.passed else Stop.HEURISTIC
        return Claim(stop, best, exact=best is not None and presolver.is_exact(best))
