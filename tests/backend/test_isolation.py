"""No solver crashes, hangs or disturbs the process that called it."""

import gc
import os
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import psutil
import pytest

import kthfit
from backend.routes import ROUTES, on_routes
from kthfit.backend import (
    IsolatedBackend,
    Outcome,
    Progress,
    Settings,
    Stop,
    isolated,
    serving,
    workers,
)
from kthfit.backend.programs import market_split, program, rows, violation
from kthfit.registry import registry
from kthfit.runtime.deadline import Deadline
from problems import dirty
from routes import installed

SMALL = program([-3, -2], upper=3, integer=True, inequalities=rows([[2, 2]], [7]))
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def route_that(solve):
    class Route(IsolatedBackend):
        name, features = "stand-in", frozenset()

        def load(self):
            return solve

    return Route()


def output_of(code):
    """Fails unless the code, and every process that inherited its output, ends cleanly."""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


def test_a_crash_costs_neither_the_process_nor_the_incumbent():
    def solve(*_):
        serving.report_point(np.array([1.0, 0.0]))
        print("last words")
        os._exit(134)

    with pytest.warns(RuntimeWarning, match="crashed, with exit status 134. last words"):
        outcome = route_that(solve).solve(SMALL, Settings())
    assert (outcome.stop, list(outcome.values)) == (Stop.FAILED, [1, 0])
    assert ROUTES["scip"].solve(SMALL, Settings()).stop is Stop.OPTIMAL


def test_a_solver_that_ignores_the_clock_is_killed_and_its_progress_kept():
    def solve(*_):
        serving.report_point(np.array([1.0, 0.0]))
        serving.report_bound(-10.0)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        time.sleep(600)

    outcome = route_that(solve).solve(SMALL, Settings(time_limit=0.1))
    assert (outcome.stop, list(outcome.values), outcome.bound) == (Stop.TIME_LIMIT, [1, 0], -10)


def test_the_grace_after_an_interrupt_ends_with_the_time_limit(monkeypatch):
    def solve(*_):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        serving.report_progress(Progress(nodes=1))
        time.sleep(30)
        return Outcome(Stop.OPTIMAL, np.array([1.0, 0.0]))

    monkeypatch.setitem(isolated._GRACE, Stop.INTERRUPTED, 600)
    settings = Settings(time_limit=0.3, callback=lambda now: now.nodes > 0)
    assert route_that(solve).solve(SMALL, settings).values is None


@on_routes("scip", "pyomo:scip", "pyomo:highs")
def test_progress_that_is_sent_ahead_is_true(route, monkeypatch):
    heard, receive = {}, workers.Worker.receive

    def overhear(worker):
        kind, content = receive(worker)
        heard[kind] = content
        return kind, content

    monkeypatch.setattr(workers.Worker, "receive", overhear)
    problem, _ = market_split(slack=True)
    outcome = route.solve(problem, Settings(gap=0.6, time_limit=60))
    assert violation(problem, heard[serving.Reply.POINT]) < 1e-6
    assert heard[serving.Reply.POINT] == pytest.approx(outcome.values)
    assert heard[serving.Reply.BOUND] == pytest.approx(100)


@on_routes("highs", "pulp:cbc", "pulp:highs", "gurobi")
def test_a_large_program_with_a_time_limit_goes_to_a_worker(route, monkeypatch):
    monkeypatch.setattr(isolated, "_SMALL", 0)
    acquired, acquire = [], workers.Worker.acquire
    monkeypatch.setattr(workers.Worker, "acquire", lambda: acquired.append(route) or acquire())
    for limit in (None, 60):
        assert route.solve(SMALL, Settings(time_limit=limit)).values == pytest.approx([3, 0])
    assert len(acquired) == 1


def test_a_large_program_does_not_wait_for_a_slow_library(monkeypatch):
    monkeypatch.setattr(isolated, "_SMALL", 0)
    route = route_that(None)
    route.load = lambda: time.sleep(600)
    assert route.solve(SMALL, Settings(time_limit=0.01)) == Outcome(Stop.TIME_LIMIT)


