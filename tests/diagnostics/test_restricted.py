import pickle

import numpy as np
import pytest
from scipy import optimize

import kthfit
from reference import with_intercept

METHODS = ["lms", "lts", "lad", "quantile", "chebyshev", "ols"]


def plane(n=60, noise=0.1, bad=0):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 3))
    return X, X @ [3, 2, 1] + noise * (random.normal(size=n) + 20 * (np.arange(n) < bad))


def fitted(X, y, method, **keywords):
    solver = "heuristic" if method in ("lms", "lts") else None
    return kthfit.fit(X, y, method, solver=solver, **keywords)


def text_of(fit):
    return " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("method", METHODS)
def test_an_equality_gives_the_refit_of_the_substituted_regression(method):
    X, y = plane(bad=5)
    fit = fitted(X, y, method, constraints=lambda b: b.sum() == 6)
    free = fitted(X[:, :2] - X[:, 2:], y - 6 * X[:, 2], method)
    assert fit.refit.coef.sum() == pytest.approx(6, abs=1e-12)
    assert fit.refit.estimates[:3] == pytest.approx(free.refit.estimates, abs=1e-5)
    assert fit.refit.standard_errors[:3] == pytest.approx(free.refit.standard_errors, rel=1e-3)
    assert fit.refit.degrees_of_freedom == free.refit.degrees_of_freedom
    assert fit.refit.test("x3", 1) == pytest.approx(free.refit.test([0, 1, 1], 5), rel=1e-2)


def test_tests_allow_for_what_the_constraints_impose(tmp_path):
    limits = {"lower": [-9, -9, 1], "upper": [9, 9, 1], "constraints": lambda b: b.sum() == 6}
    fit = kthfit.fit(*plane(), "ols", **limits)
    fit.save(tmp_path / "fit.json")
    for refit in fit.refit, kthfit.load(tmp_path / "fit.json").refit:
        assert (refit.coef[2], refit.standard_errors[3]) == (1, 0)
        assert refit.test(["x1", "x2", "x3"], [3, 2, 1]) == pytest.approx(refit.test("x1", 3))
        with pytest.raises(kthfit.InputError, match="contradict"):
            refit.test(["x1", "x2"])
        with pytest.raises(kthfit.InputError, match="nothing to test"):
            refit.test("x3", 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("limit", [{"lower": 0}, {"penalty": "l1", "budget": 99}], ids=str)
def test_a_limit_that_does_not_bind_changes_nothing(method, limit):
    X, y = plane(bad=5)
    found, free = fitted(X, y, method, **limit).refit, fitted(X, y, method).refit
    assert found.table().to_numpy() == pytest.approx(free.table().to_numpy(), rel=1e-3, abs=1e-9)


@pytest.mark.parametrize("method", ["lts", "lad", "chebyshev", "ols"])
@pytest.mark.parametrize(
    ("limits", "is_kept", "reason"),
    [
        ({"upper": 1.5}, lambda b, _: b.max() <= 1.5, "A bound"),
        ({"constraints": lambda b: b[0] <= b[1]}, lambda b, _: b[0] <= b[1] + 1e-7, "A bound"),
        ({"penalty": "l1", "budget": 4}, lambda b, _: abs(b).sum() <= 4 + 1e-6, "a budget"),
        ({"max_nonzero": 2}, lambda b, raw: np.array_equal(b == 0, raw == 0), "chose"),
        ({"penalty": "l2", "alpha": 0.3}, lambda b, raw: b @ b <= raw @ raw + 1e-6, "A penalty"),
    ],
    ids=["bound", "inequality", "budget", "sparsity", "penalty"],
)
def test_a_limit_that_binds_is_kept_and_leaves_no_errors(method, limits, is_kept, reason):
    fit = fitted(*plane(30, bad=3), method, **limits)
    if fit.trims:
        assert fit.outliers[:3].tolist() == [0, 1, 2]
    else:
        assert fit.refit.coefficients == fit.coefficients
    assert is_kept(fit.refit.coef, fit.coef)
    assert np.isnan([fit.refit.standard_errors, fit.refit.p_values]).all()
    assert reason in (fit.refit.reason if fit.trims else text_of(fit))


def test_a_bounded_refit_is_near_least_squares_on_the_good_rows():
    X, y = plane(bad=10)
    refit = fitted(X, y, "lts", upper=2.9).refit
    best = optimize.lsq_linear(with_intercept(X[10:]), y[10:], (-np.inf, [np.inf] + [2.9] * 3))
    assert refit.estimates == pytest.approx(best.x, abs=0.01)


@pytest.mark.parametrize(
    ("method", "penalty"),
    [
        ("lts", {"penalty": "l2", "alpha": 3}),
        ("lts", {"penalty": "l1", "alpha": 15}),
        ("lms", {"penalty": "l1", "alpha": 3}),
        ("lad", {"penalty": "l2", "alpha": 30}),
        ("ridge", {"alpha": 100}),
        ("lasso", {"alpha": 2}),
    ],
)
def test_a_penalty_hides_no_outliers(method, penalty):
    X, y = plane(100, bad=10)
    fit, free = (
        fitted(X, y, method, **penalty),
        fitted(X, y, method.replace("ridge", "ols").replace("lasso", "ols")),
    )
    assert set(fit.outliers) == set(free.outliers) >= set(range(10 * fit.trims))
    assert fit.scale == pytest.approx(free.scale, rel=1e-4)


def test_a_ridge_is_kept_where_columns_are_nearly_dependent():
    X, y = plane(30, noise=1)
    fit = kthfit.fit(np.column_stack([X, X[:, 0] + 1e-5 * np.sin(np.arange(30))]), y, "ridge")
    assert np.abs(fit.refit.coef).max() < 5


@pytest.mark.parametrize(
    ("method", "limits"),
    [
        ("lasso", {"alpha": 0.2}),
        ("ridge", {}),
        ("lts", {"penalty": "l1", "alpha": 3, "h": 24}),
        ("lts", {"penalty": "l2", "alpha": 3, "h": 24}),
    ],
)
def test_columns_chosen_from_noise_get_no_p_values(method, limits):
    noise = np.random.default_rng(0).normal(size=(30, 41))
    fit = fitted(noise[:, 1:], noise[:, 0], method, **limits)
    assert np.isnan(fit.refit.p_values).all()
    assert not fit.refit.coef[fit.coef == 0].any()


def test_constraints_that_fix_every_coefficient():
    fit = kthfit.fit(*plane(), "ols", intercept=False, lower=[3, 2, 1], upper=[3, 2, 1])
    assert fit.refit.coef.tolist() == [3, 2, 1]
    assert "Nothing is left to vary" in text_of(fit)


def test_an_exact_fit_under_a_constraint():
    X, y = plane(20, noise=0)
    fit = fitted(X, y + (np.arange(20) < 3), "lts", constraints=lambda b: b.sum() == 6, lower=0)
    assert (fit.scale, fit.outliers.tolist()) == (0, [0, 1, 2])
    assert fit.refit.coef == pytest.approx([3, 2, 1])


@pytest.mark.parametrize("method", ["lts", "ols"])
def test_a_pickle_needs_no_lambda_and_reports_the_same(method):
    fit = fitted(*plane(bad=5), method, constraints=lambda b: [b.sum() == 6, b[0] <= 2.9])
    opened = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert opened.refit.table().equals(fit.refit.table())
    assert (opened.scale, opened.kinds.tolist()) == (fit.scale, fit.kinds.tolist())
    assert opened.refit.reason in text_of(opened)
