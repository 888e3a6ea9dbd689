"""Careless bounds and extreme coefficients may cost a proof, but never give a wrong answer."""

import numpy as np
import pytest

import kthfit
from routes import assert_proven

pytestmark = pytest.mark.parametrize("solver", ["highs", "scip"])


@pytest.mark.parametrize(("upper", "need"), [(1e12, 1.0), (1e9, 1e-3)])
def test_wide_bounds_loosen_no_constraint(solver, upper, need):
    model = kthfit.Model()
    x = model.variable(2, 0, upper)
    model.add(x.sum() >= need)
    model.minimize(x.sum())
    result = model.solve(solver=solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(need))


def test_wide_bounds_hide_no_contradiction(solver):
    model = kthfit.Model()
    x = model.variable(2, -1e12, 1e12)
    model.add(x.sum() >= 2, x.sum() <= 1)
    model.minimize(abs(x).sum())
    assert model.solve(solver=solver).status == "infeasible"


def test_a_short_range_far_from_zero(solver):
    model = kthfit.Model()
    x = model.variable(None, 1e9, 1e9 + 1)
    model.add(x >= 1e9 + 1e-3)
    model.minimize(x - 1e9)
    assert model.solve(solver=solver).objective == pytest.approx(1e-3, rel=1e-3)


@pytest.mark.parametrize("upper", [None, 1e9])
def test_the_users_own_big_m_does_not_leak(solver, upper):
    model = kthfit.Model()
    z, x, y = model.variable(binary=True), model.variable(None, 0, upper), model.variable(None, 0)
    model.add(x <= 1e9 * z, x + y >= 1)
    model.minimize(4 * z + x + 10 * y)
    result = model.solve(solver=solver)
    assert result.bound <= 5 <= result.objective + 1e-6


@pytest.mark.parametrize("tiny", [1e-9, 1e-14])
def test_a_tiny_coefficient_still_counts(solver, tiny):
    capped, floored = kthfit.Model(), kthfit.Model()
    x, y = capped.variable(None, 0, 1), capped.variable(None, 0)
    capped.add(tiny * y + x <= 1)
    capped.maximize(y)
    assert capped.solve(solver=solver).objective == pytest.approx(1 / tiny)
    x, y = floored.variable(None, 0, 1), floored.variable(None, 0)
    floored.add(tiny * y + x >= 2)
    assert floored.solve(solver=solver).status == "optimal"


def test_a_tiny_cost_still_counts(solver):
    model = kthfit.Model()
    model.minimize(model.variable(None, 1, 2) + 1e-13 * model.variable())
    assert model.solve(solver=solver).bound == -np.inf


def test_the_solvers_infinity_is_no_optimum(solver):
    model = kthfit.Model()
    x = model.variable(2)
    model.add(x[0] ** 2 <= x[1])
    model.maximize(x[0])
    assert model.solve(solver=solver, time_limit=0.3).bound == np.inf


def test_a_trimmed_sum_whose_kept_entries_are_mostly_zero(solver):
    X, y = np.array([[1, 2], [3, -1], [-2, 1], [4, 3], [1, -3]]), np.array([5, -4, 3, -6, 2])
    model = kthfit.Model()
    b = model.variable(2, -5, 5)
    model.minimize(kthfit.sum_smallest(abs(y - X @ b), 3))
    assert model.solve(solver=solver).status == "optimal"


@pytest.mark.parametrize("formulation", ["indicator", "sos1"])
def test_an_unbounded_model_with_choices_is_never_optimal(solver, formulation):
    model = kthfit.Model()
    x = model.variable(2)
    rows = np.array([[-1.08, 1.12], [3.49, 3.25], [-3.63, -2.97], [-1.34, 0.8], [1.46, 0.08]])
    model.maximize(abs(rows @ x + [-2, -5, 5, 1, 6]).sum())
    if solver == "highs":
        with pytest.raises(kthfit.InputError, match="unbounded"):
            model.solve(solver=solver, formulation=formulation)
    else:
        assert model.solve(solver=solver, formulation=formulation).status == "unbounded"


def test_a_heavy_penalty_does_not_pass_the_rest_off_as_zero(solver):
    model = kthfit.Model()
    z, y = model.variable(binary=True), model.variable(3, binary=True)
    model.add(y @ [2, 3, 4] == 5 * y[0] + z)
    model.minimize(1e13 * z - y[0])
    assert model.solve(solver=solver).bound <= -1


