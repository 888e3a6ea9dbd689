"""A solver's executable that fails, behind a library that takes the failure for a result."""

import os
import sys
from dataclasses import replace

import numpy as np
import pytest

from kthfit.backend import Settings, Stop
from kthfit.backend.library import run_job
from kthfit.backend.probed import _believed
from kthfit.backend.programs import program, rows
from kthfit.runtime.deadline import Deadline

pytest.importorskip("pulp")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="the executables are scripts")

SMALL = program([-3, -2], upper=3, integer=True, inequalities=rows([[2, 2]], [7]))
#: How each executable is told of its solution file and its log, and a solution of (1, 1).
EXECUTABLES = {
    "cplex_cmd": (
        "cplex",
        r"^write (\S+)",
        r"set logFile (\S+)",
        '<s><header solutionStatusValue="1"/><linearConstraints/><variables>'
        '<v name="x0" value="1" reducedCost="0"/><v name="x1" value="1" reducedCost="0"/>'
        "</variables></s>",
    ),
    "gurobi_cmd": ("gurobi_cl", r"ResultFile=(\S+)", r"LogFile=(\S+)", "#\nx0 1\nx1 1\n"),
    "scip_cmd": (
        "scip",
        r'write solution "(.+?)"',
        r"-l (\S+)",
        "solution status: memory limit reached\nobjective value: -5\nx0 1\nx1 1\n",
    ),
}
SCRIPT = """#!{python} -IS
import re, sys
told = " ".join(sys.argv) if sys.argv[1:] else sys.stdin.read()
for pattern, content in {files!r}:
    if content and (found := re.search(pattern, told, re.M)):
        with open(found[1], "w") as file:
            file.write(content)
"""


def believed(run_function, solver, problem, folder):
    outcome = run_job(run_function, solver, str(folder), problem, Settings(), Deadline())
    return _believed(outcome, problem, Settings())


@pytest.fixture
def outcome_of(tmp_path, monkeypatch):
    def run(solver, log, has_solution):
        name, solution_file, log_file, solution = EXECUTABLES[solver]
        files = [(solution_file, has_solution and solution), (log_file, log)]
        (tmp_path / name).write_text(SCRIPT.format(python=sys.executable, files=files))
        (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.chdir(tmp_path)
        return believed("kthfit_pulp.public:run", solver, SMALL, tmp_path)

    return run


@pytest.mark.parametrize(
    ("solver", "log", "stop"),
    [
        ("cplex_cmd", "", Stop.FAILED),
        ("cplex_cmd", "CPLEX Error  1016: Problem size limits exceeded.", Stop.FAILED),
        ("cplex_cmd", "MIP - Integer infeasible.", Stop.INFEASIBLE),
    ],
)
def test_a_missing_solution_file_shows_nothing_by_itself(solver, log, stop, outcome_of):
    assert outcome_of(solver, log, has_solution=False).stop is stop


@pytest.mark.parametrize(
    ("solver", "log", "stop"),
    [
        ("cplex_cmd", "MIP - Integer optimal solution:  Objective = -5", Stop.OPTIMAL),
        ("cplex_cmd", "MIP - Memory limit exceeded, integer feasible:", Stop.WORK_LIMIT),
        ("gurobi_cmd", "Optimal solution found (tolerance 1.00e-07)", Stop.OPTIMAL),
        ("gurobi_cmd", "Memory limit reached", Stop.WORK_LIMIT),
        ("scip_cmd", "solving was interrupted [memory limit reached]", Stop.WORK_LIMIT),
    ],
)
def test_a_solution_file_is_no_proof_if_the_log_denies_it(solver, log, stop, outcome_of):
    outcome = outcome_of(solver, log, has_solution=True)
    assert (outcome.stop, list(outcome.values)) == (stop, [1, 1])
    assert (outcome.bound is None) == (stop is Stop.WORK_LIMIT)


def test_the_start_is_not_taken_for_a_solution_that_never_came(tmp_path):
    pyo = pytest.importorskip("pyomo.environ")
    from pyomo.opt import SolverResults

    class LosesItsSolution:
        def available(self, exception_flag):
            return True

        def solve(self, model, **_):
            results = SolverResults()
            results.solver.termination_condition = pyo.TerminationCondition.optimal
            return results

    pyo.SolverFactory.register("loses")(LosesItsSolution)
    try:
        outcome = believed(
            "kthfit_pyomo.public:run", "loses", replace(SMALL, start=np.ones(2)), tmp_path
        )
    finally:
        pyo.SolverFactory.unregister("loses")
    assert (outcome.stop, outcome.bound) == (Stop.FAILED, None)
