"""How far each row's predictors lie from the bulk, by the minimum covariance determinant (MCD).

The concentration steps and the reweighting are those of Rousseeuw and Van Driessen (Technometrics
41, 1999). scikit-learn's MinCovDet takes longer to import than a small fit takes to prove.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtr, chdtri

from kthfit.arrays import Floats, Indices, Mask
from kthfit.trimmed.rank import independent_columns
from kthfit.trimmed.whitening import standardised

#: The share of normal rows that lie within the limit.
_LEVEL = 0.975
#: A column with one value in this share of the rows would make every other row infinitely far.
_MOST_TIED = 0.4
_SAMPLE = 1500
_RANDOM_STARTS = 60
_FINALISTS = 4
_MOST_STEPS = 30


class Leverage(NamedTuple):
    distances: Floats
    #: Beyond this distance a row is a leverage point.
    limit: float

    @classmethod
    def of(cls, predictors: Floats, counts: Floats) -> Self:
        """From the continuous columns. Each row counts as often as `counts` says."""
        sample = _sample(counts)
        columns = _continuous(predictors[sample])
        width = int(columns.sum())
        if not width or len(sample) < 2 * width + 2:
            return cls(np.zeros(len(predictors)), np.inf)
        points = standardised(predictors[:, columns])
        limit = float(chdtri(width, 1 - _LEVEL))
        squares = _reweighted(points[sample], limit).squared_distances(points)
        return cls(np.sqrt(squares), limit**0.5)


class _Ellipsoid(NamedTuple):
    centre: Floats
    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, points: Floats, share: float = 1.0) -> Self:
        """The mean and covariance, widened if the points are the central share of a normal."""
        centre, width = points.mean(axis=0), points.shape[1]
        _, lengths, axes = np.linalg.svd(points - centre, full_matrices=False)
        widening = share / chdtr(width + 2, chdtri(width, 1 - share))
        # Points in one plane leave those off it very far away, but not infinitely so.
        return cls(centre, axes, np.maximum(widening * lengths**2 / (len(points) - 1), 1e-12))

    def log_volume(self) -> float:
        return float(np.log(self.variances).sum())

    def squared_distances(self, points: Floats) -> Floats:
        return np.asarray(((points - self.centre) @ self.axes.T) ** 2 @ (1 / self.variances))

    def nearest_half(self, points: Floats) -> Floats:
        return _nearest_half(points, self.squared_distances(points))

    def concentrated(self, points: Floats, steps: int) -> Self:
        current = self
        for _ in range(steps):
            earlier, current = current, self.of(current.nearest_half(points))
            if np.array_equal(earlier.centre, current.centre):
                break
        return current


def _sample(counts: Floats) -> Indices:
    """Every row as often as it counts or, where that is too many, a draw."""
    if counts.sum() <= _SAMPLE:
        return np.repeat(np.arange(len(counts)), np.ceil(counts).astype(np.intp))
    random = np.random.default_rng(0)
    is_plain = bool(counts.min() == counts.max()) and len(counts) >= _SAMPLE
    return random.choice(len(counts), _SAMPLE, replace=not is_plain, p=counts / counts.sum())


def _continuous(sample: Floats) -> Mask:
    """The columns that are neither dummies, nor mostly one value, nor redundant."""
    ties = np.array([np.unique(column, return_counts=True)[1].max() for column in sample.T])
    columns = ties < _MOST_TIED * len(sample)
    with_ones = np.column_stack([np.ones(len(sample)), sample[:, columns]])
    columns[columns.copy()] = independent_columns(with_ones)[1:]
    return columns


def _reweighted(points: Floats, limit: float) -> _Ellipsoid:
    # Sorting makes the random starts the same in any order of the rows.
    points = points[np.lexsort(points.T)]
    trials = sorted(
        (start.concentrated(points, 2) for start in _starts(points)), key=_Ellipsoid.log_volume
    )
    finalists = (trial.concentrated(points, _MOST_STEPS) for trial in trials[:_FINALISTS])
    half = min(finalists, key=_Ellipsoid.log_volume).nearest_half(points)
    raw = _Ellipsoid.of(half, len(half) / len(points))
    # Half of a small sample fits its own ellipsoid too snugly.
    snugness = (1 + 2 * (points.shape[1] + 1) / len(half)) ** 2
    return _Ellipsoid.of(points[raw.squared_distances(points) <= snugness * limit], _LEVEL)


def _starts(points: Floats) -> Iterator[_Ellipsoid]:
    """The half nearest the median, then small random subsets while there is hope of a clean one."""
    count, width = points.shape
    yield _Ellipsoid.of(_nearest_half(points, (points**2).sum(axis=1)))
    random = np.random.default_rng(0)
    for _ in range(_RANDOM_STARTS if width <= 12 else 0):
        yield _Ellipsoid.of(points[random.choice(count, width + 1, replace=False)])


def _nearest_half(points: Floats, distances: Floats) -> Floats:
    half = (sum(points.shape) + 1) // 2
    return points[np.sort(np.argsort(distances, kind="stable")[:half])]
