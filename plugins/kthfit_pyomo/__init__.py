"""The solvers `pyomo:highs`, `pyomo:scip` and `pyomo:gurobi`.

None of them takes indicator constraints: Pyomo has only disjunctions, which some of its
interfaces ignore.
"""

from collections.abc import Iterable

from kthfit.backend import Backend, Feature, Outcome, Program, Settings
from kthfit.hooks import hookimpl
from kthfit_gurobi import Gurobi
from kthfit_highs import Highs

# Pyomo needs packaging once gurobipy is loaded, but does not ask for it.
PYOMO = {"pyomo": "pyomo", "packaging": "packaging"}


class PyomoHighs(Backend):
    name = "pyomo:highs"
    features = frozenset({Feature.FREE})
    requires = PYOMO | {"highspy": "highspy"}
    priority = 0
    resolution = Highs.resolution

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from kthfit_pyomo import interfaces

        return interfaces.solve_with_highs(program, settings)


class PyomoScip(Backend):
    name = "pyomo:scip"
    features = frozenset(Feature) - {Feature.INDICATOR}
    requires = PYOMO | {"pyscipopt": "pyscipopt"}
    priority = -1

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from kthfit_pyomo import interfaces

        return interfaces.solve_with_scip(program, settings)


class PyomoGurobi(Backend):
    name = "pyomo:gurobi"
    features = frozenset(Feature) - {Feature.INDICATOR}
    requires = PYOMO | {"gurobipy": "gurobipy"}
    priority = -2
    resolution = Gurobi.resolution

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from kthfit_pyomo import interfaces

        return interfaces.solve_with_gurobi(program, settings)


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [PyomoHighs(), PyomoScip(), PyomoGurobi()]
