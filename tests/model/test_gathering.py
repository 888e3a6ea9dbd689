"""A model written in many small pieces is the model written in blocks."""

import numpy as np
import pytest

import kthfit
from kthfit.model.gathering import gathered
from kthfit.structure import Aggregate, recognise

ROWS = np.random.default_rng(0).normal(size=(40, 3))
PIECES = {
    "affine": lambda row, x: row @ x,
    "abs": lambda row, x: abs(row @ x - 0.1),
    "square": lambda row, x: (row @ x) ** 2,
    "max": lambda row, x: np.max(row * x),
    "min": lambda row, x: -2 * np.min(row * x),
    "nested": lambda row, x: np.maximum(abs(row * x), 0.2).sum() / 3 + abs(row[0] * x[1]) / 9,
}


@pytest.mark.parametrize("piece", PIECES.values(), ids=PIECES)
def test_joined_atoms_have_the_values_of_their_parts(piece):
    model, values = kthfit.Model(), np.array([0.5, -2, 1])
    x = model.variable(3)
    parts, expected = ([piece(row, each) for row in ROWS] for each in (x, values))
    model.add(each <= 1 for each in parts)
    model.minimize(sum(parts))
    problem, point = gathered(model.problem), {x.only_term: values}
    [constraint] = problem.constraints
    assert max(len(each.terms) for each in (problem.objective, constraint.body)) <= 2
    assert constraint.body.evaluate(point) + 1 == pytest.approx(expected)
    assert np.hstack(parts).evaluate(point) == pytest.approx(expected)
    assert problem.value(point) == model.problem.value(point) == pytest.approx(sum(expected))


def test_many_single_variables_and_constraints():
    model = kthfit.Model()
    x = [model.variable(lower=0, upper=1, integer=at % 2 == 0) for at in range(41)]
    model.add(x[at - 1] + x[at] <= 1 for at in range(1, 41))
    model.add(x[at] == x[at + 2] for at in range(39))
    model.maximize(sum(x))
    result = model.solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(21))


def test_a_conflict_names_a_single_constraint_among_many():
    model = kthfit.Model()
    x = model.variable()
    for at in range(30):
        model.add(x >= (5 if at == 20 else -at), name=f"floor {at}")
    model.add(x <= 4, name="cap")
    assert model.solve().conflict == ["floor 20", "cap"]


def test_single_indicators_still_state_a_chance_constraint():
    model = kthfit.Model()
    x, on = model.variable(3, lower=-9, upper=9), model.variable(len(ROWS), binary=True)
    for at, row in enumerate(ROWS):
        model.add(kthfit.indicator(on[at], row @ x <= 1), row @ x <= 20)
    model.add(on.sum() >= 38)
    model.maximize(x.sum())
    problem = gathered(model.problem)
    assert len(problem.constraints) == 3
    assert recognise(problem).statistic is Aggregate.CHANCE_CONSTRAINT


def test_row_maxima_are_one_atom():
    assert len(np.max(kthfit.Model().variable((300, 2)), axis=1).terms) == 1