def test_an_error_in_a_worker_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        route_that(lambda *_: 1 / 0).solve(SMALL, Settings())


def test_a_worker_serves_again_and_is_replaced_once_it_has_left():
    route = route_that(lambda *_: Outcome(Stop.OPTIMAL, nodes=os.getpid()))
    first = route.solve(SMALL, Settings()).nodes
    assert route.solve(SMALL, Settings()).nodes == first != os.getpid()
    os.kill(first, signal.SIGTERM)
    assert route.solve(SMALL, Settings()).nodes != first


@on_routes()
def test_other_threads_run_and_keep_their_output(route, capfd):
    problem, planted = market_split(slack=False)
    state, count = (sys.stdout, sys.stderr, signal.getsignal(signal.SIGINT)), 0
    with ThreadPoolExecutor(1) as thread:
        solving = thread.submit(route.solve, replace(problem, start=planted), Settings(0, 0.2, 1))
        while not solving.done():
            os.write(1, b"o")
            os.write(2, b"e")
            assert (sys.stdout, sys.stderr, signal.getsignal(signal.SIGINT)) == state
            count += 1
            time.sleep(0.001)
    assert solving.result().stop is Stop.TIME_LIMIT
    assert capfd.readouterr() == ("o" * count, "e" * count)
    assert count > 10


@pytest.mark.parametrize(
    ("names", "count"),
    [(["pyomo:highs", "scip"], 2), pytest.param(list(ROUTES), 4, marks=pytest.mark.slow)],
)
def test_routes_in_threads(names, count):
    names = [name for name in names if not ROUTES[name].install_command()] * 5 * count
    X, y = dirty(5, 1)
    with ThreadPoolExecutor(count) as threads:
        found = list(threads.map(lambda name: kthfit.fit(X, y, solver=name).objective, names))
    assert np.array(found) == pytest.approx(kthfit.fit(X, y).objective)


FORK = """
import os, signal, threading, time, numpy as np, threadpoolctl, kthfit

def state():
    # SciPy's own BLAS may be loaded during the solve, and listed first.
    blas = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
    return max(blas), signal.getsignal(signal.SIGINT)

def fork():
    time.sleep(0.7)
    if not (child := os.fork()):
        signal.alarm(60)
        print(state() == before, kthfit.fit(X[:8, 0], y[:8], solver=SOLVER).status, flush=True)
        os._exit(0)
    print(os.waitpid(child, 0)[1])

X, y = np.random.default_rng(0).normal(size=(300, 12)), np.sin(np.arange(300))
threadpoolctl.threadpool_limits(2)
before = state()
threading.Thread(target=fork).start()
assert kthfit.fit(X, y, solver=SOLVER, time_limit=1.5).reason == "time_limit"
[thread.join() for thread in threading.enumerate() if "fork" in thread.name]
"""


@posix
@pytest.mark.parametrize(
    "solver", ["scip", *(pytest.param(s, marks=pytest.mark.slow) for s in ("highs", "search"))]
)
def test_a_fork_during_a_solve_gives_a_sound_child(solver):
    assert output_of(FORK.replace("SOLVER", repr(solver))) == ["True", "optimal", "0"]


HALF_WAY = """
import os, signal, threading
from kthfit.runtime.deadline import Deadline
from functools import cached_property

inside, forked = threading.Event(), threading.Event()
class Slow:
    @cached_property
    def value(self):
        inside.set()
        return os.getpid() != parent or forked.wait()

import kthfit
kthfit.Slow, parent = Slow, os.getpid()
threading.Thread(target=lambda: Slow().value).start()
inside.wait()
signal.signal(signal.SIGINT, signal.default_int_handler)
with Deadline().passing_on_interrupt():
    if not (child := os.fork()):
        signal.alarm(20)
        inside = threading.Event()
        print(Slow().value, signal.getsignal(signal.SIGINT).__name__, flush=True)
        os._exit(0)
forked.set()
os.waitpid(child, 0)
"""


@posix
def test_a_forked_child_gets_back_ctrl_c_and_cached_properties():
    assert output_of(HALF_WAY) == ["True", "default_int_handler"]


