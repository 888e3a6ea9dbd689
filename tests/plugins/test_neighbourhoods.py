"""Small MIPs around a point, with no other heuristic or solver to cover for them."""

from functools import partial

import numpy as np
import pytest

import kthfit
from kthfit.polishing import obvious_point
from kthfit.polishing.deferral import Deferred
from kthfit.testing import heuristic_checks, verify
from kthfit_heuristics.neighbourhoods import Neighbourhoods
from kthfit_heuristics.neighbourhoods.related import Relations
from mixed_models import alone, best_subset, few_assets, lot_sizing, quantile_path
from routes import quick_and_slow

BUILDERS = {
    "a path": quantile_path,
    "a path by a trimmed sum": partial(quantile_path, statistic="trimmed sum"),
    "lot sizing": lot_sizing,
    "indicators": partial(few_assets, by_indicators=True),
    "a variance": partial(few_assets, variance="charged"),
    "best subset": best_subset,
}


@pytest.mark.slow
def test_it_keeps_the_rules():
    verify(heuristic_checks(Neighbourhoods(few_choices=0), [quantile_path(0)[0].problem]))


@pytest.mark.parametrize("seed", quick_and_slow([0], range(1, 4)))
@pytest.mark.parametrize("name", BUILDERS)
def test_it_reaches_the_optimum_from_a_poor_start(name, seed):
    model, start, optimum = BUILDERS[name](seed)
    found = alone(Neighbourhoods(few_choices=0), model, 0.8, start)
    assert found == pytest.approx(optimum, abs=2e-4)


def test_it_finds_a_first_point():
    model, _, optimum = quantile_path(1)
    assert alone(Neighbourhoods(few_choices=0), model, 0.8) == pytest.approx(optimum)


def test_a_short_row_relates_integers_more_than_a_long_one():
    model = kthfit.Model()
    x = model.variable(200, binary=True)
    model.add(x[:-1] + x[1:] <= 1, x.sum() >= 20)
    model.minimize(x.sum())
    deferred = Deferred(model.problem)
    values = deferred.assembly.write(obvious_point(model.problem))
    relations = Relations(deferred.convex_at(values, np.zeros(len(values), dtype=bool)))
    distances = relations.distances(np.array([100]), np.random.default_rng(0))
    assert np.array_equal(np.diff(np.sort(np.argsort(distances)[:7])), np.ones(6))
    assert distances[100] == 0
