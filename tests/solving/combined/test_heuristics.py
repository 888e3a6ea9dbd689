"""The heuristics for large models, each by itself on small models of combined features."""

from itertools import count, islice

import pytest

from kthfit.solving import shares
from kthfit_heuristics.moves import Moves
from kthfit_heuristics.neighbourhoods import Neighbourhoods
from kthfit_heuristics.pivoting import Pivoting
from routes import quick_and_slow
from solving.combined import generator
from solving.combined.comparison import checked

SLOW_SEEDS = 200, generator.FIRST_WITH_PLUGINS, generator.FIRST_WITH_ORDERED_SUMS


@pytest.mark.parametrize(
    "heuristic",
    [Moves(), Pivoting(few_choices=0), Neighbourhoods(few_choices=0)],
    ids=lambda each: each.name,
)
@pytest.mark.parametrize("first", quick_and_slow([0], SLOW_SEEDS))
def test_a_heuristic_never_fails_and_is_never_false(heuristic, first, monkeypatch):
    monkeypatch.setattr(heuristic, "first_turn_seconds", 0.04)
    monkeypatch.setattr(shares, "_USUAL_SECONDS", 0.1)
    drawn = (generator.combined_model(seed) for seed in count(first))
    taken = islice((m for m in drawn if heuristic.applies(m.model.problem)), 20 if first else 4)
    runs = [checked(each, solver="heuristic", heuristics=[heuristic]) for each in taken]
    statuses, claims = zip(*filter(None, runs), strict=True)
    assert not any(claims)
    assert "feasible" in statuses  # some need a start, and some of the models have no point
