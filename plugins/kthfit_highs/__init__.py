"""The solver `highs`: HiGHS, through its own Python interface."""

from collections.abc import Iterable
from typing import Any

from kthfit.backend import Backend, Feature, Outcome, Program, Settings
from kthfit.hooks import hookimpl


class Highs(Backend):
    name = "highs"
    features = frozenset({Feature.FREE})
    requires = {"highspy": "highspy"}  # noqa: RUF012
    priority = 30
    resolution = 1e-6  # at large coefficients its bound has passed the optimum by 2e-7

    def solve(self, program: Program, settings: Settings) -> Outcome:
        from kthfit_highs import native

        return native.run(self.native(program), range(program.size), program, settings)

    def native(self, program: Program) -> Any:
        from kthfit_highs import native, translation

        highs = native.silent_solver()
        translation.load(highs, program)
        return highs


@hookimpl
def kthfit_solvers() -> Iterable[Backend]:
    return [Highs()]
