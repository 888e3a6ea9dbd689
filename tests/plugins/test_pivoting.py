"""The compiled walk from vertex to vertex, with no other heuristic or solver to cover for it."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import linprog

import kthfit
from kthfit.polishing import obvious_point
from kthfit.polishing.deferral import Deferred
from kthfit.runtime.effort import Effort
from kthfit.testing import heuristic_checks, verify
from kthfit_heuristics.local_search import LocalSearch
from kthfit_heuristics.pivoting import Pivoting
from kthfit_heuristics.pivoting.walker import Walker
from mixed_models import alone, best_subset, few_assets, lot_sizing
from problems import dirty, losses, transport, transport_model, value_at_risk_model
from routes import quick_and_slow
from small_models import SmallModel

BUILDERS = {
    "few assets": few_assets,
    "indicators": partial(few_assets, by_indicators=True),
    "a charged variance": partial(few_assets, variance="charged"),
    "a capped variance": partial(few_assets, variance="capped"),
    "best subset": best_subset,
    "general integers": lot_sizing,
}


@pytest.mark.slow
def test_it_keeps_the_rules():
    verify(heuristic_checks(Pivoting(few_choices=0), [few_assets(0, "charged")[0].problem]))


@pytest.mark.parametrize("seed", quick_and_slow([0], range(1, 5)))
@pytest.mark.parametrize("name", BUILDERS)
def test_it_reaches_the_optimum_from_a_poor_start(name, seed):
    model, start, optimum = BUILDERS[name](seed)
    assert alone(Pivoting(few_choices=0), model, 0.3, start) == pytest.approx(optimum, abs=2e-4)


@pytest.mark.slow
def test_it_is_nearly_always_optimal_on_small_models_from_no_start():
    heuristic, hits = Pivoting(few_choices=0), []
    for small in map(SmallModel, range(42)):
        if small.kind != "trimmed sum" and heuristic.applies(small.model.problem):
            hits.append(alone(heuristic, small.model, 0.1) == small.close_to(small.optimum()))
    assert len(hits) > 15
    assert np.mean(hits) >= 0.85


@pytest.mark.parametrize("seed", range(6))
def test_the_simplex_method_agrees_with_scipy(seed):
    """The start breaks some rows, and whole coefficients make many vertices degenerate."""
    random, model = np.random.default_rng(seed), kthfit.Model()
    matrix, sums = random.integers(-3, 4, (60, 8)), random.integers(-3, 4, (2, 8))
    inside, cost = random.integers(-2, 3, 8), random.normal(size=8)
    limits = matrix @ inside + random.integers(0, 5, 60)
    x = model.variable(8, lower=-5)
    model.add(matrix @ x <= limits, sums @ x == sums @ inside)
    model.minimize(cost @ x)
    deferred = Deferred(model.problem)
    walker = Walker(deferred, deferred.assembly.write(obvious_point(model.problem)))
    assert walker.advance(np.zeros(2), 0.0, 0.0, random, Effort()) is not None
    expected = linprog(cost, matrix, limits, sums, sums @ inside, bounds=(-5, None)).fun
    assert model.problem.value(deferred.read(walker.best)) == pytest.approx(expected)


def test_it_leaves_alone_what_is_quick_without_it():
    design, response = dirty(200, 3)
    fit = kthfit.fit(design, response, "lms", lower=0, solver="heuristic", time_limit=0.2)
    assert not {"pivoting", "neighbourhoods"} & set(fit.timings)
    assert Pivoting().applies(value_at_risk_model(losses(200, 8))[0].problem)
    assert not Pivoting().applies(value_at_risk_model(losses(40, 8))[0].problem)
    assert not Pivoting().applies(transport_model(*transport(200))[0].problem)


def test_exchange_leaves_the_integers_to_it_once_it_leads(monkeypatch):
    monkeypatch.setattr(LocalSearch, "__init__", lambda *_: pytest.fail("exchange began a search"))
    model = kthfit.Model()
    w, is_held = model.variable(3, lower=0), model.variable(2, binary=True)
    model.add(w.sum() == 1, w[1:] <= is_held, is_held.sum() <= 1)
    model.minimize(kthfit.quantile(losses(60, 3) @ w, 0.9))
    result = model.solve(solver="heuristic", heuristics=["pivoting", "exchange"])
    assert result.found_by == "pivoting"
