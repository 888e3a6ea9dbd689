"""The suite for a regression method."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.methods import Method
from kthfit.registry import registry
from kthfit.regression.fitting import fit
from kthfit.regression.result import Fit
from kthfit.testing.checks import Check, require, require_close, require_proven
from kthfit.testing.problems import TRAITS, awkward_regression

#: The method's loss in plain NumPy, from the residuals and h.
Loss: TypeAlias = Callable[[Floats, int], float]
#: Its least value, from the design, the response and h.
Oracle: TypeAlias = Callable[[Floats, Floats, int], float]


def method_checks(method: Method, loss: Loss, optimum: Oracle | None = None) -> list[Check]:
    """Checks that a method's objective is its loss, and that no other fit does better.

    Args:
        method: The method. One that has its own penalty is checked with alpha = 0.
        loss: Its loss in plain NumPy, as a function of the residuals and h.
        optimum: Its least loss, as a function of the design, the response and h, if you have one.

    Examples:
        >>> from kthfit.methods import Chebyshev
        >>> checks = kthfit.testing.method_checks(Chebyshev(), lambda r, h: np.abs(r).max())
        >>> kthfit.testing.verify(checks[:1])
    """
    runs: dict[str, Callable[[], None]] = {
        f"{trait} data": partial(_is_minimised, method, loss, optimum, seed)
        for seed, trait in enumerate(TRAITS)
        if trait not in ("far x", "offset")  # plain NumPy cannot check these to six digits
    }
    runs["weights are repeated rows"] = partial(_weights_repeat_rows, method)
    return [Check(f"{method.name}: {name}", run) for name, run in runs.items()]


def _fit(method: Method, X: Floats, y: Floats, h: int, **options: Any) -> Fit:
    with registry().methods.trying(method):
        alpha = 0.0 if method.penalty else None
        return fit(X, y, method.name, h=h if method.takes_h else None, alpha=alpha, **options)


def _is_minimised(method: Method, loss: Loss, optimum: Oracle | None, seed: int) -> None:
    problem = awkward_regression(seed)
    design, y = problem.design, problem.response
    h = problem.h if method.takes_h else len(y)
    found = _fit(method, problem.predictors, y, h, intercept=problem.intercept, solver="scip")
    require(found.status == "optimal", f"the status is {found.status} ({found.reason})")
    if found.bound == 0:
        require(loss(found.residuals, h) <= 1e-12 * loss(y, h), "an inexact fit has the bound 0")
        return
    require_close(found.objective, loss(found.residuals, h), "the objective")
    subsets = map(list, combinations(range(len(y)), design.shape[1]))
    rival = min(loss(y - design @ np.linalg.lstsq(design[s], y[s])[0], h) for s in subsets)
    require(found.bound <= rival * (1 + 1e-9), f"a fit through p rows has {rival}, below the bound")
    if optimum is not None:
        require_proven(found, optimum(design, y, h))


def _weights_repeat_rows(method: Method) -> None:
    """A method may refuse weights, but must not get them wrong."""
    random = np.random.default_rng(0)
    x, y, weights = random.normal(size=6), random.normal(size=6), np.array([1, 2, 1, 2, 2, 1])
    repeated = _fit(method, x.repeat(weights), y.repeat(weights), 7, solver="scip")
    with suppress(InputError):
        weighted = _fit(method, x, y, 7, weights=weights, solver="scip")
        require_close(weighted.objective, repeated.objective or 0, "the objective", 2e-6)
