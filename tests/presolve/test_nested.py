"""A trimmed sum of clipped values implies a chance constraint, which loses no optimum."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linprog

import kthfit
from kthfit.presolve.strengthening.nested import with_implied_chances
from routes import assert_proven

COSTS = np.array([1.0, 2.0])
DEMANDS = np.random.default_rng(0).uniform(5, 9, (9, 2))


def least_cost(k, total):
    """By enumeration of the scenarios whose distance is clipped, and of every k scenarios."""
    count, costs = len(DEMANDS), []
    subsets = [np.isin(np.arange(count), each) for each in combinations(range(count), k)]
    sums = np.hstack([np.zeros((len(subsets), 2)), -1.0 * np.array(subsets)])
    below = np.hstack([-np.tile(np.eye(2), (count, 1)), np.repeat(np.eye(count), 2, axis=0)])
    for clipped in (each for size in range(k) for each in combinations(range(count), size)):
        is_clipped = np.isin(np.arange(count), clipped)
        is_held = ~is_clipped.repeat(2)
        rows = np.vstack([sums, below[is_held]])
        limits = np.append(np.full(len(sums), -total), -DEMANDS.ravel()[is_held])
        bounds = [(0, 20)] * 2 + [(0, 0 if each else None) for each in is_clipped]
        costs.append(linprog(np.append(COSTS, np.zeros(count)), rows, limits, bounds=bounds).fun)
    return min(costs)


def stock_model(spell):
    model = kthfit.Model()
    x = model.variable(2, 0, 20)
    model.add(spell(np.min(x - DEMANDS, axis=1)))
    model.minimize(COSTS @ x)
    return model


@pytest.mark.parametrize(
    "spell",
    [
        lambda room: kthfit.sum_smallest(np.maximum(room, 0), 3) >= 0.2,
        lambda room: kthfit.sum_smallest(2 * np.maximum(room + 1, 1) + 5, 3) >= 21.4,
        lambda room: kthfit.sum_largest(np.minimum(-room, 0), 3) <= -0.2,
        lambda room: kthfit.sum_smallest(np.maximum(room, 0), 1.5, np.full(9, 0.5)) >= 0.1,
    ],
    ids=["plain", "scaled", "from the top", "weighted"],
)
def test_a_robust_chance_constraint_gets_a_tight_root(spell):
    model, optimum = stock_model(spell), least_cost(3, 0.2)
    result = model.solve(solver="highs", warm_start=False)
    assert_proven(result, optimum)
    plain = model.solve(solver="highs", warm_start=False, strengthening=False)
    assert 0 <= optimum - result.root_bound < (optimum - plain.root_bound) / 4


@pytest.mark.parametrize(
    "spell",
    [
        lambda room: kthfit.sum_smallest(np.maximum(room, 0), 3) >= 0,
        lambda room: kthfit.sum_smallest(np.maximum(room, 0), 3) <= 5,
        lambda room: kthfit.sum_smallest(np.maximum(room, np.eye(9)[0]), 3) >= 0.2,
        lambda room: kthfit.sum_smallest(room, 3) >= 0.2,
    ],
    ids=["met by the clipping", "a cap", "one clipped above the floor", "not clipped"],
)
def test_nothing_is_implied_unless_the_floor_is_above_every_clip(spell):
    problem = stock_model(spell).problem
    assert with_implied_chances(problem) is problem
