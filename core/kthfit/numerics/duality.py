"""Bounds on a linear program that hold in floating point (Neumaier and Shcherbina, 2004).

An LP solver's objective is no bound. Its tolerance allows reduced costs of 1e-9, which over a range
of 1e10 hide a gain of 10. Any duals of the right signs do give a bound, however rough they are.
"""

import math
from functools import cached_property

import numpy as np

from kthfit.arrays import EPS, Floats
from kthfit.numerics.program import Program, Rows
from kthfit.numerics.propagation import propagated
from kthfit.numerics.warm_lp import WarmProgram
from kthfit.runtime import costs
from kthfit.runtime.effort import Effort

#: A dual below this share of the largest is what rounding left of a zero.
_NOISE = 1e-13
#: A reduced cost below this share of its terms belongs to a basic column, and should be zero.
_BASIC = 1e-6


class DualBounds:
    """Proven lower bounds on linear forms, over the linear rows and the bounds of one program.

    Say `changes_cost` if many forms will be bounded, and `is_scaled` if the rows need no scaling.
    """

    def __init__(
        self, program: Program, is_scaled: bool = False, changes_cost: bool = False
    ) -> None:
        self._program, self._is_scaled, self._changes_cost = program, is_scaled, changes_cost
        self._rows = Rows.stack([program.equalities, program.inequalities])
        self._is_inequality = np.arange(len(self._rows)) >= len(program.equalities)
        self._columns = self._rows.matrix.T.tocsr()
        self._column_sizes = abs(self._columns)

    def least(self, cost: Floats, effort: Effort | None = None) -> float:
        """A lower bound on the cost, which is +inf only if the program is proven to have no point.

        The work is charged to the `effort`, if one is given.
        """
        scale, warm = float(np.abs(cost).max()) or 1.0, self.warm
        warm.set_cost(cost / scale)
        before, vertex = warm.pivots, warm.solve()
        if effort is not None:
            effort.spend(costs.warm_solve(len(self._rows), warm.entries, warm.pivots - before))
        # HiGHS refuses rows with a huge coefficient, and its duals then do not match the rows.
        if vertex and len(vertex.duals) == len(self._rows):
            return self.least_by(scale * vertex.duals, cost)
        ray = None if vertex else warm.dual_ray()
        if ray is not None and len(ray) == len(self._rows) and self.least_by(ray, 0 * cost) > 0:
            return math.inf
        return self.least_by(np.zeros(len(self._rows)), cost)

    def least_by(self, duals: Floats, cost: Floats) -> float:
        """The bound that these duals prove, despite rounding. The equalities' duals go first."""
        duals = self._signed(duals)
        bound = self._least_within(self._program.lower, self._program.upper, duals, cost)
        if bound == -math.inf:
            bound = self._least_within(*self.implied, self._refined(duals, cost), cost)
        return bound

    @cached_property
    def warm(self) -> WarmProgram:
        return WarmProgram(self._program, self._is_scaled, self._changes_cost)

    @cached_property
    def implied(self) -> tuple[Floats, Floats]:
        """The bounds on the columns that follow from single rows, with no linear program."""
        program = self._program
        rows = Rows.stack([self._rows, -program.equalities])
        lower, upper = propagated(rows.matrix, rows.limit, program.lower, program.upper)
        # Bounds that cross show infeasibility, which is for the duals to prove.
        return (lower, upper) if np.all(lower <= upper) else (program.lower, program.upper)

    def _least_within(self, lower: Floats, upper: Floats, duals: Floats, cost: Floats) -> float:
        """The duals' bound on the cost within a box, or -inf if a column lacks a needed bound."""
        limit, reduced = self._rows.limit, cost + self._columns @ duals
        count = np.count_nonzero(duals) + len(cost)
        doubt = count * EPS * (np.abs(cost) + self._column_sizes @ np.abs(duals))
        is_open = np.isinf(upper - lower)
        # An open column that is basic has a reduced cost of zero, which rounding blurs.
        reduced[is_open & (np.abs(reduced) <= doubt)] = 0
        ends = np.where(reduced > 0, lower, np.where(reduced < 0, upper, 0.0))
        if not np.isfinite(ends).all():
            return -math.inf
        sizes = np.where(is_open, np.abs(ends), np.maximum(np.abs(lower), np.abs(upper)))
        rounding = doubt @ sizes + count * EPS * np.abs(duals) @ np.abs(limit)
        return float(reduced @ ends - duals @ limit - rounding)

    def _refined(self, duals: Floats, cost: Floats) -> Floats:
        """The duals after a step of iterative refinement on the basic columns that are open."""
        from scipy.sparse.linalg import lsmr

        duals = np.where(np.abs(duals) > _NOISE * np.abs(duals).max(initial=0), duals, 0.0)
        reduced = cost + self._columns @ duals
        sizes = np.abs(cost) + self._column_sizes @ np.abs(duals)
        is_open = np.isinf(self.implied[1] - self.implied[0])
        basic = np.flatnonzero(is_open & (np.abs(reduced) < _BASIC * sizes))
        if not len(basic):
            return duals
        # Each dual moves by a share of itself, so a zero stays zero and no sign changes.
        shares = self._columns[basic] * duals / sizes[basic, None]
        misses = reduced[basic] / sizes[basic]
        step = lsmr(shares, -misses, atol=1e-10, btol=1e-10, maxiter=20 * len(basic))[0]
        return self._signed(duals * (1 + step))

    def _signed(self, duals: Floats) -> Floats:
        return np.where(self._is_inequality, duals.clip(0), duals)
