"""A lowered problem, checked apart from presolve and verification, which could hide its faults."""

from contextlib import suppress
from dataclasses import replace
from typing import Self

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Backend, Program, Rows, Settings, Stop
from kthfit.backend.programs import violation
from kthfit.errors import UnsupportedError
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.lowering.separation import Separation
from kthfit.model import Point, Problem
from kthfit.registry import registry
from kthfit.runtime.deadline import Deadline
from kthfit.testing.checks import require, require_close

#: This solver takes every primitive as it is, so no rewrite comes between.
REFERENCE_SOLVER = "scip"
#: The most runs of that solver on one program, each with more lazy rows.
_MOST_ROUNDS = 200


class LoweredProblem:
    """A problem with no presolve, and with the formulation's cuts and any `lazy` rows."""

    def __init__(
        self, formulation: Formulation, problem: Problem, points: list[Point], lazy: bool = True
    ) -> None:
        self._lowering = lowering = lower(problem, formulation, lazy)
        lowering.empty_the_pools()
        self._separation = Separation(lowering, points)
        if lowering.separators or lowering.lazy_separators:
            self._separation.at_the_root(Assembly(lowering), Deadline())
        self.assembly = Assembly(lowering)

    @classmethod
    def in_each_form(
        cls, formulation: Formulation, problem: Problem, points: list[Point]
    ) -> list[Self]:
        """As a solve would have it and, if that has lazy rows, as an export would."""
        forms = [cls(formulation, problem, points)]
        if forms[0]._lowering.lazy_separators:
            with suppress(UnsupportedError):
                forms.append(cls(formulation, problem, points, lazy=False))
        return forms

    def objective(self, values: Floats) -> float:
        cost = float(self.assembly.program.cost @ values)
        return self._lowering.map_back(self.assembly.objective_for(cost))

    def require_least(self, program: Program, expected: float, where: str) -> None:
        solver = registry().solvers[REFERENCE_SOLVER]
        assert isinstance(solver, Backend)
        for _ in range(_MOST_ROUNDS):
            outcome = solver.solve(program, Settings())
            stop = outcome.stop
            require(stop is Stop.OPTIMAL, f"{where} the model is {stop.name.lower()}")
            assert outcome.values is not None
            found = self.objective(outcome.values)
            if not len(rows := self._separation.lazy_rows(self.assembly, outcome.values)):
                break
            program = replace(program, inequalities=Rows.stack([program.inequalities, rows]))
        require(abs(found - expected) < 1e-3, f"{where} it gives {found:.6g}, not {expected:.6g}")

    def require_least_at(self, point: Point, expected: float) -> None:
        """With the problem's one block held at the point, the least objective is as expected."""
        program, [block] = self.assembly.program, point
        held = np.isin(np.arange(program.size), self.assembly.columns_of(block)[0])
        least, most = np.where(held, self.assembly.write(point), [program.lower, program.upper])
        self.require_least(replace(program, lower=least, upper=most), expected, _at(point))

    def require_start(self, point: Point, expected: float) -> None:
        start = self.assembly.write(point)
        is_feasible = violation(self.assembly.program, start) < 1e-9
        require(
            is_feasible, f"{_at(point)} the values that its variables stand for break a constraint"
        )
        require_close(self.objective(start), expected, f"{_at(point)} the warm start's objective")


def _at(point: Point) -> str:
    [values] = point.values()
    return f"at x = {tuple(values.round(6).tolist())}"
