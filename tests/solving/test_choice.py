"""Which solver and formulation run, and how plugins are found."""

import subprocess
import sys
from importlib.metadata import EntryPoint, entry_points

import pytest

import kthfit
from kthfit import registry as registry_module
from kthfit.formulations.bigm import BigM
from kthfit.hooks import hookimpl
from kthfit.registry import registry
from kthfit_highs import Highs
from reference import load, optimum
from routes import assert_proven


def route(method="lms", **options):
    fit = kthfit.fit(*load("heart"), method, **options)
    return fit.solver, fit.formulation, dict(fit.environment)


@pytest.fixture
def fresh_registry():
    registry.cache_clear()
    yield
    registry.cache_clear()


@pytest.mark.parametrize(
    ("arguments", "solver", "formulation"),
    [
        ({}, "search", None),
        ({"method": "lts"}, "search", None),
        ({"method": "ridge"}, "least-squares", None),
        ({"method": "lasso"}, "coordinate-descent", None),
        ({"method": "lad"}, "dual-lp", None),
        ({"formulation": "bigm"}, "highs", "bigm"),
        ({"formulation": "sos1"}, "scip", "sos1"),
        ({"big_m": 1000}, "highs", "bigm"),
        ({"method": "lad", "formulation": "split"}, "highs", "split"),
    ],
    ids=str,
)
def test_auto(arguments, solver, formulation):
    assert route(**arguments) == (solver, formulation, {})


def test_the_environment_replaces_defaults_only(monkeypatch):
    both = {"KTHFIT_SOLVER": "highs", "KTHFIT_FORMULATION": "sos1"}
    for name, value in both.items():
        monkeypatch.setenv(name, value)
    assert route() == ("highs", "sos1", both)
    assert route(solver="scip", formulation="bigm") == ("scip", "bigm", {})
    assert route(solver="search") == ("search", None, {})
    assert route("ols") == ("highs", None, {"KTHFIT_SOLVER": "highs"})


def test_an_environment_solver_that_does_not_apply_is_skipped(monkeypatch):
    monkeypatch.setenv("KTHFIT_SOLVER", "search")
    assert route("lasso") == ("coordinate-descent", None, {})
    assert route(formulation="bigm") == ("highs", "bigm", {})
    monkeypatch.setenv("KTHFIT_SOLVER", "hihgs")
    with pytest.raises(kthfit.InputError, match=r"KTHFIT_SOLVER.*Did you mean 'highs'"):
        route()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"solver": "cbc"}, "Did you mean .*'pulp:cbc'"),
        ({"formulation": "big_m"}, "Did you mean 'bigm'"),
        ({"method": "LMS"}, "Did you mean 'lms'"),
        (
            {"solver": "search", "formulation": "bigm"},
            "'search' does not apply: it takes no formulation",
        ),
        ({"solver": "search", "constraints": lambda b: abs(b[0]) >= 1}, "only convex restrictions"),
        ({"solver": "search", "method": "lad"}, "it takes only"),
        ({"method": "ols", "formulation": "bigm"}, "'bigm' does not apply"),
        ({"method": "lts", "formulation": "miqcp"}, "whole objective"),
        ({"solver": "scip", "formulation": "indicator", "big_m": 5}, "big_m does not apply"),
        ({"solver_options": {"presolve": "off"}}, "name it"),
        ({"solver": "highs", "solver_options": {"banana": 1}}, "no option 'banana'"),
    ],
    ids=lambda each: each if isinstance(each, str) else "-".join(each),
)
def test_nothing_is_put_in_the_place_of_what_was_named(arguments, message):
    with pytest.raises(kthfit.InputError, match=message):
        route(**arguments)


@pytest.mark.usefixtures("fresh_registry")
def test_a_missing_library_gives_the_install_command():
    class Absent(Highs):
        name, priority = "absent", 1000
        requires = {"no_such_module": "no-such-package"}  # noqa: RUF012

    kthfit.register(Absent())
    with pytest.raises(kthfit.UnavailableError, match="pip install no-such-package"):
        route(solver="absent")
    assert route(formulation="bigm")[0] == "highs"


@pytest.mark.usefixtures("fresh_registry")
def test_registering_at_run_time():
    class Mine(BigM):
        name = "mine"

    kthfit.register(Mine())
    kthfit.register(Mine())  # as when a notebook's cell runs again
    assert_proven(kthfit.fit(*load("heart"), formulation="mine"), optimum("heart"))
    with pytest.raises(kthfit.InputError, match=r"'bigm' is taken by kthfit\.formulations"):
        kthfit.register(BigM())
    with pytest.raises(kthfit.InputError, match="an instance of"):
        kthfit.register(Mine)


class Clashing:
    @staticmethod
    @hookimpl
    def kthfit_formulations():
        return [BigM(), type("Other", (BigM,), {"name": "other"})()]


class Misspelt:
    @staticmethod
    @hookimpl
    def kthfit_formulation():
        return []


@pytest.mark.usefixtures("fresh_registry")
def test_broken_plugins_stop_nothing_else(monkeypatch):
    monkeypatch.setitem(sys.modules, "strangers", sys.modules[__name__])
    values = "no_such_module", "strangers:Clashing", "strangers:Misspelt"
    points = [
        *(EntryPoint(value, value, "kthfit") for value in values),
        *entry_points(group="kthfit"),
    ]
    monkeypatch.setattr(registry_module, "entry_points", lambda group: points)
    faults = {fault.plugin: fault.message for fault in registry().faults}
    assert "ModuleNotFoundError" in faults["no_such_module"]
    assert "'bigm' is taken" in faults["strangers:Clashing"]
    assert "unknown hook 'kthfit_formulation'" in faults["strangers:Misspelt"]
    assert route(formulation="other")[1] == "other"


def test_importing_and_finding_plugins_loads_no_heavy_library():
    script = "import sys, kthfit.registry; kthfit.registry.registry(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    solvers = {"highspy", "pyscipopt", "gurobipy", "pyomo", "pulp", "mip", "clarabel"}
    assert not {*solvers, "pandas", "sklearn", "matplotlib", "numba"} & set(loaded.stdout.split())
