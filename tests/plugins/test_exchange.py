"""The heuristic on any model, and how `auto` shares its time with a solver."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, linprog, minimize

import kthfit
from kthfit.backend.programs import program, rows
from kthfit.numerics.lazy_lp import LazyProgram
from kthfit.polishing import polish
from kthfit.runtime.effort import Effort
from kthfit.solving import shares
from problems import best_return_model, consensus_model, dirty, losses, value_at_risk_model
from routes import quick_and_slow
from small_models import SmallModel


@pytest.fixture
def _brief(monkeypatch):
    monkeypatch.setattr(shares, "_USUAL_SECONDS", 0.15)


@pytest.mark.usefixtures("_brief")
@pytest.mark.parametrize("first", quick_and_slow([0], range(28, 140, 28)))
def test_it_is_never_false_and_nearly_always_optimal_on_small_models(first):
    hits = []
    for seed in range(first, first + 28):
        small = SmallModel(seed)
        optimum, result = small.optimum(), small.model.solve(solver="heuristic")
        if optimum == np.inf:
            assert result.status == "unknown", seed
            continue
        hits.append(result.objective == small.close_to(optimum))
        assert hits[-1] or result.objective is None or result.objective > optimum, seed
    assert np.mean(hits) >= 0.85


@pytest.mark.usefixtures("_brief")
def test_a_seed_gives_one_answer_and_more_effort_no_worse(monkeypatch):
    model, w = value_at_risk_model(losses(400, 15))
    first, again = (model.solve(solver="heuristic", seed=3) for _ in range(2))
    assert (first.status, first.reason) == ("feasible", "heuristic")
    assert np.array_equal(first.value(w), again.value(w))
    monkeypatch.setattr(shares, "_USUAL_SECONDS", 0.6)
    assert model.solve(solver="heuristic", seed=3).objective <= first.objective


@pytest.mark.usefixtures("_brief")
def test_it_meets_a_cap_that_the_convex_approximation_cannot():
    table, cap = losses(200, 6), 1.55
    safe = kthfit.Model()
    v = safe.variable(6, lower=0)
    safe.add(v.sum() == 1, kthfit.sum_largest(table @ v, 10) <= 10 * cap)
    assert safe.solve().status == "infeasible"
    model, w = best_return_model(table, cap)
    weights = model.solve(solver="heuristic").value(w)
    assert np.count_nonzero(table @ weights > cap + 1e-8) <= 10


@pytest.mark.usefixtures("_brief")
def test_it_finds_the_largest_consensus():
    X, y = dirty(300, 5)
    model, b = consensus_model(X, y)
    result = model.solve(solver="heuristic")
    assert result.objective == np.count_nonzero(abs(X @ result.value(b) - y) <= 0.25 + 1e-8) >= 210


@pytest.mark.parametrize("shape", ["range", "nested", "sparse", "maximal square"])
def test_models_of_other_shapes(shape, monkeypatch):
    monkeypatch.setattr(shares, "_USUAL_SECONDS", 0.5)
    table, model = losses(7 if shape == "nested" else 12, 3), kthfit.Model()
    w = model.variable(3, lower=0, upper=1)
    model.add(w.sum() == 1)
    if shape == "range":
        model.minimize(kthfit.quantile(table @ w, 0.8) - kthfit.quantile(table @ w, 0.2))
    elif shape == "nested":
        model.minimize(kthfit.median(abs(table @ w - kthfit.median(table @ w))))
    elif shape == "sparse":
        model.add(kthfit.at_most_nonzero(2, w))
        model.minimize(kthfit.quantile(table @ w, 0.8))
    else:
        model.maximize(kthfit.sum_smallest((table @ w) ** 2, 10))
    optimum = model.solve(solver="scip").objective
    assert model.solve(solver="heuristic").objective == pytest.approx(optimum, rel=0.05)


@pytest.mark.parametrize("method", ["lms", "lts"])
def test_a_restricted_fit_is_near_the_proven_free_one_on_its_face(method):
    X, y = dirty(200, 3)
    h = kthfit.fit(X, y, method, solver="heuristic").h
    on_face = kthfit.fit(X[:, 1:], y, method, h=h)
    assert on_face.coef.min() > 0
    restricted = kthfit.fit(X, y, method, lower=0, solver="heuristic")
    assert restricted.objective <= 1.005 * on_face.objective


@pytest.mark.parametrize("seed", range(3))
def test_the_lazy_program_agrees_with_the_whole_one(seed):
    random = np.random.default_rng(seed)
    matrix, limit, cost = random.normal(size=(300, 4)), random.uniform(1, 2, 300), np.ones(4)
    whole = program(
        [*cost, 0],
        [-np.inf] * 4 + [1],
        [np.inf] * 4 + [1],
        inequalities=rows(np.pad(matrix, [(0, 0), (0, 1)]), limit),
        indicators=rows(np.empty((0, 5)), []),
    )
    lazy = LazyProgram(whole, np.eye(5)[4], Effort())
    for _ in range(5):
        left_out = random.random(300) < 0.5
        expected = linprog(cost, matrix[~left_out], limit[~left_out], bounds=(None, None))
        optimum = lazy.solve(left_out)
        assert optimum.cost == pytest.approx(expected.fun)
        assert optimum.duals[~left_out] == pytest.approx(-expected.ineqlin.marginals, abs=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_shakes_move_integers_too(seed):
    """The origin picks the signs inside `abs`, and no whole numbers are feasible with those."""
    random, model = np.random.default_rng(seed), kthfit.Model()
    x = model.variable(3, lower=-1, upper=4, integer=True)
    rows, shifts = random.uniform(0.5, 1, (4, 3)), random.uniform(0.1, 0.3, 4)
    model.add(abs(rows @ x - shifts).sum() >= 16)
    model.minimize(x.sum())
    assert model.solve(solver="heuristic").status == "feasible"


def test_a_dive_leaps_over_most_of_its_solves(monkeypatch):
    """The relaxation spreads the weight over every asset, and so leaves 60 binaries fractional."""
    model, solves, solve = kthfit.Model(), [], LazyProgram.solve
    w, held = model.variable(60, lower=0), model.variable(60, binary=True)
    model.add(w.sum() == 1, w <= held, held.sum() <= 5)
    model.minimize(np.linspace(1, 1.5, 60) @ w**2 + 1e-3 * held.sum())
    monkeypatch.setattr(shares, "_USUAL_SECONDS", 0.0)
    monkeypatch.setattr(LazyProgram, "solve", lambda *a, **k: solves.append(1) or solve(*a, **k))
    assert model.solve(solver="heuristic", heuristics=["exchange"]).status == "feasible"
    assert len(solves) < 60


def test_polishing_a_variance_from_the_nearest_rows_meets_them_all():
    """The start is far from the optimum, so the rows that are tightest there are not enough."""
    rows, target, model = losses(1000, 8), np.repeat([3.0, -3.0], 4), kthfit.Model()
    w = model.variable(8)
    model.add(rows @ w <= 1)
    model.minimize(((w - target) ** 2).sum())
    point = polish(model.problem, {model.problem.variables[0]: -target})
    constraint = LinearConstraint(rows, ub=1)
    expected = minimize(lambda x: ((x - target) ** 2).sum(), np.zeros(8), constraints=constraint)
    assert model.problem.value(point) == pytest.approx(expected.fun, rel=1e-6)
