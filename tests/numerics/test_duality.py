"""Bounds from duals hold in exact arithmetic, and are tight."""

import numpy as np
import pytest
from scipy import sparse

from kthfit.numerics.duality import DualBounds
from kthfit.numerics.program import Program, Rows
from solving.claims.exact_programs import fractions, least


def program(rows, limits, lower, upper):
    size, inequalities = len(lower), Rows(sparse.csr_array(rows), np.asarray(limits, float))
    ends = np.asarray(lower, float), np.asarray(upper, float)
    return Program(np.zeros(size), *ends, np.zeros(size, bool), inequalities).relaxation()


def test_any_duals_give_a_bound():
    bounds, cost = DualBounds(program([[-1.0, -1.0]], [-1], [0, 0], [5, np.inf])), np.array([1, 2])
    assert bounds.least_by(np.ones(1), cost) == pytest.approx(1)
    assert all(bounds.least_by(np.array([dual]), cost) <= 1 for dual in np.linspace(-1, 2, 20))
    assert bounds.least_by(np.array([2.1]), cost) == -np.inf


@pytest.mark.parametrize("reach", [1e8, 1e10, 1e14])
def test_a_cost_below_the_solvers_tolerance_counts_over_a_huge_range(reach):
    bounds = DualBounds(program([[0.0, 1.0]], [reach], [0, 0], [1, np.inf]))
    assert bounds.least(np.array([1, -1 / reach])) == pytest.approx(-1)


@pytest.mark.parametrize("seed", range(30))
def test_free_columns_have_tight_bounds_or_a_proof_of_infeasibility(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(5, 3)) * 10.0 ** random.integers(-2, 3, size=(5, 3))
    rows, limits = np.vstack([rows, -rows]), random.normal(0.8, size=10)
    cost, free = random.normal(size=3), np.full(3, np.inf)
    optimum = least(*map(fractions, (np.zeros((3, 3)), cost, rows, limits)))
    bound = DualBounds(program(rows, limits, -free, free)).least(cost)
    assert bound <= optimum
    assert bound == pytest.approx(float(optimum), rel=1e-8)


def test_a_large_polytope_with_free_columns_is_bounded_every_way():
    random, free = np.random.default_rng(0), np.full(40, np.inf)
    rows = random.normal(size=(120, 40)) * (random.random((120, 40)) < 0.2)
    rows *= 10.0 ** random.integers(-2, 3, size=rows.shape)
    bounds = DualBounds(program(np.vstack([rows, -rows]), np.ones(240), -free, free))
    assert all(-np.inf < bounds.least(cost) < 0 for cost in np.eye(40))


def test_rows_that_highs_refuses_leave_the_bound_of_the_box():
    bounds = DualBounds(program([[1e30, 1.0], [1.0, 1.0]], [1, 4], [0, -1], [5, 2]))
    assert bounds.least(np.ones(2)) == pytest.approx(-1)
