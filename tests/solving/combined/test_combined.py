"""No claim is false, and no step loses the optimum, whatever features a model combines."""

import pytest

from routes import quick_and_slow
from solving.combined.comparison import compared

BATCH = 10


@pytest.mark.parametrize("first", quick_and_slow(range(0, 60, BATCH), range(60, 400, BATCH)))
def test_the_search_and_two_mip_solvers_agree_with_enumeration(first):
    runs = {seed: compared(seed) for seed in range(first, first + BATCH)}
    claims = {(seed, name): run[1] for seed in runs for name, run in runs[seed].items() if run[1]}
    assert claims == {}
    assert any(status == "optimal" for each in runs.values() for status, _ in each.values())
