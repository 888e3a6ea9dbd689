"""A fit is exact when its rows lie on a plane, and never because its coefficients are large."""

from fractions import Fraction

import numpy as np
import pytest

import kthfit

METHODS = pytest.mark.parametrize("method", ["lms", "lts", "ols", "lad", "chebyshev"])
STEPS = np.arange(20.0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("method", "fill", "count"), [("lms", 9.96921e36, 1), ("lts", 1e15, 3), ("lts", 9.96921e36, 5)]
)
def test_a_fill_value_beside_a_dummy_is_no_exact_fit(method, fill, count, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=20).round(1)
    X, y = np.column_stack([np.arange(20) < 15, x]), 2 * x + random.normal(size=20).round(1)
    y[-count:] = fill
    fit = kthfit.fit(X, y, method)
    b = [Fraction(each) for each in (fit.intercept, *fit.coef)]
    sizes = sorted(
        abs(Fraction(t) - b[0] - b[1] * Fraction(d) - b[2] * Fraction(v))
        for (d, v), t in zip(X, y, strict=True)
    )
    loss = sizes[fit.h - 1] if method == "lms" else sum(r * r for r in sizes[: fit.h])
    assert fit.objective == pytest.approx(float(loss))
    without = kthfit.fit(X[:-count], y[:-count], method, h=fit.h)
    assert fit.objective <= without.objective * (1 + 1e-6)


def test_a_poor_start_is_not_called_optimal():
    X = [[-0.9, 0.9, -0.7], [-0.9, 0.6, -0.1], [0.4, -0.8, 0.1], [-1.1, 0.2, 1.1], [-1, -1.9, -0.4]]
    y, weights = [-0.2, 1e18, 2.6, 1.5, 0.2], [1, 1, 3, 1, 1]
    fit = kthfit.fit(X, y, "lts", h=5, intercept=False, weights=weights, start=[-7, 14, 1])
    assert fit.objective < 1e-20


@METHODS
@pytest.mark.parametrize(
    ("x", "y"),
    [
        (STEPS / 10, STEPS / 10 * 0.7 - 0.35),
        (2000 + STEPS, 0.1 * (2000 + STEPS) - 200.3),
        (1.7e9 + 86400 * STEPS, 0.3 * STEPS + 1),
        (1.7e12 + STEPS, 2 * STEPS),
        (STEPS, 1e9 + STEPS / 10),
        (STEPS, [float(f"{value:.15g}") for value in (STEPS + 1) / 7]),
        (STEPS, 0 * STEPS + 0.1),
        (STEPS, 0 * STEPS),
    ],
    ids=["decimals", "years", "days", "stamps", "offset", "15 digits", "constant", "zero"],
)
def test_rows_on_a_line_are_exact(x, y, method):
    fit = kthfit.fit(x, y, method)
    assert (fit.status, fit.bound) == ("optimal", 0)


@METHODS
@pytest.mark.parametrize(
    ("x", "y", "noise"),
    [(1.7e12 + STEPS, 2 * STEPS, 1e-3), (STEPS, 1.7e15 + 20 * STEPS, 8.0)],
    ids=["in x", "in y"],
)
def test_an_offset_does_not_pass_noise_off_as_rounding(x, y, noise, method):
    fit = kthfit.fit(x, y + noise * np.cos(7 * STEPS**2), method)
    assert fit.bound > 0 or fit.status == "feasible"


def test_an_offset_does_not_make_a_column_redundant():
    assert kthfit.fit(1.7e15 + STEPS, np.cos(STEPS), "ols").redundant == ()


def test_a_model_of_no_known_shape_is_not_zero_by_values_that_cancel():
    X = [[1, 1e-11, 0], [1, 1e-11, -2], [1, 0, -2], [1, 0, 0], [1, 0, 1]]
    model = kthfit.Model()
    b, _ = model.variable(3), model.variable(binary=True)
    model.minimize(np.max(abs(X @ b - [4.1e-10, -2e-11, 1e9, 1e9, 1e9])))
    result = model.solve(start=[(b, [1e9, -1e20, 8.6e-11]), (_, 0)])
    assert result.status == "feasible"


def test_a_model_of_no_known_shape_is_not_zero_by_its_units():
    model = kthfit.Model()
    b, z = model.variable(), model.variable(binary=True)
    model.minimize(abs(1e12 * STEPS[1:6] * b - [0.3, 0.1, 0.4, 0.1, 0.5]).sum() + z)
    result = model.solve()
    assert result.status == "feasible" or result.bound > 0


def test_ols_is_as_accurate_as_a_plain_qr():
    X = np.vander(np.arange(21.0), 6, increasing=True)
    draws = np.random.default_rng(0).integers(-100, 100, 15)
    noise = np.convolve(draws, [1, -6, 15, -20, 15, -6, 1])  # orthogonal to every column
    fit = kthfit.fit(X[:, 1:], X.sum(axis=1) + noise, "ols")
    assert [fit.intercept, *fit.coef] == pytest.approx(np.ones(6), abs=1e-8)


@pytest.mark.parametrize("heavy", [1e13, 1e18])
@pytest.mark.parametrize("method", ["ols", "lad"])
def test_one_heavy_row_does_not_hide_the_others(method, heavy):
    x, y = STEPS[:6], np.array([0, 1, 2.5, 2.9, 4.2, 5])
    through_it = kthfit.fit(x[1:], y[1:], method, intercept=False).objective
    fit = kthfit.fit(x, y, method, weights=[heavy, 1, 1, 1, 1, 1])
    assert fit.bound <= through_it
    assert fit.status == "feasible" or fit.objective == pytest.approx(through_it)


def test_one_heavy_row_does_not_shorten_a_trimmed_count():
    values, weights = np.arange(6.0), [1e13, 1, 1, 1, 1, 1]
    assert kthfit.kth_smallest(values, 1e13 + 3, weights).evaluate({}) == [3]


@pytest.mark.parametrize("size", [abs, kthfit.square])
def test_an_optimum_of_zero_is_proven_through_rounding(size):
    choice, mix = kthfit.Model(), kthfit.Model()
    choice.minimize(size(choice.variable(3, binary=True) @ [0.1, 0.2, 0.7] - 0.3))
    x = mix.variable(7, lower=0)
    mix.add(x.sum() == 1)
    mix.minimize(size(x - x.mean()).sum())
    assert choice.solve().status == mix.solve().status == "optimal"
