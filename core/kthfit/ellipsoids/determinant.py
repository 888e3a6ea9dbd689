"""Finding the h points whose covariance has the least determinant."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices, with_ones
from kthfit.ellipsoids.ellipsoid import Ellipsoid
from kthfit.ellipsoids.trials import TrialEllipsoids
from kthfit.numerics.descent import descend
from kthfit.runtime.deadline import OutOfTime, keep_time

#: After each step from the second on, the trials go down to this share of the starts.
_SURVIVORS = (0.25, 0.1, 0.1, 0.05, 0.05)
#: An exchange takes one of this many outermost points, and one of as many innermost others.
_EDGE = 30
_MOST_STEPS = 100
#: The entries of the points that the finalists may cover between them, at least 2 and at most 10.
_WORK_ON_FINALISTS = 20_000


class Subset(NamedTuple):
    members: Indices
    ellipsoid: Ellipsoid

    def log_determinant(self) -> float:
        return self.ellipsoid.log_determinant()


def with_covariance(points: Floats, members: Indices) -> Subset:
    return Subset(members, Ellipsoid.of(points[members]))


def least_determinant(points: Floats, h: int, starts: int) -> Subset:
    """The best subset that these many random starts lead to. No exchange of a point improves it."""
    trials = TrialEllipsoids.starts(points, h, starts)
    with suppress(OutOfTime):
        trials = trials.concentrated()
        for share in _SURVIVORS:
            count = max(round(share * starts), 4)
            trials = trials.concentrated()
            trials = trials.with_weights(trials.best(count, trials.log_determinants))
    count = min(max(_WORK_ON_FINALISTS // points.size, 2), 10, 1 + starts // 20)
    finalists = map(trials.ellipsoid, trials.best(count, trials.log_determinants))
    subsets = []
    with suppress(OutOfTime):
        for finalist in finalists:
            subsets.append(_descended(points, finalist, h))
            keep_time()
    return min(subsets, key=Subset.log_determinant)


def _descended(points: Floats, start: Ellipsoid, h: int) -> Subset:
    def step(last: Subset) -> Subset | None:
        keep_time()
        members: Indices | None = last.ellipsoid.nearest(points, h)
        if members is not None and np.array_equal(members, last.members):
            members = _exchanged(points, last)
        return None if members is None else with_covariance(points, members)

    first = with_covariance(points, start.nearest(points, h))
    return descend(first, step, Subset.log_determinant, most_steps=_MOST_STEPS)


def _exchanged(points: Floats, subset: Subset) -> Indices | None:
    """The members after the best exchange of one point, if any lowers the determinant."""
    h, members = len(subset.members), subset.members
    rows = with_ones(subset.ellipsoid.whitened(points) * np.sqrt(h / (h - 1))) / np.sqrt(h)
    leverages, others = np.vecdot(rows, rows), np.delete(np.arange(len(points)), members)
    if not len(others):
        return None
    leaving = members[np.argsort(-leverages[members])[:_EDGE]]
    joining = others[np.argsort(leverages[others])[:_EDGE]]
    ratios = np.outer(1 - leverages[leaving], 1 + leverages[joining])
    ratios += (rows[leaving] @ rows[joining].T) ** 2
    out, into = np.unravel_index(ratios.argmin(), ratios.shape)
    if not ratios[out, into] < 1 - 1e-12:
        return None
    return np.sort(np.where(members == leaving[out], joining[into], members))
