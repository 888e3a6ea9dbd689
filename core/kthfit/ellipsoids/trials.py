"""Many trial ellipsoids at once, each given by a weight for every point of a sample."""

from typing import Self

import numpy as np

from kthfit.arrays import Floats, with_ones
from kthfit.ellipsoids.ellipsoid import Ellipsoid
from kthfit.numerics import order
from kthfit.numerics.whitening import damping, whitening
from kthfit.runtime import costs
from kthfit.runtime.deadline import Deadline, keep_time, seconds_left

#: The most points on which starts are tried, unless the columns need ten each.
_SAMPLE = 600
_RIDGE = 1e-13


class TrialEllipsoids:
    """Plain arithmetic will do here, since the finalists are computed again."""

    def __init__(self, points: Floats, rows: Floats, h: int, weights: Floats) -> None:
        self.points, self.rows, self.h = points, rows, h
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        grams = (rows.T * self.weights[:, None, :]) @ rows
        diagonal = np.arange(rows.shape[1])
        grams[:, diagonal, diagonal] = grams[:, diagonal, diagonal] * (1 + _RIDGE) + _RIDGE
        self.log_determinants: Floats = np.linalg.slogdet(grams)[1]
        inverses = np.linalg.inv(grams)
        #: Each point's squared distance, plus 1.
        self.leverages: Floats = np.einsum("kij,ij->ki", rows @ inverses, rows)
        inflations = np.abs(inverses[:, diagonal, diagonal]) * (1 + grams[:, diagonal, diagonal])
        self._doubts: Floats = 8 * _RIDGE * inflations.sum(axis=1)

    @classmethod
    def starts(cls, points: Floats, h: int, count: int) -> Self:
        """The points nearest the median, overall and in each column, and small random subsets."""
        random, width = np.random.default_rng(0), points.shape[1]
        if len(points) > (size := max(_SAMPLE, 10 * width)):
            h = max(round(h * size / len(points)), width + 1)
            points = points[random.choice(len(points), size, replace=False)]
        # Each start makes two trials, and should leave time for a few steps on them.
        seconds = costs.multiplications(16 * points.size * width)
        count = int(min(count, seconds_left() / seconds))
        sizes = np.vstack([np.vecdot(points, points), np.abs(points.T[:count])])
        elemental = order.shares(random.random((count, len(points))), width + 1)
        return cls(points, _whitened(points), h, np.vstack([order.shares(sizes, h), elemental]))

    @classmethod
    def around(cls, points: Floats, h: int, ellipsoid: Ellipsoid) -> Self:
        """One trial, on all the points."""
        nearest = order.shares(ellipsoid.squared_distances(points), h)
        return cls(points, with_ones(ellipsoid.whitened(points)), h, nearest[None])

    def with_weights(self, weights: Floats) -> Self:
        """Other trials on the same points, or `OutOfTime`."""
        keep_time(costs.multiplications(2 * len(weights) * self.rows.size * self.rows.shape[1]))
        return type(self)(self.points, self.rows, self.h, weights)

    @property
    def nearest(self) -> Floats:
        """For each trial, 1 at the h nearest points."""
        return order.shares(self.leverages, self.h)

    @property
    def log_volumes(self) -> Floats:
        """The log determinant of each ellipsoid, once it is stretched to hold h points."""
        radii = np.maximum(order.kth(self.leverages, self.h) - 1, _RIDGE)
        return np.asarray(self.log_determinants + self.points.shape[1] * np.log(radii))

    @property
    def safe_log_determinants(self) -> Floats:
        """Less what the ridge and rounding may have added, which is much in a flat ellipsoid."""
        return self.log_determinants - np.where(self._doubts < 1e-3, self._doubts, np.inf)

    def concentrated(self) -> Self:
        """A concentration step (Rousseeuw and Van Driessen, Technometrics 41, 1999)."""
        return self.with_weights(self.nearest)

    def best(self, count: int, scores: Floats) -> Floats:
        """The weights of the trials with the lowest scores, none twice."""
        return np.asarray(self.weights[np.unique(scores.round(10), return_index=True)[1][:count]])

    def ellipsoid(self, weights: Floats) -> Ellipsoid:
        return Ellipsoid.of(self.points[weights > 0], weights[weights > 0])


def _whitened(points: Floats) -> Floats:
    rows = with_ones(points)
    with Deadline().enforced():  # there can be no answer without this step, so it has no limit
        transform = whitening(rows * damping(np.abs(points).max(axis=1))[:, None])
    return np.asarray(rows @ transform * np.sqrt(len(rows)))
