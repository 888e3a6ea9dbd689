"""The solver `scip`: SCIP, through PySCIPOpt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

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

    def native(self, program: Program) -> Any:
        from kthfit_scip import translation

        return translation.translate(program)[0]

    def write(self, program: Program, names: Sequence[str], path: Path, negated: bool) -> None:
        from kthfit_scip import translation

        cost = -program.cost if negated else program.cost
        model, _, _ = translation.translate(replace(program, cost=cost), names)
        if negated:
            model.setMaximize()
        model.writeProblem(str(path), verbose=False)


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Scip()]
