"""The script that fits the cost model keeps up with the code that it measures."""

import inspect

import numpy as np
import pytest

from calibration.costs import ACTIVITIES, constants_of, fitted, noting_calls, units_in
from kthfit.runtime import costs


def test_every_cost_function_has_a_workload():
    functions = {name for name, _ in inspect.getmembers(costs, inspect.isfunction)}
    assert {name for activity in ACTIVITIES for name in activity.charged_by} == functions


@pytest.mark.parametrize("activity", ACTIVITIES, ids=lambda each: each.workload.__name__)
def test_a_workload_is_charged_a_sum_of_its_constants(activity):
    run = activity.workload(*activity.sizes[0])
    with noting_calls(activity.charged_by) as calls:
        run()
    assert {call.func.__name__ for call in calls} == set(activity.charged_by)
    constants = constants_of(activity.charged_by)
    counted = sum(call() for call in calls)
    assert counted > 0
    assert units_in(calls, constants) @ list(constants.values()) == pytest.approx(counted)


def test_the_fit_recovers_constants_of_very_different_sizes():
    units, constants = np.array([[1, 1e2], [3, 1e5], [2, 1e7]]), np.array([5e-3, 2e-8])
    assert fitted(units @ constants, units) == pytest.approx(constants)
