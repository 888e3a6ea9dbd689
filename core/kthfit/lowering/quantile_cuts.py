"""Cuts on a k-th smallest that need no binary and no M.

Take one row from each of some scenarios, which weigh w more than may be dropped. A weight of w of
those rows is kept, so their mean is at most the level. Measure each variable from one of its
bounds, so that it is not negative. That mean is then at least the row whose every coefficient is
the mean of the lowest w of that variable's coefficients.

Cuts of this kind are due to Kleinert and Schmidt, and to Cattaruzza et al. (2024).
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from kthfit.arrays import EPS, Floats, Indices, Mask
from kthfit.lowering.blocks import sides
from kthfit.lowering.separators import OwnSeparator, count_of_variables
from kthfit.model import Expression, KnownBounds, Linear, Point
from kthfit.numerics import order
from kthfit.runtime.deadline import keep_time
from kthfit.structure import Scenarios

#: The sets to try: the worst scenarios, up to each of these multiples of what may be dropped.
_SIZES = (1.0, 1.2, 1.5, 2.0, 3.0, 5.0, 10.0)
#: No cuts are sought if one row of each scenario, as a dense array, has more entries than this.
_LARGEST = 10**7


def may_gain_by_cuts(scenarios: Scenarios) -> bool:
    """Whether the scenarios have affine rows, of a kind and a size that cuts can help."""
    # The two sides of an absolute value cancel in a cut, which then says nothing.
    is_sized = scenarios.power == 2 or len(sides(scenarios.values)) > 1
    if is_sized or not (scenarios.trims and scenarios.has_rows):
        return False
    return 0 < scenarios.values.size * count_of_variables(scenarios.rows) <= _LARGEST


class QuantileCuts(OwnSeparator):
    """A separator for `scenarios` whose kept rows are at most the affine `level`."""

    def __init__(self, scenarios: Scenarios, level: Expression, known: KnownBounds) -> None:
        self._scenarios, self._level, rows = scenarios, level, scenarios.rows
        self._blocks = list(rows.terms)
        matrix = sparse.csr_array(sparse.hstack(list(rows.terms.values()), format="csr"))
        self._used = np.flatnonzero(np.bincount(matrix.indices))
        self._matrix, self._constant = matrix[:, self._used], rows.constant
        self._bounds = np.hstack([block.interval(known) for block in self._blocks])[:, self._used]

    def __call__(self, point: Point) -> Iterator[Linear]:
        x = np.concatenate([block.evaluate(point) for block in self._blocks])[self._used]
        level, values = self._level.evaluate(point)[0], self._matrix @ x + self._constant
        (lower, upper), scenarios = self._bounds, self._scenarios
        # Each variable is measured from its nearer bound, or else all are from their lower bounds.
        corners = np.unique([upper - x < x - lower, np.isinf(lower)], axis=0)
        cuts = []
        for members in scenarios.like_rows or [self._worst_rows(values)]:
            keep_time()
            ranking = np.argsort(-values[members], kind="stable")
            totals = np.cumsum(scenarios.counts[ranking])
            sizes = {int(np.sum(~scenarios.must_keep_one_of(totals / s))) + 1 for s in _SIZES}
            counts = sorted({min(size, len(ranking)) for size in sizes})
            if values[members[ranking[counts[0] - 1]]] <= level:
                continue  # a cut is nowhere above the k-th smallest of its rows
            found = [self._cut(members[ranking[:n]], each) for n in counts for each in corners]
            heights = {cut[:-1] @ x + cut[-1]: cut for cut in found if cut is not None}
            if heights and max(heights) > level:
                cuts.append(heights[max(heights)])
        if cuts:
            yield self._expression(np.array(cuts)) <= self._level

    def _worst_rows(self, values: Floats) -> Indices:
        """Each scenario's largest row."""
        owners = self._scenarios.owners
        return np.lexsort([-values, owners])[order.run_starts(owners)]

    def _cut(self, rows: Indices, is_upper: Mask) -> Floats | None:
        """The coefficients and then the constant of the cut, or None if a bound is missing.

        `is_upper` marks the variables that are measured down from their upper bounds.
        """
        corner = np.where(is_upper, self._bounds[1], self._bounds[0])
        signs = np.where(is_upper, -1.0, 1.0)
        scenarios, table = self._scenarios, self._matrix[rows].toarray()
        counts = scenarios.counts[scenarios.owners[rows]]
        kept = float(counts.sum()) - scenarios.spare
        if np.any(scenarios.counts % 1):  # a smaller weight is always safe, and covers rounding
            kept -= min(1e-10 * float(scenarios.counts.sum()), kept / 2)
        # A variable whose coefficient is the same in every row needs no bound.
        is_same = np.ptp(table, axis=0) == 0
        corner = np.where(is_same, 0.0, corner)
        if kept <= 0 or not np.isfinite(corner).all():
            return None
        forms = np.column_stack([table * signs, self._constant[rows] + table @ corner])
        ranking = np.argsort(forms, axis=0)
        before = np.cumsum(counts[ranking], axis=0) - counts[ranking]
        shares = np.clip(kept - before, 0, counts[ranking]) / kept
        means = np.sum(shares * np.take_along_axis(forms, ranking, axis=0), axis=0)
        slopes = np.where(is_same, table[0], means[:-1] * signs)
        terms = np.abs(table).max(axis=0) @ np.abs(corner) + np.abs(self._constant[rows]).max()
        rounding = 4 * sum(forms.shape) * EPS * terms
        return np.append(slopes, means[-1] - slopes @ corner - rounding)

    def _expression(self, cuts: Floats) -> Expression:
        edges = np.cumsum([0, *(block.size for block in self._blocks)])
        some = sparse.csr_array(cuts[:, :-1])
        matrix = sparse.csr_array(
            (some.data, self._used[some.indices], some.indptr), (len(cuts), edges[-1])
        )
        parts = zip(self._blocks, edges, edges[1:], strict=False)
        return Expression({block: matrix[:, a:b] for block, a, b in parts}, cuts[:, -1])
