"""Recognise least squares with one plain penalty or budget on the slopes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kthfit.arrays import Indices
from kthfit.model import Abs, Expression, Linear, Problem, Square
from kthfit.structure import Regression, regression_in


@dataclass(frozen=True)
class Shrinkage:
    """factor * (RSS + alpha * size), or factor * RSS with size <= budget.

    The size is sum(abs(slopes) ** power). Any other coefficient is that of a constant column.
    """

    model: Regression
    slopes: Indices
    power: int
    alpha: float | None = None
    budget: float | None = None

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        model = sum_of_squares(problem)
        if model is None or np.isfinite(model.bounds).any():
            return None
        match problem.constraints:
            case []:
                size = model.penalty
            case [Linear(body, equality=False)] if not model.penalty.terms and body.size == 1:
                size = body
            case _:
                return None
        found = _plain_size(size, model)
        if found is None:
            return None
        slopes, power, rate = found
        if not problem.constraints:
            return cls(model, slopes, power, alpha=rate / model.factor)
        budget = -float(size.constant[0]) / rate
        return cls(model, slopes, power, budget=budget) if budget > 0 else None


def sum_of_squares(problem: Problem) -> Regression | None:
    """The problem's regression, if its loss is the sum of all the squared residuals."""
    model = regression_in(problem)
    return model if model and model.summed and model.power == 2 and not model.trims else None


def _plain_size(size: Expression, model: Regression) -> tuple[Indices, int, float] | None:
    """The slopes, the power and the rate, if this is rate * sum(abs(slopes) ** power)."""
    if len(size.terms) != 1:
        return None
    [(atom, rates)] = size.terms.items()
    if not isinstance(atom, Abs | Square) or atom.values.constant.any():
        return None
    is_uniform = rates.nnz == atom.size and rates.data.min() == rates.data.max() > 0
    if not is_uniform or list(atom.values.terms) != list(model.problem.variables[-1:]):
        return None
    [chosen] = atom.values.terms.values()
    width = model.design.shape[1]
    slopes = chosen.indices.astype(np.intp) + width - chosen.shape[1]
    is_selection = np.all(np.diff(chosen.indptr) == 1) and np.all(chosen.data == 1)
    first = width - len(slopes)
    if not is_selection or first > 1 or not np.array_equal(slopes, np.arange(first, width)):
        return None
    ones = model.design[:, :first]
    if not np.all((ones == ones[:1]) & (ones != 0)):
        return None
    return slopes, 2 if isinstance(atom, Square) else 1, float(rates.data[0])
