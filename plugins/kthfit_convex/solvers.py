"""The solvers `least-squares` and `coordinate-descent`."""

import math
from contextlib import suppress

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Claim, Settings, Specialist, Stop
from kthfit.model import Point, Problem, Variable
from kthfit.model.residuals import Residuals
from kthfit.numerics.planes import nearest_plane
from kthfit.polishing import orthogonal, regressions
from kthfit.presolve.regression.free import FreeFraming
from kthfit.runtime.deadline import OutOfTime, keep_time, seconds_left
from kthfit.structure import PlaneFit, Regression, plane_in
from kthfit_convex.penalties import L1Penalty, L2Penalty, Penalty
from kthfit_convex.shrinkage import Shrinkage, sum_of_squares
from kthfit_convex.squares import LocalQuadratic, SumOfSquares

#: The most times that a minimiser is refined on its own residuals.
_MOST_REFINEMENTS = 4
#: The least alpha tried for a budget, as a share of an alpha that surely meets the budget.
_LEAST_ALPHA = 1e-30


class DirectLeastSquares(Specialist):
    """OLS, orthogonal OLS and ridge, by Cholesky or QR factorisation."""

    name = "least-squares"
    priority = 110

    def objection(self, problem: Problem) -> str | None:
        form, shrinkage = sum_of_squares(problem), Shrinkage.of(problem)
        if (plane := plane_in(problem)) and plane.loss.squares and not plane.trims:
            return None
        if (form and form.is_free) or (shrinkage and shrinkage.power == 2):
            return None
        return "it takes only a sum of squares, with at most an l2 penalty or budget on the slopes"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        if plane := plane_in(problem):
            return _orthogonal(plane)
        shrinkage, form = Shrinkage.of(problem), sum_of_squares(problem)
        assert form is not None
        if shrinkage:
            return _shrunk(shrinkage, L2Penalty, settings.gap)
        return _ordinary(FreeFraming(form), settings.gap)


class CoordinateDescent(Specialist):
    """The lasso, by scikit-learn's coordinate descent and exact steps on the non-zero slopes."""

    name = "coordinate-descent"
    requires = {"sklearn": "scikit-learn"}  # noqa: RUF012
    priority = 110

    def objection(self, problem: Problem) -> str | None:
        shrinkage = Shrinkage.of(problem)
        if shrinkage and shrinkage.power == 1:
            return None
        return "it takes only a sum of squares with an l1 penalty or budget on the slopes"

    def solve(self, problem: Problem, settings: Settings, start: Point | None) -> Claim:
        shrinkage = Shrinkage.of(problem)
        assert shrinkage is not None
        return _shrunk(shrinkage, L1Penalty, settings.gap)


def _ordinary(framing: FreeFraming, gap: float) -> Claim:
    loss = framing.loss
    if not loss.p:
        point = framing.point_of(np.empty(0))
        return Claim(Stop.OPTIMAL, point, framing.form.objective_for(loss.value(np.empty(0))))
    squares = SumOfSquares(_residuals(framing.form, loss.design), loss.weights, loss.has_intercept)
    penalty = L2Penalty(squares)
    at, bound = _minimum(penalty, squares.at_zero(), 0, gap)
    point = framing.point_of(_corrected(penalty, at, 0))
    # Where the coefficients' rounding shows in the sum of squares, polishing does better.
    terms = np.abs(loss.design[:1000]).max(axis=0) @ np.abs(at.coefficients)
    if at.rss > (1e-7 * terms) ** 2 * loss.total_weight and bound >= at.rss * (1 - gap):
        return Claim(Stop.OPTIMAL, point, framing.form.objective_for(bound))
    point = regressions.polished(framing, point)
    return Claim(
        Stop.OPTIMAL, point, framing.form.objective_for(bound), exact=framing.form.is_exact(point)
    )


