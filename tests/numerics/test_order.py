import numpy as np
import pytest

from kthfit.numerics import order


@pytest.mark.parametrize("shape", [(1,), (2,), (7,), (1000,), (3, 1), (3, 8), (0, 5), (2, 1001)])
def test_the_median_is_numpys(shape):
    values = np.random.default_rng(0).normal(size=shape).round(1)
    assert np.array_equal(order.median(values), np.median(values, axis=-1))
