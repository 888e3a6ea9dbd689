"""The suite for a specialist: its own claims, before verification has mended any of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kthfit.backend import Settings, Specialist, Stop
from kthfit.model import Expression, Point, Problem, Variable
from kthfit.model.feasibility import is_feasible
from kthfit.model.functions import quantile
from kthfit.model.mending import mended
from kthfit.registry import registry
from kthfit.regression.data import Data
from kthfit.regression.restrictions import Restrictions
from kthfit.regression.statement import state
from kthfit.solving import Options, solve
from kthfit.structure import regression_in
from kthfit.testing.checks import Check, require
from kthfit.testing.oracles import lms_optimum, lts_optimum
from kthfit.testing.problems import TRAITS, awkward_regression

_ORACLES = {"lms": lms_optimum, "chebyshev": lms_optimum, "lts": lts_optimum, "ols": lts_optimum}
_RESTRICTIONS: dict[str, dict[str, Any]] = {
    "lower=0": {"lower": 0},
    "an l1 penalty": {"penalty": "l1", "alpha": 0.5},
    "an l2 penalty": {"penalty": "l2", "alpha": 0.5},
    "a constraint": {"constraints": lambda slopes: slopes.sum() == 1},
}


@dataclass(frozen=True)
class _Sample:
    name: str
    problem: Problem
    optimum: Callable[[], float]
    poor_start: Point | None = None


def specialist_checks(specialist: Specialist, problems: Sequence[Problem] = ()) -> list[Check]:
    """A true point, bound and stop on each sample that it takes, from no start and a poor one."""
    own = [_Sample(f"problem {i}", p, partial(_by_scip, p)) for i, p in enumerate(problems, 1)]
    taken = [each for each in (*_samples(), *own) if specialist.objection(each.problem) is None]
    complaint = "it objects to every sample: pass `problems=[model.problem]`"
    runs = {"takes a sample": partial(require, taken, complaint)}
    runs |= {each.name: partial(_check, specialist, each) for each in taken}
    return [Check(f"{specialist.name}: {name}", run) for name, run in runs.items()]


def _samples() -> Iterator[_Sample]:
    for name in (*_ORACLES, "lad"):
        for seed, trait in enumerate(TRAITS if name in _ORACLES else TRAITS[:3]):
            yield _regression(f"{name}, {trait}", name, seed, {})
        for label, restrictions in _RESTRICTIONS.items():
            yield _regression(f"{name} with {label}", name, 0, restrictions)
    yield _regression("the lasso", "lasso", 0, {"alpha": 0.1})
    shares = Variable("w", np.zeros(3), np.ones(3))
    w, losses = Expression.of(shares), np.random.default_rng(0).normal(size=(12, 3))
    portfolio = Problem((shares,), quantile(w @ losses.T, 0.75), (w.sum() == 1,))
    yield _Sample("a portfolio", portfolio, partial(_by_scip, portfolio))


def _regression(label: str, name: str, seed: int, restrictions: dict[str, Any]) -> _Sample:
    drawn, method = awkward_regression(seed), registry().methods[name]
    data, h = Data.of(drawn.predictors, drawn.response), drawn.h if method.takes_h else None
    stated = state(data, method, h, drawn.intercept, Restrictions(**restrictions))
    if restrictions or name not in _ORACLES:
        return _Sample(label, stated.problem, partial(_by_scip, stated.problem))
    optimum = partial(_ORACLES[name], drawn.design, drawn.response, h or len(drawn.response))
    return _Sample(label, stated.problem, optimum, stated.point(drawn.poor_start))


def _by_scip(problem: Problem) -> float:
    result = solve(problem, Options(solver="scip"))
    return math.inf if result.objective is None else result.objective


def _check(specialist: Specialist, sample: _Sample) -> None:
    problem, optimum = sample.problem, sample.optimum()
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
