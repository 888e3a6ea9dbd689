"""The callback hears the truth in the user's terms, and may stop a solve at any moment."""

import math
import signal
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import kthfit
from kthfit.backend import Progress, isolated
from kthfit.registry import registry
from kthfit.runtime import watch
from kthfit_highs import Highs
from kthfit_search import monitor
from problems import best_return_model, dirty, losses, value_at_risk_model
from reference import load, optimum
from routes import MAIN_ROUTES, assert_proven, quick_and_slow
from solving.claims.hostile import free_case, restricted_case


@pytest.fixture(autouse=True)
def _at_every_chance(monkeypatch):
    monkeypatch.setattr(watch, "_SECONDS_BETWEEN_CALLS", 0)
    monkeypatch.setattr(monitor, "_SECONDS_BETWEEN_CALLS", 0.005)


def recording(until=lambda now: False):
    heard = []
    return heard, lambda now: heard.append(now) or until(now)


@contextmanager
def reporting_its_outcome():
    """The solver "reporting", which never ends before it has been heard. It has one node."""

    class Reporting(Highs):
        name = "reporting"

        def solve(self, program, settings):
            outcome = super().solve(program, replace(settings, callback=None))
            if outcome.values is not None and outcome.bound is not None:
                settings.callback(Progress(program.cost @ outcome.values, outcome.bound, 1))
            return outcome

    with registry().solvers.trying(Reporting()):
        yield


def far_from_proof():
    """Maximises 1000 less 50 times a median residual, on noise."""
    table = np.random.default_rng(0).normal(size=(60, 7))
    model = kthfit.Model()
    b, shift = model.variable(6, lower=-1, upper=1), model.variable(binary=True)
    residuals = table[:, 1:] @ b + shift - table[:, 0]
    model.maximize(1000 - 50 * kthfit.kth_smallest(abs(residuals), 33))
    return model


@pytest.mark.parametrize("solver", [each for each in MAIN_ROUTES if each.values != ("pulp:cbc",)])
def test_a_maximum_is_heard_from_the_solver_in_the_users_terms(solver):
    heard, callback = recording(lambda now: now.nodes > 0 and math.isfinite(now.objective))
    result = far_from_proof().solve(
        solver=solver, warm_start=False, threads=1, time_limit=60, callback=callback
    )
    assert (result.status, result.reason) == ("feasible", "interrupted")
    assert 800 < heard[-1].objective <= result.objective + 1e-6
    assert result.objective < result.bound <= heard[-1].bound <= 1000
    for name, sign in ("objective", 1), ("bound", -1), ("seconds", 1):
        figures = [sign * getattr(now, name) for now in heard]
        assert figures == sorted(figures)


def test_a_maximum_is_heard_from_the_search_in_the_users_terms():
    X, y = dirty(200, 4)
    model = kthfit.Model()
    model.maximize(7 - 3 * kthfit.kth_smallest(abs(X @ model.variable(4) - 1000 * y), 103))
    heard, callback = recording(lambda now: now.bound < 7)
    result = model.solve(solver="search", threads=1, callback=callback)
    assert result.objective <= result.bound <= heard[-1].bound < 7
    assert 1.5 * result.objective < heard[-1].objective <= result.objective + 1e-6


@pytest.mark.parametrize("formulation", ["bigm", "bertsimas-mazumder"])
def test_a_solvers_own_figures_are_converted(formulation):
    heard, callback = recording()
    with reporting_its_outcome():
        kthfit.fit(*load("heart"), solver="reporting", formulation=formulation, callback=callback)
    first = next(now for now in heard if now.nodes)
    assert [first.objective, first.bound] == pytest.approx([optimum("heart")] * 2)
    assert first is not heard[-1]


def test_a_bound_inside_a_guessed_m_is_not_shown():
    heard, callback = recording()
    with reporting_its_outcome():
        kthfit.fit(*load("heart"), solver="reporting", big_m=3.0, callback=callback)
    assert any(now.nodes for now in heard)
    assert max(now.bound for now in heard) == 0


