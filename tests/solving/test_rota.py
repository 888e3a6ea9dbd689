"""A heuristic that is still being compiled: who goes ahead, and who waits."""

import math

import pytest

import kthfit
from kthfit.errors import PluginWarning
from kthfit.heuristic import Heuristic
from kthfit.registry import registry
from kthfit.runtime.deadline import Deadline
from kthfit.solving.context import Context
from kthfit.solving.options import Options
from kthfit.solving.rota import Rota


class Logged(Heuristic):
    """Takes three turns. It is not ready for as many times as it has `refusals`."""

    def __init__(self, name, log, refusals=0):
        self.name, self._log, self.refusals = name, log, refusals

    def is_ready(self, problem):
        self.refusals -= 1
        return self.refusals < 0

    def run(self, turn):
        self._log.append(self.name)
        turn.spend(0.01)
        if turn.number == 2:
            turn.retire()


def model():
    stated = kthfit.Model()
    stated.minimize(kthfit.kth_smallest(abs(stated.variable() - [1.0, 2.0, 9.0]), 2))
    return stated


def turns(refusals, **options):
    log = []
    heuristics = [Logged("a", log, refusals), Logged("b", log)]
    context = Context(model().problem, 1e-6, Deadline())
    Rota(context, Options(heuristics=heuristics, **options)).improve(1.0, Deadline())
    return "".join(log)


@pytest.mark.parametrize("options", [{}, {"solver": "highs", "time_limit": 60}])
def test_a_heuristic_that_is_not_ready_is_passed_over(options):
    assert turns(math.inf, **options) == "bbb"


def test_with_a_named_solver_and_no_time_limit_the_order_does_not_depend_on_readiness():
    assert turns(3, solver="highs", time_limit=None) == turns(0) == "ababab"


def test_the_solver_that_never_proves_waits_once_nothing_else_can_work():
    log = []
    heuristics = [Logged("a", log, refusals=6), Logged("b", log)]
    model().solve(solver="heuristic", heuristics=heuristics, time_limit=60)
    assert "".join(log) == "bbbaaa"


def test_a_heuristic_that_fails_to_say_whether_it_is_ready_is_left_out(monkeypatch):
    log = []
    parts = {"a": Logged("a", log, refusals=None), "b": Logged("b", log)}
    monkeypatch.setattr(registry().heuristics, "parts", parts)
    with pytest.warns(PluginWarning, match="heuristic 'a' failed"):
        model().solve(solver="heuristic", time_limit=60)
    assert "".join(log) == "bbb"
