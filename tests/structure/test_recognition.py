"""Each spelling of a problem has a form, and the form's arrays say what the model says."""

import numpy as np
import pytest

import kthfit
from kthfit.structure import Aggregate, recognise, recognition
from kthfit.testing import lms_optimum, lts_optimum
from problems import dirty
from routes import assert_proven

X, Y = dirty(9, 2)
WEIGHTS = np.array([1, 2, 1, 1, 1, 1, 2, 1, 1])
LMS, LTS = lms_optimum(X, Y, 6), lts_optimum(X, Y, 6)
WEIGHTED = lms_optimum(X.repeat(WEIGHTS, axis=0), Y.repeat(WEIGHTS), 8)
SPELLINGS = {
    "from the top": (lambda r: kthfit.kth_largest(abs(r), 4), LMS),
    "from the top, weighted": (lambda r: kthfit.kth_largest(abs(r), 4, WEIGHTS), WEIGHTED),
    "negated twice": (lambda r: -kthfit.kth_smallest(-abs(r), 4), LMS),
    "a factor inside": (lambda r: kthfit.kth_smallest(2 * abs(r), 6), 2 * LMS),
    "a factor outside": (lambda r: kthfit.kth_smallest(abs(r), 6) / 3, LMS / 3),
    "a constant inside": (lambda r: kthfit.kth_smallest(abs(r) + 1, 6), LMS + 1),
    "a constant outside": (lambda r: kthfit.kth_smallest(abs(r), 6) - 5, LMS - 5),
    "all at once": (lambda r: 2 * kthfit.kth_largest(3 * r**2 - 1, 4) + 7, 6 * LMS**2 + 5),
    "some rows": (lambda r: kthfit.kth_smallest(abs(r)[:8], 6), lms_optimum(X[:8], Y[:8], 6)),
    "a median": (lambda r: kthfit.median(2 * abs(r) + 1), 2 * lms_optimum(X, Y, 5) + 1),
    "a trimmed sum": (lambda r: kthfit.sum_smallest(r**2 / 2 + 1, 6) - 9, LTS / 2 - 3),
}


def residual_model(loss, **bounds):
    model = kthfit.Model()
    model.minimize(loss(Y - X @ model.variable(2, **bounds)))
    return model


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize(("solver", "runs"), [("auto", "search"), ("scip", "scip")])
def test_every_spelling_of_a_regression_is_proven(spelling, solver, runs):
    loss, optimum = SPELLINGS[spelling]
    result = residual_model(loss).solve(solver=solver)
    assert_proven(result, optimum)
    assert result.solver == runs


@pytest.mark.parametrize("bounds", [{}, {"lower": 0}], ids=str)
@pytest.mark.parametrize("constant", [-100, 3])
@pytest.mark.parametrize(
    "loss",
    [lambda r: (r**2).sum(), lambda r: abs(r).sum(), lambda r: np.max(abs(r)), lambda r: 0 * r[0]],
)
def test_a_constant_shifts_the_objective_and_the_bound(loss, constant, bounds):
    plain = residual_model(loss, **bounds).solve()
    shifted = residual_model(lambda r: loss(r) + constant, **bounds).solve()
    assert_proven(shifted, plain.objective + constant)
    assert shifted.solver == plain.solver


def test_an_exact_fit_with_a_constant_is_optimal():
    model = kthfit.Model()
    model.minimize(kthfit.kth_smallest(abs(X @ [0.1, 0.7] - X @ model.variable(2)), 6) - 1e-12)
    result = model.solve()
    assert (result.status, result.bound) == ("optimal", -1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"method": "lasso"}, {"method": "lts", "lower": 0}], ids=str
)
def test_a_fit_recognises_its_problem_once(options, monkeypatch):
    seen, real = [], recognition._recognised
    monkeypatch.setattr(recognition, "_recognised", lambda each: seen.append(each) or real(each))
    assert kthfit.fit(X, Y, **options).status == "optimal"
    stated = [each for each in seen if each.variables[0].name == "coefficients"]
    assert len(stated) == 1  # the rest are its restatements, in other variables


def worst_rows(scenarios, point):
    rows = scenarios.rows.evaluate(point)
    assert scenarios.rows.is_affine
    return np.array([rows[scenarios.owners == i].max() for i in range(scenarios.values.size)])


