"""Constraints hold, and are called contradictory, in the user's own units."""

import numpy as np
import pytest

import kthfit
from problems import dirty


@pytest.mark.parametrize("solver", ["auto", "highs", "scip", "heuristic"])
@pytest.mark.parametrize("method", ["lad", "ols", "lms"])
def test_constraints_hold_when_columns_differ_in_scale(method, solver):
    random = np.random.default_rng(0)
    X = random.normal(size=(8, 2)).round(1)
    y = 3 * X[:, 0] + random.normal(size=8).round(1)
    restrictions = {"lower": 0, "constraints": lambda b: b.sum() == 1}
    fit = kthfit.fit(X * [1e9, 1], y * 1e9, method, solver=solver, **restrictions)
    assert fit.coef.sum() == pytest.approx(1)
    assert fit.coef[0] == pytest.approx(1)


@pytest.mark.parametrize("method", ["lad", "ols", "lts"])
def test_large_slopes_that_cancel_still_meet_their_sum(method):
    X, y = dirty(8, 2)
    fit = kthfit.fit(X, 1e8 * y, method, constraints=lambda b: b.sum() == 1)
    assert fit.status == "optimal"
    assert fit.coef.sum() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("method", ["lms", "ols"])
def test_contradictory_restrictions_get_no_answer(method):
    X, y = dirty(10, 2)
    fit = kthfit.fit(X * [1, 1e-8], y, method, lower=[0.5, -2], penalty="l1", budget=0.1)
    assert fit.status == "infeasible"


@pytest.mark.parametrize("solver", ["auto", "highs", "scip"])
def test_a_feasible_problem_is_not_called_infeasible(solver):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(6, 1)).round(1) * 1e12, random.normal(size=6).round(1)
    fit = kthfit.fit(
        x, y, penalty="l2", alpha=0.01, constraints=lambda b: b[0] >= 0.5, solver=solver
    )
    assert fit.coef[0] >= 0.5


@pytest.mark.parametrize("solver", ["highs", "scip"])
def test_a_tiny_constant_in_a_model_is_met(solver):
    model = kthfit.Model()
    x = model.variable(2, lower=0)
    model.add(x.sum() >= 1e-12)
    model.minimize(x @ [1, 2])
    assert model.solve(solver=solver).value(x).sum() >= 1e-12 * (1 - 1e-8)


@pytest.mark.parametrize("method", ["lms", "ols"])
@pytest.mark.parametrize(("least", "cap"), [(1.001, 1e6), (2, 1e9), (1.001, 1e12), (2, 1e15)])
def test_a_loose_cap_hides_no_contradiction(least, cap, method):
    X, y = dirty(10, 3)
    fit = kthfit.fit(X, y, method, constraints=lambda b: [b.sum() == 1, b.sum() >= least, b <= cap])
    assert fit.status == "infeasible"


def test_slopes_too_large_for_their_sum_are_not_returned():
    X, y = dirty(8, 2)
    fit = kthfit.fit(X, 1e18 * y, "ols", constraints=lambda b: b.sum() == 1)
    assert fit.coef.sum() == pytest.approx(1, abs=1e-3)


def test_a_long_chain_of_vanishing_values_gets_an_answer():
    model = kthfit.Model()
    p = model.variable(460, lower=0)
    model.add(p[1:] == 0.9 * p[:-1], p.sum() == 1)
    model.minimize(p[0])
    assert model.solve().objective == pytest.approx(0.1)
