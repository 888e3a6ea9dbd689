"""The search on quantiles, chance constraints, counts, penalties and constraints."""

import numpy as np
import pytest

import kthfit
from kthfit.backend import Outcome, Stop
from kthfit.errors import NotApplicableError
from kthfit.registry import registry
from kthfit_highs import Highs
from kthfit_search import budget
from kthfit_search.compiling import KERNELS
from problems import best_return_model, consensus_model, dirty, losses, value_at_risk_model
from routes import assert_proven, quick_and_slow
from small_fits import METHODS, SmallFit
from small_models import SmallModel
from work_limits import assert_settled, limited_search

#: The seeds on which ties or the limit on work may allow no proof.
UNPROVEN_MODELS = {30, 231, 337, 441, 504, 805, 903}
UNPROVEN_FITS = {258, 275, 310, 383, 417, 424, 425, 699, 707}


def searched(model, seed, optimum, close_to):
    """A third of the seeds get no start. Proven or not, the result must say nothing false."""
    with limited_search(2e8):
        result = model.solve(solver="search", threads=1, warm_start=seed % 3 > 0)
    assert result.bound <= optimum or result.bound == close_to
    assert result.objective is None or result.objective >= optimum or result.objective == close_to
    if result.status == "optimal":
        assert result.objective == close_to
    return result


@pytest.mark.parametrize("first", quick_and_slow([0], range(70, 1050, 70)))
def test_small_models_agree_with_enumeration(first):
    results = {}
    for seed in range(first, first + 70):
        small = SmallModel(seed, continuous=True)
        if small.kind in ("trimmed sum", "kth under chance") or (
            small.kind == "count" and small.has_cost
        ):
            continue  # the search objects to most of these; `SmallFit` has its trimmed sums
        optimum = small.optimum()
        results[seed] = searched(small.model, seed, optimum, small.close_to(optimum))
    assert_settled(results, UNPROVEN_MODELS)


@pytest.mark.parametrize(
    ("method", "first"),
    [
        pytest.param(name, first, marks=[pytest.mark.slow] * (first > 0 or "absolute" in name))
        for name in METHODS
        for first in range(0, 126, 18)
    ],
)
def test_small_fits_agree_with_enumeration(method, first):
    results = {}
    for number in range(first, first + 18):
        small = SmallFit(seed := number * len(METHODS) + METHODS.index(method))
        optimum = small.optimum()
        close_to = pytest.approx(optimum, rel=2e-6, abs=3e-8 * small.unit)
        results[seed] = searched(small.model()[0], number, optimum, close_to)
    assert_settled(results, UNPROVEN_FITS)


@pytest.mark.parametrize(("shape", "optimum"), [((2000, 5), 2.14082148), ((1000, 8), 1.86816542)])
def test_auto_proves_a_value_at_risk_alike_on_any_number_of_threads(shape, optimum):
    model, w = value_at_risk_model(losses(*shape))
    one, two = (model.solve(threads=count) for count in (1, 2))
    assert one.solver == "search"
    assert_proven(one, optimum)
    assert np.array_equal(one.value(w), two.value(w))
    assert one.nodes == two.nodes


def test_the_largest_consensus_is_where_the_free_search_puts_it():
    X, y = dirty(300, 5)
    result = consensus_model(X, y)[0].solve()
    assert (result.solver, result.status, result.objective, result.bound) == (
        "search",
        "optimal",
        211,
        211,
    )
    widths = [kthfit.fit(X, y, h=h, intercept=False).objective for h in (211, 212)]
    assert widths[0] <= 0.25 < widths[1]


@pytest.mark.parametrize("goal", ["return", "variance", "interpolated quantile", "upper quantile"])
def test_it_agrees_with_a_mip_solver(goal):
    table = losses(60, 4)
    model, w = (
        best_return_model(table, 2.0)
        if goal in ("return", "variance")
        else value_at_risk_model(table)
    )
    if goal == "variance":
        model.minimize(((table @ w) ** 2).mean())
    elif goal == "interpolated quantile":
        model.minimize(np.quantile(table @ w, 0.93))
    elif goal == "upper quantile":
        model.maximize(7 + 2 * kthfit.quantile(-table @ w, 0.1))
    assert_proven(model.solve(solver="search"), model.solve(solver="scip").objective)


