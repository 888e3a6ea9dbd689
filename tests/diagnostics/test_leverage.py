import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kthfit
from kthfit.diagnostics.leverage import Leverage
from reference import load


def far_rows(X):
    distances, limit = Leverage.of(X, np.ones(len(X)))
    return np.flatnonzero(distances > limit)


def test_the_fourteen_masked_rows_of_hbk():
    assert far_rows(load("hbk")[0]).tolist() == list(range(14))


def test_distances_are_mahalanobis_distances_from_the_clean_rows():
    random = np.random.default_rng(0)
    mixing = random.normal(size=(3, 3))
    X = random.normal(size=(4000, 3)) @ mixing
    X[:1400] += np.array([9, 0, 0]) @ mixing
    truth = cdist(X, [[0, 0, 0]], "mahalanobis", VI=np.linalg.inv(mixing.T @ mixing))[:, 0]
    assert Leverage.of(X, np.ones(4000)).distances == pytest.approx(truth, rel=0.1, abs=0.2)


@pytest.mark.parametrize(("n", "width"), [(30, 2), (50, 5), (500, 3)])
def test_few_normal_rows_are_far(n, width):
    random = np.random.default_rng(0)
    assert np.mean([len(far_rows(random.normal(size=(n, width)))) for _ in range(10)]) < 0.08 * n


def test_dummies_constants_and_copies_are_ignored():
    X = load("hbk")[0]
    padded = np.column_stack([np.arange(75) > 70, np.ones(75), X, X[:, 0] * 2])
    assert far_rows(padded).tolist() == list(range(14))
    assert not len(far_rows(padded[:, :2]))


def test_robust_distances_with_few_rows():
    random = np.random.default_rng(1)
    X = random.normal(size=(11, 5))
    y = X.sum(axis=1) + random.normal(0, 0.01, 11)
    X[0] += 50
    assert kthfit.fit(X, y, "lts").kinds[0] == "bad leverage"


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("n", "width"), [(5, 2), (7, 5), (11, 5), (21, 10), (10, 30)])
def test_among_few_rows_the_far_one_is_found_and_few_others(n, width, count):
    random, flagged = np.random.default_rng(0), []
    for column in range(20):
        X = random.normal(size=(n, width))
        X[0, column % width] += 1000
        distances, limit = Leverage.of(X, np.full(n, count))
        flagged.append(distances > limit)
    assert np.all(flagged, axis=0)[0]
    assert np.mean(flagged, axis=0)[1:].mean() < 0.08
