"""No point, objective, bound or status is false, in exact arithmetic, on hostile data."""

import numpy as np
import pytest
from scipy.optimize import linprog, nnls

from routes import quick_and_slow
from solving.claims.exact_programs import fractions, least
from solving.claims.hostile import false_claims, free_case, restricted_case
from work_limits import assert_settled, limited_search

#: The seeds on which floats or the limit on work may allow no proof.
UNPROVEN_FREE = {
    9, 14, 19, 90, 100, 134, 208, 231, 233, 238, 240, 265, 275, 333, 340, 348, 358, 362, 398, 428,
    434, 444, 483, 497, 502, 523, 529, 531, 555, 566, 570, 576, 578, 580, 593, 595, 635, 654, 686,
    704, 708, 720, 727, 740, 837, 868, 871, 872, 873, 912, 915, 923, 927, 998, 1020, 1026, 1031,
    1042, 1069, 1072, 1099
}  # fmt: skip
UNPROVEN_RESTRICTED = {
    14, 25, 41, 43, 46, 61, 78, 91, 92, 96, 135, 191, 196, 202, 206
}  # fmt: skip
UNPROVEN_BY_THE_SEARCH = {
    29, 33, 37, 61, 70, 78, 79, 95, 96, 112, 114, 133, 169, 172, 191, 196, 198, 202, 222, 227, 231,
    245, 256, 285, 291, 304, 311, 328, 353, 380
}  # fmt: skip


def check(cases, may_end_unproven, **options):
    with limited_search(2e8):
        fits = {seed: case.fit(threads=1, **options) for seed, case in cases.items()}
    lies = {seed: false_claims(cases[seed], fit) for seed, fit in fits.items()}
    assert {seed: claims for seed, claims in lies.items() if claims} == {}
    assert_settled(fits, may_end_unproven)


def drops_rows(case):
    total = len(case.y) if case.weights is None else case.weights.sum()
    return case.method in ("lms", "lts") and case.h < total


@pytest.mark.parametrize("first", quick_and_slow([0, 50], range(100, 1100, 50)))
def test_free_fits(first):
    check({seed: free_case(seed) for seed in range(first, first + 50)}, UNPROVEN_FREE)


@pytest.mark.parametrize("first", quick_and_slow([0], range(15, 210, 15)))
def test_restricted_fits(first):
    check({seed: restricted_case(seed) for seed in range(first, first + 15)}, UNPROVEN_RESTRICTED)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 400, 100))
def test_restricted_fits_by_the_search(first):
    cases = {seed: restricted_case(seed) for seed in range(first, first + 100)}
    trimmed = {seed: case for seed, case in cases.items() if drops_rows(case)}
    check(trimmed, UNPROVEN_BY_THE_SEARCH, solver="search")


@pytest.mark.parametrize(
    "case",
    [restricted_case(3845), restricted_case(4346), restricted_case(4109), free_case(40306)],
    ids=["a tiny slope is not zero", "a bound of 6e23", "a far rival", "singular in floats"],
)
def test_cases_that_once_gave_a_false_claim(case):
    assert false_claims(case, case.fit()) == []


def test_a_second_opinion_on_a_convex_fit_ends_without_a_time_limit(monkeypatch):
    monkeypatch.setattr("kthfit.solving.scheduler._SECONDS_FOR_A_CONVEX_FIT", 0.5)
    fit = restricted_case(135).fit()
    assert (fit.status, fit.reason) == ("feasible", "numerics")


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
