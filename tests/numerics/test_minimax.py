import numpy as np
import pytest

from kthfit.numerics.minimax import minimax
from reference import chebyshev, with_intercept


@pytest.mark.parametrize("seed", range(20))
def test_minimax_is_the_linear_program(seed):
    random = np.random.default_rng(seed)
    rows = with_intercept(random.normal(size=(40, 1 + seed % 6)).round(seed % 2))
    targets = random.normal(size=40).round(seed % 2)
    found = np.abs(targets - rows @ minimax(rows, targets)).max()
    assert found == pytest.approx(chebyshev(rows, targets))
