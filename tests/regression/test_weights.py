import pickle

import numpy as np
import pytest

import kthfit
from simulations import normal

METHODS = ["lms", "lts", "median-squares", "lad", "ols"]


def surveyed(n=12):
    X, y, _ = normal(n, 3, 0, share=0.1)
    return X, y, np.random.default_rng(1).integers(500, 3000, n) * 1.0


@pytest.mark.parametrize("method", METHODS)
def test_the_values_of_sampling_weights_do_not_change_their_meaning(method):
    X, y, weights = surveyed()
    whole, shares = (
        kthfit.fit(X, y, method, weights=w) for w in (weights, weights / weights.sum())
    )
    assert shares.coef == pytest.approx(whole.coef, rel=1e-4)
    assert shares.kept_weight == pytest.approx(whole.kept_weight / weights.sum())
    assert shares.outliers.tolist() == whole.outliers.tolist()
    assert (shares.scale, shares.breakdown) == pytest.approx((whole.scale, whole.breakdown), 1e-4)
    assert shares.refit.table().to_numpy() == pytest.approx(whole.refit.table().to_numpy(), 1e-3)
    assert whole.refit.degrees_of_freedom <= whole.ols.degrees_of_freedom == 9
    assert "each row is one observation" in " ".join(str(whole.summary()).split())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("weight", [0.01, 1000])
def test_equal_sampling_weights_change_nothing(method, weight):
    X, y, _ = surveyed()
    plain, weighted = kthfit.fit(X, y, method), kthfit.fit(X, y, method, weights=[weight] * 12)
    assert weighted.coef == pytest.approx(plain.coef, rel=1e-4)
    assert weighted.refit.standard_errors == pytest.approx(plain.refit.standard_errors, rel=1e-4)


def test_a_few_heavy_rows_make_no_exact_fit():
    X, y, weights = surveyed()
    weights[-3:] *= 10
    assert kthfit.fit(X, y, weights=weights).objective > 0.01


def test_counts_need_not_be_whole():
    X, y, weights = surveyed()
    whole, other = (
        kthfit.fit(X, y, "ols", weights=each, weights_are="counts").refit
        for each in (weights, weights + 0.25)
    )
    assert whole.n == weights.sum()
    assert other.standard_errors == pytest.approx(whole.standard_errors, rel=0.01)


@pytest.mark.parametrize("meaning", ["sampling", "counts"])
def test_the_meaning_is_stored_and_reaches_every_fit_of_a_series(meaning, tmp_path):
    X, y, weights = surveyed(10)
    given = {"weights": weights // 500, "weights_are": meaning}
    fit = kthfit.cross_validate(X, y, "ridge", folds=2, alphas=[1], **given).fit
    fit.save(tmp_path / "fit.json")
    path = kthfit.h_path(X, y, solver="heuristic", **given)
    stored = pickle.loads(pickle.dumps(fit)), kthfit.load(tmp_path / "fit.json")
    assert {each.weights_are for each in (*stored, *path)} == {meaning}
    assert np.all(np.diff([each.h for each in path]) > 0)
    assert path[-1].h == fit.total_weight


def test_the_meaning_reaches_a_comparison():
    X, y, _ = surveyed(6)
    with pytest.raises(kthfit.InputError, match="counts total"):
        kthfit.compare({"few": (X, y)}, "bigm", "highs", weights=[0.1] * 6, weights_are="counts")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"weights_are": "frequency"}, "'sampling' or 'counts'"), ({"h": 15}, "counts weight")],
)
def test_a_misreading_is_explained(keywords, message):
    X, y, weights = surveyed()
    with pytest.raises(kthfit.InputError, match=message):
        kthfit.fit(X, y, weights=weights, **keywords)
