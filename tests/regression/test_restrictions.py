"""Penalised, constrained and weighted fits, against enumeration of the kept rows."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import LinearConstraint, linprog, nnls
from sklearn.linear_model import Lasso, QuantileRegressor, Ridge

import kthfit
from kthfit.testing.oracles import lms_optimum, lts_optimum
from reference import contaminated, with_intercept
from routes import MAIN_ROUTES, assert_honest, assert_proven, quick_and_slow

N, H = 8, 5
SOLVERS = ["auto", *MAIN_ROUTES]
ORACLES = {"lms": lms_optimum, "lts": lts_optimum}


def sample(seed):
    """A predictor and a rare dummy, which many subsets leave undetermined."""
    random = np.random.default_rng(seed)
    X = np.column_stack([random.normal(size=N), np.arange(N) < 2])
    y = X @ [2, 5] + 0.3 * random.normal(size=N)
    y[-2:] += random.normal(size=2) * 8
    return X, y


def subsets(X, y):
    return ((X[list(rows)], y[list(rows)]) for rows in combinations(range(N), H))


def minimax_lp(X, y, alpha=0.0, budget=1e9, lower=-np.inf, upper=np.inf):
    """Over the intercept, the slopes, their sizes and the level."""
    design, eye, zeros = with_intercept(X), np.eye(2), np.zeros((2, 1))
    rest = np.tile([0, 0, -1], (len(y), 1))
    rows = np.block(
        [[design, rest], [-design, rest], [zeros, eye, -eye, zeros], [zeros, -eye, -eye, zeros]]
    )
    rows, limits = np.vstack([rows, [0, 0, 0, 1, 1, 0]]), [*y, *-y, 0, 0, 0, 0, budget]
    bounds = [(None, None), (lower, upper), (lower, upper), *[(0, None)] * 3]
    tight = {"dual_feasibility_tolerance": 1e-10}
    return linprog([0, 0, 0, alpha, alpha, 1], rows, limits, bounds=bounds, options=tight).fun


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", quick_and_slow([0], [1, 2]))
@pytest.mark.parametrize(
    "limits",
    [{"alpha": 0.05}, {"alpha": 3.0}, {"budget": 1.5}, {"lower": -1.0, "upper": 1.5}],
    ids=str,
)
def test_lms(limits, seed, solver):
    X, y = sample(seed)
    penalty = None if "lower" in limits else "l1"
    fit = kthfit.fit(X, y, h=H, penalty=penalty, solver=solver, **limits)
    assert_proven(fit, min(minimax_lp(*rows, **limits) for rows in subsets(X, y)))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", quick_and_slow([0], [1, 2]))
@pytest.mark.parametrize("limits", [{"penalty": "l1", "alpha": 1e-7}, {"lower": 0.0}], ids=str)
def test_lms_with_a_direction_left_open(limits, seed, solver):
    X, y = sample(seed)
    fit = kthfit.fit(X, y, h=H, solver=solver, **limits)
    numbers = {name: value for name, value in limits.items() if name != "penalty"}
    best = min(minimax_lp(*rows, **numbers) for rows in subsets(X, y))
    (assert_proven if solver in ("auto", "scip") else assert_honest)(fit, best)
    assert fit.objective == pytest.approx(best, rel=1e-6)
    assert fit.reason in (None, "assumed_bounds")


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", quick_and_slow([0], [1, 2]))
@pytest.mark.parametrize(("penalty", "alpha"), [("l2", 0.1), ("l2", 1e-6), ("l1", 0.4)])
def test_lts(penalty, alpha, seed, solver):
    def value(X, y):
        lasso = Lasso(alpha / (2 * H), tol=1e-14, max_iter=10**6)
        model = (Ridge(alpha) if penalty == "l2" else lasso).fit(X, y)
        size = (np.abs(model.coef_) ** int(penalty[1])).sum()
        return ((y - model.predict(X)) ** 2).sum() + alpha * size

    X, y = sample(seed)
    fit = kthfit.fit(X, y, "lts", h=H, penalty=penalty, alpha=alpha, solver=solver)
    assert_proven(fit, min(value(*rows) for rows in subsets(X, y)))


@pytest.mark.parametrize("method", ["lms", "lts", "lad"])
@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_a_budget_matches_its_penalty(penalty, method):
    X, y = sample(4)
    penalised = kthfit.fit(X, y, method, penalty=penalty, alpha=0.2)
    size = (np.abs(penalised.coef) ** int(penalty[1])).sum()
    budgeted = kthfit.fit(X, y, method, penalty=penalty, budget=size, solver="highs")
    assert penalised.status == budgeted.status == "optimal"
    assert budgeted.objective == pytest.approx(penalised.objective - 0.2 * size, rel=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("method", ORACLES)
@pytest.mark.parametrize(
    "tie",
    [lambda b: b[1] == 1000 * b[0], LinearConstraint([[1000, -1]], 0, 0)],
    ids=["function", "scipy"],
)
def test_tied_coefficients(tie, method, solver):
    X, y = sample(5)
    fit = kthfit.fit(X, y, method, h=H, constraints=tie, solver=solver)
    assert_proven(fit, ORACLES[method](with_intercept(X @ [1, 1000]), y, H))
    assert fit.coef[1] == pytest.approx(1000 * fit.coef[0])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("method", "h"), [("lms", 7), ("lts", 7), ("ols", None)])
def test_at_most_k_nonzero(method, h, solver):
    random = np.random.default_rng(6)
    X = random.normal(size=(9, 3))
    y = X @ [1, 0.5, -2] + 0.2 * random.normal(size=9)
    oracle = ORACLES.get(method, lts_optimum)
    best = min(oracle(with_intercept(X[:, kept]), y, h or 9) for kept in combinations(range(3), 2))
    fit = kthfit.fit(X, y, method, h=h, max_nonzero=2, solver=solver)
    assert_proven(fit, best)
    assert np.count_nonzero(fit.coef) == 2


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "method", ["lms", "lts", "median-squares", "lad", "chebyshev", "ols", "ridge", "lasso"]
)
def test_integer_weights_equal_repeated_rows(method, solver):
    X, y = sample(7)
    weights = np.array([1, 2, 0, 2, 1, 2, 2, 2])
    repeated = kthfit.fit(X.repeat(weights, axis=0), y.repeat(weights), method)
    weighted = kthfit.fit(X, y, method, weights=weights, weights_are="counts", solver=solver)
    assert_proven(weighted, repeated.objective)
    assert weighted.h == repeated.h


@pytest.mark.parametrize("solver", SOLVERS)
def test_in_lts_the_boundary_row_counts_in_part(solver):
    X, y = sample(8)
    weights, h = np.array([1.5, 0.7, 1.2, 0.9, 1.1, 1.3, 0.6, 1.4]), 6

    def value(shares):
        roots = np.sqrt(shares)
        coefficients = np.linalg.lstsq(with_intercept(X) * roots[:, None], y * roots)[0]
        return shares @ (y - with_intercept(X) @ coefficients) ** 2

    candidates = []
    for whole in (np.array([subset >> i & 1 for i in range(N)]) for subset in range(2**N)):
        left = h - weights @ whole
        for last in np.flatnonzero((whole == 0) & (left >= 0) & (left <= weights)):
            candidates.append(weights * whole + left * (np.arange(N) == last))
    fit = kthfit.fit(X, y, "lts", h=h, weights=weights, solver=solver)
    assert_proven(fit, min(map(value, candidates)))


@pytest.mark.parametrize("method", ["lms", "ols"])
def test_contradictory_constraints_are_infeasible(method):
    fit = kthfit.fit(*sample(0), method, constraints=lambda b: [b[0] >= 1, b.sum() <= 0], lower=0)
    assert fit.status == "infeasible"
    with pytest.raises(kthfit.NoAnswerError):
        _ = fit.coef


def test_leverage_points_do_not_spoil_a_convex_proof():
    X, y, _ = contaminated(3000, 3)
    assert kthfit.fit(X, y, "ols", lower=0.5).status == "optimal"


@pytest.mark.parametrize("solver", ["interior-point", *MAIN_ROUTES])
def test_convex_fits_with_bounds(solver):
    random = np.random.default_rng(9)
    X = random.normal(size=(40, 5))
    y = X @ [1, -2, 0.1, -0.1, 3] + random.normal(size=40)
    fit = kthfit.fit(X, y, "ols", lower=0, intercept=False, solver=solver)
    coefficients, norm = nnls(X, y)
    assert_proven(fit, norm**2)
    assert np.array_equal(fit.coef == 0, coefficients == 0)

    expected = QuantileRegressor(alpha=0.05).fit(X, y)
    value = np.abs(y - expected.predict(X)).sum() + 4 * np.abs(expected.coef_).sum()
    assert_proven(kthfit.fit(X, y, "lad", penalty="l1", alpha=4, solver=solver), value)


def _awkward(seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(9, 3)).round(2), random.normal(size=9)


def test_a_duplicate_column_under_a_budget_is_proven():
    X, y = _awkward()
    assert kthfit.fit(X[:, [0, 0]], y, "ridge", budget=0.5, solver="highs").status == "optimal"
    assert kthfit.fit(X[:, [0, 0]], y, "ols", lower=0).status == "optimal"


def test_a_budget_of_zero_leaves_the_intercept_whatever_the_columns():
    X, y = _awkward()
    X[0, 0] = 1e9
    fit = kthfit.fit(X, y, "lms", h=6, penalty="l1", budget=0, solver="highs")
    shortest = (np.sort(y)[5:] - np.sort(y)[:4]).min()
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(shortest / 2))


def test_the_zeros_of_a_sparse_fit_are_exact():
    X, y = _awkward()
    X[0, 0] = 1e9
    assert np.count_nonzero(kthfit.fit(X[:8], y[:8], "median-squares", max_nonzero=1).coef) <= 1


@pytest.mark.parametrize("method", ["chebyshev", "lad", "lasso"])
def test_bounded_slopes_on_evenly_spaced_timestamps_are_proven(method):
    X, y = _awkward()
    X[:, 0] = 1.7e9 + 86400 * np.arange(9)
    assert kthfit.fit(X[:, :1], y, method, lower=0).status == "optimal"


@pytest.mark.parametrize("intercept", [True, False])
def test_slopes_fixed_at_zero_leave_a_free_fit(intercept):
    X, y, _ = contaminated(200, 3)
    fit = kthfit.fit(X, y, "lts", h=120, penalty="l1", budget=0, intercept=intercept)
    windows = np.lib.stride_tricks.sliding_window_view(np.sort(y), 120)
    assert_proven(fit, 120 * windows.var(axis=1).min() if intercept else np.sort(y**2)[:120].sum())
    assert (fit.solver, fit.coef.any()) == ("search", False)


@pytest.mark.parametrize(
    ("by_name", "by_position"),
    [
        ({"upper": pd.Series({"c": 9, "b": 0, "a": 8})}, {"upper": [8, 0, 9]}),
        ({"lower": pd.Series([2, -9, -9])}, {"lower": [2, -9, -9]}),
        (lambda b: pd.Series({"c": 1, "a": 0, "b": 2}) @ b == 7, lambda b: 2 * b[1] + b[2] == 7),
        (lambda b: b["c"] == 5, lambda b: b[2] == 5),
        (lambda b: b[1:] <= b[:-1], lambda b: [b[1] <= b[0], b[2] <= b[1]]),
        (lambda b: b[::-1] == b, lambda b: b[0] == b[2]),
    ],
)
def test_labels_in_restrictions_are_matched_to_the_columns(by_name, by_position):
    X = np.random.default_rng(0).normal(size=(20, 3))
    y = X @ [1, 2, 3] + np.sin(np.arange(20))
    named, placed = (
        k if isinstance(k, dict) else {"constraints": k} for k in (by_name, by_position)
    )
    fit = kthfit.fit(pd.DataFrame(X, columns=[*"abc"]), y, "lad", **named)
    assert fit.coef == pytest.approx(kthfit.fit(X, y, "lad", **placed).coef, abs=1e-6)


def test_a_bound_for_a_column_that_is_not_there_is_refused():
    with pytest.raises(kthfit.InputError, match="labels do not match"):
        kthfit.fit(data=kthfit.read("stars"), lower=pd.Series({"light": 0}))
