"""The solver `gurobi`: Gurobi, through gurobipy."""

from collections.abc import Iterable

from kthfit.backend import Backend, Feature, Outcome, Program, Settings
from kthfit.hooks import hookimpl


class Gurobi(Backend):
    name = "gurobi"
    features = frozenset(Feature)
    requires = {"gurobipy": "gurobipy"}  # noqa: RUF012
    priority = 10  # below the open solvers: the licence that comes with gurobipy is a small one
    resolution = 1e-6  # at large coefficients its bound has passed the optimum by 5e-8

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from kthfit_gurobi import native, translation

        with (
            native.environment() as environment,
            translation.translate(program, environment) as model,
        ):
            return native.run(model, model.getVars(), program, settings)


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Gurobi()]
