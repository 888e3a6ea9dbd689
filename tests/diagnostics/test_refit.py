import numpy as np
import pytest
from scipy import stats

import kthfit
from reference import load, with_intercept


def test_the_lts_refit_of_stackloss_is_that_of_ltsreg():
    """The figures are those of summary(ltsReg(stack.loss ~ ., stackloss)) in robustbase 0.95."""
    fit = kthfit.fit(*load("stackloss"), "lts")
    refit = fit.refit
    assert (fit.outliers + 1).tolist() == [1, 3, 4, 21]
    assert refit.estimates == pytest.approx([-37.65246, 0.79769, 0.57734, -0.06706], abs=5e-6)
    assert refit.standard_errors == pytest.approx([4.73205, 0.06744, 0.16597, 0.06160], abs=5e-6)
    assert refit.p_values == pytest.approx([2.37e-06, 2.48e-08, 0.00408, 0.29611], rel=3e-3)
    assert (refit.scale, refit.r_squared) == pytest.approx((1.253, 0.975), abs=5e-4)


def test_ols_and_its_intervals_match_scipy():
    X, y = load("stars")
    ours, theirs = kthfit.fit(X, y).ols, stats.linregress(X[:, 0], y)
    assert ours.estimates == pytest.approx([theirs.intercept, theirs.slope])
    assert ours.intervals(0.9)[1] == pytest.approx(
        stats.t.interval(0.9, 45, theirs.slope, theirs.stderr)
    )


def test_the_refit_of_a_sparse_fit_uses_its_columns():
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 60))
    y = 5 * X[:, 7] + random.normal(size=30)
    fit = kthfit.fit(X, y, "lasso", alpha=2.0)
    kept = np.delete(np.arange(30), fit.outliers)
    assert np.flatnonzero(fit.refit.coef).tolist() == [7]
    assert fit.refit.estimates[[0, 8]] == pytest.approx(
        np.linalg.lstsq(with_intercept(X[kept, 7]), y[kept])[0]
    )
    assert "keeps slopes of 0 at 0" in " ".join(str(fit.summary()).split())
