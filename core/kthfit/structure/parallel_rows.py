"""Rows that differ only in their constant, so that the strictest kept one implies the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from kthfit.arrays import EPS, Floats, Indices, Mask, Sparse, row_maxima, row_of_entries
from kthfit.model import Expression
from kthfit.structure.scenarios import Scenarios


@dataclass(frozen=True, eq=False)
class ParallelRows:
    """The groups of parallel rows that span more scenarios than may be dropped.

    Going down a group from its strictest row, the scenarios at some point outweigh those that may
    be dropped. The row there is the group's *floor*: it holds whichever scenarios are kept.

    Attributes:
        ranking: Each group's rows in turn, from the strictest down to its floor.
        floors: For every row, the floor of its group, or -1 if it is in none.
        scales: For every row, the positive factor by which it differs from its group's left side.

    Example:
        >>> stock = kthfit.Model().variable()
        >>> scenarios = Scenarios([4, 9, 2, 7] - stock, k=3)
        >>> ParallelRows.of(scenarios.rows, scenarios).ranking.tolist()
        [1, 3]
    """

    ranking: Indices
    floors: Indices
    scales: Floats

    @classmethod
    def of(cls, rows: Expression, scenarios: Scenarios) -> Self:
        """The groups among `rows`, which are those of the `scenarios`, perhaps less a level."""
        groups, scales = _directions(rows)
        ranking = np.lexsort((-rows.constant / scales, groups))
        # Only a scenario's strictest row in a group matters.
        pairs = groups[ranking] * scenarios.values.size + scenarios.owners[ranking]
        ranking = ranking[np.sort(np.unique(pairs, return_index=True)[1])]
        ranked, weights = groups[ranking], scenarios.counts[scenarios.owners[ranking]]
        before = np.cumsum(weights) - weights
        before -= before[np.searchsorted(ranked, ranked)]
        is_reached = ~scenarios.must_keep_one_of(before)
        is_floor = is_reached & scenarios.must_keep_one_of(before + weights)
        floors = np.full(rows.size, -1)
        floors[ranked[is_floor]] = ranking[is_floor]
        return cls(ranking[is_reached & (floors[ranked] >= 0)], floors[groups], scales)

    @property
    def is_grouped(self) -> Mask:
        return self.floors >= 0


def _directions(rows: Expression) -> tuple[Indices, Floats]:
    """For each row, one row that stands for all those parallel to it, and its largest entry."""
    blocks = [*rows.terms.values(), sparse.csr_array((rows.size, 1))]
    matrix: Sparse = sparse.csr_array(sparse.hstack(blocks, format="csr"))
    scales = row_maxima(matrix, np.abs(matrix.data))
    scales[scales == 0] = 1
    matrix.data = matrix.data / scales[row_of_entries(matrix)]
    # Parallel rows have the same value at an arbitrary point. Others that do are then told apart.
    point = np.random.default_rng(0).uniform(1, 2, matrix.shape[1])
    values, doubt = matrix @ point, 1e-14 * (abs(matrix) @ point)
    ranking = np.argsort(values, kind="stable")
    is_first = np.diff(values[ranking], prepend=-np.inf) > doubt[ranking]
    leaders = np.empty(rows.size, np.intp)
    leaders[ranking] = ranking[is_first][np.cumsum(is_first) - 1]
    followers = np.flatnonzero(leaders != np.arange(rows.size))
    own = matrix[followers]
    misses = abs(own - matrix[leaders[followers]]) > 4 * EPS * abs(own)
    strays = followers[np.diff(misses.indptr) > 0]
    leaders[strays] = strays
    return leaders, scales
