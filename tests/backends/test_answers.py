"""Every route finds the optimum that enumeration or a closed form gives."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from backends.programs import INF, awkward_median, plain_median, program, rows, violation
from backends.routes import ROUTES, on_routes
from kthfit.backend import Feature, Settings, Stop


def assert_solves(route, problem, optimum, tolerance=2e-7):
    outcome = route.solve(problem, Settings(threads=1))
    assert outcome.stop is Stop.OPTIMAL
    assert outcome.values.shape == (problem.size,)
    assert violation(problem, outcome.values) < 1e-7
    assert problem.cost @ outcome.values == pytest.approx(optimum, rel=tolerance, abs=1e-9)
    if route.name == "pulp:cbc":
        assert outcome.bound is None
    else:
        assert outcome.bound == pytest.approx(optimum, rel=tolerance, abs=1e-8)
    return outcome.values


@on_routes()
def test_linear_program_to_full_precision(route):
    problem = program(
        [-1, -1, 0],
        inequalities=rows([[3, 1, 0], [1, 5, 0]], [1000, 1000]),
        equalities=rows([[1, 0, -3]], [0]),
    )
    values = assert_solves(route, problem, -3000 / 7)
    assert values == pytest.approx([2000 / 7, 1000 / 7, 2000 / 21], rel=1e-12)


@on_routes()
def test_general_integers(route):
    cost, matrix, limit = np.array([3, -5, -4]), np.array([[-2, 3, 1], [1, 2, 4]]), [7.5, 9.5]
    points = np.array(list(product(range(-3, 5), repeat=3)))
    optimum = (points[(points @ matrix.T <= limit).all(axis=1)] @ cost).min()
    assert_solves(route, program(cost, -3, 4, True, inequalities=rows(matrix, limit)), optimum)


@on_routes()
def test_integer_without_an_upper_bound_is_not_taken_for_a_binary(route):
    assert_solves(route, program([-1], integer=True, inequalities=rows([[2]], [15])), -7)


@on_routes()
def test_fixed_binaries_stay_fixed(route):
    problem = program([1, -1, -1], [1, 0, 0], [1, 0, 1], True, inequalities=rows([[1, 1, 1]], [3]))
    assert assert_solves(route, problem, 0) == pytest.approx([1, 0, 1])


@on_routes()
@pytest.mark.parametrize("integer", [False, True])
def test_columns_keep_their_order_without_any_row(route, integer):
    lower = np.arange(12.0) - 8
    problem = program(np.ones(12), lower, lower + 1, integer)
    assert assert_solves(route, problem, lower.sum()) == pytest.approx(lower)


@on_routes()
@pytest.mark.parametrize("cost", [0, 1])
@pytest.mark.parametrize("start", [None, np.array([3.0, 5.0, -2.0, 0.0])])
def test_columns_that_appear_nowhere_get_values(route, cost, start):
    problem = program(
        [0, cost, 0, 0],
        lower=[2, 0, -3, 0],
        upper=[3, 9, -1, INF],
        integer=[True, True, False, False],
        inequalities=rows([[0, -1, 0, 0]], [-3.5]),
        start=start,
    )
    assert_solves(route, problem, 4 * cost)


@on_routes()
@pytest.mark.parametrize("rank", [None, 0, 3], ids=["cold", "optimal start", "poor start"])
def test_least_median_by_big_m(route, rank):
    data = plain_median(seed=rank or 1)
    problem = replace(data.big_m(), start=None if rank is None else data.start(rank))
    assert data.cost_of(assert_solves(route, problem, 1024)) == pytest.approx(1024)


@on_routes()
def test_largest_trusted_coefficient_frees_no_row(route):
    data = plain_median(seed=2)
    values = assert_solves(route, data.big_m(route.largest_trusted), 1024)
    assert data.cost_of(values) == pytest.approx(1024)


@on_routes(solver="cbc")
def test_optimum_that_preprocessing_would_cut_off(route):
    assert_solves(route, awkward_median(1170).big_m(200, box=1000), 1024)


@on_routes(solver="cbc")
def test_optimum_that_cutting_planes_would_cut_off(route):
    assert_solves(route, awkward_median(1883).split(30), 1024)


@on_routes()
def test_tiny_improvement_on_the_start_is_found(route):
    """An absolute gap or a cutoff increment at its default would settle for the start."""
    cost = np.array([1.0, 1.0 - 5e-7, 1.0 + 5e-7]) * 1.2345678
    problem = program(
        cost, 0, 1, True, inequalities=rows([[-2, -3, -4]], [-1]), start=np.array([1.0, 0, 0])
    )
    assert route.solve(problem, Settings(gap=0)).values == pytest.approx([0, 1, 0])


@on_routes(feature=Feature.FREE)
def test_free_variables(route):
    assert_solves(route, plain_median(seed=4).big_m(box=INF), 1024)
    assert_solves(route, program([1], -INF, -2, inequalities=rows([[-1]], [7])), -7)


@on_routes(feature=Feature.INDICATOR)
def test_least_median_by_indicators(route):
    assert_solves(route, plain_median(seed=5).indicator(), 1024)


@on_routes(feature=Feature.SOS1)
@pytest.mark.parametrize("seed", range(3))
def test_least_median_by_sos1(route, seed):
    assert_solves(route, plain_median(seed).sos1(), 1024)


@on_routes(feature=Feature.SOS1)
def test_sos1_between_signed_continuous_columns(route):
    problem = program(
        [2, -1, -1],
        lower=[-3, -1, 0],
        upper=[2, 4, 5],
        inequalities=rows([[1, 1, 1]], [100]),
        sos1=np.array([[0, 1], [1, 2]]),
    )
    assert assert_solves(route, problem, -11) == pytest.approx([-3, 0, 5])


@on_routes(feature=Feature.SQUARE)
def test_ridge_by_squares(route):
    """The least (b - 4)^2 + 3 b^2 is 12, at b = 1. The columns are b, b - 4 and their squares."""
    problem = program(
        [0, 0, 3, 1],
        lower=[-INF, -INF, 0, 0],
        equalities=rows([[1, -1, 0, 0]], [4]),
        quadratics=rows([[0, 0, -1, 0], [0, 0, 0, -1]], [0, 0]),
        factors=np.array([[0, 0], [1, 1]]),
    )
    assert assert_solves(route, problem, 12)[0] == pytest.approx(1, abs=1e-3)


@on_routes(feature=Feature.PRODUCT)
def test_product_with_no_linear_part_is_solved_globally(route):
    """Under x y <= 1, the corner (4, 1/4) is only a local optimum."""
    problem = program(
        [-1, -1], 0, [4, 5], quadratics=rows([[0, 0]], [1]), factors=np.array([[0, 1]])
    )
    assert assert_solves(route, problem, -5.2) == pytest.approx([0.2, 5])


@pytest.mark.parametrize("name", ROUTES)
def test_no_route_claims_what_its_library_gets_wrong(name):
    wrong = {
        "pulp": {Feature.SOS1},  # dropped without a word
        "pyomo": {Feature.INDICATOR},  # disjunctions are ignored
        "cbc": {Feature.FREE},  # a worse point is called optimal
    }
    parts = name.split(":")
    assert not any(ROUTES[name].features & wrong.get(part, set()) for part in parts)
