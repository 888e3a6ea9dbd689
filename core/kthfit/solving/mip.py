"""The path through a formulation and a general solver."""

from collections.abc import Sequence

from kthfit import blas
from kthfit.backend import Backend, Stop
from kthfit.deadline import Deadline
from kthfit.model import Point
from kthfit.prepare import Shape
from kthfit.solving.options import Options
from kthfit.solving.rounds import Rounds
from kthfit.solving.staging import shape_of, stage
from kthfit.solving.standing import Standing

#: A much better point than the start gives a smaller M, and so another chance of a proof.
_MOST_PREPARATIONS = 12
_FINISHED = (Stop.OPTIMAL, Stop.FAILED, Stop.INFEASIBLE)


@blas.one_thread()
def solve_as_mip(
    standing: Standing,
    backends: Sequence[Backend],
    options: Options,
    start: Point | None,
    deadline: Deadline,
) -> None:
    standing.run.solver, standing.run.formulation = backends[0].name, options.formulation
    shape = shape_of(standing.problem, deadline)
    start = _starting_point(standing, shape, options, start, deadline)
    for _ in range(_MOST_PREPARATIONS):
        if standing.exact:
            return
        if deadline.interrupted:
            standing.run.stop = Stop.INTERRUPTED
            return
        staged = stage(shape.restatements(start, options.tuning, deadline), backends, options)
        Rounds(standing, shape, staged, options, deadline).run(start)
        if standing.point is not None and shape.is_exact(standing.point):
            standing.exact = True
        has_improved = start is not None and standing.objective < 0.999 * standing.problem.value(
            start
        )
        may_gain = has_improved and options.big_m is None and standing.objective > 0
        if standing.is_proven or standing.run.stop not in _FINISHED or not may_gain:
            return
        start = standing.point


def _starting_point(
    standing: Standing, shape: Shape, options: Options, start: Point | None, deadline: Deadline
) -> Point | None:
    """The point to prepare around. With no warm start, it is never returned as the answer."""
    with deadline.passing_on_interrupt():
        start = start or shape.good_point(options.seed, deadline)
    if start is None or standing.witness(start) == float("inf"):
        return None
    is_exact = shape.is_exact(start)
    if options.warm_start or is_exact:
        standing.offer(start)
    standing.exact = is_exact
    return start