@pytest.mark.parametrize("first", quick_and_slow([0], range(8, 80, 8)))
@pytest.mark.parametrize("draw", [free_case, restricted_case])
def test_no_bound_is_shown_that_the_result_lacks(draw, first):
    for seed in range(first, first + 8):
        heard, callback = recording()
        with reporting_its_outcome():
            fit = draw(seed).fit(solver="reporting", time_limit=30, callback=callback)
        assert max(now.bound for now in heard) <= fit.bound * (1 + 1e-6), seed


@pytest.mark.parametrize("method", ["lms", "lts", "ols", "lad"])
def test_the_last_call_has_the_results_figures(method):
    heard, callback = recording()
    fit = kthfit.fit(*load("heart"), method, callback=callback)
    assert (heard[-1].objective, heard[-1].bound) == (fit.objective, fit.bound)


PATHS = {
    "search": lambda **options: kthfit.fit(*dirty(12, 2), **options),
    "lad": lambda **options: kthfit.fit(*dirty(8, 2), "lad", **options),
    "restricted": lambda **options: kthfit.fit(*dirty(8, 2), lower=0, **options),
    "value at risk": lambda **options: value_at_risk_model(losses(20, 3))[0].solve(**options),
    "best return": lambda **options: best_return_model(losses(20, 3), 3)[0].solve(**options),
}


@pytest.mark.parametrize("path", PATHS)
def test_it_may_stop_at_any_call(path):
    heard, callback = recording()
    best = PATHS[path](callback=callback).objective
    for last in np.unique(np.geomspace(1, len(heard), 7).astype(int)):
        calls = count(1)
        result = PATHS[path](callback=lambda _, calls=calls, last=last: next(calls) >= last)
        assert next(calls) <= last + 1
        if result.status == "optimal":
            assert result.objective == pytest.approx(best)
        else:
            assert result.reason == "interrupted"
            sign = -1 if path == "best return" else 1
            assert sign * result.bound <= sign * best + 1e-9


@pytest.mark.parametrize("solver", ["highs", "scip"])
@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit])
def test_an_error_in_it_reaches_the_caller_and_spoils_no_later_solve(solver, error):
    def callback(now):
        if now.nodes:
            raise error

    with pytest.raises(error):
        far_from_proof().solve(solver=solver, threads=1, time_limit=60, callback=callback)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_proven(kthfit.fit(*load("heart"), solver=solver), optimum("heart"))


def test_an_error_in_the_last_call_is_not_lost(monkeypatch):
    monkeypatch.setattr(watch, "_SECONDS_BETWEEN_CALLS", math.inf)
    with pytest.raises(ZeroDivisionError):
        kthfit.fit(*load("heart"), "ols", callback=lambda now: 1 / 0)


def test_ctrl_c_inside_it_keeps_the_best_point():
    def callback(now):
        if now.nodes:
            signal.raise_signal(signal.SIGINT)

    result = far_from_proof().solve(solver="highs", threads=1, time_limit=60, callback=callback)
    assert (result.status, result.reason) == ("feasible", "interrupted")


@pytest.mark.parametrize("in_worker", [False, True])
def test_it_runs_in_the_callers_thread_and_may_solve_something_else(in_worker, monkeypatch):
    monkeypatch.setattr(isolated, "_SMALL", 0 if in_worker else math.inf)
    threads, inner = set(), []

    def callback(now):
        threads.add(threading.current_thread())
        if now.nodes:
            inner.append(kthfit.fit(*load("heart"), solver="highs"))
        return bool(inner)

    far_from_proof().solve(solver="highs", threads=1, time_limit=60, callback=callback)
    assert threads == {threading.current_thread()}
    assert_proven(*inner, optimum("heart"))


def test_it_stops_one_fit_of_a_path_and_ctrl_c_stops_them_all():
    X, y = dirty(200, 8)
    fits = kthfit.h_path(X, y, hs=[110, 120], callback=lambda now: now.objective < math.inf)
    assert [fit.reason for fit in fits] == ["interrupted"] * 2
    with pytest.raises(KeyboardInterrupt):
        kthfit.h_path(X, y, hs=[110, 120], callback=lambda _: signal.raise_signal(signal.SIGINT))
