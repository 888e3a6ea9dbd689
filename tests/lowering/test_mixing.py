"""The mixing formulation, and when it is chosen."""

from itertools import combinations

import numpy as np
import pytest

import kthfit
from problems import losses, transport, transport_model, value_at_risk_model
from routes import assert_proven


def cheapest_cover(demands, prices, weights, needed):
    count = len(demands)
    subsets = (list(s) for size in range(1, count + 1) for s in combinations(range(count), size))
    return min(prices @ demands[s].max(axis=0) for s in subsets if weights[s].sum() >= needed)


@pytest.mark.parametrize("solver", ["auto", "scip"])
@pytest.mark.parametrize("seed", range(6))
def test_weighted_demands_with_ties_need_no_bounds(seed, solver):
    random = np.random.default_rng(seed)
    demands, prices = random.integers(1, 6, (8, 3)), random.uniform(1, 2, 3)
    weights = [np.ones(8), random.integers(1, 4, 8), random.uniform(0.1, 1, 8)][seed % 3]
    needed = weights.sum() * 0.625
    model = kthfit.Model()
    stock = model.variable(3)
    factors = random.uniform(0.5, 2, 8)
    met = [f * stock >= f * row for f, row in zip(factors, demands, strict=True)]
    model.add(kthfit.at_least(needed, met, weights))
    model.minimize(prices @ stock)
    result = model.solve(solver=solver)
    assert result.formulation == "mixing"
    assert_proven(result, cheapest_cover(demands, prices, weights, needed))


def test_the_shortest_half_shares_its_left_sides_with_the_level():
    points = np.sort(np.random.default_rng(0).normal(size=21))
    model = kthfit.Model()
    centre = model.variable(integer=True)
    model.minimize(kthfit.kth_smallest(abs(centre / 10 - points), 15))
    result = model.solve()
    assert result.formulation == "mixing"
    assert_proven(result, min(np.sort(abs(c / 10 - points))[14] for c in range(-30, 30)))


def test_left_sides_that_differ_get_big_m():
    model, _ = value_at_risk_model(losses(40, 3))
    chosen, named = model.solve(), model.solve(formulation="mixing")
    assert (chosen.formulation, named.formulation) == ("bigm", "mixing")
    assert_proven(named, chosen.objective)


def test_only_the_strictest_demands_reach_the_solver():
    model, _ = transport_model(*transport(100, 3, 4))
    program = model.formulate().program
    assert program.integer.sum() <= 4 * 5
    assert len(program.inequalities) <= 3 + 4 * (2 + 2 * 5)
