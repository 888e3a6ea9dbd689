"""Proofs, by keeping or dropping each point in turn, for thousands of branches at once.

A further point never shrinks the sum of squares and products, nor the least enclosing ellipsoid.
So a branch ends once its points alone exceed the best subset (Agullo, COMPSTAT 1996).
"""

import math
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from kthfit.arrays import Floats, Indices, Mask, with_ones
from kthfit.ellipsoids.determinant import Subset, with_covariance
from kthfit.ellipsoids.trials import TrialEllipsoids
from kthfit.ellipsoids.volume import enclosed
from kthfit.runtime.deadline import Deadline, OutOfTime, keep_time

#: A branch must be able to lower the log determinant by this much.
_GAP = 1e-7
#: The most entries of the factors in one batch of branches.
_BATCH = 300_000
#: Beyond this distance, rounding could hide a flat subset.
_FARTHEST = 1e7
_BOUNDING_STEPS = 40


class _Branches(NamedTuple):
    """The last axis counts the branches."""

    #: For each point that has been decided, whether it is kept.
    kept: Mask
    counts: Indices
    #: The Gram matrix of the kept rows, as pivots on the diagonal and a unit triangle above.
    factors: Floats

    def where(self, chosen: Mask) -> Self:
        return type(self)(*(part.compress(chosen, axis=-1) for part in self))

    def dropping(self) -> Self:
        return self._replace(kept=np.vstack([self.kept, np.zeros(len(self.counts), dtype=bool)]))

    def keeping(self, row: Floats) -> Self:
        kept = np.vstack([self.kept, np.ones(len(self.counts), dtype=bool)])
        return type(self)(kept, self.counts + 1, _with_row(self.factors, row))

    @property
    def log_scatters(self) -> Floats:
        """The log determinant of the kept points' sums of squares and products."""
        return np.asarray(np.log(np.diagonal(self.factors)[:, 1:].prod(axis=1)))


class Proof(ABC):
    """Looks at every subset that could beat `best`, and keeps any that does."""

    def __init__(self, points: Floats, best: Subset) -> None:
        self.best, self.nodes, self._h = best, 0, len(best.members)
        whitened = best.ellipsoid.whitened(points)
        # A branch ends soonest if the far points come first.
        self._order = np.argsort(-np.vecdot(whitened, whitened), kind="stable")
        self._points, self._rows = points, with_ones(whitened[self._order])
        self._shift = best.log_determinant()
        #: The least bound of any subset that was solved outright.
        self._least_solved = math.inf

    @np.errstate(all="ignore")
    def run(self, deadline: Deadline) -> float:
        """A lower bound on the log determinant. It is minus infinity if there is no proof."""
        if not self._is_precise():
            return -math.inf
        with suppress(OutOfTime):
            if self._branch(deadline) and self._is_precise():
                return min(self.best.log_determinant() - _GAP, self._least_solved)
        return -math.inf

    def _branch(self, deadline: Deadline) -> bool:
        """Whether every branch ended in time."""
        if self._h == len(self._rows):  # with no point to drop, there is one subset
            self.nodes = 1
            self._solve_exactly(np.arange(self._h))
            return True
        width = self._rows.shape[1]
        nothing = np.empty((0, 1), dtype=bool), np.zeros(1, dtype=np.intp)
        stack = [_Branches(*nothing, np.zeros((width, width, 1)))]
        while stack and not deadline.passed:
            branches = self._children(stack.pop())
            size = len(branches.counts)
            if branches.factors.size > _BATCH and size > 1:
                is_early = np.arange(size) < size // 2
                stack += [branches.where(is_early), branches.where(~is_early)]
            elif size:
                stack.append(branches)
        return not stack

    @abstractmethod
    def _bounds(self, branches: _Branches) -> Floats:
        """On the log determinant of any subset in each branch, in whitened units."""

    @abstractmethod
    def _solve(self, leaves: _Branches) -> None:
        """Take the best of these subsets of h points."""

    @abstractmethod
    def _solve_exactly(self, members: Indices) -> None:
        """Take this subset, if it is the best so far."""

    @property
    def _cutoff(self) -> float:
        return self.best.log_determinant() - self._shift - _GAP

    def _children(self, branches: _Branches) -> _Branches:
        depth, h = len(branches.kept), self._h
        can_drop = branches.counts + len(self._rows) - depth > h
        dropping, keeping = branches.where(can_drop).dropping(), branches.keeping(self._rows[depth])
        self.nodes += len(keeping.counts)
        is_open, is_leaf = ~(self._bounds(keeping) >= self._cutoff), keeping.counts == h
        if (is_open & is_leaf).any():
            self._solve(keeping.where(is_open & is_leaf))
        pairs = zip(keeping.where(is_open & ~is_leaf), dropping, strict=True)
        return _Branches(*(np.concatenate(pair, axis=-1) for pair in pairs))

    def _members(self, kept: Mask) -> Indices:
        return np.sort(self._order[np.flatnonzero(kept)])

    def _offer(self, subset: Subset) -> None:
        self.best = min(self.best, subset, key=Subset.log_determinant)

    def _is_precise(self) -> bool:
        narrowest = math.sqrt(self.best.ellipsoid.variances.min())
        return bool(np.abs(self._points).max() < _FARTHEST * narrowest)


class DeterminantProof(Proof):
    def _bounds(self, branches: _Branches) -> Floats:
        return np.asarray(branches.log_scatters - self._points.shape[1] * math.log(self._h - 1))

    def _solve(self, leaves: _Branches) -> None:
        best = leaves.kept[:, leaves.log_scatters.argmin()]
        self._solve_exactly(self._members(best))

    def _solve_exactly(self, members: Indices) -> None:
        self._offer(with_covariance(self._points, members))


class VolumeProof(Proof):
    def _bounds(self, branches: _Branches) -> Floats:
        width = self._points.shape[1]
        return np.asarray(branches.log_scatters + width * np.log(width / branches.counts))

    def _solve(self, leaves: _Branches) -> None:
        """Better weights raise each subset's bound, until few are left to solve exactly."""
        rows, width = self._rows[: len(leaves.kept)], self._points.shape[1]
        weights = leaves.kept.T.astype(np.float64)
        for _ in range(_BOUNDING_STEPS):
            keep_time()
            trials = TrialEllipsoids(rows[:, 1:], rows, self._h, weights)
            is_open = ~(trials.safe_log_determinants + width * math.log(width) >= self._cutoff)
            weights = (trials.weights * np.maximum(trials.leverages - 1, 1e-3))[is_open]
            if len(weights) <= 1:
                break
        for kept in weights > 0:
            self._solve_exactly(self._members(kept))

    def _solve_exactly(self, members: Indices) -> None:
        subset, bound = enclosed(self._points, members)
        self._least_solved = min(self._least_solved, bound)
        self._offer(subset)


def _with_row(factors: Floats, row: Floats) -> Floats:
    """Gentleman's rotation without square roots, of one row into every factor."""
    updated, weights = np.zeros_like(factors), np.ones(factors.shape[-1])
    entries = row[:, None] * weights
    for axis in range(len(row)):
        old, entry, later = factors[axis, axis], entries[axis], slice(axis + 1, None)
        pivots = updated[axis, axis] = old + weights * entry * entry
        is_idle = pivots == 0
        cosines, sines = (old + is_idle) / (pivots + is_idle), weights * entry / (pivots + is_idle)
        updated[axis, later] = cosines * factors[axis, later] + sines * entries[later]
        entries[later] -= entry * factors[axis, later]
        weights = weights * cosines
    return updated
