"""The solver `scip`: SCIP, through PySCIPOpt."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kthfit.backend import Backend, Feature, IsolatedBackend, Program
from kthfit.backend.parameters import SCIP_SAFEGUARDS
from kthfit.hooks import hookimpl


class Scip(IsolatedBackend):
    name = "scip"
    features = frozenset(Feature)
    requires = {"pyscipopt": "pyscipopt"}  # noqa: RUF012
    priority = 20
    solve_function = "kthfit_scip.translation:solve"

    def native(self, program: Program) -> Any:
        from kthfit_scip import translation

        model, _, _ = translation.translate(program)
        model.setParams(SCIP_SAFEGUARDS)
        return model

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
