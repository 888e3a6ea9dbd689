"""The suite for a specialist: its own claims, before verification has mended any of them."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from kthfit.backend import Settings, Specialist, Stop
from kthfit.model import Problem
from kthfit.model.feasibility import is_feasible
from kthfit.model.mending import mended
from kthfit.structure import regression_in
from kthfit.testing.checks import Check, require
from kthfit.testing.problems import TRAITS
from kthfit.testing.samples import (
    ADVICE,
    ORACLES,
    SolvedProblem,
    own_samples,
    portfolio_sample,
    regression_sample,
)

_RESTRICTIONS: dict[str, dict[str, Any]] = {
    "lower=0": {"lower": 0},
    "an l1 penalty": {"penalty": "l1", "alpha": 0.5},
    "an l2 penalty": {"penalty": "l2", "alpha": 0.5},
    "a constraint": {"constraints": lambda slopes: slopes.sum() == 1},
}


def specialist_checks(specialist: Specialist, problems: Sequence[Problem] = ()) -> list[Check]:
    """A true point, bound and stop on each sample that it takes, from no start and a poor one."""
    samples = *_samples(), *own_samples(problems)
    taken = [each for each in samples if specialist.objection(each.problem) is None]
    runs = {"takes a sample": partial(require, taken, f"it objects to every sample: {ADVICE}")}
    runs |= {each.name: partial(_check, specialist, each) for each in taken}
    return [Check(f"{specialist.name}: {name}", run) for name, run in runs.items()]


def _samples() -> Iterator[SolvedProblem]:
    for name in (*ORACLES, "lad"):
        for seed, trait in enumerate(TRAITS if name in ORACLES else TRAITS[:3]):
            yield regression_sample(f"{name}, {trait}", name, seed)
        for label, restrictions in _RESTRICTIONS.items():
            yield regression_sample(f"{name} with {label}", name, 0, **restrictions)
    yield regression_sample("the lasso", "lasso", 0, alpha=0.1)
    yield portfolio_sample()


def _check(specialist: Specialist, sample: SolvedProblem) -> None:
    problem, optimum = sample.problem, sample.optimum
    for start in (None, sample.poor_start) if sample.poor_start else (None,):
        claim = specialist.solve(problem, Settings(threads=1, seed=0), start)
        is_valid = claim.bound <= optimum + 2e-7 * abs(optimum)
        require(is_valid, f"its bound {claim.bound} is above the optimum {optimum}")
        if claim.point is None:
            require(claim.stop is not Stop.OPTIMAL and not claim.exact, "it gave no point")
            continue
        require(is_feasible(problem, claim.point), "its point is infeasible")
        if claim.exact:
            regression = regression_in(problem)
            require(regression and regression.is_exact(claim.point), "its fit is not exact")
        elif claim.stop is Stop.OPTIMAL:
            # Beside an offset of 1e12, no floats may lie any nearer to the best coefficients.
            share = 1e-3 if sample.name.endswith("offset") else 2e-6
            value = problem.value(mended(problem, claim.point))
            is_best = value <= optimum + share * abs(optimum)
            require(is_best, f"it stopped as optimal at {value}, but the optimum is {optimum}")
