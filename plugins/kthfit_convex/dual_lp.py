"""The solver `dual-lp`: quantile, LAD and Chebyshev regression through their dual linear programs.

For any t with X't = 0, t'y = t'r whatever the coefficients. So t'y bounds the sum of w abs(r)
if abs(t) <= w, the check losses if (tau - 1) w <= t <= tau w, and the largest abs(r) if
sum(abs(t)) <= 1. The dual has only p equations. What the LP solver's tolerance leaves of X't is
removed by least squares.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from kthfit.arrays import Floats
from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.concentration.multistart import good_fit
from kthfit.model import Point, Problem
from kthfit.numerics.convex import vertex_and_duals
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.program import Program, Rows
from kthfit.presolve.regression.free import FreeFraming
from kthfit.presolve.regression.step import framing_of
from kthfit.runtime.deadline import Deadline, OutOfTime
from kthfit.structure.frames import ROW_ERROR, power_of_two, rounded_step
from kthfit.structure.trimmed_loss import TrimmedLoss

#: The most linear programs for one fit, each in a finer unit than the last.
_MOST_PASSES = 4
#: Residuals are clipped at this many units. Such a residual keeps its sign, so its size cannot
#: matter.
_FAR = 1e7


class DualLp(Specialist):
    """Quantile, LAD and Chebyshev regression, by their dual LPs."""

    name = "dual-lp"
    priority = 110

    def objection(self, problem: Problem) -> str | None:
        framing = framing_of(problem)
        if isinstance(framing, FreeFraming) and framing.form.power == 1 and framing.form.is_simple:
            return "it trims no rows" if framing.form.trims else None
        return "it takes only the sum or the largest of the absolute residuals, with no restriction"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        framing, deadline = framing_of(problem), Deadline(settings.time_limit)
        assert isinstance(framing, FreeFraming)
        fit, bound = good_fit(framing.loss), 0.0
        if not framing.loss.p:
            return Claim(Stop.OPTIMAL, framing.point_of(fit), problem.value(framing.point_of(fit)))
        if framing.form.is_exact(framing.point_of(fit)):
            return Claim(Stop.OPTIMAL, framing.point_of(fit), exact=True)
        if framing.form.summed:
            fit, bound = _least_sum(framing.loss, framing.form.slopes, fit, deadline)
        else:
            with suppress(OutOfTime):
                bound = _chebyshev_bound(framing.loss, fit)
        return Claim(
            Stop.OPTIMAL, framing.point_of(fit), framing.form.objective_for(bound * (1 - 1e-10))
        )


def _least_sum(
    loss: TrimmedLoss, slopes: tuple[float, float], fit: Floats, deadline: Deadline
) -> tuple[Floats, float]:
    """The coefficients with the least sum of check losses, and a lower bound on that sum.

    Each pass works in units of the residuals from the pass before, which outliers inflate at first.
    """
    weights = np.ones(loss.n) if loss.weights is None else loss.weights
    limits = np.outer([-slopes[0], slopes[1]], weights)
    bound, unit = 0.0, np.inf
    with suppress(OutOfTime):
        system = _factored(loss)
        rows = system.whitened * np.sqrt(loss.n)
        for _ in range(_MOST_PASSES):
            residuals = loss.residuals(fit)
            typical = float(np.median(np.abs(residuals)))
            if typical > 1e-3 * unit or (not typical and np.isfinite(unit)):
                break
            unit = power_of_two(typical or float(np.abs(residuals).mean()))
            offsets = residuals / unit
            lower, upper = limits / np.abs(limits).max(axis=1).min()
            program = _dual(rows, np.clip(offsets, -_FAR, _FAR), lower, upper)
            solution = vertex_and_duals(program, deadline.remaining)
            if solution is None:
                break
            vertex, duals = solution
            fit = rounded_step(fit, system.transform, -unit * np.sqrt(loss.n) * duals)
            multipliers = system.remainder(vertex)
            largest = (multipliers / limits).max()
            bound = max(
                bound, unit * _dual_value(offsets, multipliers) / largest if largest else 0.0
            )
    return fit, bound


def _chebyshev_bound(loss: TrimmedLoss, fit: Floats) -> float:
    """A lower bound on the largest residual, from the rows at the edge of this fit's band."""
    system, residuals = _factored(loss), loss.residuals(fit)
    unit = power_of_two(float(loss.of(residuals)))
    rows, offsets = system.whitened * np.sqrt(loss.n), residuals / unit
    sizes = np.abs(offsets)
    edge = np.argsort(-sizes)[: max(np.count_nonzero(sizes > 0.999 * sizes.max()), 5 * loss.p)]
    # Each multiplier is split into its positive and negative parts.
    parts, gains = np.vstack([rows[edge], -rows[edge]]), np.append(offsets[edge], -offsets[edge])
    program = _dual(parts, gains, np.zeros(len(parts)), np.full(len(parts), np.inf))
    budget = Rows(csr_array(np.ones((1, len(parts)))), np.ones(1))
    solution = vertex_and_duals(replace(program, inequalities=budget))
    if solution is None:
        return 0.0
    multipliers = np.zeros(loss.n)
    multipliers[edge] = np.subtract(*np.split(solution[0], 2))
    multipliers = system.remainder(multipliers)
    return unit * _dual_value(offsets, multipliers) / max(float(np.abs(multipliers).sum()), 1.0)


def _dual_value(offsets: Floats, multipliers: Floats) -> float:
    """The dual objective t'y, less what rounding may have added, which a poor fit makes large."""
    return float(offsets @ multipliers - 1e-11 * np.abs(offsets) @ np.abs(multipliers))


def _factored(loss: TrimmedLoss) -> LeastSquaresSystem:
    return LeastSquaresSystem(loss.design, np.ones(loss.n), ROW_ERROR)


def _dual(rows: Floats, gains: Floats, lower: Floats, upper: Floats) -> Program:
    """Maximise gains @ t within the bounds, with rows' t = 0."""
    balance = Rows(csr_array(rows.T), np.zeros(rows.shape[1]))
    no_rows = Rows(csr_array((0, len(rows))), np.empty(0))
    return Program(-gains, lower, upper, np.zeros(len(rows), dtype=bool), no_rows, balance)
