"""From any point to the best one with the same discrete choices, by solving what is left."""

from kthfit.model import Point, Problem
from kthfit.polishing import general, orthogonal, regressions
from kthfit.polishing.obvious import obvious_point
from kthfit.presolve.regression.step import framing_of
from kthfit.structure import plane_in

__all__ = ["choices_in", "obvious_point", "polish"]


def polish(problem: Problem, point: Point) -> Point:
    """The best point of the `problem` with the same discrete choices as `point`, or a better one.

    The given point need not be feasible. It is returned as it is if its choices allow no point.

    Examples:
        >>> model = kthfit.Model()
        >>> x = model.variable()
        >>> model.minimize(kthfit.kth_smallest(abs([0, 2, 9] - x), 2))
        >>> [block] = model.problem.variables
        >>> kthfit.polishing.polish(model.problem, {block: np.array([3.0])})[block].round(6)
        array([1.])
    """
    if plane := plane_in(problem):
        return plane.point_of(orthogonal.descended(plane, plane.normal_at(point)))
    if framing := framing_of(problem):
        return regressions.polished(framing, point)
    return general.polished(problem, point) or point


def choices_in(problem: Problem) -> int:
    """About how many binaries an exact model of the `problem` needs.

    If there are none, `polish` reaches the optimum.
    """
    if plane := plane_in(problem):
        return plane.loss.n if plane.trims or not plane.loss.squares else 0
    if framing := framing_of(problem):
        return regressions.choices_in(framing)
    return general.choices_in(problem)
