"""Squares that are bounded from below, for a solver that is only linear."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from kthfit.lowering import Builder, ConcaveSquare, Rewrite
from kthfit.model import Expression, Point
from kthfit.model.completions import is_positive, positive_part

#: Breakpoints closer than this, in the base's unit, would make a piece too short for any solver.
_SHORTEST = 1e-7


class Secants(Rewrite[ConcaveSquare]):
    """Replaces a square by its chords through a few breakpoints, which lie above the square.

    Binaries make the pieces between the breakpoints fill in order.
    """

    name = "secants"
    replaces = ConcaveSquare
    exact = False

    def apply(self, builder: Builder, constraint: ConcaveSquare, points: Sequence[Point]) -> None:
        base = Expression.of(constraint.left)
        lower, upper = -builder.upper_bound(-base), builder.upper_bound(base)
        visited = [point[constraint.left] for point in points]
        breaks = np.sort(np.clip([lower, (lower + upper) / 2, upper, *visited], lower, upper), 0).T
        is_piece = np.diff(breaks) > _SHORTEST * base.unit()[:, None]
        is_piece[:, 0] |= ~is_piece.any(axis=1)
        entries = np.nonzero(is_piece)[0]
        follows = np.append(False, entries[1:] == entries[:-1])
        begins = np.where(follows, breaks[:, :-1][is_piece], lower[entries])
        ends = np.where(np.roll(follows, -1), np.roll(begins, -1), upper[entries])
        lengths = ends - begins

        past = positive_part(base[entries] - begins) - positive_part(base[entries] - ends)
        filled = Expression.of(builder.auxiliary("filled", past, lower=0, upper=lengths))
        total = sparse.csr_array((np.ones(len(entries)), (entries, np.arange(len(entries)))))
        builder.add(base == lower + total @ filled)
        builder.add(-constraint.limit <= lower**2 + total @ ((begins + ends) * filled))
        if follows.any():
            later = np.flatnonzero(follows)
            begun = Expression.of(builder.binary("begun", is_positive(filled[later])))
            builder.add(filled[later] <= lengths[later] * begun)
            builder.add(filled[later - 1] >= lengths[later - 1] * begun)