@posix
def test_a_worker_ends_with_its_parent():
    worker = workers.Worker()
    worker.send(ROUTES["scip"].load, os.curdir, {})
    worker.send(market_split(slack=False)[0], Settings())
    while worker.receive()[0] is not serving.Reply.LOADED:
        pass
    worker._pipes[0].close()  # as the system does for a parent that is killed
    assert worker._process.wait(60) is not None
    worker.kill()


@pytest.mark.slow
@pytest.mark.filterwarnings("error:The solver .* crashed")
def test_a_large_scip_model_does_not_abort():
    """With its NLP heuristics on, SCIP aborts inside METIS after 20 to 60 seconds."""
    fit = kthfit.fit(*dirty(1000, 10), "lts", lower=0, solver="scip", time_limit=70)
    assert fit.reason == "time_limit"


def test_scip_reports_no_bound_once_its_solve_is_over(monkeypatch):
    """Such a bound would reach the worker's next solve, and prove it if that were killed."""
    bounds = []
    monkeypatch.setattr(serving, "is_worker", lambda: True)
    monkeypatch.setattr(serving, "report_bound", bounds.append)
    monkeypatch.setattr(serving, "report_point", lambda values: None)
    program = kthfit.formulate(data=kthfit.read("hbk"), solver="highs").program
    solve = registry().solvers["scip"].load()
    outcome = solve(program, Settings(node_limit=1, time_limit=60), Deadline(60))
    gc.collect()
    assert max(bounds) <= outcome.bound < 0.9 * (program.cost @ outcome.values)


@pytest.mark.parametrize("greeting", ["Welcome\n", "Bonjour", "\n" * 100_000], ids=len)
def test_a_worker_survives_output_at_start_up(greeting, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(f"print({greeting!r}, end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(workers, "_idle", [])
    assert route_that(lambda *_: Outcome(Stop.OPTIMAL, nodes=7)).solve(SMALL, Settings()).nodes == 7
    workers._kill_idle()


def test_a_solver_finds_standard_input_empty():
    """Were it the pipe of requests, loading a library could deadlock on Windows."""

    def load():
        assert not stat.S_ISFIFO(os.fstat(0).st_mode)
        return lambda *_: Outcome(Stop.OPTIMAL, nodes=len(sys.stdin.read()))

    route = route_that(None)
    route.load = load
    assert route.solve(SMALL, Settings()).nodes == 0


def wait_until_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = Deadline(30)
    while (left := list(filter(is_alive, processes))) and not deadline.passed:
        time.sleep(0.05)
    for process in left:
        process.kill()
    assert not left


@posix
def test_a_worker_that_crashes_takes_its_solver_along():
    def solve(*_):
        solver = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        serving.report_point(np.array([solver.pid]))
        os._exit(134)

    with pytest.warns(RuntimeWarning, match="exit status 134"):
        [pid] = route_that(solve).solve(SMALL, Settings()).values
    with suppress(psutil.NoSuchProcess):
        wait_until_gone([psutil.Process(int(pid))])


ENDLESS = """
import sys
from kthfit.backend import Settings, programs
from kthfit.registry import registry
route = registry().solvers[sys.argv[1]]
route.complaint = lambda *_: None  # no probes
route.solve(programs.market_split(slack=False)[0], Settings())
"""


@posix
@pytest.mark.parametrize(
    "solver",
    # CBC is a child of the user's process, glpsol of a worker, and SCIP_PY holds Python's lock.
    installed(["pulp:cbc"])
    + installed(["pulp:glpk_cmd", "pyomo:glpk", "pulp:scip_py"], pytest.mark.slow),
)
def test_no_solver_outlives_the_users_process(solver):
    def is_solving(process):
        with suppress(psutil.NoSuchProcess):
            return process.cpu_times().user > (3 if "python" in process.name() else 0.1)
        return False

    with subprocess.Popen([sys.executable, "-c", ENDLESS, solver]) as user:
        try:
            while not any(map(is_solving, started := psutil.Process(user.pid).children(True))):
                assert user.poll() is None
                time.sleep(0.05)
        finally:
            user.kill()
    wait_until_gone(started)
