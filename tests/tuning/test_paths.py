import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge

import kthfit
from reference import load, optimum


def sample(outliers=0):
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 3))
    y = X @ [3, -2, 0] + random.normal(0, 0.3, 40)
    X[:outliers, 0], y[:outliers] = X[:outliers, 0] + 8, -30
    return X, y


def test_the_lasso_path_runs_from_nothing_to_least_squares_as_scikit_learns_does():
    X, y = sample()
    path = kthfit.penalty_path(X, y, "lasso")
    theirs = [Lasso(alpha, tol=1e-12).fit(X, y).coef_ for alpha in path.alphas]
    np.testing.assert_allclose(path.coefs, theirs, atol=1e-6)
    assert not path.coefs[0].any()
    assert path.coefs[-1] == pytest.approx(path.fits[0].ols.coef, abs=0.05)


def test_cross_validation_matches_leaving_one_out_by_hand():
    X, y = (each[:12] for each in sample())

    def error(alpha):
        fits = (Ridge(alpha).fit(np.delete(X, row, 0), np.delete(y, row)) for row in range(12))
        return np.sqrt(
            np.mean([(fit.predict(X)[row] - y[row]) ** 2 for row, fit in enumerate(fits)])
        )

    found = kthfit.cross_validate(X, y, "ridge", alphas=[0.01, 10], folds=12)
    assert found.errors == pytest.approx([error(10), error(0.01)])
    assert found.alpha == found.fit.alpha == 0.01


def test_outliers_do_not_choose_alpha():
    """Squared error would prefer no slopes, since the true ones miss the outliers by more."""
    X, y = sample(outliers=8)
    options = {"penalty": "l1", "h": 28, "solver": "heuristic"}
    found = kthfit.cross_validate(X, y, "lts", alphas=[1000, 0.1], folds=3, **options)
    assert found.alpha == 0.1
    assert found.fit.coef == pytest.approx([3, -2, 0], abs=0.3)


def test_the_path_of_h_runs_from_the_default_to_the_chebyshev_fit():
    X, y = load("heart")
    fits = kthfit.h_path(X, y)
    assert [fit.h for fit in fits] == [8, 9, 10, 11, 12]
    assert fits[0].objective == pytest.approx(optimum("heart"))
    assert fits[-1].objective == pytest.approx(kthfit.fit(X, y, "chebyshev").objective)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "needs a penalty"),
        ({"penalty": "l1", "alpha": 1}, "alphas="),
        ({"penalty": "l1", "alphas": [1], "folds": 1}, "folds"),
    ],
)
def test_bad_arguments(keywords, message):
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.cross_validate(*sample(), **keywords)
