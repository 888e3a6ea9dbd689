from fractions import Fraction

import numpy as np
import pytest

from kthfit.numerics import compensated


@pytest.mark.parametrize("seed", range(5))
def test_sums_and_products_keep_their_digits_through_any_cancellation(seed):
    random = np.random.default_rng(seed)
    half = random.normal(size=(30, 4)) * 10.0 ** random.integers(-5, 100, (30, 4))
    matrix = np.column_stack([half, random.normal(size=30), -half])
    factors = random.normal(size=(4, 3))
    vectors = np.vstack([factors, random.normal(size=3), factors * (1 + 1e-9 * (seed % 2))])
    exact = np.vectorize(Fraction)
    expected = (exact(matrix) @ exact(vectors)).astype(float)
    assert compensated.affine(matrix, vectors[:, 0]) == pytest.approx(expected[:, 0], rel=1e-14)
    errors = np.abs(compensated.product(matrix, vectors, 1e-11) - expected).max(axis=1)
    assert np.all(errors <= 1e-11 * np.abs(expected).max(axis=1))
