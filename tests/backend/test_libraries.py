"""Solvers that are reached through a library's public call, and believed only after probes."""

import subprocess
import sys
from typing import ClassVar

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import milp

import kthfit
from kthfit.backend import Feature, Rows, Settings, Stop
from kthfit.backend.programs import market_split, program
from kthfit.registry import registry
from reference import DATA, load, optimum
from routes import LINEAR_FORMULATIONS, assert_honest, assert_proven, installed

pulp = pytest.importorskip("pulp")
pyo = pytest.importorskip("pyomo.environ")

LOSSES = np.loadtxt(DATA / "losses.csv", delimiter=",", skiprows=1)
OTHERS = [
    *("pyomo:glpk", "pyomo:cplex_direct", "pyomo:xpress_direct"),
    *("pulp:glpk_cmd", "pulp:cplex_py", "pulp:xpress_py"),
    *("cvxpy:cplex", "cvxpy:xpress", "cvxpy:scip", "mip:highs"),
]
ROUTES = installed(["cvxpy:highs"]) + installed(OTHERS, pytest.mark.slow)


def portfolio():
    model = kthfit.Model()
    w = model.variable(4, lower=0)
    model.add(w.sum() == 1)
    model.minimize(kthfit.quantile(LOSSES @ w, 0.9))
    return model


@pytest.mark.parametrize("solver", ROUTES)
def test_the_linear_formulations_are_proven(solver):
    for formulation in LINEAR_FORMULATIONS:
        fit = kthfit.fit(*load("heart"), solver=solver, formulation=formulation)
        assert_proven(fit, optimum("heart"))
    for formulation in [*LINEAR_FORMULATIONS[:3], "mixing"]:
        result = portfolio().solve(solver=solver.upper(), formulation=formulation, warm_start=False)
        assert_proven(result, 0.0133505980)
        assert result.solver == solver


@pytest.mark.parametrize("solver", ROUTES)
def test_infeasible_and_unbounded_are_told_apart(solver):
    model = kthfit.Model()
    x, y = model.variable(2, lower=0, upper=5, integer=True), model.variable(lower=0)
    model.add(y >= x[0])
    model.maximize(y)
    assert model.solve(solver=solver).status == "unbounded"
    model.minimize(y)
    model.add(2 * x.sum() == 3)
    assert model.solve(solver=solver).status == "infeasible"


@pytest.mark.parametrize("solver", ROUTES)
def test_a_limit_is_not_called_optimal(solver):
    route, (problem, _) = registry().solvers[solver], market_split(slack=True)
    assert route.complaint("integer") is None
    limits = {Stop.TIME_LIMIT: Settings(time_limit=1)}
    if "glpk" not in solver:
        limits[Stop.WORK_LIMIT] = Settings(node_limit=3)
    for stop, settings in limits.items():
        outcome = route.solve(problem, settings)
        assert outcome.stop is stop
        assert outcome.bound is None or outcome.bound <= 100 + 1e-6


@pytest.mark.parametrize(
    "solver",
    installed(["cvxpy:highs"]) + installed(["mip:highs", "pyomo:appsi_highs"], pytest.mark.slow),
)
def test_highs_takes_another_number_of_threads_each_time(solver):
    for threads in 1, 2:
        assert_proven(kthfit.fit(*load("heart"), solver=solver, threads=threads), optimum("heart"))


@pytest.mark.parametrize(
    "solver",
    installed(["highs"]) + installed(["mip:cbc", "mip:highs", OTHERS[5]], pytest.mark.slow),
)
def test_a_node_limit_may_need_more_than_32_bits(solver):
    assert_proven(kthfit.fit(*load("heart"), solver=solver, node_limit=10**10), optimum("heart"))


@pytest.mark.slow
@pytest.mark.parametrize("solver", installed(["pulp:cplex_py", "pulp:xpress_py", "cvxpy:scipy"]))
def test_the_incumbent_is_kept_at_a_node_limit(solver):
    model = kthfit.Model()
    w = model.variable(10, lower=0)
    model.add(w.sum() == 1)
    model.minimize(kthfit.quantile(np.random.default_rng(0).normal(size=(80, 10)) @ w, 0.8))
    result = model.solve(solver=solver, node_limit=5, warm_start=False, strengthening=False)
    assert (result.status, result.reason) == ("feasible", "work_limit")
    if solver.startswith("pulp"):  # SciPy's bound is not read
        assert np.isfinite(result.bound)


@pytest.mark.slow
@pytest.mark.parametrize("solver", installed(["pyomo:glpk", "pulp:glpk_cmd"]))
def test_glpsol_takes_flags_that_are_on_or_off(solver):
    flags = {"cuts": True, "nomip": False}
    fit = kthfit.fit(*load("heart"), solver=solver, solver_options=flags, warm_start=False)
    assert fit.objective == pytest.approx(optimum("heart"))


@pytest.mark.slow
def test_pulp_runs_scip_by_its_public_call():
    assert_proven(kthfit.fit(*load("heart"), solver="pulp:scip_py"), optimum("heart"))


@pytest.mark.slow
@pytest.mark.parametrize("solver", installed([*OTHERS[1:3], *OTHERS[4:8]]))
def test_a_licence_that_is_too_small_is_explained(solver):
    rows = Rows(-sparse.eye_array(6000, format="csr"), np.full(6000, -0.5))
    large = program(np.ones(6000), integer=True, inequalities=rows)
    with pytest.raises(kthfit.UnavailableError, match="licence"):
        registry().solvers[solver].solve(large, Settings())


