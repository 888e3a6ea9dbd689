"""The solver `gurobi`: Gurobi, through gurobipy."""

from collections.abc import Iterable
from typing import Any

from kthfit.backend import Backend, Feature, IsolatedBackend, Program
from kthfit.hooks import hookimpl


class Gurobi(IsolatedBackend):
    name = "gurobi"
    features = frozenset(Feature)
    requires = {"gurobipy": "gurobipy"}  # noqa: RUF012
    priority = 10  # below the open solvers: the licence that comes with gurobipy is a small one
    resolution = 1e-6  # at large coefficients its bound has passed the optimum by 5e-8
    is_well_behaved = True
    takes_lazy_rows = True
    solve_function = "kthfit_gurobi.translation:solve"

    def native(self, program: Program) -> Any:
        from kthfit_gurobi import native, translation

        return translation.translate(program, native.environment())


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Gurobi()]
