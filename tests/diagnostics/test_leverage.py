import numpy as np
import pytest
from scipy.spatial.distance import cdist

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
