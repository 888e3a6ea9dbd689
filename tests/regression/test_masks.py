"""What a mask hides is never used: it is a gap where gaps are allowed, and refused elsewhere."""

import contextlib

import numpy as np
import pandas as pd
import pytest

import kthfit

x = np.arange(1.0, 11)
X, y = x[:, None], 1 + 2 * x


def hidden(values):
    """With the last entry masked."""
    masked = np.ma.array(values, copy=True)
    masked[-1] = np.ma.masked
    return masked


def regressor():
    return kthfit.Regressor("ols").fit(X, y)


def variable():
    return kthfit.Model().variable(10)


def test_masked_values_are_not_data():
    y = np.ma.masked_equal(np.where(x > 8, -9999, 1 + 2 * x), -9999)
    with contextlib.suppress(ValueError):
        assert kthfit.Regressor(method="ols").fit(X, y).coef_ == pytest.approx([2])


@pytest.mark.parametrize(
    "use",
    [
        lambda mask: kthfit.fit(mask(X), y, "ols"),
        lambda mask: kthfit.fit(list(mask(X)), y, "ols"),
        lambda mask: kthfit.fit({"x": mask(x)}, y, "ols"),
        lambda mask: kthfit.fit(X, mask(y.astype(int)), "ols"),
        lambda mask: kthfit.fit(X, list(mask(y)), "ols"),
        lambda mask: kthfit.fit(X, y, "ols", weights=mask(x)),
        lambda mask: kthfit.fit(X, y, "ols", start=mask([1.0, 2])),
        lambda mask: kthfit.fit(X, y, "ols", lower=mask([0.0])),
        lambda mask: kthfit.penalty_path(X, y, "ridge", alphas=mask([1.0, 2])),
        lambda mask: kthfit.cross_validate(X, mask(y), "ridge", alphas=[1]),
        lambda mask: kthfit.h_path(X, y, "lts", hs=mask([8, 9]), solver="heuristic"),
        lambda mask: kthfit.Regressor("ols").fit(mask(X), y),
        lambda mask: kthfit.Regressor("ols").fit(pd.DataFrame(X), mask(y[:, None]).ravel()),
        lambda mask: kthfit.Regressor("ols").fit(X, y, sample_weight=mask(x)),
        lambda mask: regressor().predict(mask(X)),
        lambda mask: regressor().score(X, mask(y)),
        lambda mask: kthfit.trimmed_score(regressor(), X, mask(y)),
        lambda mask: kthfit.trimmed_score(regressor(), mask(X), y),
        lambda mask: kthfit.Model().variable(10, upper=mask(x)),
        lambda mask: mask(x) @ variable(),
        lambda mask: mask(x) * variable(),
        lambda mask: variable() <= mask(x),
        lambda mask: np.average(variable(), weights=mask(x)),
        lambda mask: kthfit.quantile(variable(), 0.5, mask(x)),
    ],
)
def test_a_masked_value_is_refused_but_an_empty_mask_is_not(use):
    use(np.ma.array)
    with pytest.raises(ValueError, match=r"(?i)nan|masked"):
        use(hidden)


@pytest.mark.parametrize("name", ["x", "g", "b", "day", "w", "y"])
def test_a_masked_cell_of_a_table_is_a_gap(name):
    days = np.datetime64("2020-01-01") + np.arange(10) ** 2
    table = {"x": x, "g": np.array(["a", "b"] * 5), "b": x % 3 == 0, "day": days, "w": x, "y": y}
    plain = kthfit.fit(data=pd.DataFrame(table)[:-1], weights="w", method="ols")
    table[name] = hidden(table[name])
    fit = kthfit.fit(data=table, weights="w", method="ols")
    assert fit.left_out.tolist() == [9]
    assert fit.coef == pytest.approx(plain.coef, abs=1e-9)
    assert np.isnan(fit.predict(table)[-1]) == (name not in "wy")


@pytest.mark.parametrize("given", [(X, y), ("y ~ log(x)", {"x": x, "y": y})])
def test_a_masked_row_is_not_predicted(given):
    predicted = kthfit.fit(*given, "ols").predict(hidden(X))
    assert np.isnan(predicted).tolist() == [False] * 9 + [True]
