"""Counts of constraints, indicators, SOS1 sets, and models with no optimum."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

import kthfit
from kthfit.formulations.sos1 import SpecialOrderedSets
from kthfit.lowering import SOS1, lower
from reference import DATA
from routes import MAIN_ROUTES, ROUTES, SPELLINGS, assert_proven

LOSSES = np.loadtxt(DATA / "losses.csv", delimiter=",", skiprows=1)


def portfolio(wealth=1.0, upper=1):
    model = kthfit.Model()
    w = model.variable(4, lower=0, upper=upper)
    model.add(w.sum() == wealth)
    model.minimize(kthfit.kth_smallest(LOSSES @ w, 54))
    return model, w


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize(
    "formulation",
    [SPELLINGS[0], *(pytest.param(name, marks=pytest.mark.slow) for name in SPELLINGS[1:])],
)
def test_portfolio(formulation, solver):
    model, w = portfolio()
    result = model.solve(solver=solver, formulation=formulation)
    assert_proven(result, 0.0133505979578)
    assert result.value(w).sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("wealth", [1e-6, 1e9])
def test_bounds_follow_from_the_constraints_in_any_units(wealth):
    model, _ = portfolio(wealth, upper=None)
    assert_proven(model.solve(solver="highs"), 0.0133505979578 * wealth)


@pytest.mark.parametrize("solver", MAIN_ROUTES)
@pytest.mark.parametrize("formulation", SPELLINGS)
@pytest.mark.parametrize("weights", [None, np.array([0.1, 0.3, 0.2, 0.1, 0.2, 0.1])])
def test_at_least(weights, formulation, solver):
    random = np.random.default_rng(3)
    rows, limits = random.normal(size=(6, 2)) * 10.0 ** np.arange(-3, 3)[:, None], np.zeros(6)
    limits += np.abs(rows).sum(axis=1) * random.uniform(-0.3, 1, 6)
    counts, k = (np.ones(6), 4) if weights is None else (weights, 0.7)
    subsets = (np.array(chosen) for chosen in product([False, True], repeat=6))
    solved = [
        linprog([1, 2], rows[chosen], limits[chosen], bounds=(-5, 5))
        for chosen in subsets
        if counts @ chosen >= k - 1e-9
    ]
    model = kthfit.Model()
    x = model.variable(2, -5, 5)
    model.add(kthfit.at_least(k, rows @ x <= limits, weights))
    model.minimize([1, 2] @ x)
    result = model.solve(solver=solver, formulation=formulation)
    assert_proven(result, min(lp.fun for lp in solved if lp.success))


def test_at_least_counts_each_listed_constraint_once():
    model = kthfit.Model()
    x = model.variable(2, 0, 10)
    model.add(kthfit.at_least(2, [x <= 1, x[0] == 4, x[1] <= 7]))
    model.maximize(x.sum())
    assert model.solve().value(x) == pytest.approx([4, 7])


@pytest.mark.parametrize("solver", MAIN_ROUTES)
def test_indicator(solver):
    model = kthfit.Model()
    x, z = model.variable(2, 0, 10), model.variable(binary=True)
    model.add(kthfit.indicator(z, x <= [2, 3]), kthfit.indicator(1 - z, x.sum() == 4))
    model.maximize(x.sum() - 0.5 * z)
    result = model.solve(solver=solver)
    assert_proven(result, 4.5)
    assert result.value(z) == 1
    assert bool(result.rewrites) == (solver != "scip")


@pytest.mark.parametrize("solver", MAIN_ROUTES)
@pytest.mark.parametrize("most", [1, 2])
def test_sos1_and_sparsity(most, solver):
    gains, lower, upper = np.array([1, -2, 3, 0.5]), [-1, -4, -1, 0], [5, 1, 2, 20]
    best = np.maximum(gains * lower, gains * upper)
    model = kthfit.Model()
    x = model.variable(4, lower, upper)
    model.add(kthfit.sos1(x) if most == 1 else kthfit.at_most_nonzero(most, x))
    model.maximize(gains @ x)
    result = model.solve(solver=solver)
    assert_proven(result, max(map(sum, combinations(best, most))))
    assert np.count_nonzero(result.value(x)) == most


@pytest.mark.parametrize("solver", ROUTES)
def test_infeasible(solver):
    model = kthfit.Model()
    x = model.variable(3, 0, 1)
    model.add(kthfit.median(x) >= 0.9, x.sum() <= 1.5)
    result = model.solve(solver=solver)
    assert (result.status, result.objective) == ("infeasible", None)
    with pytest.raises(kthfit.NoAnswerError, match="infeasible"):
        result.value(x)


@pytest.mark.parametrize("solver", ROUTES)
def test_unbounded(solver):
    model = kthfit.Model()
    x, y = model.variable(3, 0, 1), model.variable()
    model.add(y <= x[0])
    model.minimize(kthfit.median(x) + y)
    result = model.solve(solver=solver)
    assert (result.status, result.bound) == ("unbounded", -np.inf)


@pytest.mark.parametrize("formulation", ["indicator", "sos1"])
def test_an_unbounded_statistic_with_no_big_m(formulation):
    model = kthfit.Model()
    x = model.variable(2)
    model.minimize(kthfit.median([x[0], x[0] + x[1], 1 - x[0]]))
    assert model.solve(solver="scip", formulation=formulation).status == "unbounded"


@pytest.mark.parametrize("solver", MAIN_ROUTES)
def test_an_unbounded_relaxation_is_not_an_unbounded_problem(solver):
    model = kthfit.Model()
    x, y = model.variable(), model.variable(integer=True, lower=0, upper=1)
    model.minimize(x**2 - 1000 * x + y)
    assert_proven(model.solve(solver=solver, warm_start=False), -250_000)
    model.minimize(x**2 - model.variable(lower=0))
    assert model.solve(solver=solver).status == "unbounded"


def test_a_missing_bound_is_refused_by_name():
    model = kthfit.Model()
    dose = model.variable(3, lower=0, upper=[1, np.inf, 1], name="dose")
    model.minimize(kthfit.median(dose) - dose[0])
    with pytest.raises(kthfit.UnsupportedError, match=r"'dose\[1\]' is unbounded. Give it"):
        model.solve(solver="highs")
    assert_proven(model.solve(), -1)


@pytest.mark.parametrize("formulation", ["split", "bertsimas-mazumder", "miqcp", "minlp"])
def test_a_formulation_refuses_what_it_cannot_express(formulation):
    model, _ = portfolio()
    with pytest.raises(kthfit.UnsupportedError, match=f"'{formulation}'.*Use 'bigm'"):
        model.solve(formulation=formulation)


@pytest.mark.parametrize("solver", ["auto", "scip"])
def test_careless_bounds_lead_to_a_formulation_with_no_m(solver):
    random = np.random.default_rng(0)
    matrix, offset = random.normal(size=(9, 2)), random.normal(size=9)
    optima = []
    for radius in (100, 1e9):
        model = kthfit.Model()
        x = model.variable(2, -radius, radius)
        model.minimize(kthfit.kth_smallest(matrix @ x + offset, 8) + abs(x).sum())
        optima.append(model.solve(solver=solver))
    assert_proven(optima[1], optima[0].objective)
    assert [each.formulation for each in optima] == ["bigm", "indicator"]


def test_a_start_that_meets_a_row_up_to_rounding_meets_its_set():
    model = kthfit.Model()
    x = model.variable(2, lower=0, upper=1)
    model.add(kthfit.at_least(1, [x.sum() <= 0.3, x[0] >= 0.9]))
    model.minimize(x.sum())
    lowered = lower(model.problem, SpecialOrderedSets())
    start = lowered.complete({model.problem.variables[0]: np.array([0.1, 0.2])})
    (pairs,) = (each for each in lowered.constraints if isinstance(each, SOS1))
    assert start[pairs.first].tolist() == [1, 0]
    assert start[pairs.second][0] == 0
