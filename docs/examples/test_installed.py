"""Run with pytest, once the example packages are installed."""

import json
import subprocess
import sys

import numpy as np
import pytest
from kthfit_mean_shift import MeanShift
from kthfit_scipy_milp import ScipyMilp
from kthfit_trimmed_absolute import TrimmedAbsolute
from kthfit_winsorised import WinsorisedSum

import kthfit
from kthfit.backend import Backend
from kthfit.registry import registry
from kthfit.testing import backend_checks, formulation_checks, method_checks, statistic_checks

CHECKS = [
    *formulation_checks(MeanShift()),
    *method_checks(TrimmedAbsolute(), lambda residuals, h: np.sort(np.abs(residuals))[:h].sum()),
    *backend_checks(ScipyMilp()),
    *statistic_checks(WinsorisedSum, lambda entries: np.sort(entries) @ [1, 1, 3, 0, 0], k=3),
]
ROUTES = [
    name
    for name, solver in registry().solvers.parts.items()
    if isinstance(solver, Backend) and not solver.install_command()
]
HEART = 0.930592105263


@pytest.mark.parametrize("check", CHECKS, ids=str)
def test_conformance(check):
    check()


def test_the_command_line_lists_them():
    command = [sys.executable, "-m", "kthfit", "plugins", "--json"]
    listed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert listed["errors"] == []
    for kind, name in {"formulations": "mean-shift", "methods": "lta", "solvers": "scipy"}.items():
        assert name in [part["name"] for part in listed[kind]]
    assert "winsorised_sum" in [part["name"] for part in listed["statistics"]]


@pytest.mark.parametrize("solver", ROUTES)
def test_the_formulation_runs_on_every_route(solver):
    fit = kthfit.fit(data=kthfit.read("heart"), formulation="mean-shift", solver=solver)
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(HEART))


@pytest.mark.parametrize("formulation", registry().formulations.parts)
def test_the_back_end_runs_every_formulation(formulation):
    fit = kthfit.fit(data=kthfit.read("heart"), formulation=formulation, solver="scipy")
    assert (fit.status, fit.objective) == ("optimal", pytest.approx(HEART))


@pytest.mark.parametrize("solver", ROUTES)
def test_the_statistic_runs_on_every_route_in_a_model_and_in_a_fit(solver):
    model = kthfit.Model()
    x = model.variable(lower=0, upper=20)
    model.minimize(kthfit.statistic("winsorised_sum", abs(x - [1, 2, 4, 19]), k=3))
    fit = kthfit.fit(None, [1, 2, 4, 19], "lwd", h=3, solver=solver)
    # At 2.5 the distances are 1.5, 0.5 and 1.5, and the fourth counts as 1.5 too.
    for result in model.solve(solver=solver), fit:
        assert (result.status, result.objective) == ("optimal", pytest.approx(5))
