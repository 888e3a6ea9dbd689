"""Finding the ellipsoid of least volume that holds h points.

For any weights on a set of points that add up to 1, its least enclosing ellipsoid has at least the
determinant of p times their weighted covariance. The best weights give that ellipsoid itself.
"""

from contextlib import suppress

import numpy as np

from kthfit.arrays import Floats, Indices, with_ones
from kthfit.ellipsoids.determinant import Subset
from kthfit.ellipsoids.ellipsoid import Ellipsoid, plausible
from kthfit.ellipsoids.trials import TrialEllipsoids
from kthfit.runtime import costs
from kthfit.runtime.deadline import OutOfTime, keep_time

#: The trials that go into each stage of tightening, and its steps.
_STAGES = ((60, 8), (12, 20))
_FINALISTS, _CONCENTRATIONS = 3, 15
#: A point that enters a trial's subset starts from this share of an equal weight.
_ENTRY = 0.02
_MOST_NEWTON_STEPS = 60
#: A Newton step costs the cube of its points, so at most this many a column join at a time.
_OUTER_PER_COLUMN = 8
#: How far the least enclosing ellipsoid's squared distances may be from optimal.
_TOLERANCE = 1e-10


def least_volume(points: Floats, h: int, starts: int) -> Subset:
    """The best subset that these many random starts lead to, and the least ellipsoid around it."""
    trials = TrialEllipsoids.starts(points, h, starts)
    with suppress(OutOfTime):
        both = trials, trials.concentrated()
        pools = [each.best(_STAGES[0][0] // 2, each.log_volumes) for each in both]
        trials = trials.with_weights(np.vstack(pools))
        for count, steps in _STAGES:
            trials = _best_tightened(trials, count, steps)
    finalists = [*map(trials.ellipsoid, trials.best(_FINALISTS, trials.log_volumes))]
    if len(trials.points) < len(points):
        with suppress(OutOfTime):
            finalists[1:] = _from_all(points, h, finalists[0])
    subsets = []
    for finalist in finalists:
        members = finalist.nearest(points, h)
        try:
            subsets.append(enclosed(points, members)[0])
        except OutOfTime:  # the finalist holds its points too, once it is stretched
            reach = finalist.squared_distances(points[members]).max()
            subsets.append(Subset(members, finalist.scaled(max(float(reach), _TOLERANCE))))
    return min(subsets, key=Subset.log_determinant)


def _from_all(points: Floats, h: int, start: Ellipsoid) -> list[Ellipsoid]:
    """A sample's least ellipsoid is so noisy that the covariances of nearby points do better."""
    keep_time()
    trials = TrialEllipsoids.around(points, h, start)
    for _ in range(_CONCENTRATIONS):
        trials = trials.concentrated()
    central = trials.ellipsoid(trials.weights[0]).widened(h / len(points))
    trials = _best_tightened(trials, 1, _STAGES[-1][1])
    return [
        trials.ellipsoid(trials.weights[0]),
        Ellipsoid.of(points[plausible(points, central, h)]),
    ]


def _best_tightened(trials: TrialEllipsoids, count: int, steps: int) -> TrialEllipsoids:
    trials = trials.with_weights(trials.best(count, trials.log_volumes))
    with suppress(OutOfTime):
        for _ in range(steps):
            trials = _tightened(trials)
    return trials


def _tightened(trials: TrialEllipsoids) -> TrialEllipsoids:
    """Titterington's step towards the least ellipsoid, around the points that are now nearest."""
    weights = np.maximum(trials.weights, _ENTRY / trials.h) * trials.nearest
    return trials.with_weights(weights * np.maximum(trials.leverages - 1, 1e-12))


def enclosed(points: Floats, members: Indices) -> tuple[Subset, float]:
    """The least ellipsoid with these points within a distance of 1, and a bound on any such."""
    keep_time()
    inside, width = points[members], points.shape[1]
    whitened = Ellipsoid.of(inside).whitened(inside)
    count = (width + 1) * min(2 * (width + 2), _OUTER_PER_COLUMN)
    outer = np.argsort(-np.vecdot(whitened, whitened))[:count]
    # The extremes along each axis make sure that the outer points span every direction.
    outer = np.unique([*outer, *whitened.argmin(axis=0), *whitened.argmax(axis=0)])
    while True:
        moments = Ellipsoid.of(inside[outer], _best_weights(with_ones(whitened[outer])))
        distances = moments.squared_distances(inside)
        beyond = np.flatnonzero(distances > distances[outer].max())
        if not len(beyond):
            bound = moments.scaled(width).log_determinant()
            return Subset(members, moments.scaled(max(float(distances.max()), width))), bound
        outer = np.union1d(outer, beyond[np.argsort(-distances[beyond])[:count]])


def _best_weights(rows: Floats) -> Floats:
    """Those that maximise the Gram determinant, by primal-dual Newton steps (Sun and Freund)."""
    count, width = rows.shape
    weights, slacks = np.full(count, 1 / count), np.full(count, float(width))
    for _ in range(_MOST_NEWTON_STEPS):
        keep_time(costs.multiplications(count**3))
        try:
            products = rows @ np.linalg.solve((rows.T * weights) @ rows, rows.T)
            excess = np.diagonal(products) - width
            if max(excess.max(), abs(weights.sum() - 1)) < _TOLERANCE:
                break
            barrier = 0.1 * (weights @ slacks) / count
            curvature = products**2 + np.diag(slacks / weights)
            step = np.linalg.solve(curvature, excess + barrier / weights)
        except np.linalg.LinAlgError:  # the points lie in a plane, and any weights will show it
            break
        slack_step = (barrier - slacks * step) / weights - slacks
        length = 0.99 / max(0.99, (-step / weights).max(), (-slack_step / slacks).max())
        weights, slacks = weights + length * step, slacks + length * slack_step
    return np.asarray(weights / weights.sum())
