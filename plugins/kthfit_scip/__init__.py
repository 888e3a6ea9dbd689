"""The solver `scip`: SCIP, through PySCIPOpt."""

from collections.abc import Iterable

from kthfit.backend import Backend, Feature, Outcome, Program, Settings, Stop
from kthfit.hooks import hookimpl


class Scip(Backend):
    name = "scip"
    features = frozenset(Feature)
    requires = {"pyscipopt": "pyscipopt"}  # noqa: RUF012
    priority = 20

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from kthfit_scip import native, translation

        if not native.can_hold(program):
            return Outcome(Stop.FAILED)
        model, columns, start = translation.translate(program)
        return native.run(model, columns, start, settings)


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Scip()]