@pytest.mark.parametrize("method", ["lms", "lts"])
def test_a_bound_that_binds_gives_the_free_fit_without_that_column(method):
    X, y = dirty(200, 4)
    fit = kthfit.fit(X, y, method, lower=0)
    assert (fit.solver, fit.coef[0]) == ("search", 0)
    assert_proven(fit, kthfit.fit(X[:, 1:], y, method, h=fit.h).objective)


def test_the_best_subset_is_the_best_of_the_free_fits():
    X, y = dirty(120, 3)
    fit = kthfit.fit(X, y, max_nonzero=1)
    assert (fit.solver, np.count_nonzero(fit.coef)) == ("search", 1)
    assert_proven(fit, min(kthfit.fit(X[:, [j]], y, h=fit.h).objective for j in range(3)))


@pytest.mark.parametrize("slope", [1e3, 1e5, 1e6])
@pytest.mark.parametrize("shift", range(4))
def test_an_optimum_far_from_the_start_is_not_lost(slope, shift):
    X, y = dirty(40, 1)
    y[:22] = slope * X[:22, 0] + 1e-3 * np.sin(shift + np.arange(22))
    fit = kthfit.fit(X, y, h=22, lower=0, solver="search", start=[0, 0])
    assert_proven(fit, kthfit.fit(X, y, h=22).objective)


def test_an_unbounded_or_infeasible_model_goes_on_to_a_mip_solver(monkeypatch):
    monkeypatch.setattr(budget, "_QUICK_ENOUGH", 0)
    table, model = np.abs(losses(300, 2)), kthfit.Model()
    w = model.variable(2)
    model.minimize(kthfit.quantile(table @ w, 0.99))
    assert model.solve(solver="search").status != "optimal"
    assert model.solve().status == "unbounded"
    model.add(w.sum() >= 1, w.sum() <= 0)
    assert model.solve().status == "infeasible"


def test_the_search_takes_over_from_a_solver_that_fails():
    class Failing(Highs):
        name, priority = "failing", 50

        def solve(self, program, settings):
            return Outcome(Stop.FAILED)

    model, _ = value_at_risk_model(losses(30, 3))
    plain = model.solve()
    with registry().solvers.trying(Failing()):
        result = model.solve()
    assert (plain.solver, result.solver, result.formulation) == ("highs", "search", None)
    assert_proven(result, plain.objective)


def test_many_assets_and_dummies_are_left_to_a_mip_solver():
    assert value_at_risk_model(losses(60, 20))[0].solve().solver == "highs"
    X, y = dirty(200, 2)
    with_dummy = np.column_stack([X, np.arange(200) < 20])
    assert kthfit.fit(with_dummy, y, lower=0).solver != "search"


def test_a_callback_hears_a_maximum_and_stops_the_search():
    KERNELS.compile_for("quantile")
    model, heard = best_return_model(losses(3000, 13), 1.6)[0], []
    result = model.solve(solver="search", callback=lambda now: heard.append(now) or now.nodes > 0)
    assert (result.status, result.reason) == ("feasible", "interrupted")
    assert heard[-1].objective <= result.objective + 1e-9 < result.bound


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda model, w: model.add(w[0] <= model.variable(integer=True)), "continuous variables"),
        (lambda model, w: model.add(abs(w[0]) >= 0.1), "convex restrictions"),
        (lambda model, w: model.variable(50), "from 1 to 40 variables"),
    ],
)
def test_it_says_what_it_does_not_take(change, words):
    model, w = value_at_risk_model(losses(30, 3))
    change(model, w)
    with pytest.raises(NotApplicableError, match=words):
        model.solve(solver="search")


def test_a_count_of_none_is_no_chance_constraint():
    model = kthfit.Model()
    x, on = model.variable(), model.variable(3, binary=True)
    model.add(kthfit.indicator(on, x <= [1, 2, 3]), on.sum() >= 0)
    model.minimize(abs(x - 5) + 1)
    with pytest.raises(NotApplicableError, match="needs some scenario"):
        model.solve(solver="search")


@pytest.mark.parametrize("seed", [16, 19, 206])
def test_fractional_weights_that_round_below_the_weight_to_keep_lose_no_box(seed):
    random, model = np.random.default_rng(seed), kthfit.Model()
    rows, weights = random.normal(size=(6, 2)), random.uniform(0.3, 2, 6)
    squares = (rows[:, 0] * model.variable(lower=-9, upper=9) + rows[:, 1]) ** 2
    model.minimize(kthfit.sum_smallest(squares, 0.7 * weights.sum(), weights))
    found = model.solve(solver="search", warm_start=False)
    assert_proven(found, model.solve(solver="scip").objective)
