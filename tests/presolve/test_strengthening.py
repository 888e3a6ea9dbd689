"""Smaller M values lose no optimum, and every way to a solver gets them."""

from dataclasses import replace

import numpy as np
import pytest

import kthfit
from kthfit.model.inference import inferred_bounds
from kthfit.numerics.convex import minimiser
from kthfit.presolve import Tuning, strengthening
from kthfit.presolve.strengthening.knapsack import knapsack_around
from kthfit.structure import quantiles_in
from problems import best_return_model, dirty, losses, value_at_risk_model
from routes import assert_proven, quick_and_slow
from small_models import SmallModel

BATCH = 14


def root_bound(lowered):
    program = lowered.program
    return float(program.cost @ minimiser(program))


@pytest.mark.parametrize("first", quick_and_slow([0, BATCH], range(2 * BATCH, 700, BATCH)))
def test_small_models_agree_with_enumeration(first, monkeypatch):
    monkeypatch.setattr(strengthening, "FEW_BINARIES", 0)
    for seed in range(first, first + BATCH):
        small = SmallModel(seed)
        optimum = small.optimum()
        route = {"solver": "scip" if seed % 5 == 0 else "highs"}
        if seed % 3 == 0 and small.kind not in ("switched", "count"):
            route["formulation"] = ["indicator", "sos1", "bigm", "mixing"][seed // 3 % 4]
        for is_on in True, False:
            result = small.model.solve(strengthening=is_on, **route)
            if optimum == np.inf:
                assert result.status == "infeasible", seed
                continue
            assert result.objective == small.close_to(optimum), seed
            assert result.bound == small.close_to(optimum), seed
            # A relative gap cannot close on a zero that is the difference of other numbers.
            assert result.status == "optimal" or small.close_to(0) == optimum, seed


@pytest.mark.parametrize("seed", [1177, 1989])
def test_a_cost_that_is_parallel_to_a_scenario_does_not_cap_the_level(seed):
    small = SmallModel(seed)
    assert small.model.solve().bound == small.close_to(small.optimum())


@pytest.mark.parametrize("seed", range(4))
def test_the_bounds_hold_at_every_point_under_the_ceiling(seed):
    random, table = np.random.default_rng(seed), losses(100, 3, seed)
    weights = random.uniform(0.5, 2, 100) if seed % 2 else None
    model = kthfit.Model()
    w = model.variable(3, lower=0, upper=0.8 if seed < 2 else 1)
    model.add(w.sum() == 1)
    model.minimize(kthfit.quantile(table @ w, 0.8, weights))
    problem, points = model.problem, random.dirichlet(np.full(3, 0.5), 3000)
    points = points[points.max(axis=1) <= problem.variables[0].upper[0]]
    levels = np.quantile(table @ points.T, 0.8, axis=0, weights=weights, method="inverted_cdf")
    ceiling = np.quantile(levels, 0.2)

    tight = strengthening.strengthened(problem, Tuning(), ceiling)
    [quantile] = quantiles_in(tight.problem)
    excess = quantile.scenarios.rows - kthfit.model.Expression.of(quantile.statistic)
    most = excess.interval(inferred_bounds(tight.problem)).upper
    reached = (table @ points.T - levels)[:, levels <= ceiling].max(axis=1)
    assert np.all(reached <= most)
    assert tight.floor <= levels.min()
    assert most.clip(0).sum() < 0.5 * excess.interval().upper.sum()
    assert np.count_nonzero(most <= 0) > 10


@pytest.mark.parametrize("seed", range(12))
def test_the_knapsack_bounds_what_a_linear_program_finds(seed):
    from scipy.optimize import linprog

    random, model = np.random.default_rng(seed), kthfit.Model()
    is_simplex, forms = seed % 3 == 0, random.normal(size=(6, 5))
    lower, upper = (0, 1) if is_simplex else (-random.random(5), random.uniform(0.3, 1, 5))
    weights = np.ones(5) if is_simplex else random.choice([-2, 0, 1, 1, 3], 5) + np.eye(5)[0] * 3
    x, total = model.variable(5, lower, upper), 1 if is_simplex else 0.1
    model.add(weights @ x == total if seed % 2 else weights @ x <= total)
    region, dense = knapsack_around(forms @ x + 2, model.problem)
    kind = "eq" if seed % 2 else "ub"
    rows = {f"A_{kind}": [weights], f"b_{kind}": [total]}
    box = np.column_stack(np.broadcast_arrays(lower, upper, weights)[:2])
    exact = np.array([2 - linprog(-form, bounds=box, **rows).fun for form in forms])
    assert np.all(region.largest(dense) >= exact - 1e-12)
    assert not is_simplex or region.largest(dense) == pytest.approx(exact)


@pytest.mark.parametrize("is_equality", [False, True])
def test_the_knapsack_takes_several_constraints_that_share_no_variable_of_the_rows(is_equality):
    random, model = np.random.default_rng(0), kthfit.Model()
    x, other = model.variable((3, 4), 0, 1), model.variable(lower=0.25, upper=1)
    model.add(x[:2].sum(axis=1) == 1 if is_equality else x[:2].sum(axis=1) <= 1)
    model.add(x[2].sum() + other == 1)
    forms = random.normal(size=(20, 3, 4))
    region, dense = knapsack_around(forms.reshape(20, -1) @ x.ravel(), model.problem)
    best = forms.max(axis=2)
    exact = (best if is_equality else best.clip(0))[:, :2].sum(axis=1) + 0.75 * best[:, 2].clip(0)
    assert region.largest(dense) == pytest.approx(exact)


@pytest.mark.parametrize("has_cap", [False, True])
def test_every_formulation_gets_the_same_root_bound(has_cap):
    table = losses(80, 4)
    model, _ = best_return_model(table, 1.9) if has_cap else value_at_risk_model(table)

    class Inherited(kthfit.formulations.BigM):
        name = "inherited"

        def kth_smallest(self, lowering, atom):
            return super().kth_smallest(lowering, atom)

    with kthfit.registry.registry().formulations.trying(Inherited()):
        names = "bigm", "indicator", "inherited"
        bounds = [root_bound(model.formulate(solver="highs", formulation=each)) for each in names]
    assert bounds == pytest.approx([bounds[0]] * 3, rel=1e-9)
    plain = model.formulate(solver="highs", formulation="bigm", strengthening=False)
    assert root_bound(plain) < bounds[0] - 1e-3
    assert model.formulate(solver="highs").program.integer.sum() < plain.program.integer.sum()


def test_indicator_and_big_m_have_one_root_on_a_regression():
    X, y = dirty(25, 1)
    big_m, indicator = (
        kthfit.formulate(X, y, solver="highs", formulation=name).program
        for name in ("bigm", "indicator")
    )
    assert np.allclose(big_m.inequalities.matrix.sum(), indicator.inequalities.matrix.sum())


def test_a_file_says_when_an_m_rests_on_the_objective(tmp_path):
    model, _ = value_at_risk_model(losses(30, 3))
    for options, says in [
        ({}, True),
        ({"warm_start": False}, False),
        ({"strengthening": False}, False),
    ]:
        model.write(tmp_path / "risk.lp", formulation="bigm", **options)
        assert (
            "\\ Bounds and M values rest on the objective" in (tmp_path / "risk.lp").read_text()
        ) is says


def test_a_file_that_does_not_say_so_keeps_every_feasible_point():
    table = losses(30, 3)
    lowered = value_at_risk_model(table)[0].formulate(solver="highs", warm_start=False)
    highs, program = kthfit.registry.registry().solvers["highs"], lowered.program
    for asset, column in enumerate(lowered.columns.values()):
        lower = program.lower.copy()
        lower[column] = 1
        outcome = highs.solve(replace(program, lower=lower), kthfit.backend.Settings())
        expected = np.quantile(table[:, asset], 0.95, method="inverted_cdf")
        assert program.cost @ outcome.values == pytest.approx(expected)


@pytest.mark.parametrize("constant", [-50, 50])
def test_the_bound_from_presolve_includes_a_regressions_constant(constant):
    X, y = dirty(12, 1)
    model = kthfit.Model()
    model.minimize(kthfit.kth_smallest(abs(X @ model.variable(1, -5, 5) - y), 8) + constant)
    plain = model.solve(solver="highs", strengthening=False)
    assert_proven(model.solve(solver="highs"), plain.objective)
