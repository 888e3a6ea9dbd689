"""Known bounds on whole affine rows, which are tighter than those on their variables give."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kthfit.arrays import EPS, Floats, Indices, Mask
from kthfit.model.terms import Atom, Interval, KnownBounds, Point, Term, Variable

if TYPE_CHECKING:
    from kthfit.model.expression import Expression


@dataclass(frozen=True, eq=False)
class LinearForms(Atom):
    """A key under which bounds on these rows are known. It appears in no expression."""

    def evaluate(self, point: Point) -> Floats:
        return self.values.evaluate(point)

    def own_interval(self, known: KnownBounds) -> Interval:
        return known[self]

    def bears_on(self, other: Expression) -> bool:
        """Whether `other` shares a variable with the rows, and has all their other terms."""
        terms = other.terms.keys()
        return terms >= self._needed and not terms.isdisjoint(self.values.terms.keys())

    @cached_property
    def _needed(self) -> set[Term]:
        terms = self.values.terms
        return {t for t in terms if not isinstance(t, Variable) or t.stands_for is not None}

    def with_stand_in(self, term: Term, block: Variable) -> LinearForms:
        """The same rows, with a block in the place of the term that it stands for."""
        terms = {block if each is term else each: m for each, m in self.values.terms.items()}
        return LinearForms(type(self.values)(terms, self.values.constant))

    def bounds_on(self, other: Expression, known: KnownBounds) -> Interval:
        """Bounds on each entry of `other`, as one of the rows or its negative plus the rest.

        That holds for any choice of row, and is tight for the one with the same coefficients.
        """
        keys = self._fingerprints(other)
        bounds = Interval(np.full(other.size, -np.inf), np.full(other.size, np.inf))
        for sign in 1, -1:
            rows, is_found = self._matching(sign * keys)
            if is_found.any():
                rest = _rounded_outward(other - sign * self.values[rows], known)
                lower, upper = (sign * side[rows] for side in known[self][::sign])
                bounds = bounds.intersect(Interval(rest.lower + lower, rest.upper + upper))
        return bounds

    def _matching(self, keys: Floats) -> tuple[Indices, Mask]:
        """For each key, the row with that fingerprint if there is one, and else some other."""
        ranking, ranked = self._index
        doubt = 1e-12 * np.abs(keys)
        nearest = np.searchsorted(ranked, keys - doubt).clip(max=self.size - 1)
        return ranking[nearest], np.abs(ranked[nearest] - keys) <= doubt

    @cached_property
    def _index(self) -> tuple[Indices, Floats]:
        keys = self._fingerprints(self.values)
        ranking = np.argsort(keys)
        return ranking, keys[ranking]

    def _fingerprints(self, rows: Expression) -> Floats:
        """Each row's value at one arbitrary point, without its constant or other variables."""
        keys = np.zeros(rows.size)
        for seed, block in enumerate(self.values.terms):
            if block in rows.terms:
                keys += rows.terms[block] @ np.random.default_rng(seed).uniform(1, 2, block.size)
        return keys


def _rounded_outward(difference: Expression, known: KnownBounds) -> Interval:
    """Bounds with room for the digits that a row loses when a far larger one is taken from it."""
    lower, upper = difference.interval_by_terms(known)
    below, above = (4 * EPS * (np.abs(difference.constant) + np.abs(end)) for end in (lower, upper))
    return Interval(lower - below, upper + above)
