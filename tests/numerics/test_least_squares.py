from fractions import Fraction

import numpy as np
import pytest

import kthfit
from kthfit.numerics.least_squares import LeastSquaresSystem, least_squares_steps
from reference import with_intercept

RANDOM = np.random.default_rng(0)
STEPS, NOISE, ROOTS = np.arange(20.0), RANDOM.normal(size=20), RANDOM.integers(1, 4, 20) * 1.0


@pytest.mark.parametrize("offset", [0, 1.7e9, 1.7e12])
def test_a_weighted_line_is_that_of_exact_arithmetic(offset):
    x, y, weights = (np.vectorize(Fraction)(each) for each in (offset + STEPS, NOISE, ROOTS**2))
    x_mean, y_mean = weights @ x / weights.sum(), weights @ y / weights.sum()
    spread = weights @ (x - x_mean) ** 2
    slope = weights @ ((x - x_mean) * y) / spread
    system = LeastSquaresSystem(with_intercept(offset + STEPS), ROOTS)
    expected = [float(y_mean - slope * x_mean), float(slope)]
    variances = [float(1 / weights.sum() + x_mean**2 / spread), float(1 / spread)]
    np.testing.assert_allclose(system.solve(NOISE), expected, rtol=1e-10)
    ols = kthfit.fit(offset + STEPS, NOISE, "ols", sigma=1 / ROOTS).ols
    np.testing.assert_allclose((ols.standard_errors / ols.scale) ** 2, variances, rtol=1e-9)
    assert system.remainder(NOISE) @ (ROOTS * STEPS) == pytest.approx(0, abs=1e-9)


def test_each_trial_gets_its_own_fit_and_an_idle_direction_stays():
    design = with_intercept(np.column_stack([np.cos(STEPS), STEPS < 3]))
    shares = np.array([ROOTS**2, STEPS >= 3])
    expected = [np.linalg.lstsq(design * r[:, None], NOISE * r)[0] for r in np.sqrt(shares)]
    np.testing.assert_allclose(least_squares_steps(design, shares, NOISE), expected, atol=1e-9)
