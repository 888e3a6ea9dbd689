"""Errors that cluster: the CR2 variance, and the degrees of freedom that go with it.

Both are Bell and McCaffrey's (Survey Methodology 28, 2002). The degrees of freedom are those of the
chi-squared variable with the same mean and variance as a contrast's CR2 variance, were the errors
independent. Pustejovsky and Tipton (JBES 36, 2018) extend that to several contrasts at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.numerics import order
from kthfit.numerics.factoring import gram

#: A row or a cluster with this leverage is fitted exactly, and so shows nothing of its errors.
FULL_LEVERAGE = 1 - 1e-6
#: The degrees of freedom count so many clusters one by one: those with the most leverage.
_MOST_COUNTED = 200
#: The most entries of an array that has a part for each contrast and cluster.
_AT_ONCE = 10**6


class Axes(NamedTuple):
    """The principal axes of each cluster's rows, in a design with orthonormal columns."""

    #: For each axis, its cluster, and the unit vector along it.
    owners: Indices
    directions: Floats
    #: The cluster's share of the information along the axis.
    leverages: Floats
    #: The part of the cluster's residuals that belongs to the axis.
    residuals: Floats
    #: Likewise, the part of an error of 1 that all the cluster's rows share.
    loadings: Floats

    @classmethod
    def of(cls, rows: Floats, residuals: Floats, roots: Floats, groups: Indices) -> Self:
        """The rows and the residuals have been multiplied by the `roots` of their weights."""
        parts = _by_size(rows, np.column_stack([residuals, roots]), groups)
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def shared_variance(self, sums: Floats, weights: Floats, pooled: float) -> float:
        """That of an error that a cluster's rows share, from its weighted sum of residuals.

        It is 0 if every cluster has an intercept of its own, since that takes up such an error.
        """
        taken = np.bincount(self.owners, self.leverages * self.loadings**2, len(weights))
        left = (weights - taken) * (taken < FULL_LEVERAGE * weights)
        pairs = float(left @ np.maximum(weights - 1, 0))
        return max(float(sums @ sums - pooled * left.sum()) / pairs, 0.0) if pairs > 0 else 0.0

    def meat(self, pooled: float, shared: float) -> Floats:
        """The variance of the summed scores.

        An axis that is fitted exactly shows nothing of its errors, as under a treatment of one
        cluster. It is given the `pooled` variance of a row, and the `shared` one of other clusters.
        """
        is_full = self.leverages >= FULL_LEVERAGE
        imputed = pooled + shared * np.maximum(self.loadings[is_full] ** 2 - 1, 0)
        scores = self.directions * (_gains(self.leverages) * self.residuals)[:, None]
        sums = np.add.reduceat(scores, order.run_starts(self.owners))
        return gram(sums) + gram(self.directions[is_full], imputed)


@dataclass(frozen=True, eq=False)
class Clusters:
    """What the degrees of freedom of any contrast depend on, in a size that is bounded."""

    #: Takes a contrast of the coefficients to the coordinates of the directions.
    transform: Floats
    #: As in `Axes`, for the clusters that are counted one by one.
    owners: Indices
    directions: Floats
    leverages: Floats
    #: The number of further clusters. They are taken to share the rest of the information equally.
    others: int
    #: The most degrees of freedom that any contrast has.
    most: float

    @classmethod
    def of(cls, axes: Axes, transform: Floats) -> Self:
        starts = order.run_starts(axes.owners)
        greatest = np.maximum.reduceat(axes.leverages * (axes.leverages < FULL_LEVERAGE), starts)
        counted = axes.owners[starts[np.argsort(-greatest, kind="stable")[:_MOST_COUNTED]]]
        kept, others = np.isin(axes.owners, counted), len(starts) - len(counted)
        parts = axes.owners[kept], axes.directions[kept], axes.leverages[kept]
        return cls(transform, *parts, others, len(starts) - 1)

    def freedoms(self, contrasts: Floats) -> Floats:
        """For each contrast by itself."""
        units = contrasts @ self.transform
        lengths = np.linalg.norm(units, axis=1, keepdims=True)
        units = units / np.where(lengths > 0, lengths, np.nan)
        step = _AT_ONCE // (len(self._blocks) * units.shape[1]) + 1
        parts = np.array_split(units[:, None, :], len(units) // step + 1)
        return np.concatenate([self._freedoms(part) for part in parts])

    def joint_freedom(self, contrasts: Floats) -> float:
        """For Hotelling's test of independent contrasts."""
        return float(self._freedoms(np.linalg.qr((contrasts @ self.transform).T)[0].T[None])[0])

    @cached_property
    def _blocks(self) -> list[tuple[Floats, Floats]]:
        edges = order.run_starts(self.owners)[1:]
        parts = np.split(self.directions, edges), np.split(self.leverages, edges)
        return list(zip(*parts, strict=True))

    def _freedoms(self, sets: Floats) -> Floats:
        """For each set of q orthonormal contrasts, q (q + 1) over their CR2 matrix's variance.

        That variance is the sum of tr(M)^2 + tr(M M) over the pairs of clusters, where M is the
        covariance of the two clusters' scores.
        """
        count, size, _ = sets.shape
        variances, rest = np.zeros(count), np.tile(np.eye(size), (count, 1, 1))
        pulls = []
        for directions, leverages in self._blocks:
            along = sets @ directions.T
            rest -= along * leverages @ along.mT
            pulls.append(along * (_gains(leverages) * np.sqrt(leverages)) @ directions)
            own = along * (leverages * (leverages < FULL_LEVERAGE)) @ along.mT
            variances += _variance_of(own) - _variance_of(pulls[-1] @ pulls[-1].mT)
        variances += _variance_over_pairs(np.stack(pulls, axis=1))
        if self.others:
            variances += _variance_of(rest) / self.others
        return np.asarray(1 / np.maximum(variances / (size * (size + 1)), 1 / self.most))


def _variance_of(covariances: Floats) -> Floats:
    traces = np.trace(covariances, axis1=-2, axis2=-1)
    return np.asarray(traces**2 + (covariances * covariances.mT).sum(axis=(-2, -1)))


def _variance_over_pairs(pulls: Floats) -> Floats:
    """The sum of `_variance_of(P @ Q.T)` over all the pairs P, Q of clusters' pulls."""
    if pulls.shape[2] == 1:
        return np.asarray(2 * ((pulls[:, :, 0].mT @ pulls[:, :, 0]) ** 2).sum(axis=(1, 2)))
    each = [_variance_of(pulls[:, [at]] @ pulls.mT).sum(axis=1) for at in range(pulls.shape[1])]
    return np.asarray(np.sum(each, axis=0))


def _gains(leverages: Floats) -> Floats:
    """The factors that turn residuals into scores with an unbiased square."""
    is_full = leverages >= FULL_LEVERAGE
    return np.where(is_full, 0.0, np.sqrt(leverages / np.where(is_full, 1.0, 1 - leverages)))


def _by_size(rows: Floats, vectors: Floats, groups: Indices) -> Iterator[Axes]:
    """The clusters of one size are decomposed together."""
    sizes, ranking = np.bincount(groups), np.argsort(groups, kind="stable")
    firsts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        members = ranking[firsts[sizes == size, None] + np.arange(size)]
        left, lengths, right = np.linalg.svd(rows[members], full_matrices=False)
        owners = np.repeat(np.flatnonzero(sizes == size), lengths.shape[1])
        along = np.einsum("gik,giv->vgk", left, vectors[members]).reshape(2, -1)
        yield Axes(owners, right.reshape(len(owners), -1), lengths.ravel() ** 2, *along)
