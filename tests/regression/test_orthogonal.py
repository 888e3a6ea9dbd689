"""Orthogonal fits, against enumeration and the singular value decomposition."""

import json
import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ortho_group

import kthfit
from kthfit.concentration.multistart import flat_fit
from routes import assert_proven
from simulations import errors_in_variables

TRIMMED = "lms", "lts"


def fit_points(points, method, **keywords):
    return kthfit.fit(points[:, :-1], points[:, -1], method, **{"orthogonal": True, **keywords})


def least_squares(points, h, intercept):
    subsets = points[np.array([*combinations(range(len(points)), h)])]
    centred = subsets - subsets.mean(axis=1, keepdims=True) * intercept
    return np.linalg.svd(centred, compute_uv=False)[:, -1].min() ** 2


def narrowest_slab(points, h, intercept):
    """Some optimum has as many rows on its two faces as its equation has coefficients."""
    if least_squares(points, h, intercept) < 1e-24:
        return 0.0
    rows = np.column_stack([np.ones((len(points), int(intercept))), points])
    bases = rows[np.array([*combinations(range(len(rows)), rows.shape[1])])]
    bases = bases[np.abs(np.linalg.det(bases)) > 1e-12]
    sides = np.array([*product([1.0, -1.0], repeat=rows.shape[1])]).T
    normals = np.moveaxis(np.linalg.solve(bases, sides[None]), 1, 2).reshape(-1, rows.shape[1])
    lengths = np.linalg.norm(normals[:, int(intercept) :], axis=1)
    distances = np.abs(normals[lengths > 1e-9] @ rows.T) / lengths[lengths > 1e-9, None]
    return np.sort(distances)[:, h - 1].min()


OPTIMA = {"lms": narrowest_slab, "lts": least_squares}


