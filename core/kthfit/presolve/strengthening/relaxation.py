"""Bounds from the big-M relaxation (Qiu, Ahmed, Dey and Wolsey, INFORMS J. Computing 26, 2014).

Each row's excess is maximised over the relaxation, with the objective held below its ceiling. The
smaller M values give a tighter relaxation, and so the next pass gains again.
"""

import math
from typing import Self

import numpy as np

from kthfit.arrays import Floats, Indices, Sparse
from kthfit.errors import UnsupportedError
from kthfit.lowering import Assembly, Formulation, Indicator, Lowering, lower
from kthfit.model import Expression, Linear, Problem
from kthfit.numerics.duality import DualBounds
from kthfit.presolve.strengthening.excess import Excess
from kthfit.runtime import costs
from kthfit.runtime.effort import Effort

#: About this many rows are bounded first, to see whether the rest are worth their LPs.
_TRIAL_ROWS = 10


class Relaxation:
    """The linear relaxation under the bounds so far, on which to maximise many forms."""

    def __init__(self, lowering: Lowering, ceiling: float, effort: Effort) -> None:
        self._lowering, self._effort = lowering, effort
        self._assembly = Assembly(_relaxed(lowering, ceiling))
        self._bounds = DualBounds(self._assembly.program, is_scaled=True, changes_cost=True)

    @classmethod
    def of(cls, problem: Problem, excesses: list[Excess], effort: Effort) -> Self | None:
        """The problem's relaxation, or None if it cannot be built or paid for.

        The effort must cover a first solve, and the numbers must not be too extreme for a solver.
        """
        entries = sum(m.nnz for excess in excesses for m in excess.rows.terms.values())
        rows = sum(excess.rows.size for excess in excesses)
        if costs.warm_solve(rows, entries, pivots=rows) > effort.allowed - effort.spent:
            return None
        effort.spend(costs.relaxation_setup(entries))
        try:
            lowering = lower(problem, Formulation())
        except UnsupportedError:
            return None
        for excess in excesses:
            _level_of(excess, lowering)
        relaxation = cls(lowering, problem.ceiling, effort)
        return None if relaxation._assembly.lossy else relaxation

    def raises_level(self, excess: Excess) -> bool:
        """Bound the level from below while the effort lasts, and tell whether its bound rose."""
        level, before = _level_of(excess, self._lowering), excess.lowest
        if level is not None and not self._effort.is_over:
            least = -self._largest(-self._assembly.matrix_of(level).toarray()[0])
            excess.raise_level(least + float(level.constant[0]))
        return excess.lowest > before

    def bound_rows(self, excess: Excess) -> None:
        """Bound the rows' excess while the effort lasts, unless the first few rows gain little."""
        level = _level_of(excess, self._lowering)
        rows = excess.rows if level is None else excess.rows - level
        matrix, before = self._assembly.matrix_of(rows), excess.most.copy()
        pending = np.flatnonzero(excess.most > 0)
        trial = np.zeros(len(pending), dtype=bool)
        trial[:: max(len(pending) // _TRIAL_ROWS, 1)] = True
        for some in pending[trial], pending[~trial]:
            for row in _in_like_order(matrix, some):
                if self._effort.is_over:
                    return
                most = self._largest(matrix[[row]].toarray()[0]) + rows.constant[row]
                excess.limit(np.array([row]), np.array([most]))
            if not excess.has_gained_on(before, some):
                return

    def _largest(self, form: Floats) -> float:
        """An upper bound on a linear form of the columns.

        An infeasible relaxation gives no bound: the point behind the ceiling may be only nearly
        feasible.
        """
        least = self._bounds.least(-form, self._effort)
        return -least if least < math.inf else math.inf


def _level_of(excess: Excess, lowering: Lowering) -> Expression | None:
    statistic = excess.quantile.statistic
    return None if statistic is None else lowering.above(Expression.of(statistic))


def _relaxed(lowering: Lowering, ceiling: float) -> Lowering:
    """The lowering's linear rows, a big-M row for each indicator with an M, and the ceiling."""
    relaxed = lowering.without_constraints()
    for each in lowering.constraints:
        if isinstance(each, Linear):
            relaxed.constraints.append(each)
        elif isinstance(each, Indicator):
            most = each.body.interval(lowering.known).upper.clip(0)
            rows = np.flatnonzero(np.isfinite(most))
            off = 1 - Expression.of(each.switch)[rows]
            relaxed.constraints += [each.body[rows] <= most[rows] * off] if len(rows) else []
    if math.isfinite(ceiling):
        relaxed.constraints.append(lowering.objective <= ceiling)
    return relaxed


def _in_like_order(matrix: Sparse, rows: Indices) -> Indices:
    """The rows sorted by the column of their largest coefficient.

    Rows that share this column have nearly the same optimum, so their LPs are few pivots apart.
    """
    leading = np.ravel(matrix[rows].argmax(axis=1)) if len(rows) else rows
    return rows[np.argsort(leading, kind="stable")]
