"""The start that presolve's heuristics give the search."""

from kthfit.backend import Settings
from kthfit.backend.specialist import Outlook
from kthfit.model import Point, Problem
from kthfit.presolve import built_in_presolver
from kthfit.presolve.improvement import Improvement
from kthfit.runtime.deadline import Deadline
from kthfit.runtime.effort import Effort
from kthfit.structure import plane_in
from kthfit_search.free.free_job import FreeJob

#: A better start gets this share of the forecast, unless that comes to fewer than these seconds.
_SHARE_FOR_START, _LEAST_FOR_START = 0.1, 0.1


def presolved_start(
    problem: Problem, outlook: Outlook, settings: Settings, start: Point | None
) -> Point | None:
    """The given start, or the heuristics' best point. With None, the job makes its own start."""
    is_free, is_plane = FreeJob.of(problem) is not None, plane_in(problem) is not None
    is_resumed = settings.checkpoint is not None and settings.checkpoint.exists()
    if is_free:
        is_wanted = settings.warm_start and bool(settings.time_limit) and outlook.is_hopeless
    else:
        is_wanted = start is None and (settings.warm_start or is_plane) and not is_resumed
    if not is_wanted:
        return start
    deadline, seed = Deadline(settings.time_limit), settings.seed or 0
    seconds = _SHARE_FOR_START * outlook.seconds
    with deadline.passing_on_interrupt():
        presolver = built_in_presolver(problem, deadline)
        improvement = Improvement(problem, presolver, seed)
        improvement.offer(start := start or presolver.good_point(seed, deadline))
        if is_free:  # a bound above 0 is worth most of the time, if there can be one
            share = 0.25 if outlook.gives_a_bound else 1.0
            improvement.run(Effort.filling(share * (settings.time_limit or 0.0), deadline))
        elif seconds > _LEAST_FOR_START and not is_plane and presolver.choices < 10**5:
            improvement.warm_up(deadline.share(0.5), seconds)
    return improvement.best or start
