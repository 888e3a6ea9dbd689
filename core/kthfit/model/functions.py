"""The order statistics and other functions that users put in their models."""

from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.model.atoms import Abs, KthSmallest, Square, SumSmallest
from kthfit.model.expression import (
    Expression,
    ExpressionLike,
    as_array,
    as_expression,
    finite_numbers,
    spread_over,
)
from kthfit.model.layout import Layout
from kthfit.numerics import order


def kth_smallest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The k-th smallest of some values, as an expression for an objective or a constraint.

    Args:
        values: A vector expression, or a list of expressions and numbers.
        k: The rank, from 1.
        weights: How many times each value counts, in k too.

    Examples:
        >>> x = kthfit.Model().variable(5, lower=0, upper=9)
        >>> two_are_small = kthfit.kth_smallest(x, 2) <= 1
    """
    entries, frequencies = _weighted(values, weights)
    rank = _rank(k, entries, frequencies)
    factor, sizes, offset = _factored(entries)
    if factor < 0:
        rank, frequencies = order.from_the_top(entries.size, rank, frequencies)
    return factor * Expression.of(KthSmallest(sizes, rank, frequencies), True) + offset


def kth_largest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The k-th largest of some values, as an expression. The arguments are as in `kth_smallest`.

    Examples:
        >>> runner_up = kthfit.kth_largest(kthfit.Model().variable(5), 2)
    """
    return -kth_smallest(-as_array(values), k, weights)


def median(values: ExpressionLike) -> Expression:
    """The median of `values`, as an expression: for an even count, the mean of the middle two.

    Each of those two gets its own binaries (Rubin, "Minimizing a Median", 2017).

    Examples:
        >>> typical_distance = kthfit.median(abs(kthfit.Model().variable() - [1, 2, 4, 9]))
    """
    factor, entries, offset = _factored(_weighted(values, None)[0])
    half, odd = divmod(entries.size, 2)
    middle = kth_smallest(entries, half + 1)
    return factor * (middle if odd else (kth_smallest(entries, half) + middle) / 2) + offset


def quantile(values: ExpressionLike, q: float, weights: ArrayLike | None = None) -> Expression:
    """The least value at or below which lies the share `q`, as an expression.

    That is NumPy's `inverted_cdf`. The other arguments are as in `kth_smallest`.

    Examples:
        >>> losses = np.random.default_rng(0).normal(size=(50, 3))
        >>> value_at_risk = kthfit.quantile(losses @ kthfit.Model().variable(3), 0.9)
    """
    if isinstance(q, bool) or not isinstance(q, Real) or not 0 <= float(q) <= 1:
        raise InputError(f"q must be a number from 0 to 1, not {q!r}.")
    entries, frequencies = _weighted(values, weights)
    if frequencies is None or q in (0, 1):
        ranks = np.arange(1, entries.size + 1)
        return kth_smallest(entries, int(np.quantile(ranks, q, method="inverted_cdf")))
    return kth_smallest(entries, q * float(frequencies.sum()), frequencies)


def sum_smallest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The sum of the k smallest values, as an expression. The arguments are as in `kth_smallest`.

    With weights, the last of those values may count in part.

    Examples:
        >>> trimmed_squares = kthfit.sum_smallest((kthfit.Model().variable() - [1, 2, 9]) ** 2, 2)
    """
    entries, frequencies = _weighted(values, weights)
    rank = _rank(k, entries, frequencies)
    factor, sizes, offset = _factored(entries)
    if factor < 0:
        factor, sizes, offset = 1.0, entries, 0.0
    return factor * Expression.of(SumSmallest(sizes, rank, frequencies), True) + rank * offset


def sum_largest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The sum of the k largest values, as an expression. The arguments are as in `sum_smallest`.

    Examples:
        >>> top_two_hold_half = kthfit.sum_largest(kthfit.Model().variable(5), 2) <= 0.5
    """
    return -sum_smallest(-as_array(values), k, weights)


def absolute(values: ExpressionLike) -> Expression:
    """The absolute value of each of `values`, as an expression. Python's `abs` does the same.

    Examples:
        >>> distances = kthfit.abs(kthfit.Model().variable() - [1, 2, 9])
    """
    return abs(as_array(values))


def square(values: ExpressionLike) -> Expression:
    """The square of each of `values`, as an expression. `values ** 2` does the same.

    Examples:
        >>> in_a_ball = kthfit.square(kthfit.Model().variable(3)).sum() <= 1
    """
    return as_array(values) ** 2


def _weighted(
    values: ExpressionLike, weights: ArrayLike | None
) -> tuple[Expression, Floats | None]:
    """The entries that have any weight, and those weights."""
    array = as_array(values)
    entries = as_expression(array)
    if not entries.size:
        raise InputError("An order statistic needs at least one value.")
    if weights is None:
        return entries, None
    frequencies = finite_numbers(weights).ravel()
    is_by_label = array.layout.labels and Layout.of(weights).labels
    if frequencies.size != entries.size and not is_by_label:
        raise InputError(f"There are {frequencies.size} weights for {entries.size} values.")
    if not array.is_plain:
        frequencies = spread_over(array.layout, weights)
    if frequencies.min() < 0 or not frequencies.any():
        raise InputError("Weights cannot be negative, and at least one must be positive.")
    present = frequencies > 0
    return (entries, frequencies) if present.all() else (entries[present], frequencies[present])


def _factored(entries: Expression) -> tuple[float, Expression, float]:
    """The entries as factor * sizes + offset, where the sizes are bare absolute values or squares.

    With the numbers outside the statistic, every spelling of a regression is the same problem.
    """
    if len(entries.terms) == 1 and np.all(entries.constant == entries.constant[0]):
        [(atom, matrix)] = entries.terms.items()
        is_uniform = np.all(np.diff(matrix.indptr) == 1) and np.all(matrix.data == matrix.data[0])
        if isinstance(atom, Abs | Square) and is_uniform:
            if not np.array_equal(matrix.indices, np.arange(atom.size)):
                atom = replace(atom, values=atom.values[matrix.indices])
            return float(matrix.data[0]), Expression.of(atom), float(entries.constant[0])
    return 1.0, entries, 0.0


def _rank(k: float, entries: Expression, weights: Floats | None) -> float:
    is_number = isinstance(k, Real) and not isinstance(k, bool)
    if weights is None:
        if not (is_number and 1 <= k <= entries.size and k == int(k)):
            raise InputError(f"k must be a whole number from 1 to {entries.size}, not {k!r}.")
        return int(k)
    total = float(weights.sum())
    if not (is_number and 0 < k <= total * (1 + 1e-12)):
        raise InputError(f"k must be above 0 and at most the total weight {total:g}, not {k!r}.")
    return min(float(k), total)