def small_problem(seed):
    random = np.random.default_rng(seed)
    width, intercept = random.integers(2, 5), random.random() < 0.75
    n = random.integers(width + 2, 13 - (width == 4) * 2)
    points = random.normal(size=(n, width))
    match seed % 5:
        case 1:
            points[:, -1] = points[:, 0] * random.normal(0, 5) + 1e-3 * points[:, -1]
        case 2:
            points = np.round(3 * points)
        case 3:
            points[: n // 3] += random.normal(0, 100, width)
        case 4:
            points = points[random.integers(n, size=n)] * 10 ** random.uniform(-1, 1, width)
    return points, int(random.integers(max(width + 1, n // 2), n + 1)), intercept


def check_against_enumeration(seeds, method):
    for seed in seeds:
        points, h, intercept = small_problem(seed)
        best = OPTIMA[method](points, h, intercept)
        # A third begin from no slopes at all, so that the search must find the optimum itself.
        start = np.zeros(points.shape[1] - 1 + intercept) if seed % 3 == 0 else None
        try:
            fit = fit_points(points, method, h=h, intercept=intercept, start=start)
        except kthfit.InputError as error:
            if "vertical" not in str(error):
                raise
            vertical = OPTIMA[method](points[:, :-1], h, intercept)
            assert vertical == pytest.approx(best, rel=1e-6, abs=1e-12), seed
            continue
        assert fit.status == "optimal", seed
        assert fit.objective == pytest.approx(best, rel=1e-6, abs=1e-12), seed
        assert fit.bound <= best * (1 + 1e-9) + 1e-12, seed


@pytest.mark.parametrize("method", TRIMMED)
@pytest.mark.parametrize("first", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
def test_small_problems_agree_with_enumeration(method, first):
    check_against_enumeration(range(1000 * first, 1000 * first + (600 if first else 30)), method)


@pytest.mark.parametrize("method", [*TRIMMED, "ols"])
@pytest.mark.parametrize("width", [2, 3])
def test_rotation_changes_nothing(method, width):
    points = errors_in_variables(60, width, 1, share=0.2)
    turned = points @ ortho_group.rvs(width, random_state=2) + 100
    first, second = fit_points(points, method), fit_points(turned, method)
    assert_proven(second, first.objective)
    assert np.array_equal(first.outliers, second.outliers)
    assert second.scale == pytest.approx(first.scale, rel=1e-4)


@pytest.mark.parametrize(("offset", "noise"), [(0, 1), (1.7e9, 1), (0, 1e-7)])
@pytest.mark.parametrize("intercept", [True, False])
def test_ols_is_the_singular_value_decomposition(offset, noise, intercept):
    points = errors_in_variables(50, 4, 3, noise=noise) + offset * intercept
    centred = points - points[0] * intercept
    _, values, axes = np.linalg.svd(centred - centred.mean(axis=0) * intercept)
    fit = fit_points(points, "ols", intercept=intercept)
    assert_proven(fit, values[-1] ** 2)
    assert fit.coef == pytest.approx(-axes[-1, :-1] / axes[-1, -1], rel=1e-9)
    assert fit.refit.coef == pytest.approx(fit.coef, rel=1e-12)


def test_error_scales_give_demings_formula():
    x, y = errors_in_variables(40, 2, 4).T
    (sxx, sxy), (_, syy) = np.cov(x, y)
    excess = syy - 9 * sxx
    slope = (excess + np.sqrt(excess**2 + 36 * sxy**2)) / (2 * sxy)
    table = pd.DataFrame({"x": x, "y": y})
    for scales in [0.5, 1.5], {"y": 3, "x": 1}:
        fit = kthfit.fit("y ~ x", data=table, method="ols", orthogonal=scales)
        assert fit.coef == pytest.approx([slope], rel=1e-10)


@pytest.mark.parametrize("method", [*TRIMMED, "ols"])
def test_scales_and_weights_are_as_changes_to_the_data(method):
    points, scales = errors_in_variables(20, 3, 5, share=0.2), np.array([0.01, 2, 300])
    weights = np.arange(20) % 3
    fit = fit_points(
        points * scales, method, orthogonal=scales, weights=weights, weights_are="counts"
    )
    plain = fit_points(points.repeat(weights, axis=0), method)
    assert_proven(fit, plain.objective)
    assert fit.refit.coef * scales[:-1] / scales[-1] == pytest.approx(plain.refit.coef, rel=1e-4)


@pytest.mark.parametrize("method", TRIMMED)
def test_an_exact_fit_is_proven_and_flags_the_rest(method):
    x = np.arange(11.0)
    fit = kthfit.fit(x, np.where(x < 8, 0.1 + 30 * x, -x), method, orthogonal=True)
    assert (fit.status, fit.outliers.tolist()) == ("optimal", [8, 9, 10])
    assert fit.refit.coef == pytest.approx([30])


@pytest.mark.parametrize("method", [*TRIMMED, "ols"])
def test_a_vertical_plane_is_explained(method):
    y = np.repeat(np.arange(6.0), 2)
    for x in np.full(12, 3.0), 3 + 0.1 * (-1) ** np.arange(12):
        with pytest.raises(kthfit.InputError, match=r"vertical.*Make 'x1' the response"):
            kthfit.fit(x, y, method, orthogonal=True, h=None if method == "ols" else 12)


def test_a_steep_plane_is_not_vertical():
    x, y = errors_in_variables(30, 2, 6).T
    fit = kthfit.fit(1e-12 * x, y, "ols", orthogonal=True)
    assert_proven(fit, kthfit.fit(y, 1e-12 * x, "ols").objective)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"method": "lad"}, "does not apply to 'lad'"),
        ({"lower": 0}, "no penalty, bound"),
        ({"sigma": "x"}, "takes no sigma"),
        ({"weights": np.full(12, 1.5)}, "whole-number weights"),
        ({"X": "y ~ x + g"}, "is from a factor"),
        ({"X": "y ~ 1"}, "needs a predictor"),
        ({"orthogonal": [1, 0]}, "positive error for each of x"),
        ({"orthogonal": {"x": 1}}, "positive error for each of x"),
        ({"orthogonal": {"z": 1}}, "no column 'z'"),
        ({"orthogonal": "yes"}, "must be True"),
        ({"solver": "highs"}, "No MIP solver"),
        ({"formulation": "bigm"}, "No MIP solver"),
    ],
)
def test_what_does_not_apply_is_refused(keywords, words):
    x = np.arange(1.0, 13)
    table = {"x": x, "y": np.sin(x), "g": ["a", "b"] * 6}
    with pytest.raises(kthfit.KthfitError, match=words):
        kthfit.fit(**{"X": "y ~ x", "data": table, "orthogonal": True, **keywords})


def test_the_heuristic_and_a_time_limit_claim_no_proof():
    points = errors_in_variables(300, 9, 7, share=0.2)
    for keywords in {"solver": "heuristic"}, {"time_limit": 0}:
        fit = fit_points(points, "lts", **keywords)
        assert (fit.status, fit.bound) == ("feasible", 0)


def test_flags_use_the_distances_from_the_refit():
    points = errors_in_variables(80, 3, 8, share=0.2)
    fit = fit_points(points, "lts")
    residuals = points[:, -1] - fit.predict(points[:, :-1], refit=True)
    distances = np.abs(residuals) / np.hypot(1, np.linalg.norm(fit.refit.coef))
    assert np.array_equal(fit.outliers, np.flatnonzero(distances > 2.5 * fit.scale))
    assert {*range(16)} <= {*fit.outliers}
    assert "perpendicular" in str(fit.summary())


@pytest.mark.parametrize("method", ["ols", pytest.param("lts", marks=pytest.mark.slow)])
def test_intervals_cover_where_ordinary_ones_do_not(method):
    covered, ordinary = [], []
    for seed in range(200):
        fit = fit_points(errors_in_variables(100, 2, seed, noise=1.5), method)
        covered.append(np.prod(fit.refit.intervals() - 1, axis=1) < 0)
        ordinary.append(np.prod(fit.ols.intervals()[1] - 1) < 0)
    assert np.all(np.abs(np.mean(covered, axis=0) - 0.95) < 0.04)
    assert np.mean(ordinary) < 0.2


def test_a_stored_fit_keeps_its_scales(tmp_path):
    points = errors_in_variables(400, 2, 9)
    fit = fit_points(points, "ols", orthogonal=[2, 2])
    fit.save(tmp_path / "fit.json")
    assert json.loads((tmp_path / "fit.json").read_text())["error_scales"] == [2, 2]
    bands = fit.predict(points[:, :1], interval="prediction")
    assert 0.92 < np.mean((bands.lower < points[:, 1]) & (points[:, 1] < bands.upper)) < 0.98
    for copy in kthfit.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        assert copy.predict(points[:, :1], interval="prediction").equals(bands)


@pytest.mark.parametrize("method", TRIMMED)
def test_a_fit_out_of_time_is_not_called_vertical(method, monkeypatch):
    """With no time, each start is a flat fit of one column, and a narrow predictor's is best."""
    monkeypatch.setattr("kthfit_heuristics.concentration.good_fit", lambda loss, *_: flat_fit(loss))
    monkeypatch.setattr("kthfit.polishing.orthogonal.descend", lambda start, *_, **__: start)
    X = np.random.default_rng(0).normal(size=(40, 4))
    y = X.sum(axis=1) + 0.1 * np.sin(np.arange(40))
    fit = kthfit.fit(X, y, method, orthogonal=True, time_limit=0)
    distances = np.sort(np.abs(fit.residuals))[: fit.h] / np.hypot.reduce([1, *fit.coef])
    assert (fit.reason, abs(fit.coef).max() < 10) == ("time_limit", True)
    expected = distances[-1] if method == "lms" else distances @ distances
    assert (fit.objective, fit.gap) == pytest.approx((expected, 1 - fit.bound / expected))