class Mock(pulp.LpSolver):
    """SciPy's solver, which calls every point that it ends on optimal."""

    options_of_milp: ClassVar = {"mip_rel_gap": 0}

    def available(self):
        return True

    def actualSolve(self, lp):
        x, rows = lp.variables(), lp.constraints()
        matrix = [[dict(row.items()).get(each, 0) for each in x] for row in rows]
        ends = [(-np.inf if row.sense < 0 else -row.constant, -row.constant) for row in rows]
        bounds = np.array([(each.lowBound, each.upBound) for each in x], float)
        found = milp(
            [lp.objective.get(each, 0) for each in x],
            integrality=[each.cat == "Integer" for each in x],
            bounds=(
                np.nan_to_num(bounds[:, 0], nan=-np.inf),
                np.nan_to_num(bounds[:, 1], nan=np.inf),
            ),
            constraints=(matrix, *np.transpose(ends)),
            options={"time_limit": self.timeLimit, **self.options_of_milp},
        )
        if found.x is not None:
            lp.assignVarsVals({each.name: value for each, value in zip(x, found.x, strict=True)})
        lp.assignStatus(pulp.LpStatusInfeasible if found.x is None else pulp.LpStatusOptimal)
        return lp.status


@pytest.fixture
def mocked(monkeypatch):
    if not pulp.__version__.startswith("3."):
        pytest.skip("the mock is written for PuLP 3")

    def add(name, **options):
        kind = type(name, (Mock,), {"name": name, "options_of_milp": options})
        monkeypatch.setattr(pulp.apis, "_all_solvers", [*pulp.apis._all_solvers, kind])
        return f"pulp:{name}"

    return add


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("loose", {"mip_rel_gap": 0.5}),
        ("slightly_loose", {"mip_rel_gap": 1e-5}),
        ("hasty", {"mip_rel_gap": 0, "time_limit": 0.1}),
        ("one_node", {"mip_rel_gap": 0, "node_limit": 1}),
    ],
)
def test_a_solver_that_stops_early_proves_nothing(mocked, name, options):
    with pytest.warns(RuntimeWarning, match="failed a probe"):
        fit = kthfit.fit(*load("heart"), solver=mocked(name, **options))
    assert (fit.status, fit.reason, fit.bound) == ("feasible", "unconfirmed", 0)
    assert_honest(fit, optimum("heart"))


def test_a_solver_that_calls_our_time_limit_optimal_is_believed_only_before_it(mocked):
    solver = mocked("boastful", mip_rel_gap=0)
    assert_proven(kthfit.fit(*load("heart"), solver=solver), optimum("heart"))
    outcome = (
        registry().solvers[solver].solve(market_split(slack=True)[0], Settings(time_limit=0.3))
    )
    assert (outcome.stop, outcome.bound) == (Stop.TIME_LIMIT, None)


@pytest.mark.slow
def test_sets_that_a_solver_drops_are_rewritten():
    class DropsSets:
        def __init__(self, **_):
            pass

        def available(self, exception_flag):
            return True

        def solve(self, model, timelimit=None, **keywords):
            model.del_component("sos1")
            options = {"mip_rel_gap": 0, "time_limit": timelimit or 1e6}
            return pyo.SolverFactory("highs").solve(model, options=options, load_solutions=False)

    pyo.SolverFactory.register("drops_sets")(DropsSets)
    try:
        fit = kthfit.fit(*load("heart"), solver="pyomo:drops_sets", formulation="sos1")
    finally:
        pyo.SolverFactory.unregister("drops_sets")
    assert Feature.SOS1 not in registry().solvers["pyomo:drops_sets"].features
    assert fit.rewrites == ["sos1-to-binaries"]
    assert_proven(fit, optimum("heart"))


def test_an_option_that_loosens_the_gap_voids_the_proof():
    with pytest.warns(RuntimeWarning, match="failed a probe"):
        result = portfolio().solve(solver="cvxpy:highs", solver_options={"mip_rel_gap": 0.5})
    assert result.status == "feasible"


@pytest.mark.parametrize(
    ("solver", "error", "message"),
    [
        ("pyomo:glpq", kthfit.InputError, "Did you mean 'pyomo:glpk'"),
        ("mip:glpk", kthfit.InputError, "no solver 'mip:glpk'"),
        ("pyomo:glpk", kthfit.UnavailableError, "glpsol"),
        ("pulp:MIPCL_CMD", kthfit.UnavailableError, "executable"),
        ("cvxpy:nag", kthfit.UnavailableError, "cannot run it here"),
        ("cvxpy:clarabel", kthfit.UnsupportedError, "clarabel"),
    ],
)
def test_a_solver_that_cannot_run_is_explained(solver, error, message, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(error, match=message):
        kthfit.fit(*load("heart"), solver=solver)


@pytest.mark.parametrize("solver", installed(["mip:cbc", "mip:highs"], pytest.mark.slow))
def test_collecting_a_model_inside_cffi_does_not_hang(solver):
    code = f"""
import gc, importlib
from kthfit.backend.programs import program
from kthfit_mip.translation import translate
import numpy as np
name = {solver.removeprefix("mip:")!r}
gc.disable()
translate(program(np.ones(2)), name.upper())
with importlib.import_module("mip." + name).ffi._lock:
    print(gc.collect())
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60, check=True)
    assert int(done.stdout.split()[-1]) > 0


@pytest.mark.parametrize("solver", installed(["mip:cbc"], pytest.mark.slow))
def test_python_mip_may_have_a_point_and_no_bound(solver):
    code = """
import mip, kthfit
from kthfit.runtime.deadline import Deadline
from kthfit_mip.native import solve
mip.Model.objective_bound = None
program = kthfit.formulate(data=kthfit.read("heart"), solver="mip:cbc").program
outcome = solve(program, kthfit.backend.Settings(), Deadline())
print(outcome.values is not None, outcome.bound)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60, check=True)
    assert done.stdout.split()[-2:] == [b"True", b"None"]
