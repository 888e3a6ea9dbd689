"""The solver `highs`: HiGHS, through its own Python interface."""

from collections.abc import Iterable
from typing import Any

from kthfit.backend import Backend, Feature, IsolatedBackend, Program
from kthfit.hooks import hookimpl


class Highs(IsolatedBackend):
    name = "highs"
    features = frozenset({Feature.FREE})
    requires = {"highspy": "highspy"}  # noqa: RUF012
    priority = 30
    resolution = 1e-6  # at large coefficients its bound has passed the optimum by 2e-7
    is_well_behaved = True
    solve_function = "kthfit_highs.translation:solve"

    def native(self, program: Program) -> Any:
        from kthfit_highs import translation

        return translation.translate(program)


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Highs()]
