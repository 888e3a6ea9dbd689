"""The solver `scip`: SCIP, through PySCIPOpt."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kthfit.backend import Backend, Feature, IsolatedBackend, Program
from kthfit.backend.library import with_a_row
from kthfit.backend.parameters import SCIP_SAFEGUARDS
from kthfit.hooks import hookimpl


class Scip(IsolatedBackend):
    name = "scip"
    features = frozenset(Feature)
    requires = {"pyscipopt": "pyscipopt"}  # noqa: RUF012
    priority = 20
    takes_lazy_rows = True
    solve_function = "kthfit_scip.translation:solve"

    def native(self, program: Program) -> Any:
        from kthfit_scip import translation

        model, _, _ = translation.translate(program)
        model.setParams(SCIP_SAFEGUARDS)
        return model

    def write(self, program: Program, names: Sequence[str], path: Path, negated: bool) -> None:
        from kthfit_scip import translation

        cost = -program.cost if negated else program.cost
        model, _, _ = translation.translate(replace(with_a_row(program), cost=cost), names)
        if negated:
            model.setMaximize()
        model.writeProblem(str(path), verbose=False)
        # GLPK refuses an MPS file that states the default sense, and an LP file's empty objective.
        text = path.read_text().replace("\nOBJSENSE\n  MIN\n", "\n", 1)
        path.write_text(re.sub(r"^ Obj: \+0 *$", f" Obj: 0 {names[0]}", text, count=1, flags=re.M))


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Scip()]
