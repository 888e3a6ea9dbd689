"""The suite for a formulation."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from kthfit.arrays import Floats
from kthfit.backend import Backend, Settings, Stop
from kthfit.errors import NotApplicableError
from kthfit.lowering import Assembly, Formulation, lower
from kthfit.model import Expression, Problem, Variable
from kthfit.model.functions import kth_smallest, median, sum_smallest
from kthfit.registry import registry
from kthfit.regression.fitting import fit
from kthfit.testing.checks import Check, require, require_close, require_proven
from kthfit.testing.oracles import lms_optimum
from kthfit.testing.problems import TRAITS, awkward_regression
from kthfit.testing.programs import violation

#: It takes every primitive as it is, so no rewrite comes between.
_SOLVER = "scip"
_WEIGHTS = np.array([1.0, 2.0, 0.5, 1.5, 1.0, 1.0])
#: At x = (1, 1), three entries are zero while the others reach their extremes, so every M is tight.
_MATRIX = np.array([[1, -1], [2, 1], [-1, 3], [4, 2], [-3, -1], [1, 5]], dtype=float)
_OFFSET = np.array([0, -3, -2, 1, -2, 0.5])
_POINTS = [*product((-1.0, 1.0), repeat=2), (0.25, -0.5)]

_Statistic = Callable[[Expression], Expression]
_STATISTICS: dict[str, _Statistic] = {
    "k-th smallest absolute value": lambda e: kth_smallest(abs(e), 3),
    "k-th smallest absolute value, with weights": lambda e: kth_smallest(abs(e), 3.5, _WEIGHTS),
    "k-th smallest": lambda e: kth_smallest(e, 2),
    "k-th smallest, from below": lambda e: -kth_smallest(e, 4),
    "median of an even count": median,
    "sum of the smallest": lambda e: sum_smallest(e, 4),
    "sum of the smallest squares": lambda e: sum_smallest(e**2, 4),
}


def formulation_checks(formulation: Formulation) -> list[Check]:
    """Checks that a `formulation` is exact, has a feasible warm start, and proves hard fits.

    A statistic that it refuses with `NotApplicableError` is skipped, except the first: LMS.

    Examples:
        >>> from kthfit.formulations import BigM
        >>> kthfit.testing.verify(kthfit.testing.formulation_checks(BigM())[:1])
    """
    return [Check(f"{formulation.name}: {name}", run) for name, run in _runs(formulation)]


def check_regression(seed: int, formulation: str, solver: str) -> None:
    """Fit a seeded LMS problem against enumeration, with no warm start to hide a lost optimum."""
    problem = awkward_regression(seed)
    options: dict[str, Any] = {"formulation": formulation, "solver": solver, "warm_start": False}
    found = fit(
        problem.predictors, problem.response, h=problem.h, intercept=problem.intercept, **options
    )
    optimum = lms_optimum(problem.design, problem.response, problem.h)
    require(
        found.bound <= optimum * (1 + 1e-9),
        f"the bound {found.bound} is above the optimum {optimum}",
    )
    if problem.trait != "far x" or found.status == "optimal":
        require_proven(found, optimum)


def _runs(formulation: Formulation) -> Iterator[tuple[str, Callable[[], None]]]:
    for index, (name, statistic) in enumerate(_STATISTICS.items()):
        yield name, partial(_if_it_applies if index else _is_exact, formulation, statistic)
    for seed, trait in enumerate(TRAITS):
        yield f"regression, {trait}", partial(_regression, formulation, seed)


def _if_it_applies(formulation: Formulation, statistic: _Statistic) -> None:
    with suppress(NotApplicableError):
        _is_exact(formulation, statistic)


def _is_exact(formulation: Formulation, statistic: _Statistic) -> None:
    """With x held at a point, the least objective of the lowered model is the statistic there."""
    x = Variable("x", -np.ones(2), np.ones(2))
    problem = Problem((x,), statistic(Expression.of(x) @ _MATRIX.T + _OFFSET))
    lowered = lower(problem, formulation)
    assembly, solver = Assembly(lowered), registry().solvers[_SOLVER]
    assert isinstance(solver, Backend)
    program = assembly.program

    def objective(values: Floats) -> float:
        return lowered.map_back(assembly.objective_for(float(program.cost @ values)))

    for place in _POINTS:
        point = {x: np.array(place)}
        expected, start = problem.value(point), assembly.write(point)
        held = np.isin(np.arange(len(start)), assembly.columns_of(x)[0])
        least, most = np.where(held, start, [program.lower, program.upper])
        outcome = solver.solve(replace(program, lower=least, upper=most), Settings())
        at = f"at x = {place}"
        require(outcome.stop is Stop.OPTIMAL, f"{at} the model is {outcome.stop.name.lower()}")
        assert outcome.values is not None
        found = objective(outcome.values)
        require(abs(found - expected) < 1e-3, f"{at} it gives {found:.6g}, not {expected:.6g}")
        is_feasible = violation(program, start) < 1e-9
        require(is_feasible, f"{at} the values that its variables stand for break a constraint")
        require_close(objective(start), expected, f"{at} the warm start's objective")


def _regression(formulation: Formulation, seed: int) -> None:
    with registry().formulations.trying(formulation):
        check_regression(seed, formulation.name, _SOLVER)
