"""`fit` on awkward designs, and what must not change its answer: row order, units, pickling."""

import pickle

import numpy as np
import pytest

import kthfit
from reference import load, with_intercept


@pytest.fixture(params=["lms", "lts"])
def method(request):
    return request.param


def test_the_answer_is_the_same_in_every_run_and_every_order_of_rows(method):
    X, y = load("stackloss")
    order = np.random.default_rng(0).permutation(len(y))
    first, again, shuffled = (
        kthfit.fit(*data, method) for data in [(X, y), (X, y), (X[order], y[order])]
    )
    assert first.coefficients == again.coefficients
    assert shuffled.objective == pytest.approx(first.objective, rel=1e-9)
    assert shuffled.kinds.tolist() == first.kinds[order].tolist()


def test_a_column_of_ones_is_an_intercept(method):
    X, y = load("stars")
    plain, ones = (
        kthfit.fit(X, y, method),
        kthfit.fit(with_intercept(X), y, method, intercept=False),
    )
    assert ones.objective == pytest.approx(plain.objective)
    assert ones.kinds.tolist() == plain.kinds.tolist()


@pytest.mark.parametrize("solver", ["heuristic", pytest.param("auto", marks=pytest.mark.slow)])
def test_a_factor_with_many_small_levels_gets_a_fit(method, solver):
    random = np.random.default_rng(0)
    level, x = np.repeat(np.arange(20), 3), random.normal(size=60)
    y = 3 * x + level + random.normal(0, 0.1, 60)
    y[7] += 100
    fit = kthfit.fit("y ~ x + C(level)", {"x": x, "level": level, "y": y}, method, solver=solver)
    assert fit.coefficients["x"] == pytest.approx(3, abs=0.3)
    assert 7 in fit.outliers
    assert len(fit.outliers) <= 6


@pytest.mark.parametrize(("shift", "x_unit", "y_unit"), [(1.7e12, 1e5, 1), (0, 1e-9, 1e-8)])
def test_timestamps_and_tiny_units_give_the_same_analysis(method, shift, x_unit, y_unit):
    X, y = load("stars")
    plain, moved = (
        kthfit.fit(X, y, method),
        kthfit.fit(np.round(X * 100) * x_unit + shift, y * y_unit, method),
    )
    slope_unit = y_unit / x_unit / 100
    assert moved.coef / slope_unit == pytest.approx(plain.coef)
    assert moved.scale / y_unit == pytest.approx(plain.scale)
    assert moved.kinds.tolist() == plain.kinds.tolist()
    assert moved.refit.coef / slope_unit == pytest.approx(plain.refit.coef, rel=1e-9)
    assert moved.refit.standard_errors[1] / slope_unit == pytest.approx(
        plain.refit.standard_errors[1]
    )


def test_a_zero_or_duplicate_column_is_named_as_redundant(method):
    frame = kthfit.read("stars")
    frame.insert(1, "zero", 0.0)
    frame.insert(2, "copy", frame["log.Te"])
    fit, plain = kthfit.fit(data=frame, method=method), kthfit.fit(*load("stars"), method)
    assert fit.redundant == ("zero", "copy")
    assert fit.coef == pytest.approx([*plain.coef, 0, 0])
    assert fit.refit.coef == pytest.approx([*plain.refit.coef, 0, 0])
    assert "set to 0: zero, copy." in str(fit.summary())


def test_barely_more_rows_than_coefficients(method):
    X, y = load("heart")
    fit = kthfit.fit(X[:4], y[:4], method)
    assert (fit.status, len(fit.outliers)) == ("optimal", 0)
    assert "1 degree of freedom" in str(fit.summary())
    with pytest.raises(kthfit.InputError, match="at least 4 rows"):
        kthfit.fit(X[:3], y[:3], method)


def test_a_fit_pickles_whatever_functions_it_was_given():
    fit = kthfit.fit(*load("heart"), constraints=lambda b: b[0] >= 0, callback=lambda _: False)
    assert pickle.loads(pickle.dumps(fit)).record() == fit.record()
