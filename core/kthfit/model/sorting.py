"""What `np.sort` gives for an expression."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from kthfit.arrays import Floats, Indices, Sparse
from kthfit.model.alignment import broadcast
from kthfit.model.expression import Expression, ExpressionLike, as_array, as_expression, stacked
from kthfit.model.layout import Layout
from kthfit.model.order_statistics import simplest_sum
from kthfit.model.terms import Term


class Sorted(Expression):
    """Linear combinations of the sorted entries of some *lanes*, which are vectors of one length.

    Indexing, summing and multiplying by numbers only change the combinations. Any other use makes
    each entry an ordered sum, so `np.sort(e) @ weights` is one statistic and not one for each rank.
    """

    _lanes: Sequence[Expression]
    #: A row for each entry, and a column for each rank of each lane in turn.
    _combinations: Sparse

    @classmethod
    def of_lanes(
        cls, lanes: Sequence[Expression], combinations: Sparse, layout: Layout
    ) -> Expression:
        made = object.__new__(cls)
        vars(made).update(_lanes=lanes, _combinations=combinations, __array_ufunc__=None)
        # With a layout of its own it is never a plain vector, so no atom or constraint holds it.
        vars(made).update(_layout=layout, scalar=False)
        return made if layout.shape else made._spelt_out.laid_out(layout)

    @cached_property
    def _spelt_out(self) -> Expression:
        sums = [self._entry(row) for row in range(self.size)]
        return stacked(sums) if sums else as_expression(np.zeros(0))

    def _entry(self, row: int) -> Expression:
        weights = self._combinations[[row]].toarray().reshape(len(self._lanes), -1)
        used = np.flatnonzero(weights.any(axis=1)).tolist()
        return sum((simplest_sum(self._lanes[at], weights[at]) for at in used), as_expression(0.0))

    @property
    def terms(self) -> dict[Term, Sparse]:  # type: ignore[override]
        return self._spelt_out.terms

    @property
    def constant(self) -> Floats:  # type: ignore[override]
        return self._spelt_out.constant

    @property
    def size(self) -> int:
        return self.layout.size

    def ravel(self) -> Expression:
        return self._spelt_out

    def laid_out(self, layout: Layout) -> Expression:
        return self.of_lanes(self._lanes, self._combinations, layout)

    def at(self, positions: Indices, layout: Layout | None = None) -> Expression:
        chosen = self._combinations[np.ravel(positions)]
        return self.of_lanes(self._lanes, chosen, layout or Layout(np.shape(positions)))

    def transform(self, matrix: Sparse, scalar: bool = False) -> Expression:
        layout = Layout(() if scalar else (matrix.shape[0],))
        return self.of_lanes(self._lanes, sparse.csr_array(matrix @ self._combinations), layout)

    def __neg__(self) -> Expression:
        return self.of_lanes(self._lanes, -self._combinations, self.layout)

    def __mul__(self, other: ExpressionLike) -> Expression:
        factors = as_array(other, self)
        if factors.terms:
            return self._spelt_out.laid_out(self.layout) * factors
        own, theirs, layout = broadcast(self.layout, factors.layout)
        scaling: Any = sparse.diags_array(factors.constant[np.ravel(theirs)], format="csr")
        return self.at(np.ravel(own)).transform(scaling).laid_out(layout)

    __rmul__ = __mul__
