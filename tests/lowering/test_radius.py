"""Counting the values above each cost is exact, and shares become binary only if that is safe."""

from itertools import combinations, product

import numpy as np
import pytest

import kthfit
from kthfit.formulations import radius
from kthfit.presolve.dominance import undivided

SITES, OPENED = 8, 3
WEIGHTS = {
    "zigzag": [2, 5, 1, 4, 3, 3, 6, 2],
    "trimmed mean": [0, 0, 0, 0, 1, 1, 1, 0],
    "trimmed sum": [1, 1, 1, 1, 1, 1, 0, 0],
    "quantile": [0, 0, 0, 0, 0, 0, 1, 0],
    "median": [0, 0, 0, 0.5, 0.5, 0, 0, 0],
}


def distances(seed=0, count=SITES):
    points = np.random.default_rng(seed).uniform(0, 100, (count, 2))
    return np.linalg.norm(points[:, None] - points, axis=2) + np.arange(count) % 3


def located(costs, link=lambda served, is_open: served <= is_open):
    model = kthfit.Model()
    is_open = model.variable(len(costs), binary=True)
    served = model.variable(costs.shape, lower=0, name="served")
    model.add(is_open.sum() == OPENED, served.sum(axis=1) == 1, link(served, is_open))
    return model, served, (costs * served).sum(axis=1)


def enumerated(costs, weights):
    plans = map(list, combinations(range(len(costs)), OPENED))
    return min(np.sort(costs[:, plan].min(axis=1)) @ weights for plan in plans)


@pytest.mark.parametrize("warm_start", [True, False])
@pytest.mark.parametrize("shape", WEIGHTS)
def test_a_location_problem_agrees_with_enumeration(shape, warm_start):
    model, _, paid = located(costs := distances())
    model.minimize(np.sort(paid) @ WEIGHTS[shape])
    result = model.solve(solver="highs", warm_start=warm_start)
    assert (result.status, result.formulation) == ("optimal", "radius")
    assert result.objective == pytest.approx(enumerated(costs, WEIGHTS[shape]))


def test_only_the_models_own_variables_are_binary_and_the_relaxation_is_close():
    model, _, paid = located(costs := distances(1, 14).round())
    weights = np.random.default_rng(0).integers(4, 14, 14)
    model.minimize(np.sort(paid) @ weights)
    result = model.solve(solver="highs", warm_start=False)
    assert result.objective == pytest.approx(enumerated(costs, weights))
    assert result.size.integers == 14 + 14 * 14
    assert result.root_bound > 0.9 * result.objective


def test_a_coarse_grid_is_still_exact(monkeypatch):
    monkeypatch.setattr(radius, "_MOST_COSTS", 5)
    monkeypatch.setattr(radius, "_COARSE", 6)
    model, _, paid = located(costs := distances())
    model.minimize(np.sort(paid) @ WEIGHTS["trimmed mean"])
    result = model.solve(solver="highs", warm_start=False)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(enumerated(costs, WEIGHTS["trimmed mean"]))


@pytest.mark.parametrize("sense", [1, -1])
def test_binary_shares_take_weights_of_both_signs_under_a_budget(sense):
    costs, prices = np.random.default_rng(2).normal(size=(2, 5, 3))
    weights, model = sense * np.array([1, -2, 0, 3, -1]), kthfit.Model()
    taken = model.variable((5, 3), binary=True)
    model.add(taken.sum(axis=1) == 1, (prices * taken).sum() <= 0)
    model.minimize(np.sort((costs * taken).sum(axis=1)) @ weights)
    plans = [(range(5), plan) for plan in product(range(3), repeat=5)]
    best = min(np.sort(costs[at]) @ weights for at in plans if prices[at].sum() <= 0)
    result = model.solve(solver="highs")
    assert (result.status, result.formulation) == ("optimal", "radius")
    assert result.objective == pytest.approx(best)


@pytest.mark.parametrize(("weights", "least"), [([4, 1, 0.5], 7.5), ([1, 1, 0], 5)])
def test_a_share_that_has_to_be_split_stays_split(weights, least):
    model = kthfit.Model()
    shares = model.variable((len(weights), 2), lower=0)
    paid = (np.array([0, 10]) * shares).sum(axis=1)
    model.add(shares.sum(axis=1) == 1, shares[-2:, 0] <= 0.5)
    model.minimize(np.sort(paid) @ weights)
    result = model.solve(solver="highs", warm_start=False)
    assert (result.status, result.formulation) == ("optimal", "radius")
    assert result.objective == pytest.approx(least)


LINKS = {
    "one for each share": (lambda served, is_open: 3 * served <= 3 * is_open, True),
    "one for each site": (lambda served, is_open: served.sum(axis=0) <= 8 * is_open, True),
    "a capacity": (lambda served, is_open: served.sum(axis=0) <= 7.5 * is_open, False),
    "half open": (lambda served, is_open: served <= is_open + 0.5, False),
    "a floor": (lambda served, is_open: served >= 0.1 * is_open, False),
}


@pytest.mark.parametrize("name", LINKS)
def test_shares_are_binary_only_if_integers_just_switch_them(name):
    link, is_safe = LINKS[name]
    model, _, paid = located(distances(), link)
    model.minimize(np.sort(paid) @ WEIGHTS["zigzag"])
    assert undivided(model.problem).problem.variables[1].integer == is_safe


@pytest.mark.parametrize(
    ("other", "is_safe"),
    [
        (lambda paid, served: paid.sum() + np.max(paid), True),
        (lambda paid, served: (distances() ** 2 * served).sum(), True),
        (lambda paid, served: (distances(1) * served).sum(), False),
        (lambda paid, served: -np.min(paid), False),
        (lambda paid, served: abs(paid - 30).sum(), False),
    ],
)
def test_shares_are_binary_only_if_every_term_agrees_on_their_order(other, is_safe):
    model, served, paid = located(distances())
    model.minimize(np.sort(paid) @ WEIGHTS["zigzag"] + other(paid, served))
    assert undivided(model.problem).problem.variables[1].integer == is_safe
    model.minimize(np.sort(paid) @ WEIGHTS["zigzag"])
    model.add(other(paid, served) <= 1e6)
    assert undivided(model.problem).problem.variables[1].integer == is_safe


def test_a_portfolio_has_no_alternatives():
    model = kthfit.Model()
    w = model.variable(3, lower=0)
    model.add(w.sum() == 1)
    model.minimize(np.sort(distances()[:, :3] @ w) @ WEIGHTS["trimmed mean"])
    assert model.solve(solver="highs").formulation == "bigm"


def test_a_written_model_says_that_its_shares_became_binary(tmp_path):
    model, _, paid = located(distances())
    model.minimize(np.sort(paid) @ WEIGHTS["zigzag"])
    model.write(tmp_path / "model.lp")
    assert "Shares are binary" in (tmp_path / "model.lp").read_text()
