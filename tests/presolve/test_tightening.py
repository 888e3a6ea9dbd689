"""The work on implied bounds, which is limited only where a bound is already finite."""

import numpy as np
import pytest

import kthfit
from kthfit.presolve.tightening import tightened
from kthfit.runtime.effort import Effort


def implied_intervals(model, effort):
    return list(tightened(model.problem, effort).problem.implied.values())


def test_finite_bounds_are_improved_only_while_the_effort_lasts():
    distances = np.random.default_rng(0).uniform(1, 9, (12, 12))
    model = kthfit.Model()
    served = model.variable((12, 12), lower=0, upper=1)
    model.add(served.sum(axis=1) == 1)
    model.minimize(kthfit.quantile((distances * served).sum(axis=1), 0.9))
    *_, paid = implied_intervals(model, whole := Effort())
    assert paid.upper == pytest.approx(distances.max(axis=1), rel=1e-4)

    implied_intervals(model, part := Effort(whole.spent / 10))
    assert part.allowed <= part.spent < 1.2 * part.allowed


def test_missing_bounds_are_found_with_no_effort_left():
    model = kthfit.Model()
    x = model.variable(2)
    model.add(np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) @ x <= 1)
    model.minimize(kthfit.kth_smallest(np.array([[1, 0], [0, 1], [2, 1]]) @ x, 2))
    [box, *_] = implied_intervals(model, Effort(0.0))
    assert np.array(box) == pytest.approx(np.array([[-1, -1], [1, 1]]), rel=1e-4)