def _general_squares(X, y, lower=None, upper=None):
    """An idle binary keeps the model from being recognised as a regression."""
    model = kthfit.Model()
    b, _ = model.variable(2, lower, upper), model.variable(binary=True)
    model.minimize(((y - X @ b - model.variable()) ** 2).sum())
    return model, b


def test_a_budget_does_not_hide_that_a_variable_is_huge(solver):
    X = 1e-7 * np.array([[0, 0], [0, -1], [0, 1], [0, -1], [-1, 1]])
    y = np.array([0, -1.0000001, 0.9999998, -0.9999999, 2.9999995])
    model, b = _general_squares(X, y)
    model.add((b**2).sum() <= 4e13)
    optimum = kthfit.fit(X, y, "ridge", budget=4e13).objective
    assert model.solve(solver=solver, time_limit=1).bound <= optimum


def test_squares_beside_a_large_offset_give_no_false_bound(solver):
    X = np.column_stack([np.arange(8) < 3, [-0.0038, 0.391, -2.0758, 0.0016, *[0.3832] * 3, -0.78]])
    y = 1e10 + np.array([996.2, 1390.96, -1075.753, 1.6, *[-967.096] * 3, -2129.475])
    model, _ = _general_squares(X, y, [-0.5, 0.7], [4.4, 3.9])
    optimum = kthfit.fit(X, y, "ols", lower=[-0.5, 0.7], upper=[4.4, 3.9]).objective
    assert model.solve(solver=solver, time_limit=1).bound <= optimum


@pytest.mark.parametrize("budget", [1e-7, 1e6, 1e10, 1e13])
def test_a_budget_gives_the_same_optimum_in_any_unit(solver, budget):
    random = np.random.default_rng(5)
    A, B, c = random.normal(size=(12, 2)), random.normal(size=(12, 2)), random.normal(size=12)

    def solved(budget):
        model = kthfit.Model()
        x, y = model.variable(2, lower=0, upper=1), model.variable(2, lower=0)
        model.add(y.sum() <= budget, x.sum() <= 1.5)
        model.minimize(kthfit.kth_smallest(A @ x + (B / budget) @ y + c, 8))
        return model.solve(solver=solver)

    assert_proven(solved(budget), solved(1.0).objective)


@pytest.mark.parametrize("units", [[1e-6, 1, 1e10], [1e10, 1e10, 1e-3], [1e-8, 1e-8, 1e-8]])
@pytest.mark.parametrize("is_boxed", [True, False])
def test_one_block_may_mix_units(solver, units, is_boxed):
    rows = np.random.default_rng(0).normal(size=(7, 4))

    def solved(units):
        model = kthfit.Model()
        x = model.variable(3, -2 * units, 2 * units if is_boxed else None) / units
        model.add(x.sum() <= 1)
        model.maximize(kthfit.kth_smallest(rows[:, :3] @ x + rows[:, 3], 3))
        return model.solve(solver=solver, warm_start=False)

    assert_proven(solved(np.array(units)), solved(np.ones(3)).objective)


@pytest.mark.parametrize("unit", [1e-14, 1e14])
@pytest.mark.parametrize("lower", [None, -5])
def test_a_slack_in_a_regressions_constraint_may_have_any_unit(solver, unit, lower):
    rows = np.random.default_rng(0).normal(size=(8, 3))
    model = kthfit.Model()
    b, slack = model.variable(2), model.variable(lower=lower and lower * unit)
    model.minimize(kthfit.sum_smallest(abs(rows[:, :2] @ b - rows[:, 2]), 6))
    optimum = model.solve(solver=solver).objective
    model.add(b.sum() + slack / unit == 3)
    result = model.solve(solver=solver, start=[(b, [1, 2]), (slack, 0)])
    assert result.bound <= optimum == pytest.approx(result.objective)


@pytest.mark.parametrize("far", [1e12, 1e13, 1e14, 1e15])
def test_a_bound_known_on_a_far_row_rounds_no_small_constant_away(solver, far):
    model = kthfit.Model()
    x = model.variable(3, 0, 1)
    model.add(kthfit.kth_smallest(-far * np.array([1, 1, 0]) * x, 1) <= -far / 2)
    model.minimize(kthfit.sum_smallest(np.maximum(x - 0.9, -0.7), 2) + [0.1, 0.1, -0.01] @ x)
    result = model.solve(solver=solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(-1.352))
