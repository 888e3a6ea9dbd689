"""Known bounds on whole affine rows, which are tighter than those on their variables give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model.terms import Atom, Interval, KnownBounds, Point

if TYPE_CHECKING:
    from kthfit.model.expression import Expression


@dataclass(frozen=True, eq=False)
class LinearForms(Atom):
    """A key under which bounds on these rows are known. It appears in no expression."""

    def evaluate(self, point: Point) -> Floats:
        return self.values.evaluate(point)

    def own_interval(self, known: KnownBounds) -> Interval:
        return known[self]

    def bounds_on(self, other: Expression, known: KnownBounds) -> Interval:
        """Bounds on each entry of `other`, as one of the rows or its negative plus the rest.

        That holds for any choice of row, and is tight for the one with the same coefficients.
        """
        keys = self._fingerprints(other)
        ranking, ranked, signs = self._index
        nearest = np.searchsorted(ranked, np.abs(keys) * (1 - 1e-12)).clip(max=self.size - 1)
        rows, is_same = ranking[nearest], np.sign(keys) == signs[nearest]
        lower, upper = (side[rows] for side in known[self])
        rest = (other - self.values[rows] * np.where(is_same, 1, -1)).interval_by_terms(known)
        return Interval(
            rest.lower + np.where(is_same, lower, -upper),
            rest.upper + np.where(is_same, upper, -lower),
        )

    @cached_property
    def _index(self) -> tuple[Indices, Floats, Floats]:
        keys = self._fingerprints(self.values)
        ranking = np.argsort(np.abs(keys))
        return ranking, np.abs(keys)[ranking], np.sign(keys)[ranking]

    def _fingerprints(self, rows: Expression) -> Floats:
        """Each row's value at one arbitrary point, without its constant or other variables."""
        keys = np.zeros(rows.size)
        for seed, block in enumerate(self.values.terms):
            if block in rows.terms:
                keys += rows.terms[block] @ np.random.default_rng(seed).uniform(1, 2, block.size)
        return keys
