"""What the plugins load, and what they say when a library or a licence is missing."""

import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

import kthfit_pulp
from backend.routes import PLUGINS, ROUTES, on_routes
from kthfit.backend import Settings, base
from kthfit.backend.programs import program, rows
from kthfit.errors import UnavailableError


def test_listing_the_routes_imports_no_library():
    names = [plugin.__name__ for plugin in PLUGINS]
    libraries = {module for route in ROUTES.values() for module in route.requires} - {"packaging"}
    script = (
        f"import sys\nfor name in {names}:\n"
        "    [route.install_command() for route in __import__(name).kthfit_solvers()]\n"
        f"print(sorted({libraries} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_library_routes_rank_below_direct_ones():
    assert all((route.priority <= 0) == (":" in name) for name, route in ROUTES.items())


@pytest.mark.parametrize(
    ("name", "packages"),
    [
        ("gurobi", "gurobipy"),
        ("mip:cbc", "mip cbcbox"),
        ("pulp:scip", "pulp pyscipopt"),
        ("pyomo:highs", "pyomo packaging highspy"),
    ],
)
def test_install_command(name, packages, monkeypatch):
    monkeypatch.setattr(base, "find_spec", lambda _: None)
    assert ROUTES[name].install_command() == f"pip install {packages}"


@pytest.mark.parametrize(("version", "packages"), [("3.3.2", "pulp"), ("4.3.1", "pulp cbcbox")])
def test_pulp_needs_a_separate_cbc_from_version_4(version, packages, monkeypatch):
    monkeypatch.setattr(base, "find_spec", lambda _: None)
    monkeypatch.setattr(metadata, "version", lambda _: version)
    assert kthfit_pulp.PulpCbc().install_command() == f"pip install {packages}"


@on_routes(solver="gurobi")
def test_size_limit_of_the_licence(route):
    problem = program(np.ones(2001), inequalities=rows(-np.ones((1, 2001)), [-1]))
    try:
        route.solve(problem, Settings())
    except UnavailableError as error:
        message = str(error)
    else:
        pytest.skip("this licence has no size limit")
    assert "too large for this Gurobi licence" in message


@on_routes(solver="gurobi")
def test_missing_licence(route, monkeypatch):
    import gurobipy

    def refuse(**_):
        raise gurobipy.GurobiError(gurobipy.GRB.Error.NO_LICENSE, "License expired")

    monkeypatch.setattr(gurobipy, "Env", refuse)
    with pytest.raises(UnavailableError, match="no usable licence: License expired"):
        route.solve(program([1]), Settings())
