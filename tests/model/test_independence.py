"""A model changes only when it is told to."""

import copy
import pickle

import numpy as np
import pytest
from scipy import sparse

import kthfit
from problems import losses, value_at_risk_model


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda model, w: (copy.copy(model), w),
        lambda model, w: (copy.deepcopy(model), w),
        lambda *both: copy.deepcopy(both),
        lambda *both: pickle.loads(pickle.dumps(both)),
    ],
)
def test_a_copy_of_a_model_is_its_own(duplicate):
    model, w = value_at_risk_model(losses(30, 4))
    before = model.solve().objective
    twin, its_w = duplicate(model, w)
    twin.add(its_w[0] >= 0.99)
    twin.variable(name="extra")
    assert model.solve().objective == pytest.approx(before)
    assert len(model.problem.variables) == 1
    assert twin.solve().value(its_w[0]) >= 0.99 - 1e-8


def test_arrays_may_change_once_they_are_handed_over():
    upper, costs, floor, weights = np.full(3, 2.0), np.arange(1.0, 4), np.ones(3), np.ones(3)
    matrix = sparse.csr_array(np.eye(3))
    model = kthfit.Model()
    x = model.variable(3, 0, upper)
    model.add(matrix @ x >= floor)
    model.minimize(costs @ x + kthfit.kth_smallest(costs * x, 2, weights))
    for array in (upper, costs, floor, weights, matrix.data):
        array *= 0.1
    assert model.solve().objective == pytest.approx(8)
