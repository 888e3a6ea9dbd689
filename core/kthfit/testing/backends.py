"""The suite for a back end."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kthfit.backend import Backend, Program, Settings, Specialist, Stop
from kthfit.backend.known_answers import KnownAnswer, known_answers
from kthfit.backend.programs import market_split, program, rows, violation
from kthfit.model import Problem
from kthfit.registry import registry
from kthfit.testing.checks import Check, require, require_close
from kthfit.testing.formulations import check_regression
from kthfit.testing.specialists import specialist_checks

_BRIEF = Settings(time_limit=0.15, threads=1)
_INFEASIBLE = {
    "a linear program": program([1, 1], upper=1, inequalities=rows([[-1, -1]], [-3])),
    "a relaxation": program([1, 1], upper=1, integer=True, inequalities=rows([[-1, -1]], [-3])),
    "a parity": program([1, 1], upper=5, integer=True, equalities=rows([[2, 2]], [3])),
}


def backend_checks(backend: Backend | Specialist, problems: Sequence[Problem] = ()) -> list[Check]:
    """Checks that a `backend` answers rightly for each of its features, and says why it stopped.

    A specialist is tried on the samples that it does not object to, and on any `problems` given.

    Examples:
        >>> from kthfit_highs import Highs
        >>> kthfit.testing.verify(kthfit.testing.backend_checks(Highs())[:3])
    """
    if isinstance(backend, Specialist):
        return specialist_checks(backend, problems)
    answers = known_answers(backend.largest_trusted)
    runs = {
        each.name: partial(check_answer, backend, each)
        for each in answers
        if each.needs is None or each.needs in backend.features
    }
    runs |= {f"infeasible by {n}": partial(_infeasible, backend, p) for n, p in _INFEASIBLE.items()}
    runs |= {
        "unbounded is not called infeasible": partial(_unbounded, backend),
        "no absolute gap ends the search": partial(_tiny_improvement, backend),
        "a time limit is not called optimal": partial(_time_limit, backend),
        "a time limit returns no relaxation": partial(_time_limit_with_no_point, backend),
        "regressions, through the whole core": partial(_regressions, backend),
    }
    return [Check(f"{backend.name}: {name}", run) for name, run in runs.items()]


def check_answer(backend: Backend, known: KnownAnswer) -> None:
    outcome = backend.solve(known.program, Settings(threads=1))
    require(outcome.stop is Stop.OPTIMAL, f"it stopped with {outcome.stop}")
    values = outcome.values
    require(values is not None and values.shape == (known.program.size,), "it gave no full answer")
    assert values is not None
    missed = violation(known.program, values)
    require(missed < 1e-7, f"its answer breaks a constraint by {missed:.3g}")
    require_close(known.program.cost @ values, known.optimum, "the cost", 2e-7)
    if outcome.bound is not None:
        require_close(outcome.bound, known.optimum, "the bound", 2e-7)


def _infeasible(backend: Backend, problem: Program) -> None:
    outcome = backend.solve(problem, Settings())
    is_right = outcome.stop in (Stop.INFEASIBLE, Stop.INFEASIBLE_OR_UNBOUNDED)
    require(is_right and outcome.values is None, f"it gave {outcome}")


def _unbounded(backend: Backend) -> None:
    for integer in (False, True):
        for row in ([-1, 1], [0, 1]):
            problem = program([-1, 1], integer=[False, integer], inequalities=rows([row], [1]))
            outcome = backend.solve(problem, Settings())
            is_right = outcome.stop is Stop.INFEASIBLE_OR_UNBOUNDED and outcome.values is None
            require(is_right, f"it gave {outcome}")


def _tiny_improvement(backend: Backend) -> None:
    cost = np.array([1.0, 1.0 - 5e-7, 1.0 + 5e-7]) * 1.2345678 * 1024
    cover, start = rows([[-2, -3, -4]], [-1]), np.array([1.0, 0, 0])
    problem = program(cost, 0, 1, True, inequalities=cover, start=start)
    require_close(backend.solve(problem, Settings(gap=0)).values, [0, 1, 0], "the answer")


def _time_limit(backend: Backend) -> None:
    problem, _ = market_split(slack=True)
    outcome = backend.solve(problem, _BRIEF)
    require(outcome.stop is Stop.TIME_LIMIT, f"it stopped with {outcome.stop}, far from a proof")
    require(outcome.bound is None or outcome.bound <= 100 + 1e-6, "its bound is above the optimum")
    require(
        outcome.values is None or violation(problem, outcome.values) < 1e-6,
        "its point is infeasible",
    )


def _time_limit_with_no_point(backend: Backend) -> None:
    outcome = backend.solve(market_split(slack=False)[0], _BRIEF)
    require(outcome.stop is Stop.TIME_LIMIT and outcome.values is None, f"it gave {outcome}")


def _regressions(backend: Backend) -> None:
    with registry().solvers.trying(backend):
        for seed, formulation in enumerate(("bigm", "indicator", "sos1")):
            check_regression(seed, formulation, backend.name)
