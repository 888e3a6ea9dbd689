"""The reference optima, through every formulation and solver."""

import numpy as np
import pytest

import kthfit
from kthfit.testing.oracles import lms_optimum, lts_optimum
from kthfit.testing.problems import TRAITS, awkward_regression
from reference import HARD, load, optimum
from routes import (
    LINEAR_FORMULATIONS,
    OPEN_ROUTES,
    ROUTES,
    SPELLINGS,
    assert_honest,
    assert_proven,
    installed,
    quick_and_slow,
)

slow = pytest.mark.slow


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("formulation", LINEAR_FORMULATIONS)
@pytest.mark.parametrize("data", quick_and_slow(["heart"], ["telef", "stackloss"]))
def test_linear_formulations(data, formulation, solver):
    fit = kthfit.fit(*load(data), solver=solver, formulation=formulation)
    assert_proven(fit, optimum(data))
    assert (fit.solver, fit.formulation) == (solver, formulation)


@pytest.mark.parametrize("solver", installed(["scip", "pyomo:scip", "gurobi"]))
@pytest.mark.parametrize("formulation", ["miqcp", "minlp"])
def test_quadratic_formulations(formulation, solver):
    fit = kthfit.fit(*load("heart"), solver=solver, formulation=formulation)
    assert_proven(fit, optimum("heart"))
    assert fit.rewrites == []


@pytest.mark.parametrize("solver", installed(OPEN_ROUTES[:2]) + installed(OPEN_ROUTES[2:], slow))
@pytest.mark.parametrize("data", HARD)
def test_hard_inputs(data, solver):
    fit = kthfit.fit(*load(data), solver=solver)
    (assert_proven if solver in ("highs", "scip") else assert_honest)(fit, optimum(data))


@slow
@pytest.mark.parametrize("solver", ["highs", "scip"])
@pytest.mark.parametrize("formulation", SPELLINGS)
@pytest.mark.parametrize("data", ["heart", "stackloss", "timestamps", "huge_outlier"])
def test_trimmed_squares(data, formulation, solver):
    fit = kthfit.fit(*load(data), "lts", solver=solver, formulation=formulation)
    assert_proven(fit, optimum(data, "lts"))


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize("data", quick_and_slow(["heart"], ["pilot"]))
def test_median_of_squares(data, solver):
    fit = kthfit.fit(*load(data), "median-squares", solver=solver)
    assert_proven(fit, optimum(data, "median-squares"))
    assert fit.objective == pytest.approx(np.median(fit.residuals**2))


def check_awkward(seed, method, oracle, **options):
    problem = awkward_regression(seed)
    start = problem.poor_start if seed // len(TRAITS) % 2 else None
    arguments = {"h": problem.h, "intercept": problem.intercept, "start": start, **options}
    fit = kthfit.fit(problem.predictors, problem.response, method, **arguments)
    best = oracle(problem.design, problem.response, problem.h)
    assert_honest(fit, best)
    if problem.trait != "far x":
        assert fit.objective <= best * (1 + 1e-5) + 1e-12
    return fit


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("batch", quick_and_slow([0], [1, 2, 3]))
def test_lms_agrees_with_enumeration(batch, solver):
    # Each route gets its own problems, with every trait from a good start and from a poor one.
    first = 16 * (batch * len(ROUTES) + [route.values[0] for route in ROUTES].index(solver))
    fits = [
        check_awkward(seed, "lms", lms_optimum, solver=solver, formulation=name)
        for seed, name in zip(range(first, first + 16), LINEAR_FORMULATIONS * 4, strict=False)
    ]
    assert sum(fit.status == "optimal" for fit in fits) >= 13


@pytest.mark.parametrize("solver", installed(["highs"]) + installed(OPEN_ROUTES[1:], slow))
def test_lts_agrees_with_enumeration(solver):
    fits = [
        check_awkward(seed, "lts", lts_optimum, solver=solver, formulation=SPELLINGS[seed % 3])
        for seed in range(16)
    ]
    assert sum(fit.status == "optimal" for fit in fits) >= 13


def test_a_leaking_big_m_or_a_time_limit_never_reads_as_a_false_optimum():
    X, y = load("heart")
    leaky = kthfit.fit(X, y, solver="highs", big_m=1e9, warm_start=False)
    assert leaky.objective == pytest.approx(np.sort(np.abs(y - leaky.predict(X)))[7])
    assert leaky.bound <= optimum("heart") * (1 + 1e-9)
    hurried = kthfit.fit(*load("hbk"), solver="highs", time_limit=0.1)
    assert (hurried.status, hurried.reason) == ("feasible", "time_limit")


@pytest.mark.parametrize("solver", ["search", "highs", "scip"])
def test_optimal_means_one_gap_on_every_solver(solver):
    fit = kthfit.fit(
        *load("heart"), solver=solver, formulation=None if solver == "search" else "sos1"
    )
    assert fit.status == "optimal"
    assert (
        optimum("heart") * (1 - 1e-6) <= fit.bound <= fit.objective <= optimum("heart") * (1 + 1e-6)
    )
