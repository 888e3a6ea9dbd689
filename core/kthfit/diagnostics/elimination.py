"""The coefficients that meet some linear equalities, in terms of those that stay free."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import compensated
from kthfit.numerics.rank import independent_columns

#: An entry that elimination shrinks to this share of its size has cancelled.
_CANCELLED = 1e-12


class Elimination(NamedTuple):
    """The points origin + basis @ b. A pivot's own entry of b has no effect."""

    origin: Floats
    basis: Floats
    #: The coefficients that the equalities are solved for.
    pivots: Mask

    @classmethod
    def of(cls, equalities: Floats, columns: Mask, design: Floats) -> Self:
        """By Gauss-Jordan elimination, with the coefficients outside `columns` at 0."""
        rows = equalities * np.append(columns, True)
        rows = rows[independent_columns(rows[:, :-1].T)]
        sizes, pivots = np.abs(design).max(axis=0), []
        for at, row in enumerate(rows):
            pivots.append(int(np.argmax(np.abs(row[:-1]) / np.where(sizes > 0, sizes, 1))))
            row /= row[pivots[-1]]
            changes = np.outer(rows[:, pivots[-1]] * (np.arange(len(rows)) != at), row)
            rows -= changes
            rows[np.abs(rows) <= _CANCELLED * np.abs(changes)] = 0.0
        origin, basis = np.zeros(len(columns)), np.eye(len(columns))
        origin[pivots] = rows[:, -1]
        basis[pivots] -= rows[:, :-1]
        return cls(origin, basis, np.isin(np.arange(len(columns)), pivots))

    def reduced(self, sample: Sample) -> Sample:
        """The free regression that is the same as this sample's under the equalities."""
        design = sample.design @ self.basis
        design[np.abs(design) <= _CANCELLED * (np.abs(sample.design) @ np.abs(self.basis))] = 0.0
        response = compensated.affine(sample.design, -self.origin, sample.response)
        return replace(sample, design=design, response=response)
