"""The suite for a formulation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from kthfit.errors import NotApplicableError
from kthfit.lowering import Formulation
from kthfit.model import Problem
from kthfit.regression.fitting import fit
from kthfit.solving import Options, solve
from kthfit.testing.checks import Check, require, require_proven
from kthfit.testing.lowered_problem import REFERENCE_SOLVER, LoweredProblem
from kthfit.testing.oracles import lms_optimum
from kthfit.testing.own_code import requiring_own_code
from kthfit.testing.problems import TRAITS, awkward_regression
from kthfit.testing.shapes import STATISTICS, ChanceSample, chance_samples, statistic_problem
from kthfit.user_model import Model

_SOLVED_POINTS = 5
#: For each solve of a user's model.
_SECONDS = 60.0


def formulation_checks(formulation: Formulation, models: Sequence[Model] = ()) -> list[Check]:
    """Checks that a `formulation` is exact, with a feasible warm start and valid cuts, and runs.

    They cover statistics, chance constraints and hard fits, less any that it refuses with
    `NotApplicableError`. Lazy rows must be valid and enough, and so must the rows that stand in
    for them in an export. On each of your own `models`, it must agree with the built-in ones.

    Examples:
        >>> from kthfit.formulations import BigM
        >>> kthfit.testing.verify(kthfit.testing.formulation_checks(BigM())[:1])
    """
    runs = {name: partial(_if_it_applies, run) for name, run in _runs(formulation)}
    runs["its own code runs"] = partial(_runs_its_own_code, formulation)
    for place, model in enumerate([models] if isinstance(models, Model) else models):
        runs[f"your model {place}"] = partial(_agrees, formulation, model.problem)
    return [Check(f"{formulation.name}: {name}", run) for name, run in runs.items()]


def check_regression(seed: int, formulation: str | Formulation, solver: str) -> None:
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
    for name in STATISTICS:
        yield name, partial(_is_exact, formulation, name)
    for sample in chance_samples():
        yield f"chance constraint, {sample.name}", partial(_keeps_the_chance, formulation, sample)
    for seed, trait in enumerate(TRAITS):
        yield f"regression, {trait}", partial(check_regression, seed, formulation, REFERENCE_SOLVER)


def _if_it_applies(run: Callable[[], None]) -> None:
    with suppress(NotApplicableError):
        run()


def _is_exact(formulation: Formulation, statistic: str) -> None:
    """With x held at a point, the least objective of the lowered model is the statistic there."""
    problem, points = statistic_problem(statistic)
    for lowered in LoweredProblem.in_each_form(formulation, problem, points):
        for point in points[:_SOLVED_POINTS]:
            lowered.require_least_at(point, problem.value(point))
        for point in points:
            lowered.require_start(point, problem.value(point))


def _keeps_the_chance(formulation: Formulation, sample: ChanceSample) -> None:
    """It has the optimum for each cost and loses no vertex, and that holds after presolve too."""
    for problem, optimum, vertices in sample.problems():
        forms = LoweredProblem.in_each_form(formulation, problem, vertices)
        for lowered in forms:
            lowered.require_least(lowered.assembly.program, optimum, "at the optimum")
    for lowered, vertex in product(forms, vertices):
        lowered.require_start(vertex, problem.value(vertex))
    require_proven(
        solve(problem, Options(REFERENCE_SOLVER, formulation, warm_start=False)), optimum
    )


def _runs_its_own_code(formulation: Formulation) -> None:
    problems = [statistic_problem(name)[0] for name in STATISTICS]
    problems += [next(sample.problems())[0] for sample in chance_samples()]
    applied = 0
    with requiring_own_code(formulation, "in the suite", every_hook=True):
        for problem in problems:
            with suppress(NotApplicableError):
                LoweredProblem(formulation, problem, [])
                applied += 1
    require(applied, "it refuses every problem in the suite")


def _agrees(formulation: Formulation, problem: Problem) -> None:
    """Neither solve's bound may pass the other's point. No start hides an optimum that was lost."""
    options = Options(REFERENCE_SOLVER, time_limit=_SECONDS)
    reference = solve(problem, options)
    with requiring_own_code(formulation, "on this model", every_hook=False):
        found = solve(problem, replace(options, formulation=formulation, warm_start=False))
    if reference.status == "optimal" and found.reason != "time_limit":
        assert reference.objective is not None
        require_proven(found, reference.objective)
    elif reference.objective is not None:
        ceiling = reference.objective + 2e-6 * abs(reference.objective)
        require(
            found.bound <= ceiling,
            f"its bound {found.bound} passes the value {reference.objective}",
        )
    elif reference.status != "unknown":
        require(
            found.status == reference.status,
            f"the status is {found.status}, not {reference.status}",
        )
