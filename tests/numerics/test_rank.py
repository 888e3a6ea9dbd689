import numpy as np
import pytest

from kthfit.numerics.rank import independent_columns

RANDOM = np.random.default_rng(0)
X, Z, ONES = RANDOM.normal(size=30), RANDOM.integers(0, 99, 30) * 1.0, np.ones(30)
DUMMY, FAR = (np.arange(30) < 4) * 1.0, np.append(1e12, X[1:])


@pytest.mark.parametrize(
    ("columns", "independent"),
    [
        ([ONES, 1.7e12 + Z], [1, 1]),
        ([ONES, FAR, DUMMY], [1, 1, 1]),
        ([ONES, 1e-80 * X, 1e80 * Z], [1, 1, 1]),
        ([ONES, X, X + 1e-11 * Z], [1, 1, 1]),
        ([ONES, 0 * X, X, X], [1, 0, 1, 0]),
        ([ONES, DUMMY, FAR, 1 - DUMMY], [1, 1, 1, 0]),
        ([X, Z, 0.1 * X + 0.3 * Z, DUMMY], [1, 1, 0, 1]),
        ([1.7e12 + Z, 1.7e12 + Z + DUMMY, DUMMY], [1, 1, 0]),
    ],
)
def test_rank(columns, independent):
    assert independent_columns(np.column_stack(columns)).tolist() == independent
