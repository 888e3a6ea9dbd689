from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import kthfit
from kthfit.testing import lms_optimum, lts_optimum
from reference import with_intercept


def measurements(seed, n=10):
    random = np.random.default_rng(seed)
    x, err = random.normal(size=n), 10 ** random.uniform(-2, 1, n)
    return pd.DataFrame({"x": x, "err": err, "y": 1 + x + err * random.standard_t(2, n)})


@pytest.mark.parametrize(("method", "oracle"), [("lms", lms_optimum), ("lts", lts_optimum)])
@pytest.mark.parametrize("solver", ["auto", "scip"])
def test_the_proof_is_for_residuals_in_units_of_sigma(method, oracle, solver):
    for seed in range(3):
        x, err, y = measurements(seed).to_numpy().T
        fit = kthfit.fit(x, y, method, sigma=err, solver=solver)
        sizes = np.sort(np.abs(fit.residuals / err))[:6]
        assert fit.status == "optimal"
        assert fit.objective == pytest.approx(sizes[-1] if method == "lms" else sizes @ sizes)
        assert fit.objective == pytest.approx(oracle(with_intercept(x) / err[:, None], y / err, 6))


@pytest.mark.parametrize("method", ["lms", "lts", "lad", "chebyshev", "ols"])
def test_a_common_factor_changes_only_the_scale(method):
    table = measurements(0, 30)
    plain, scaled = (
        kthfit.fit(data=each, method=method, sigma="err")
        for each in (table, table.assign(err=table.err * 1024))
    )
    assert plain.names == ("Intercept", "x")
    pd.testing.assert_frame_equal(scaled.refit.table(), plain.refit.table())
    assert scaled.scale * 1024 == pytest.approx(plain.scale)


@pytest.mark.parametrize("method", ["ridge", "lasso"])
def test_a_penalised_fit_weighs_by_one_over_the_variance(method):
    table = measurements(0, 30).assign(err=lambda each: each.err / np.mean(each.err**-2) ** -0.5)
    known = kthfit.fit("y ~ x", data=table, method=method, alpha=0.1, sigma="err")
    weighted = kthfit.fit("y ~ x", data=table, method=method, alpha=0.1, weights=table.err**-2)
    assert known.status == "optimal"
    assert known.solution == pytest.approx(weighted.solution, rel=1e-5)


def test_the_rounding_of_the_division_is_not_proven_away():
    """Beside a timestamp, dividing by sigma moves each residual by far more than the gap."""
    steps, err, y = measurements(0, 9).to_numpy().T
    x = 1.7e12 + np.round(8 * steps) / 8
    fit = kthfit.fit(x, y, sigma=err)
    exact = [[Fraction(each) for each in column] for column in (x, y, err, fit.solution)]
    intercept, slope = exact.pop()
    sizes = sorted(abs(b - intercept - slope * a) / c for a, b, c in zip(*exact, strict=True))
    assert fit.objective == pytest.approx(float(sizes[5]), rel=1e-9)
    assert fit.bound <= lms_optimum(with_intercept(x - 1.7e12) / err[:, None], y / err, 6)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sigma": [1, 0, 1, 1]}, "sigma is 0 at row index 1"),
        ({"sigma": [1, -1, 1, 1]}, "positive"),
        ({"sigma": [1, np.nan, 1, 1]}, "NaN at row index 1"),
        ({"sigma": [1, 1]}, "2 sigma values for 4 rows"),
        ({"sigma": "err"}, "only with data="),
        ({"groups": list("aaaa")}, "only one group"),
        ({"groups": ["a", None, "b", "b"]}, "NaN at row index 1"),
    ],
)
def test_faulty_errors_or_groups_are_explained(keywords, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.fit([1, 2, 3, 4], [1, 3, 2, 5], **keywords)


def test_a_row_with_no_error_or_no_group_is_left_out():
    table = measurements(0).assign(firm=[None, *"abcabcabc"])
    table.loc[4, "err"] = np.nan
    assert kthfit.fit("y ~ .", data=table, sigma="err", groups="firm").left_out.tolist() == [0, 4]
