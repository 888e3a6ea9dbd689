"""No claim is false, and no step loses the optimum, whatever features a model combines."""

import pytest

from kthfit.presolve import general
from kthfit.runtime.deadline import Deadline
from routes import quick_and_slow
from solving.combined.comparison import compared, debug_solution
from solving.combined.generator import combined_model

BATCH = 10


@pytest.mark.parametrize("first", quick_and_slow(range(0, 60, BATCH), range(60, 400, BATCH)))
def test_the_search_and_two_mip_solvers_agree_with_enumeration(first):
    runs = {seed: compared(seed) for seed in range(first, first + BATCH)}
    claims = {(seed, name): run[1] for seed in runs for name, run in runs[seed].items() if run[1]}
    assert claims == {}
    assert any(status == "optimal" for each in runs.values() for status, _ in each.values())


def test_bound_tightening_keeps_the_optimum_in_the_units_as_stated():
    """Balanced units come first in a solve, and would hide a bound that rests on a tolerance."""
    losses = {}
    for seed in range(150):
        if "units" in (drawn := combined_model(seed)).features and (debug := debug_solution(drawn)):
            with debug.carried():
                general.tightened(drawn.model.problem, Deadline())
            losses |= dict.fromkeys(debug.losses, seed)
    assert losses == {}
