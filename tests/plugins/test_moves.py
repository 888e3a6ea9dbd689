"""The heuristic `moves`, against enumeration, SciPy and the model's own arithmetic."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph

import kthfit
from kthfit.model.feasibility import is_feasible
from kthfit.solving import shares
from kthfit_heuristics.local_search import LocalSearch
from kthfit_heuristics.moves import Moves
from kthfit_heuristics.moves.circuit import circuit_of
from kthfit_heuristics.moves.followers import Reduced
from kthfit_heuristics.moves.kernels import BROKEN_ROWS, OBJECTIVE
from kthfit_heuristics.moves.kernels.annealing import anneal, place
from kthfit_heuristics.moves.kernels.arrays import State
from kthfit_heuristics.moves.kernels.ranking import kth_smallest
from kthfit_heuristics.moves.statement import RowStatement
from routes import quick_and_slow

ALONE = {"solver": "heuristic", "heuristics": ["moves"]}


@pytest.fixture(autouse=True)
def _brief(monkeypatch):
    monkeypatch.setattr(Moves, "first_turn_seconds", 0.04)
    monkeypatch.setattr(shares, "_USUAL_SECONDS", 0.0)


def random_statistic(random, x):
    """A statistic of x, with any kind of entry, weight and sign."""
    count, size = int(random.integers(3, 20)), len(x)

    def rows():
        slopes = random.normal(size=(count, size)) * (random.random((count, size)) < 0.6)
        return slopes.round(random.choice([0, 6])) @ x + random.normal(size=count).round(1)

    shapes = [
        rows,
        lambda: abs(rows()),
        lambda: kthfit.square(rows()),
        lambda: np.maximum(rows(), rows()),
        lambda: np.minimum(rows(), 0.5),
        lambda: abs(rows() - kthfit.median(rows())),
    ]
    values, k = shapes[random.integers(len(shapes))](), int(random.integers(1, count + 1))
    weights = random.uniform(1, 2, count) if random.random() < 0.4 else None
    kinds = [kthfit.kth_smallest, kthfit.kth_largest, kthfit.sum_smallest, kthfit.sum_largest]
    return random.choice([1, 1, -0.5]) * kinds[random.integers(len(kinds))](values, k, weights)


def integer_model(seed):
    """A model of five small integers, which some point of them satisfies, and all of its points."""
    random, model = np.random.default_rng(seed), kthfit.Model()
    lower, upper = random.choice([0, 0, -1], 5), random.choice([1, 1, 2], 5)
    x = model.variable(5, lower, upper, integer=True)
    [block] = model.problem.variables
    points = [{block: np.array(each, float)} for each in product(*map(range, lower, upper + 1))]
    known = points[random.integers(len(points))]
    for kind in random.choice(["equality", "row", "statistic", "chance"], random.integers(4)):
        body = random_statistic(random, x) if kind == "statistic" else random.integers(-2, 3, 5) @ x
        level = body.evaluate(known).item()
        if kind == "chance":
            rows = random.normal(size=(9, 5)) @ (x - known[block])
            model.add(kthfit.at_least(7, rows <= np.r_[np.ones(7), -1, -1]))
        elif body.terms:
            model.add(body == level if kind == "equality" else body <= level + 0.123)
    statistics = sum(random_statistic(random, x) for _ in range(random.integers(3)))
    model.minimize(random.normal(size=5) @ x + statistics)
    return model, points


@pytest.mark.parametrize("first", quick_and_slow([0], range(20, 200, 20)))
def test_it_finds_the_optimum_of_small_integer_models(first):
    for seed in range(first, first + 20):
        model, points = integer_model(seed)
        problem = model.problem
        ranked = sorted(points, key=problem.value)
        best = next(each for each in ranked if is_feasible(problem, each))
        assert model.solve(**ALONE).objective == pytest.approx(problem.value(best)), seed


@pytest.mark.parametrize("seed", range(25))
def test_after_many_moves_the_circuit_agrees_with_the_model(seed):
    problem = integer_model(seed)[0].problem
    reduced = Reduced(RowStatement.of(problem))
    circuit = circuit_of(reduced.statement)
    state, values = State.of(circuit), np.zeros(5)
    place(circuit, state, values)
    for _ in range(10):
        anneal(circuit, state, values, np.inf, 20.0, 1.0, 10**5)
        point = reduced.point_at(state.sources[1, :5])
        assert state.totals[1, OBJECTIVE] == pytest.approx(problem.value(point), abs=1e-8)
        assert (state.totals[1, BROKEN_ROWS] == 0) == is_feasible(problem, point)


@pytest.mark.slow
def test_ranking_agrees_with_sorting_on_ties_and_wild_values():
    import numba

    compiled, random = numba.njit(lambda *a: kth_smallest(*a)), np.random.default_rng(0)
    for _ in range(500):
        size = 8 * random.integers(1, 30)
        values = random.standard_cauchy(size).round(random.integers(3)) ** random.choice([1, 9])
        weights = random.integers(0, 3, size) + (np.arange(size) == 0) * 1.0
        k = float(random.integers(1, weights.sum() + 1))
        expected = np.sort(np.repeat(values, weights.astype(int)))[int(k) - 1]
        assert compiled(values, weights, k, random.normal()) == expected


def with_common_noise(costs, x):
    """The costs of x, as the median of scenarios that differ by a constant."""
    return kthfit.median(costs @ x + np.linspace(-1, 1, 11))


def test_it_swaps_within_an_assignment():
    costs, model = np.random.default_rng(0).uniform(size=(9, 9)), kthfit.Model()
    x = model.variable((9, 9), binary=True)
    model.add(x.sum(axis=0) == 1, x.sum(axis=1) == 1)
    model.minimize(with_common_noise(costs.ravel(), x.ravel()))
    assert model.solve(**ALONE).objective == pytest.approx(
        costs[linear_sum_assignment(costs)].sum()
    )


def test_it_closes_cycles_within_a_flow():
    random, nodes, model = np.random.default_rng(0), np.arange(25), kthfit.Model()
    lengths = random.uniform(1, 9, (25, 25)) * np.isin(nodes - nodes[:, None], [-2, 1, 3])
    tails, heads = lengths.nonzero()
    x = model.variable(len(tails), binary=True)
    model.add((np.eye(25)[:, tails] - np.eye(25)[:, heads]) @ x == np.r_[1, np.zeros(23), -1])
    model.minimize(with_common_noise(lengths[tails, heads], x))
    assert model.solve(**ALONE).objective == pytest.approx(csgraph.dijkstra(lengths)[0, -1])


def movers_of(model):
    return len(circuit_of(Reduced(RowStatement.of(model.problem)).statement).movers.indices)


@pytest.mark.parametrize("is_whole", [False, True])
@pytest.mark.parametrize("is_aggregated", [False, True])
def test_clients_follow_the_open_sites(is_whole, is_aggregated):
    costs, model = np.random.default_rng(1).uniform(1, 99, (12, 10)), kthfit.Model()
    is_open = model.variable(10, binary=True)
    served = model.variable(costs.shape, lower=0, upper=1, integer=is_whole)
    model.add(is_open.sum() == 3, served.sum(axis=1) == 1)
    model.add(served.sum(axis=0) <= 12 * is_open if is_aggregated else served <= is_open)
    model.minimize(kthfit.sum_smallest((costs * served).sum(axis=1), 9))
    nearest = (costs[:, sites].min(axis=1) for sites in combinations(range(10), 3))
    assert movers_of(model) == 10
    assert model.solve(**ALONE).objective == pytest.approx(
        min(np.sort(e)[:9].sum() for e in nearest)
    )


def test_variables_that_only_bound_or_name_a_value_follow_the_integers():
    table, model = np.random.default_rng(2).normal(size=(30, 8)), kthfit.Model()
    x, named, level = model.variable(8, binary=True), model.variable(30), model.variable(lower=-1)
    model.add(named == table @ x, kthfit.kth_smallest(named, 25) <= level, x.sum() >= 3)
    model.minimize(level)
    totals = (table @ each for each in product([0, 1], repeat=8) if sum(each) >= 3)
    assert movers_of(model) == 8
    assert model.solve(**ALONE).objective == pytest.approx(min(np.sort(e)[24] for e in totals))


def test_switches_that_are_only_counted_follow_the_integers():
    random, model = np.random.default_rng(3), kthfit.Model()
    weights, profits = random.uniform(1, 9, (20, 9)), random.uniform(1, 9, 9)
    x, holds = model.variable(9, binary=True), model.variable(20, binary=True)
    model.add(kthfit.indicator(holds, weights @ x <= 22), holds.sum() >= 17)
    model.maximize(profits @ x)
    packs = (each for each in product([0, 1], repeat=9) if np.sum(weights @ each <= 22) >= 17)
    assert model.solve(**ALONE).objective == pytest.approx(max(profits @ each for each in packs))


def test_a_model_with_no_point_gets_none():
    model = kthfit.Model()
    x = model.variable(4, binary=True)
    model.add([2, 4, 6, 8] @ x == 7)
    model.minimize(kthfit.median(x))
    assert model.solve(**ALONE).status == "unknown"


def test_a_small_model_is_proven_without_the_kernels(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(Moves, "is_ready", lambda *_: pytest.fail("the kernels were asked for"))
    model = kthfit.Model()
    x = model.variable(6, binary=True)
    model.add(x.sum() == 2)
    model.minimize(kthfit.median(np.random.default_rng(0).normal(size=(9, 6)) @ x))
    assert model.solve().status == model.solve(time_limit=60).status == "optimal"


def test_a_cap_that_leaves_no_room_for_any_share_is_still_kept():
    model = kthfit.Model()
    x, y, z = model.variable(3, lower=0), *(model.variable(3, binary=True) for _ in range(2))
    model.add(x.sum() == 1, x <= y + z - 1)
    model.minimize(kthfit.median([3, 1, 2] @ x + np.arange(3)) + y.sum() + 2 * z.sum())
    assert model.solve(**ALONE).objective == pytest.approx(2 + 3 + 2)


def test_a_whole_share_does_not_follow_fractional_ones():
    model = kthfit.Model()
    x, y = model.variable(2, lower=0), model.variable(2, binary=True)
    n = model.variable(lower=0, upper=3, integer=True)
    model.add(x.sum() + n == 3, x <= 0.6 * y)
    model.minimize(kthfit.median(x.sum() + 9 * n + np.arange(3)) + y.sum())
    assert model.solve(**ALONE).objective == pytest.approx(1 + 18 + 1 + 2)


def test_a_big_m_hides_no_violation():
    model = kthfit.Model()
    n, y = model.variable(lower=0, upper=5, integer=True), model.variable(binary=True)
    model.add(n <= 1e10 * y)
    model.minimize(kthfit.median(np.arange(3) - n) + 2 * y)
    assert model.solve(**ALONE).objective == pytest.approx(-2)


def test_an_unbounded_model_gives_a_finite_point():
    model = kthfit.Model()
    model.minimize(kthfit.median(np.arange(3) - model.variable(integer=True)))
    assert -np.inf < model.solve(**ALONE).objective < -1e6


def test_a_model_that_would_fill_the_memory_is_left_to_others(monkeypatch):
    monkeypatch.setattr("kthfit_heuristics.moves.circuit._MOST_NUMBERS", 5)
    model = kthfit.Model()
    x = model.variable(4, binary=True)
    model.add(x.sum() == 2)
    model.minimize(kthfit.median(np.ones((9, 4)) @ x))
    assert model.solve(**ALONE).status == "unknown"


def test_exchange_leaves_a_model_of_integers_to_the_moves(monkeypatch):
    monkeypatch.setattr(LocalSearch, "__init__", lambda *_: pytest.fail("exchange began a search"))
    model = integer_model(1)[0]
    assert model.solve(solver="heuristic", heuristics=["moves", "exchange"]).found_by == "moves"
