"""Each atom, in each direction, against enumeration."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import kthfit
from reference import DATA
from routes import MAIN_ROUTES, ROUTES, SPELLINGS, installed, quick_and_slow

N, RADIUS = 6, 3
WEIGHTS = np.array([1.0, 3, 2, 1, 2, 1])
UNEVEN = np.sqrt(WEIGHTS + np.arange(N))


def weighted_sum_smallest(values, k, weights):
    ranking = np.argsort(values)
    before = np.cumsum(weights[ranking]) - weights[ranking]
    return np.clip(k - before, 0, weights[ranking]) @ values[ranking]


def inverted_cdf(values, q, weights=None):
    return np.quantile(values, q, weights=weights, method="inverted_cdf")


#: Each atom as a model states it, and as NumPy computes it.
PIECEWISE_LINEAR = {
    "kth_smallest": (lambda e: kthfit.kth_smallest(e, 2), lambda v: np.sort(v)[1]),
    "kth_largest": (lambda e: kthfit.kth_largest(e, 2), lambda v: np.sort(v)[-2]),
    "least": (lambda e: kthfit.kth_smallest(e, 1), np.min),
    "median": (kthfit.median, np.median),
    "quantile": (lambda e: kthfit.quantile(e, 0.5), lambda v: inverted_cdf(v, 0.5)),
    "quantile, whole weights": (
        lambda e: kthfit.quantile(e, 0.5, WEIGHTS / 8),
        lambda v: inverted_cdf(v, 0.5, WEIGHTS),
    ),
    "quantile, uneven weights": (
        lambda e: kthfit.quantile(e, 0.7, UNEVEN),
        lambda v: inverted_cdf(v, 0.7, UNEVEN),
    ),
    "sum_smallest": (lambda e: kthfit.sum_smallest(e, 3), lambda v: np.sort(v)[:3].sum()),
    "sum_largest": (lambda e: kthfit.sum_largest(e, 2), lambda v: np.sort(v)[-2:].sum()),
    "sum_smallest, weights": (
        lambda e: kthfit.sum_smallest(e, 5.5, UNEVEN),
        lambda v: weighted_sum_smallest(v, 5.5, UNEVEN),
    ),
    "abs": (lambda e: kthfit.abs(e)[:3].sum(), lambda v: np.abs(v)[:3].sum()),
    "abs, both signs": (lambda e: abs(e)[0] - abs(e)[1], lambda v: abs(v[0]) - abs(v[1])),
    "median of abs": (lambda e: kthfit.median(abs(e)), lambda v: np.median(np.abs(v))),
    "abs of median": (lambda e: abs(kthfit.median(e) - 9), lambda v: abs(np.median(v) - 9)),
}
QUADRATIC = {
    "square": (lambda e: kthfit.square(e[:2]).sum(), lambda v: (v[:2] ** 2).sum()),
    "median of squares": (lambda e: kthfit.median(e**2), lambda v: np.median(v**2)),
    "trimmed squares": (lambda e: kthfit.sum_smallest(e**2, 4), lambda v: np.sort(v**2)[:4].sum()),
}
EXTREMES = {
    "maximum": (lambda e: np.maximum(e[:3], e[3:]).sum(),) * 2,
    "minimum, both signs": (lambda e: np.minimum(e, 0) @ [1, -1, 2, 0, 0, -1],) * 2,
    "clip": (lambda e: np.clip(e, [0, 0, -1e12, -np.inf, 0, 0], [1e20, np.inf, 0] * 2).sum(),) * 2,
    "row maxima": (lambda e: np.max(e.reshape(2, 3), axis=1) @ [1, -2],) * 2,
    "hinge of a median": (lambda e: np.maximum(np.median(e), 0) + e[0] / 8,) * 2,
    "median of hinges": (lambda e: np.median(np.maximum(e, 0)) + e[0] / 8,) * 2,
}
ATOMS = PIECEWISE_LINEAR | QUADRATIC | EXTREMES


def affine_map(seed, n=N):
    random = np.random.default_rng(seed)
    return random.integers(-9, 10, (n, 2)) / 4, random.integers(-20, 21, n) / 8


def vertices(matrix, offset):
    """Every point of the box where two of the lines meet on which some ranking changes."""
    rows = np.column_stack([matrix, offset])
    lines = [*rows, *(a + sign * b for a, b in combinations(rows, 2) for sign in (1, -1))]
    lines += [np.append(axis, sign * RADIUS) for axis in np.eye(2) for sign in (1, -1)]
    crossings = np.array([np.cross(a, b) for a, b in combinations(lines, 2)])
    crossings = crossings[crossings[:, 2] != 0]
    points = np.unique(crossings[:, :2] / crossings[:, 2:], axis=0)
    return points[np.abs(points).max(axis=1) <= RADIUS + 1e-12]


def grid():
    return np.array(list(product(range(-RADIUS, RADIUS + 1), repeat=2)), dtype=float)


def check(result, expected):
    assert (result.status, result.reason) == ("optimal", None)
    assert result.objective == pytest.approx(expected, rel=1e-6, abs=1e-9)
    assert result.bound == pytest.approx(expected, rel=2e-6, abs=1e-9)


@pytest.mark.parametrize("solver", ROUTES)
@pytest.mark.parametrize("n", [7, 8])
def test_median_on_every_route(n, solver):
    matrix, offset = affine_map(n, n)
    model = kthfit.Model()
    x = model.variable(2, -RADIUS, RADIUS)
    model.minimize(kthfit.median(matrix @ x + offset))
    result = model.solve(solver=solver)
    check(result, np.median(vertices(matrix, offset) @ matrix.T + offset, axis=1).min())
    assert result.objective == pytest.approx(np.median(matrix @ result.value(x) + offset))


@pytest.mark.parametrize("solver", MAIN_ROUTES)
@pytest.mark.parametrize("name", ATOMS)
@pytest.mark.parametrize("seed", quick_and_slow([0], [1, 2]))
def test_as_objective(seed, name, solver):
    stated, computed = ATOMS[name]
    seed += list(ATOMS).index(name)
    matrix, offset = affine_map(seed)
    integer = name in QUADRATIC or name == "abs of median" or seed % 4 == 3
    values = [
        computed(matrix @ x + offset) for x in (grid() if integer else vertices(matrix, offset))
    ]
    model = kthfit.Model()
    x = model.variable(2, -RADIUS, RADIUS, integer=integer)
    formulation = None if name in ("square", "abs", "clip") else SPELLINGS[seed % 3]
    model.minimize(stated(matrix @ x + offset))
    check(model.solve(solver=solver, formulation=formulation), min(values))
    model.maximize(stated(matrix @ x + offset))
    check(model.solve(solver=solver, formulation=formulation), max(values))


@pytest.mark.parametrize("solver", MAIN_ROUTES)
@pytest.mark.parametrize("name", ATOMS)
@pytest.mark.parametrize("seed", quick_and_slow([0], [1, 2]))
def test_as_constraint(seed, name, solver):
    stated, computed = ATOMS[name]
    seed += list(ATOMS).index(name)
    matrix, offset = affine_map(seed)
    values = np.array([computed(matrix @ x + offset) for x in grid()])
    level, gains = np.sort(values)[len(values) // 2], np.array([1.0, 0.37]) * (-1) ** seed
    for sense, allowed in {
        "__le__": values <= level + 1e-9,
        "__ge__": values >= level - 1e-9,
        "__eq__": np.isclose(values, level),
    }.items():
        model = kthfit.Model()
        x = model.variable(2, -RADIUS, RADIUS, integer=True)
        model.add(getattr(stated(matrix @ x + offset), sense)(level))
        model.maximize(gains @ x + 10)
        formulation = None if name in ("square", "abs", "clip") else SPELLINGS[seed % 3]
        check(
            model.solve(solver=solver, formulation=formulation),
            (grid()[allowed] @ gains).max() + 10,
        )


@pytest.mark.parametrize("solver", installed(["scip", "pyomo:scip"]))
@pytest.mark.parametrize("seed", [2, 8, 11, 45, 65])
def test_scip_does_not_propagate_away_an_equality_of_squares(seed, solver):
    test_as_constraint(seed, "square", solver)


@pytest.mark.parametrize("solver", MAIN_ROUTES)
def test_continuous_squares_in_both_directions(solver):
    model = kthfit.Model()
    x = model.variable(2, lower=[-1, 0.5], upper=[2, 3])
    model.maximize(kthfit.square(x - 1).sum())
    check(model.solve(solver=solver), 4 + 4)
    model.add(kthfit.square(x).sum() >= 2)
    model.minimize(x[0] + 3 * x[1] + 1)
    check(model.solve(solver=solver), -1 + 3 + 1)

    disc = kthfit.Model()
    y = disc.variable(2)
    disc.add((y**2).sum() <= 25)
    disc.maximize([3, 4] @ y)
    check(disc.solve(solver=solver), 25)


def test_a_quantile_of_scenario_losses_can_be_minimised():
    losses = pd.read_csv(DATA / "losses.csv").to_numpy()
    model = kthfit.Model()
    shares = model.variable(4, lower=0, upper=1)
    model.add(shares.sum() == 1)
    model.minimize(kthfit.quantile(losses @ shares, 0.9))
    assert model.solve().objective == pytest.approx(0.0133505979578)
