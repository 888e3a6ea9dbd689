"""No point, objective, bound or status is false, in exact arithmetic, on hostile data."""

import numpy as np
import pytest
from scipy.optimize import linprog, nnls

from kthfit_search.compiling import compile_for
from routes import quick_and_slow
from solving.claims.exact_programs import fractions, least
from solving.claims.hostile import false_claims, free_case, restricted_case


def check(cases, **options):
    options = {"threads": 1, "time_limit": 30, **options}
    fits = {seed: case.fit(**options) for seed, case in cases.items()}
    lies = {seed: false_claims(cases[seed], fit) for seed, fit in fits.items()}
    assert {seed: claims for seed, claims in lies.items() if claims} == {}
    # Saying nothing would be honest too.
    assert np.mean([fit.status in ("optimal", "infeasible") for fit in fits.values()]) >= 0.6


def drops_rows(case):
    total = len(case.y) if case.weights is None else case.weights.sum()
    return case.method in ("lms", "lts") and case.h < total


@pytest.mark.parametrize("first", quick_and_slow([0, 50], range(100, 1100, 50)))
def test_free_fits(first):
    check({seed: free_case(seed) for seed in range(first, first + 50)})


@pytest.mark.parametrize("first", quick_and_slow([0], range(15, 210, 15)))
def test_restricted_fits(first):
    check({seed: restricted_case(seed) for seed in range(first, first + 15)})


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 400, 100))
def test_restricted_fits_by_the_search(first):
    cases = {seed: restricted_case(seed) for seed in range(first, first + 100)}
    trimmed = {seed: case for seed, case in cases.items() if drops_rows(case)}
    for kind in "quantile", "squares":
        compile_for(kind)
    check(trimmed, solver="search", time_limit=2)


@pytest.mark.parametrize(
    "case",
    [restricted_case(3845), restricted_case(4346), restricted_case(4109), free_case(40306)],
    ids=["a tiny slope is not zero", "a bound of 6e23", "a far rival", "singular in floats"],
)
def test_cases_that_once_gave_a_false_claim(case):
    assert false_claims(case, case.fit(time_limit=30)) == []


@pytest.mark.parametrize("seed", range(5))
def test_the_exact_solver_agrees_with_scipy(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(6, 3)), random.normal(size=6)
    design, response, positive = fractions(X), fractions(y), fractions(-np.eye(3))
    squares = least(2 * design.T @ design, -2 * response @ design, positive, fractions(np.zeros(3)))
    assert float(squares + response @ response) == pytest.approx(nnls(X, y)[1] ** 2)

    rows, limits = np.vstack([X, np.eye(3), -np.eye(3)]), np.append(y, np.ones(6))
    found = least(0 * positive, response[:3], fractions(rows), fractions(limits))
    expected = linprog(y[:3], rows, limits, bounds=(None, None))
    assert float(found) == pytest.approx(expected.fun if expected.success else np.inf)
