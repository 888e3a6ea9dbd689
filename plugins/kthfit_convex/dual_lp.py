"""The solver `dual-lp`: LAD and Chebyshev regression through their dual linear programs.

For any t with X't = 0, t'y = t'r whatever the coefficients. So t'y bounds the sum of w abs(r)
if abs(t) <= w, and the largest abs(r) if sum(abs(t)) <= 1. The dual has only p equations.
"""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from kthfit._utils.deadline import Deadline, OutOfTime, keep_time, seconds_left
from kthfit.arrays import Floats
from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.model import Point, Problem
from kthfit.numerics.whitening import whitening
from kthfit.presolve import FreeRegression, regression_shape
from kthfit.presolve.coordinates import Frame, power_of_two
from kthfit.presolve.heuristic.multistart import good_fit
from kthfit.structure.trimmed_loss import TrimmedLoss

_MOST_PASSES = 4
#: A residual of this many units keeps its sign, so its exact size cannot matter.
_FAR = 1e7
#: Roughly what the LP solver takes to set up, before it looks at the clock.
_SECONDS_PER_ENTRY = 5e-7


class DualLp(Specialist):
    """LAD and Chebyshev regression, by their dual LPs."""

    name = "dual-lp"
    priority = 110

    def objection(self, problem: Problem) -> str | None:
        shape = regression_shape(problem)
        if isinstance(shape, FreeRegression) and shape.model.power == 1 and shape.model.is_simple:
            return "it trims no rows" if shape.model.trims else None
        return "it takes only the sum or the largest of the absolute residuals, with no restriction"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        shape, deadline = regression_shape(problem), Deadline(settings.time_limit)
        assert isinstance(shape, FreeRegression)
        fit, bound = good_fit(shape.loss), 0.0
        if not shape.loss.p:
            return Claim(Stop.OPTIMAL, shape.point_of(fit), problem.value(shape.point_of(fit)))
        if shape.is_exact(shape.point_of(fit)):
            return Claim(Stop.OPTIMAL, shape.point_of(fit), exact=True)
        if shape.model.summed:
            fit, bound = _least_absolute(shape.loss, fit, deadline)
        else:
            with suppress(OutOfTime):
                bound = _chebyshev_bound(shape.loss, fit)
        return Claim(
            Stop.OPTIMAL, shape.point_of(fit), shape.model.objective_for(bound * (1 - 1e-10))
        )


def _least_absolute(loss: TrimmedLoss, fit: Floats, deadline: Deadline) -> tuple[Floats, float]:
    """Each pass works in units of the last one's residuals, which outliers inflate at first."""
    weights = np.ones(loss.n) if loss.weights is None else loss.weights
    bound, unit = 0.0, np.inf
    with suppress(OutOfTime):
        for _ in range(_MOST_PASSES):
            typical = float(np.median(np.abs(loss.residuals(fit))))
            if typical > 1e-3 * unit or (not typical and np.isfinite(unit)):
                break
            frame = _frame(loss, fit, typical or float(np.abs(loss.residuals(fit)).mean()))
            rows, offsets, unit = frame.scaled.design, frame.scaled.response, frame.unit
            limits = np.column_stack([-weights, weights]) / weights.max()
            dual = _maximise(np.clip(offsets, -_FAR, _FAR), deadline, A_eq=rows.T, bounds=limits)
            if not dual.success:
                break
            fit = frame.coefficients(-dual.eqlin.marginals)
            multipliers = _orthogonal(dual.x, rows)
            largest = np.abs(multipliers / weights).max()
            bound = max(
                bound, unit * _dual_value(offsets, multipliers) / largest if largest else 0.0
            )
    return fit, bound


def _chebyshev_bound(loss: TrimmedLoss, fit: Floats) -> float:
    """Only the rows at the edge of the band take part."""
    frame = _frame(loss, fit, loss.value(fit))
    sizes = np.abs(frame.scaled.response)
    edge = np.argsort(-sizes)[: max(np.count_nonzero(sizes > 0.999 * sizes.max()), 5 * loss.p)]
    rows, offsets = frame.scaled.design[edge], frame.scaled.response[edge]
    budget = {"A_ub": np.ones((1, 2 * len(edge))), "b_ub": [1.0]}
    dual = _maximise(
        np.append(offsets, -offsets), Deadline(), np.hstack([rows.T, -rows.T]), **budget
    )
    if not dual.success:
        return 0.0
    multipliers = _orthogonal(dual.x[: len(edge)] - dual.x[len(edge) :], rows)
    return (
        frame.unit * _dual_value(offsets, multipliers) / max(float(np.abs(multipliers).sum()), 1.0)
    )


def _dual_value(offsets: Floats, multipliers: Floats) -> float:
    """t'y, less what rounding may have added, which is all of it if the fit is far from good."""
    return float(offsets @ multipliers - 1e-11 * np.abs(offsets) @ np.abs(multipliers))


def _frame(loss: TrimmedLoss, fit: Floats, size: float) -> Frame:
    return Frame(loss, fit, power_of_two(size), whitening(loss.design) * np.sqrt(loss.n))


def _maximise(gains: Floats, deadline: Deadline, A_eq: Floats, **rest: Any) -> Any:
    from scipy.optimize import linprog

    keep_time(_SECONDS_PER_ENTRY * A_eq.size)
    seconds = min(seconds_left(), math.inf if deadline.remaining is None else deadline.remaining)
    options: Any = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    options |= {"presolve": False, "time_limit": seconds}
    return linprog(-gains, A_eq=A_eq, b_eq=np.zeros(len(A_eq)), options=options, **rest)


def _orthogonal(multipliers: Floats, rows: Floats) -> Floats:
    """Remove what the solver's tolerance left of X't."""
    return np.asarray(multipliers - rows @ np.linalg.lstsq(rows, multipliers)[0])