def _orthogonal(plane: PlaneFit) -> Claim:
    weights = np.ones(plane.loss.n) if plane.loss.weights is None else plane.loss.weights
    point = plane.point_of(orthogonal.refit(plane, weights))
    if plane.is_exact(point):
        return Claim(Stop.OPTIMAL, point, exact=True)
    return Claim(Stop.OPTIMAL, point, nearest_plane(plane.table, weights, plane.scales).bound)


def _shrunk(shrinkage: Shrinkage, kind: type[Penalty], gap: float) -> Claim:
    form, budget = shrinkage.form, shrinkage.budget
    has_intercept = len(shrinkage.slopes) < form.design.shape[1]
    penalty = kind(SumOfSquares(_residuals(form, form.design), form.weights, has_intercept))
    at_zero = penalty.squares.at_zero()
    if not at_zero.pull.any():
        return Claim(
            Stop.OPTIMAL, form.point(at_zero.coefficients), form.objective_for(at_zero.rss)
        )
    try:
        alpha = shrinkage.alpha if budget is None else _alpha_for(penalty, at_zero, budget)
    except OutOfTime:
        return Claim(Stop.TIME_LIMIT, form.point(at_zero.coefficients))
    assert alpha is not None
    at, bound = _minimum(penalty, at_zero, alpha, gap)
    if budget is None:
        return Claim(
            Stop.OPTIMAL, form.point(_corrected(penalty, at, alpha)), form.objective_for(bound)
        )
    if (size := penalty.size(at.slopes)) > budget:
        at = penalty.squares.expansion(at.slopes * (budget / size) ** (1 / penalty.power), at)
    bound -= alpha * budget * (1 + 1e-14)
    return Claim(Stop.OPTIMAL, form.point(at.coefficients), form.objective_for(bound))


def _corrected(penalty: Penalty, at: LocalQuadratic, alpha: float) -> Floats:
    """The coefficients, after one more step if the penalty is a ridge.

    The step is too small to show in the objective, but doubles the slopes' correct digits.
    """
    with suppress(OutOfTime):
        if len(at.slopes) and isinstance(penalty, L2Penalty):
            return penalty.squares.coefficients(penalty.minimiser(at, alpha), at)
    return at.coefficients


def _residuals(form: Regression, design: Floats) -> Residuals:
    """The residuals for this design: the problem's own if possible, which cache facts about it."""
    stated = form.sizes.values
    if isinstance(stated, Residuals) and stated.design is design:
        return stated
    return Residuals(design, form.response, Variable.free("coefficients", design.shape[1]))


def _minimum(
    penalty: Penalty, at: LocalQuadratic, alpha: float, gap: float
) -> tuple[LocalQuadratic, float]:
    """The minimiser of RSS + alpha * size, and a lower bound on the minimum."""
    if not len(at.slopes):
        return at, at.rss
    bound = 0.0
    with suppress(OutOfTime):
        for _ in range(_MOST_REFINEMENTS):
            at = penalty.squares.expansion(penalty.minimiser(at, alpha), at)
            value = at.rss + alpha * penalty.size(at.slopes)
            shortfall = penalty.shortfall(at, alpha)
            bound = value * (1 - 1e-10) - shortfall
            # The slopes are only as accurate as the square root of the shortfall.
            if shortfall <= min(gap, 1e-14) * value or not seconds_left():
                break
    return at, bound


def _alpha_for(penalty: Penalty, at_zero: LocalQuadratic, budget: float) -> float:
    """The alpha whose minimiser spends the budget, or a negligible alpha if none does."""
    from scipy.optimize import brentq

    def overspend(log_alpha: float) -> float:
        keep_time()
        return penalty.size(penalty.minimiser(at_zero, math.exp(log_alpha))) / budget - 1

    high = largest = math.log(penalty.alpha_within(at_zero, budget))
    while high > largest + math.log(_LEAST_ALPHA):
        low = high - math.log(100)
        if overspend(low) > 0:
            return math.exp(brentq(overspend, low, high, xtol=1e-13))
        if math.exp(low) * budget < 1e-16 * at_zero.rss:
            return math.exp(low)
        high = low
    return math.exp(high)
