"""Equalities that hold a variable at its bound leave only rounding of it, which is no slope."""

from itertools import combinations

import numpy as np
import pytest

import kthfit
from routes import assert_proven, quick_and_slow


def portfolio(losses, most):
    model = kthfit.Model()
    w = model.variable(losses.shape[1], lower=0)
    model.add(w.sum() == 1, kthfit.at_most_nonzero(most, w))
    model.minimize(kthfit.quantile(losses @ w, 0.9))
    return model.solve(threads=1, solver="search")


@pytest.mark.parametrize("seed", quick_and_slow([3], range(4, 30)))
def test_a_portfolio_of_few_assets_is_the_best_of_its_subsets(seed):
    losses = np.random.default_rng(seed).normal(size=(300, 5))
    subsets = (portfolio(losses[:, held], 3).objective for held in combinations(range(5), 3))
    assert_proven(portfolio(losses, 3), min(subsets))


def test_pinned_assets_are_not_infeasible():
    rows = np.array([[-40, -16, 5, -38, -26], [-37, -15, 21, -26, 24], [27, -25, -36, -8, 22],
                     [35, 16, 37, -10, -38], [10, 16, -5, 0, -30], [-26, 19, -32, -9, -33],
                     [-19, 5, 38, 7, -15], [-31, -8, 2, -36, -12]])  # fmt: skip
    model = kthfit.Model()
    w = model.variable(4, lower=0)
    model.add(w.sum() == 1, w[[0, 3]] == 0, kthfit.at_least(2, rows[:, :4] @ w + rows[:, 4] <= 0))
    model.minimize(np.array([-9, -4, -3, -7]) @ w)
    assert_proven(model.solve(solver="search", warm_start=False), -4)


@pytest.mark.parametrize("seed", quick_and_slow([0], range(1, 4)))
def test_a_fit_of_few_shares_is_the_best_of_its_subsets(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(60, 4))
    y = X @ [0.3, 0.2, 0.3, 0.2] + 0.3 * random.normal(size=60)
    shares = {"h": 35, "lower": 0, "constraints": lambda b: b.sum() == 1, "solver": "search"}
    pairs = (kthfit.fit(X[:, pair], y, **shares).objective for pair in combinations(range(4), 2))
    assert_proven(kthfit.fit(X, y, max_nonzero=2, **shares), min(pairs))


@pytest.mark.parametrize(
    "pinning",
    [
        lambda w: [w[0] == 0.1, w[1] == 0.2, w[:3].sum() == 0.3],
        lambda w: [w[0] == 0.1, w[2] == 0, w[1] == 2 * w[0], 0.1 * w[1] == 0.2 * w[0]],
        lambda w: [w[0] == 0.1, w[1] == 0.2, w[3] + w[4] == 0.7],
    ],
    ids=["a sum that rounds", "a repeated equality", "through the budget"],
)
def test_a_variable_that_is_pinned_only_up_to_the_rounding_of_the_data(pinning):
    losses, results = np.random.default_rng(0).normal(size=(20, 5)), []
    for solver in "search", "highs":
        model = kthfit.Model()
        w = model.variable(5, lower=0)
        model.add(w.sum() == 1, pinning(w))
        model.minimize(kthfit.quantile(losses @ w, 0.8))
        results.append(model.solve(solver=solver, warm_start=False))
    assert_proven(results[0], results[1].objective)


def test_an_unbounded_model_with_pinned_variables_is_not_optimal():
    for seed in range(3):
        gains, model = np.random.default_rng(seed).uniform(1, 2, size=(6, 4)), kthfit.Model()
        w = model.variable(4, lower=0)
        model.add(w[0] + w[1] == w[2] + w[3], w[0] == 0, w[3] == 0)
        model.maximize(kthfit.kth_smallest(gains @ w + 1, 2))
        assert model.solve(solver="search", warm_start=False).bound == np.inf
