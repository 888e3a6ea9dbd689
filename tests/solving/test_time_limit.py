"""Running out of time is an outcome, on every path. tests/benchmarks/time_limits.py times it."""

import numpy as np
import pytest

import kthfit
from kthfit.numerics import factoring
from kthfit.presolve import tightening
from kthfit.runtime import deadline
from problems import dirty, losses, value_at_risk_model


@pytest.mark.parametrize("limit", [0, 0.01])
def test_a_short_time_limit_is_not_a_missing_bound(limit):
    model, _ = value_at_risk_model(losses(30, 50))
    assert model.solve(solver="highs", time_limit=limit).reason == "time_limit"
    assert model.formulate(solver="highs", time_limit=limit).formulation == "bigm"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "lad"},
        {"method": "ols", "lower": 0},
        {"method": "lasso", "budget": 1.0},
        {"method": "median-squares"},
        {"method": "lts", "lower": 0},
    ],
    ids=str,
)
def test_time_may_run_out_at_any_step(options, monkeypatch):
    """The clock is replaced by a count of the looks at it, and every matrix counts as large."""
    X, y = dirty(8, 2)
    best = kthfit.fit(X, y, **options).objective
    monkeypatch.setattr(factoring, "_is_large", lambda rows: True)
    for allowed in [0, *np.unique(np.geomspace(1, 300, 14).astype(int))]:
        looks = iter([60.0] * allowed)
        remaining = property(lambda _, looks=looks: next(looks, 0.0))
        monkeypatch.setattr(deadline.Deadline, "remaining_with_grace", remaining)
        fit = kthfit.fit(X, y, time_limit=60, **options)
        assert fit.status == "optimal" or fit.reason == "time_limit"
        assert fit.bound <= best
        assert fit.status != "optimal" or fit.objective == pytest.approx(best)


def test_bounds_that_are_not_needed_leave_time_for_the_solver(monkeypatch):
    searches, tightened = [], tightening.tightened

    def noted(problem, effort):
        searches.append(effort.deadline.passed)
        return tightened(problem, effort)

    monkeypatch.setattr(tightening, "_SHARE_FOR_MISSING", 0.0)
    monkeypatch.setattr(tightening, "tightened", noted)
    model = kthfit.Model()
    x = model.variable(6)
    model.add(x[:-1] <= x[1:])
    model.minimize(abs(x - [1, 0, 2, 4, 3, 5]).sum() + model.variable(binary=True))
    result = model.solve(time_limit=60)
    assert (result.status, result.objective) == ("optimal", pytest.approx(2))
    assert "tightening" in result.timings
    assert all(searches)
    assert (
        value_at_risk_model(losses(10, 3))[0].solve(solver="highs", time_limit=60).status
        == "optimal"
    )
