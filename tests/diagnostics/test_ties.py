import itertools

import numpy as np
import pandas as pd
import pytest

import kthfit
from reference import load
from simulations import with_a_typo

TRIMMED = ["lms", "lts"]


def counts(seed=0):
    """Small counts in six levels, which tie in many ways."""
    level = np.repeat(list("abcdef"), 8)
    y = np.random.default_rng(seed).poisson(np.repeat([14, 15, 2, 5, 3, 17], 8))
    return pd.DataFrame({"g": level, "y": y})


@pytest.mark.parametrize("method", [*TRIMMED, "lad", "chebyshev"])
@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"sigma": "w"}], ids=str)
def test_the_order_of_the_rows_changes_nothing(method, options):
    random = np.random.default_rng(1)
    table = counts()[16:40].assign(x=random.integers(3, size=24), w=random.integers(1, 3, 24))
    orders = np.arange(24), random.permutation(24), np.arange(24)[::-1]
    first, *others = (
        kthfit.fit("y ~ g + x", data=table.iloc[rows], method=method, solver="auto", **options)
        for rows in orders
    )
    for fit, rows in zip(others, orders[1:], strict=True):
        assert fit.coefficients == first.coefficients
        assert fit.refit.estimates == pytest.approx(first.refit.estimates, abs=1e-6)
        assert sorted(rows[fit.outliers]) == first.outliers.tolist()
        assert fit.is_tied == first.is_tied


@pytest.mark.parametrize("method", TRIMMED)
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g", {}),
        ("y ~ x + relevel(g, 'c') - 1", {}),
        ("y ~ x + C(g, contr.sum)", {}),
        ("y ~ x + g", {"sigma": 1 + np.arange(63) % 2 / 4}),
    ],
    ids=["plain", "no intercept", "sum contrasts", "sigma"],
)
def test_a_typo_in_a_level_of_three_rows_loses(method, formula, options):
    for seed in range(4):
        table = with_a_typo(seed)
        table["y"][61] += 3 * (-1) ** seed  # so that the two good rows seldom both fit
        fit = kthfit.fit(formula, data=table, method=method, **options)
        assert fit.status == "optimal"
        assert fit.residuals[62] > 90
        assert 62 in fit.outliers
        assert fit.breakdown == pytest.approx(2 / 63)


@pytest.mark.parametrize("method", TRIMMED)
def test_a_typo_in_a_small_cell_of_crossed_factors_loses(method):
    cells = np.repeat([["a", "u"], ["a", "v"], ["b", "v"], ["b", "u"]], [12, 12, 12, 3], axis=0)
    for typo in (-100, 100):
        y = np.append(np.random.default_rng(0).normal(size=36), [typo, -3, 3])
        fit = kthfit.fit(
            "y ~ g * k", data={"g": cells[:, 0], "k": cells[:, 1], "y": y}, method=method
        )
        assert abs(fit.fitted[-1]) == pytest.approx(3)


@pytest.mark.parametrize("method", TRIMMED)
def test_a_location_is_the_tied_optimum_nearest_the_median(method):
    for seed in range(40):
        y = np.sort(np.random.default_rng(seed).integers(12, size=9)).astype(float)
        windows = [y[first : first + 5] for first in range(5)]
        costs = np.array([np.ptp(each) if method == "lms" else each.var() for each in windows])
        centres = [(each[0] + each[-1]) / 2 if method == "lms" else each.mean() for each in windows]
        tied = np.unique(np.compress(costs <= costs.min() + 1e-9, centres))
        fit = kthfit.fit(None, y, method, h=5)
        assert abs(fit.intercept - y[4]) == pytest.approx(np.abs(tied - y[4]).min())
        assert (fit.status, fit.is_tied) == ("optimal", len(tied) > 1)


def test_lad_takes_the_usual_median_of_each_level():
    table = counts()
    fit = kthfit.fit("y ~ g - 1", data=table, method="lad")
    assert fit.coef == pytest.approx(table.groupby("g").y.median().to_numpy())
    assert "not unique" in str(fit.summary())


def test_ties_of_lad_are_those_that_enumeration_finds():
    seen = set()
    for seed in range(30):
        random = np.random.default_rng(seed)
        x, y = random.integers(4, size=7) + np.arange(7) // 4, random.normal(size=7)
        pairs = [
            [*each] for each in itertools.combinations(range(7), 2) if x[each[0]] != x[each[1]]
        ]
        losses = np.sort(
            [np.abs(y - np.polyval(np.polyfit(x[at], y[at], 1), x)).sum() for at in pairs]
        )
        seen.add(is_tied := bool(losses[1] - losses[0] < 1e-9))
        assert kthfit.fit(x, y, "lad").is_tied == is_tied
    assert seen == {True, False}


@pytest.mark.parametrize("method", [*TRIMMED, "lad", "chebyshev", "ols"])
def test_a_unique_optimum_is_not_called_tied(method):
    assert not kthfit.fit(*load("education"), method).is_tied
