"""Every route says truly why it stopped, and returns a point only if it is feasible."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from backend.routes import on_routes, solver_of
from kthfit.backend import Feature, Progress, Settings, Stop
from kthfit.backend.programs import LmsPrograms, market_split, program, rows, violation

BRIEF = Settings(time_limit=0.15, threads=1)
NODE_LIMITS = {
    "highs": "mip_max_nodes",
    "scip": "limits/nodes",
    "gurobi": "NodeLimit",
    "cbc": "maxNodes",
}


def assert_unfinished(outcome, problem):
    """For the market split with slack, whose optimum is 100."""
    assert violation(problem, outcome.values) < 1e-6
    assert outcome.bound is None or outcome.bound <= 100 + 1e-6


@on_routes()
def test_time_limit_keeps_the_start(route):
    """Only a start that takes effect can supply a point here."""
    problem, planted = market_split(slack=False)
    route.solve(problem, Settings(node_limit=1, threads=1))  # importing must not use up the limit
    outcome = route.solve(replace(problem, start=planted), BRIEF)
    assert outcome.stop is Stop.TIME_LIMIT
    assert outcome.values == pytest.approx(planted)
    if route.name != "pulp:cbc":
        assert 0 < outcome.bound < problem.cost @ planted - 1


@on_routes()
@pytest.mark.parametrize("seconds", [0, 1e-4])
@pytest.mark.parametrize("integer", [False, True])
def test_time_limit_before_the_first_relaxation_ends(route, seconds, integer):
    problem = LmsPrograms.of_a_line(seed=0).big_m()
    problem = replace(problem, integer=problem.integer & integer)
    outcome = route.solve(problem, Settings(time_limit=seconds))
    optimum = 1024 if integer else 0
    assert outcome.stop is Stop.TIME_LIMIT or problem.cost @ outcome.values == pytest.approx(
        optimum
    )
    assert outcome.values is None or violation(problem, outcome.values) < 1e-6
    assert outcome.bound is None or outcome.bound <= optimum + 1e-6


@on_routes()
def test_node_limit(route):
    problem, _ = market_split(slack=True, size=36, equations=4)
    outcome = route.solve(problem, Settings(threads=1, options={NODE_LIMITS[solver_of(route)]: 5}))
    assert outcome.stop is Stop.WORK_LIMIT
    assert_unfinished(outcome, problem)
    assert outcome.nodes is None if route.name == "pulp:cbc" else 1 <= outcome.nodes < 1000


@on_routes(solver="cbc")
def test_iteration_limit_returns_no_relaxation(route):
    problem = LmsPrograms.of_a_line(seed=0).big_m()
    outcome = route.solve(problem, Settings(options={"maxIterations": 3}))
    if outcome.stop is Stop.OPTIMAL:  # the newer executables run past this limit
        assert problem.cost @ outcome.values == pytest.approx(1024)
    else:
        assert outcome.stop is Stop.WORK_LIMIT
        assert outcome.values is None


@on_routes()
def test_gap_stop_reports_the_true_bound(route):
    problem, _ = market_split(slack=True)
    outcome = route.solve(problem, Settings(gap=0.6, threads=1, time_limit=20))
    assert outcome.stop is Stop.OPTIMAL
    assert 100.5 < problem.cost @ outcome.values <= 100 / (1 - 0.6)
    assert_unfinished(outcome, problem)


@on_routes(feature=Feature.INDICATOR)
def test_start_survives_the_slacks_of_indicators(route):
    problem, planted = market_split(slack=False)
    off, on = np.flatnonzero(planted == 0)[0], np.flatnonzero(planted)[0]
    problem = replace(
        problem,
        indicators=rows(np.ones((2, problem.size)), [1, problem.size]),
        switches=np.array([off, on]),
        start=planted,
    )
    assert route.solve(problem, BRIEF).values == pytest.approx(planted)


@on_routes()
@pytest.mark.parametrize("size", [1e16, 1e25])
def test_row_with_a_huge_coefficient_is_not_dropped(route, size, capfd):
    problem = program([-2, -1], upper=1, integer=True, inequalities=rows([[size, 1]], [1]))
    outcome = route.solve(problem, Settings())
    assert outcome.stop is Stop.FAILED or outcome.values == pytest.approx([0, 1])
    assert capfd.readouterr() == ("", "")


@on_routes()
def test_the_callback_hears_the_solver_and_stops_it(route, capfd):
    problem, planted = market_split(slack=False)
    at_start, heard = problem.cost @ planted, []

    def until_it_branches(now):
        heard.append(now)
        return len(heard) > 5 if route.name == "pulp:cbc" else now.nodes > 0

    settings = Settings(threads=1, time_limit=60, callback=until_it_branches)
    outcome = route.solve(replace(problem, start=planted), settings)
    assert outcome.stop is Stop.INTERRUPTED
    assert outcome.values == pytest.approx(planted)
    if route.name == "pulp:cbc":
        assert set(heard) == {Progress()}
    else:
        assert heard[-1].objective == pytest.approx(at_start)
        assert 0 < max(now.bound for now in heard) <= outcome.bound + 1e-6 < at_start - 1
    assert capfd.readouterr() == ("", "")


@contextmanager
def ctrl_c_after(seconds):
    """From another process, as a solver may hold the interpreter's lock."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    script = f"import os, time; time.sleep({seconds}); os.kill({os.getpid()}, {signal.SIGINT:d})"
    with subprocess.Popen([sys.executable, "-S", "-c", script]) as sender:
        try:
            yield
        finally:
            sender.kill()
            signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@on_routes()
def test_ctrl_c_keeps_the_incumbent_and_leaves_nothing_behind(route, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    processes = []
    start_process = subprocess.Popen.__init__

    def record(process, *arguments, **keywords):
        start_process(process, *arguments, **keywords)
        processes.append(process)

    monkeypatch.setattr(subprocess.Popen, "__init__", record)
    problem, planted = market_split(slack=False)
    route.solve(program([1]), Settings())  # so that the signal does not land in an import
    try:
        with ctrl_c_after(0.5):
            outcome = route.solve(replace(problem, start=planted), Settings(threads=1))
    except KeyboardInterrupt:
        pytest.fail("Ctrl-C was not caught")
    assert outcome.stop is Stop.INTERRUPTED
    assert outcome.values == pytest.approx(planted)
    assert all(process.returncode is not None for process in processes)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")
    assert route.solve(program([1], integer=True), Settings()).stop is Stop.OPTIMAL
