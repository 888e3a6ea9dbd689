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


@pytest.mark.parametrize("width", [0, 1, 3, 40])
def test_residuals_are_right_to_the_last_digit_at_every_depth_of_cancellation(width):
    random, exact = np.random.default_rng(width), np.vectorize(Fraction, otypes=[object])
    count = 12_000 // (width + 1)  # more than one block
    matrix, vector = random.normal(size=(count, width)), random.normal(size=width)
    constant = random.normal(size=count) * 2.0 ** -(np.arange(count) % 70) - matrix @ vector
    expected = (exact(matrix) @ exact(vector) + exact(constant)).astype(float)
    found = compensated.affine(matrix, vector, constant)
    assert found == pytest.approx(expected, rel=5e-16, abs=0)


def test_terms_near_overflow_keep_their_plain_sum():
    largest = np.finfo(float).max
    matrix = np.array([[largest, 0], [largest / 2, -largest / 4], [1e301, 1], [largest, largest]])
    expected = [largest, largest / 4, 1e301, np.inf]
    assert compensated.affine(matrix, np.ones(2)).tolist() == expected


def test_remembered_residuals_follow_the_coefficients_and_may_be_overwritten():
    cache = compensated.ResidualCache(np.array([[1.0], [2.0]]), np.array([5.0, 7.0]))
    fit = np.zeros(1)
    for slope in 1, 1, 2, 1, 3, 4, 1:
        fit[0] = slope
        residuals = cache.at(fit)
        assert residuals.tolist() == [5 - slope, 7 - 2 * slope]
        residuals[:] = np.nan
