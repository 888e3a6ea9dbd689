"""How far each row's predictors lie from the bulk, by the minimum covariance determinant (MCD).

The concentration steps and the reweighting are those of Rousseeuw and Van Driessen (Technometrics
41, 1999). scikit-learn's MinCovDet takes longer to import than a small fit takes to prove.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtr, chdtri

from kthfit.arrays import Floats, Indices, Mask, with_ones
from kthfit.numerics.descent import descend
from kthfit.numerics.rank import independent_columns
from kthfit.numerics.whitening import standardised

#: The share of normal rows that lie within the limit.
_LEVEL = 0.975
#: A column with one value in this share of the rows would make every other row infinitely far.
_MOST_TIED = 0.4
#: Among few rows, one that is this many times as far as the median row shapes no ellipsoid.
_FAR_FROM_FEW = 4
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
        if not columns.any():
            return cls(np.zeros(len(predictors)), np.inf)
        points = standardised(predictors[:, columns])
        independent = independent_columns(with_ones(predictors[sample][:, columns]))[1:]
        if _are_few(points[sample], int(independent.sum())):
            ellipsoid = _upright(points[sample])
        else:
            points = points[:, independent]
            ellipsoid = _reweighted(points[sample])
        return cls(np.sqrt(ellipsoid.squared_distances(points)), _limit(points) ** 0.5)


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
        """The first step is always taken, since a start's few points have a tiny volume."""

        def step(last: Self) -> Self:
            return self.of(last.nearest_half(points))

        return descend(step(self), step, _Ellipsoid.log_volume, most_steps=steps - 1)


def _sample(counts: Floats) -> Indices:
    """Every row as often as it counts or, where that is too many, a draw."""
    if counts.sum() <= _SAMPLE:
        return np.repeat(np.arange(len(counts)), np.ceil(counts).astype(np.intp))
    random = np.random.default_rng(0)
    is_plain = bool(counts.min() == counts.max()) and len(counts) >= _SAMPLE
    return random.choice(len(counts), _SAMPLE, replace=not is_plain, p=counts / counts.sum())


def _continuous(sample: Floats) -> Mask:
    """The columns that are neither dummies nor mostly one value."""
    ties = np.array([np.unique(column, return_counts=True)[1].max() for column in sample.T])
    return ties < _MOST_TIED * len(sample)


def _are_few(points: Floats, width: int) -> bool:
    """Whether the MCD's half has too few distinct rows: with no repeats, for n < 2 (width + 1)."""
    distinct = len(np.unique(points, axis=0))
    return distinct * (len(points) + width + 1) < 3 * (width + 1) * len(points)


def _limit(points: Floats) -> float:
    """The squared distance within which lies the share `_LEVEL` of normal points."""
    return float(chdtri(points.shape[1], 1 - _LEVEL))


def _upright(points: Floats) -> _Ellipsoid:
    """With the columns as its axes, where the rows are too few to show their correlations."""
    centred = points - np.median(points, axis=0)
    lengths = np.sqrt((centred**2).sum(axis=1))
    clean = points[lengths <= _FAR_FROM_FEW * np.median(lengths)]
    variances = clean.var(axis=0, ddof=1) * (1 + 1 / len(clean))
    return _Ellipsoid(clean.mean(axis=0), np.eye(points.shape[1]), np.maximum(variances, 1e-12))


def _reweighted(points: Floats) -> _Ellipsoid:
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
    is_near = raw.squared_distances(points) <= snugness * _limit(points)
    return _Ellipsoid.of(points[is_near], _LEVEL)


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
