"""Every route, as pytest parameters that skip where its library is absent."""

import pytest

import kthfit_gurobi
import kthfit_highs
import kthfit_mip
import kthfit_pulp
import kthfit_pyomo
import kthfit_scip

PLUGINS = (kthfit_highs, kthfit_scip, kthfit_gurobi, kthfit_pyomo, kthfit_pulp, kthfit_mip)
ROUTES = {route.name: route for plugin in PLUGINS for route in plugin.kthfit_solvers()}


def solver_of(route):
    return route.name.rpartition(":")[2]


def on_routes(*names, feature=None, solver=None):
    """Run a test on the routes that are named, have a feature or lead to a solver, or on all."""
    chosen = [
        pytest.param(route, id=name, marks=_skip_if_absent(route))
        for name, route in ROUTES.items()
        if (not names or name in names)
        and (feature is None or feature in route.features)
        and solver in (None, solver_of(route))
    ]
    return pytest.mark.parametrize("route", chosen)


def _skip_if_absent(route):
    command = route.install_command()
    return pytest.mark.skipif(command is not None, reason=f"needs {command}")
