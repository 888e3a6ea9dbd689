import numpy as np
import pytest

import kthfit
from reference import load, optimum

TRIMMED = ["lms", "lts"]
EVERY = [*TRIMMED, "median-squares", "lad", "chebyshev", "ols", "ridge", "lasso"]
KNOWN = {
    "stars": {11, 20, 30, 34},
    "hbk": set(range(1, 11)),
    "stackloss": {1, 3, 4, 21},
    "wood": {4, 6, 8, 19},
    "telef": set(range(15, 21)),
}


def clean(n, p, seed):
    random = np.random.default_rng([seed, 2024])
    X = random.normal(size=(n, p - 1))
    return X, X.sum(axis=1) + random.normal(size=n)


@pytest.mark.parametrize("method", TRIMMED)
@pytest.mark.parametrize("name", KNOWN)
def test_the_published_outliers_are_flagged(name, method):
    flagged = set(kthfit.fit(*load(name), method).outliers + 1)
    assert flagged >= KNOWN[name]
    assert len(flagged - KNOWN[name]) <= 2


@pytest.mark.parametrize("method", TRIMMED)
@pytest.mark.parametrize(
    ("n", "p", "samples", "most"),
    [
        (30, 3, 60, 0.05),
        (1000, 3, 5, 0.02),
        pytest.param(30, 3, 500, 0.035, marks=pytest.mark.slow),
        pytest.param(20, 5, 200, 0.06, marks=pytest.mark.slow),
    ],
)
def test_few_clean_rows_are_flagged(method, n, p, samples, most):
    counts = [len(kthfit.fit(*clean(n, p, seed), method).outliers) for seed in range(samples)]
    assert 0.003 < np.mean(counts) / n <= most


@pytest.mark.parametrize("method", TRIMMED)
def test_most_of_many_shifted_rows_are_flagged(method):
    found = []
    for seed in range(3):
        X, y = clean(1000, 3, seed)
        y[:400] += 6
        found.append(np.sum(kthfit.fit(X, y, method).outliers < 400) / 400)
    assert min(found) >= 0.95


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((method, {"solver": "heuristic"}) for method in [*TRIMMED, "median-squares"]),
        *((method, {"solver": "heuristic", "h": h}) for method in TRIMMED for h in (0.9, 1.0)),
        *((method, {}) for method in ["lad", "ols", "ridge"]),
        ("lasso", {"alpha": 0.001}),
    ],
)
def test_the_scale_is_consistent(method, options):
    X, y = clean(5001, 2, 0)
    assert kthfit.fit(X, 3 * y, method, **options).scale == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("method", EVERY)
def test_weights_are_repeated_rows(method):
    X, y = clean(15, 2, 1)
    y[0] += 30
    weights = np.array([1, 2, 3, 0, 2] * 3)
    rows = np.repeat(np.arange(15), weights)
    weighted, repeated = (
        kthfit.fit(X, y, method, weights=weights, weights_are="counts"),
        kthfit.fit(X[rows], y[rows], method),
    )
    assert weighted.scale == pytest.approx(repeated.scale, rel=1e-5)
    assert weighted.kinds[rows].tolist() == repeated.kinds.tolist()
    assert weighted.refit.table().to_numpy() == pytest.approx(
        repeated.refit.table().to_numpy(), 1e-4, nan_ok=True
    )


def test_weights_that_sum_to_one_give_the_usual_standard_errors():
    X, y = load("heart")
    plain, shares = kthfit.fit(X, y, "ols"), kthfit.fit(X, y, "ols", weights=np.full(12, 1 / 12))
    assert shares.ols.standard_errors == pytest.approx(plain.ols.standard_errors)
    assert shares.scale == pytest.approx(plain.scale)


def test_the_cutoff_counts_scales():
    fit = kthfit.fit(*load("stars"), cutoff=6)
    assert (fit.outliers + 1).tolist() == [11, 20, 30, 34]


def test_the_breakdown_point_is_the_share_of_bad_rows_that_ruins_the_fit():
    X, y = clean(21, 2, 0)
    bad = round(kthfit.fit(X, y).breakdown * 21)

    def slope_with(count):
        moved_X, moved_y = X.copy(), y.copy()
        moved_X[:count, 0] = 100 + np.arange(count)
        moved_y[:count] = y[-1] + 1e6 * (moved_X[:count, 0] - X[-1, 0])
        return abs(kthfit.fit(moved_X, moved_y).coef[0])

    assert slope_with(bad - 1) < 100 < slope_with(bad)


def test_a_mostly_zero_dummy_gets_a_fit_and_diagnostics():
    fit = kthfit.fit(*load("rare_dummy"))
    assert fit.objective == pytest.approx(optimum("rare_dummy"))
    assert fit.scale > 0
    assert fit.distances.max() < 10


@pytest.mark.parametrize("method", TRIMMED)
def test_an_exact_fit_has_scale_zero_and_flags_the_rows_off_the_line(method):
    x = np.arange(20) / 10
    y = 0.7 * x + 0.1
    y[[3, 4, 9, 17, 18]] += [1, -2, 1e-6, 3, 1e9]
    fit = kthfit.fit(x, y, method)
    assert (fit.status, fit.scale, fit.outliers.tolist()) == ("optimal", 0, [3, 4, 9, 17, 18])
    assert fit.refit.coef == pytest.approx([0.7])
