"""A centre and a covariance, and the corrections that make them consistent at the normal."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import chdtr, chdtri

from kthfit.arrays import Floats, Indices, Mask

#: The share of normal points that lie within the tolerance ellipsoid.
LEVEL = 0.975
#: Points in one plane leave those off it very far away, but not infinitely so.
_LEAST_VARIANCE = 1e-24


class Ellipsoid(NamedTuple):
    centre: Floats
    #: The principal directions, one in each row.
    axes: Floats
    variances: Floats

    @classmethod
    def of(cls, points: Floats, shares: Floats | None = None) -> Self:
        """The mean and the covariance or, with `shares` that add up to 1, the weighted moments."""
        centre = np.average(points, axis=0, weights=shares)
        roots = (len(points) - 1) ** -0.5 if shares is None else np.sqrt(shares)[:, None]
        _, lengths, axes = np.linalg.svd((points - centre) * roots, full_matrices=False)
        return cls(centre, axes, np.maximum(lengths**2, _LEAST_VARIANCE))

    @property
    def covariance(self) -> Floats:
        return np.asarray(self.axes.T * self.variances @ self.axes)

    def log_determinant(self) -> float:
        return float(np.log(self.variances).sum())

    def whitened(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ (self.axes.T / np.sqrt(self.variances)))

    def squared_distances(self, points: Floats) -> Floats:
        whitened = self.whitened(points)
        return np.asarray(np.vecdot(whitened, whitened))

    def nearest(self, points: Floats, h: int) -> Indices:
        return np.sort(np.argpartition(self.squared_distances(points), h - 1)[:h])

    def scaled(self, factor: float) -> Self:
        """With its covariance multiplied by the factor."""
        return self._replace(variances=self.variances * factor)

    def widened(self, share: float) -> Self:
        """A normal's covariance, if this is that of its central share."""
        width = len(self.centre)
        return self.scaled(share / chdtr(width + 2, squared_radius(width, share)))


def squared_radius(width: int, share: float = LEVEL) -> float:
    """The squared distance within which lies this share of normal points."""
    return float(chdtri(width, 1 - share))


def plausible(points: Floats, raw: Ellipsoid, h: int) -> Mask:
    """The points for reweighting to keep, given a consistent estimate from h of them."""
    width = points.shape[1]
    # Half of a small sample fits its own ellipsoid too snugly.
    snugness = (1 + 2 * (width + 1) / h) ** 2
    return np.asarray(raw.squared_distances(points) <= snugness * squared_radius(width))
