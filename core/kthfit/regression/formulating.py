"""The function `formulate`."""

from dataclasses import fields
from typing import Any

from numpy.typing import ArrayLike

from kthfit.export import LoweredModel, lowered
from kthfit.registry import registry
from kthfit.regression.data import PerRow
from kthfit.regression.fitting import gather
from kthfit.regression.restrictions import Restrictions
from kthfit.regression.statement import state
from kthfit.solving import Options


def formulate(
    X: Any = None,
    y: Any = None,
    method: str = "lms",
    *,
    data: Any = None,
    h: float | str | None = None,
    tau: float | None = None,
    intercept: bool = True,
    weights: ArrayLike | str | None = None,
    weights_are: str = "sampling",
    sigma: ArrayLike | str | None = None,
    **options: Any,
) -> LoweredModel:
    """The model that `fit` would hand a MIP solver. The arguments are those of `fit`.

    Examples:
        >>> kthfit.formulate(data=kthfit.read("heart"), formulation="sos1").write("heart.lp")
    """
    restrictions = pop_restrictions(options)
    chosen, kind = Options.of(options), registry().methods[method].with_tau(tau)
    data = gather(X, y, data, PerRow(weights, sigma), intercept).with_weights_as(weights_are)
    statement = state(data, kind, h, intercept and data.allows_intercept, restrictions)
    return lowered(statement.problem, chosen)


def pop_restrictions(keywords: dict[str, Any]) -> Restrictions:
    """Take the restrictions out of `fit`'s keywords."""
    names = (each.name for each in fields(Restrictions))
    return Restrictions(**{name: keywords.pop(name, None) for name in names})
