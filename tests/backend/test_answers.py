"""Wrong answers that particular libraries are known to give. The shared suite covers the rest."""

import numpy as np
import pytest

import kthfit
from backend.routes import ROUTES, on_routes
from kthfit.backend import Feature, Settings
from kthfit.backend.known_answers import KnownAnswer
from kthfit.backend.programs import LmsPrograms, program, rows
from kthfit.formulations.bigm import BigM
from kthfit.lowering import Assembly, lower
from kthfit.model import Expression, Problem, Variable
from kthfit.testing.backends import check_answer
from routes import assert_proven


def awkward_median(seed):
    """Data with leverage, collinearity, near ties or heavy tails, according to the seed."""
    rng = np.random.default_rng(seed)
    n, p = int(rng.integers(9, 15)), int(rng.integers(1, 5))
    h = int(rng.integers(max(n // 2 + 1, p + 2), n))
    kind = rng.integers(5)
    design, noise = rng.normal(size=(n, p)), rng.normal(size=n)
    design[:, 0] = 1
    if kind == 1:
        design[:3, 1:] *= 100
    elif kind == 2:
        design[:, -1] = design[:, p // 2] + 1e-2 * rng.normal(size=n)
    elif kind == 3:
        noise = np.round(2 * noise) + 1e-4 * rng.normal(size=n)
        design = np.round(2 * design) + 1e-3 * rng.normal(size=(n, p))
    elif kind == 4:
        noise = rng.standard_cauchy(n)
    y = design @ rng.normal(size=p) + noise
    outliers = y[-n // 4 :]
    outliers += rng.normal(8, 5, size=len(outliers))
    return LmsPrograms(design, y, h)


def with_split_coefficients(data, m):
    """Big-M with b as the difference of two unbounded, non-negative parts."""
    base, p = data.big_m(m), data.design.shape[1]

    def widen(block):
        matrix = block.matrix.toarray()
        return rows(np.hstack([matrix, -matrix[:, :p]]), block.limit)

    return program(
        np.r_[base.cost, np.zeros(p)],
        upper=np.r_[np.full(p, np.inf), base.upper[p:], np.full(p, np.inf)],
        integer=np.r_[base.integer, np.zeros(p, bool)],
        inequalities=widen(base.inequalities),
        equalities=widen(base.equalities),
    )


@on_routes()
def test_values_come_back_to_full_precision(route):
    problem = program([-1, -1], inequalities=rows([[3, 1], [1, 5]], [1000, 1000]))
    outcome = route.solve(problem, Settings())
    assert outcome.values == pytest.approx([2000 / 7, 1000 / 7], rel=1e-12)
    assert outcome.bound == (None if route.name == "pulp:cbc" else pytest.approx(-3000 / 7))


@on_routes(solver="cbc")
def test_optimum_that_preprocessing_would_cut_off(route):
    check_answer(route, KnownAnswer("", awkward_median(1170).big_m(200, box=1000), 1024))


@on_routes(solver="cbc")
def test_optimum_that_cutting_planes_would_cut_off(route):
    check_answer(route, KnownAnswer("", with_split_coefficients(awkward_median(1883), 30), 1024))


@on_routes(solver="scip")
@pytest.mark.parametrize("seed", [174, 344])
def test_optimum_that_conflict_analysis_would_cut_off(route, seed):
    random = np.random.default_rng(seed)
    matrix, offset = random.integers(-4, 5, (6, 2)), random.integers(-3, 4, 6) / 2
    *_, point = (random.choice([-1.0, 1, 0.5], 2) for _ in range(3))
    x = Variable("x", -np.ones(2), np.ones(2))
    assembly = Assembly(
        lower(Problem((x,), -kthfit.median(matrix @ Expression.of(x) + offset)), BigM())
    )
    assembly.program.lower[:2] = assembly.program.upper[:2] = point
    optimum = -np.median(matrix @ point + offset) / assembly.objective_for(1)
    check_answer(route, KnownAnswer("", assembly.program, optimum))


@pytest.mark.parametrize("seed", [0, 93, 158])
def test_optimum_that_lies_exactly_on_a_constraint(seed):
    rows = np.array([[4, 2, 2], [3, -2, -1], [-3, -4, -1], [1, 4, -3], [4, 2, 0], [-1, 2, 0]])
    model = kthfit.Model()
    x = model.variable(3, lower=-1, upper=2, integer=True)
    sizes = abs(rows @ x + [-2, 3, -2, 2, -3, 2])
    model.add(kthfit.ordered_sum(sizes, [0, 0, -2, 0, 3, -3]) >= -14)
    model.maximize(x @ [3, 3, -1])
    result = model.solve(solver="highs", seed=seed)
    assert (result.status, result.objective) == ("optimal", 10)  # at 2, 1, -1, by enumeration


@on_routes("scip")
def test_optimum_that_probing_would_cut_off(route):
    """The optimum is the least value of 2 d - b in the ball."""
    model = kthfit.Model()
    x = model.variable(4) * np.array([0.01, 1, 1e-5, 1])
    a, b, c, d = x
    model.add(1e-6 * a == 0, (x**2).sum() <= 2.3)
    values = [b + 2 * d, 0 * a, 3 * b + c, -a, 3 * d - 4 * a, -2 * c - d, 2 * d - b]
    model.minimize(kthfit.quantile(values, 0.31, [0.38, 0.58, 1.99, 0.58, 1.33, 1.22, 1.08]))
    for seed in range(4):
        result = model.solve(solver=route.name, formulation="indicator", seed=seed)
        assert_proven(result, -np.sqrt(5 * 2.3))


@pytest.mark.parametrize("name", ROUTES)
def test_no_route_claims_what_its_library_gets_wrong(name):
    wrong = {
        "pulp": {Feature.SOS1},  # dropped without a word
        "pyomo": {Feature.INDICATOR},  # disjunctions are ignored
        "cbc": {Feature.FREE},  # a worse point is called optimal
    }
    parts = name.split(":")
    assert not any(ROUTES[name].features & wrong.get(part, set()) for part in parts)
