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

    form: Regression
    slopes: Indices
    power: int
    alpha: float | None = None
    budget: float | None = None

    @classmethod
    def of(cls, problem: Problem) -> Self | None:
        form = sum_of_squares(problem)
        if form is None or np.isfinite(form.bounds).any():
            return None
        match problem.constraints:
            case []:
                size = form.penalty
            case [Linear(body, equality=False)] if not form.penalty.terms and body.size == 1:
                size = body
            case _:
                return None
        found = _plain_size(size, form)
        if found is None:
            return None
        slopes, power, rate = found
        if not problem.constraints:
            return cls(form, slopes, power, alpha=rate / form.factor)
        budget = -float(size.constant[0]) / rate
        return cls(form, slopes, power, budget=budget) if budget > 0 else None


def sum_of_squares(problem: Problem) -> Regression | None:
    """The problem's regression, if its loss is the sum of all the squared residuals."""
    form = regression_in(problem)
    return form if form and form.summed and form.power == 2 and not form.trims else None


def _plain_size(size: Expression, form: Regression) -> tuple[Indices, int, float] | None:
    """The slopes, the power and the rate, if `size` is rate * sum(abs(slopes) ** power)."""
    if len(size.terms) != 1:
        return None
    [(atom, rates)] = size.terms.items()
    if not isinstance(atom, Abs | Square) or atom.values.constant.any():
        return None
    is_uniform = rates.nnz == atom.size and rates.data.min() == rates.data.max() > 0
    if not is_uniform or list(atom.values.terms) != list(form.problem.variables[-1:]):
        return None
    [chosen] = atom.values.terms.values()
    width = form.design.shape[1]
    slopes = chosen.indices.astype(np.intp) + width - chosen.shape[1]
    is_selection = np.all(np.diff(chosen.indptr) == 1) and np.all(chosen.data == 1)
    first = width - len(slopes)
    if not is_selection or first > 1 or not np.array_equal(slopes, np.arange(first, width)):
        return None
    ones = form.design[:, :first]
    if not np.all((ones == ones[:1]) & (ones != 0)):
        return None
    return slopes, 2 if isinstance(atom, Square) else 1, float(rates.data[0])
