"""What the rows kept by some optimum must include, when the coefficients are free.

If the kept rows lack full rank, move along a null direction: their residuals stay, and another
row's reaches 0. So for every direction, some optimum keeps a row that the direction moves. If it
keeps only one such row, any other could take its place, so a lone far row need not be considered.
Without this, a dummy column would leave the coefficients unbounded.
"""

from functools import cached_property

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.numerics.rank import moved_by, null_vectors, with_full_rank
from kthfit.structure.trimmed_loss import TrimmedLoss

#: The extremeness past which a row is far.
_FAR = 100.0


class RankClause:
    """Demands that one and the same optimum meets, found as they are needed.

    A demand scores each row 0, 1/2 or 1, and the kept rows score at least 1 in all.
    """

    def __init__(self, loss: TrimmedLoss) -> None:
        self._loss = loss
        self.demands: list[Floats] = []

    def learn(self, rows: Mask) -> bool:
        """Add a demand that these rows fail, if there is a new one, and tell whether there was."""
        for direction in null_vectors(self._loss.design[rows & self._near]):
            scores = self._scores(moved_by(self._loss.design, direction))
            is_new = not any(np.array_equal(scores, known) for known in self.demands)
            if is_new and scores.any() and scores[rows].sum() < 1:
                self.demands.append(scores)
                return True
        return False

    @cached_property
    def _near(self) -> Mask:
        extremeness = self._loss.extremeness
        return with_full_rank(self._loss.design, extremeness <= _FAR, extremeness)

    def _scores(self, moved: Mask) -> Floats:
        weights = np.ones(self._loss.n) if self._loss.weights is None else self._loss.weights
        replaceable = ~self._near & (weights <= weights[moved & self._near].max(initial=0))
        return np.where(replaceable, 0.5, 1.0) * moved