def points(model):
    random = np.random.default_rng(0)
    for _ in range(40):
        yield {block: random.uniform(-3, 3, block.size) for block in model.problem.variables}


@pytest.mark.parametrize(
    "objective",
    [
        lambda r, b: kthfit.quantile(r, 0.75),
        lambda r, b: -2 * kthfit.kth_smallest(r, 3, WEIGHTS) + b[0] - 4,
        lambda r, b: kthfit.kth_largest(abs(r) / WEIGHTS + b[1], 3),
        lambda r, b: kthfit.kth_smallest([np.max(r[:4]), np.max(r[4:]), r[0], abs(r[1])], 2),
        lambda r, b: -kthfit.sum_largest(r, 4) + abs(b).sum(),
        lambda r, b: kthfit.sum_smallest(r**2, 5, WEIGHTS) + 1,
    ],
)
def test_the_form_of_an_objective_gives_its_value(objective):
    model = kthfit.Model()
    b = model.variable(2)
    model.minimize(objective(Y - X @ b, b))
    form = recognise(model.problem)
    scenarios = form.scenarios
    for point in points(model):
        counts = 1 if scenarios.weights is None else scenarios.weights.astype(int)
        kept = np.sort(worst_rows(scenarios, point).repeat(counts))[: int(scenarios.k)]
        kept **= scenarios.power
        statistic = kept[-1] if form.statistic is Aggregate.KTH_SMALLEST else kept.sum()
        value = form.objective_for(statistic) + form.penalty.evaluate(point)[0]
        assert value == pytest.approx(model.problem.value(point))


def with_indicators(model, r):
    off = model.variable(9, binary=True)
    return [kthfit.indicator(1 - off, r <= 2), kthfit.indicator(1 - off, r >= -2), off.sum() <= 4]


@pytest.mark.parametrize(
    "constraint",
    [
        lambda m, r: kthfit.at_least(5, abs(r) <= 2),
        lambda m, r: kthfit.at_least(5, [each * np.array([1, -1]) <= 2 for each in r]),
        lambda m, r: kthfit.kth_smallest(r**2, 5) <= 4,
        lambda m, r: 3 * kthfit.kth_largest(2 - abs(r), 5) + 1 >= 1,
        lambda m, r: kthfit.kth_smallest(abs(r), 5) + r[0] * 0 - 2 <= 0,
        with_indicators,
    ],
)
def test_the_form_of_a_chance_constraint_says_which_scenarios_hold(constraint):
    model = kthfit.Model()
    b = model.variable(2)
    model.add(constraint(model, Y - X @ b))
    model.minimize(b[0])
    form = recognise(model.problem)
    assert (form.statistic, form.scenarios.k) == (Aggregate.CHANCE_CONSTRAINT, 5)
    assert form.stated_by == tuple(range(len(model.problem.constraints)))
    for point in points(model):
        holds = np.abs(Y - X @ b.evaluate(point)) <= 2
        assert np.array_equal(worst_rows(form.scenarios, point) <= 0, holds)


def test_a_count_of_indicators():
    model = kthfit.Model()
    b, inliers = model.variable(2), model.variable(9, binary=True)
    model.add(kthfit.indicator(inliers, abs(X @ b - Y) <= 2))
    model.maximize(WEIGHTS @ inliers)
    form = recognise(model.problem)
    assert (form.statistic, form.objective_for(4)) == (Aggregate.COUNT, -4)
    assert np.array_equal(form.scenarios.weights, WEIGHTS)
    for point in points(model):
        excess = np.abs(Y - X @ b.evaluate(point)) - 2
        assert worst_rows(form.scenarios, point) == pytest.approx(excess)


@pytest.mark.parametrize(
    "loss",
    [
        lambda r: r.sum(),
        lambda r: -kthfit.kth_smallest(abs(r), 4),
        lambda r: kthfit.kth_smallest(abs(r) + abs(r - 1), 4),
        lambda r: kthfit.kth_smallest(r, 7) - kthfit.kth_smallest(r, 3),
    ],
)
def test_other_problems_have_no_form(loss):
    assert recognise(residual_model(loss).problem) is None
