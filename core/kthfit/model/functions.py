"""The order statistics and other functions that users put in their models."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.model.atoms import KthSmallest, SumSmallest
from kthfit.model.expression import Expression, ExpressionLike, as_expression, finite_numbers


def kth_smallest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The k-th smallest of `values`, counting from 1. Weights are frequencies, counted by k."""
    entries, frequencies = _weighted(values, weights)
    return Expression.of(KthSmallest(entries, _rank(k, entries, frequencies), frequencies), True)


def kth_largest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The k-th largest of `values`, counting from 1."""
    return -kth_smallest(-as_expression(values), k, weights)


def median(values: ExpressionLike) -> Expression:
    """The ordinary median: for an even count, the mean of the middle two.

    Each of those two gets its own binaries (Rubin, "Minimizing a Median", 2017).
    """
    entries, _ = _weighted(values, None)
    half, odd = divmod(entries.size, 2)
    upper_middle = kth_smallest(entries, half + 1)
    return upper_middle if odd else (kth_smallest(entries, half) + upper_middle) / 2


def quantile(values: ExpressionLike, q: float, weights: ArrayLike | None = None) -> Expression:
    """The least value at or below which lies the share q: NumPy's `inverted_cdf`."""
    if isinstance(q, bool) or not isinstance(q, Real) or not 0 <= float(q) <= 1:
        raise InputError(f"q must be a number from 0 to 1, not {q!r}.")
    entries, frequencies = _weighted(values, weights)
    if frequencies is None or q in (0, 1):
        ranks = np.arange(1, entries.size + 1)
        return kth_smallest(entries, int(np.quantile(ranks, q, method="inverted_cdf")))
    return kth_smallest(entries, q * float(frequencies.sum()), frequencies)


def sum_smallest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The sum of the k smallest of `values`. With weights, the last of them may count in part."""
    entries, frequencies = _weighted(values, weights)
    return Expression.of(SumSmallest(entries, _rank(k, entries, frequencies), frequencies), True)


def sum_largest(values: ExpressionLike, k: float, weights: ArrayLike | None = None) -> Expression:
    """The sum of the k largest of `values`."""
    return -sum_smallest(-as_expression(values), k, weights)


def absolute(values: ExpressionLike) -> Expression:
    """The absolute value of each entry. Python's `abs` does the same."""
    return abs(as_expression(values))


def square(values: ExpressionLike) -> Expression:
    """The square of each entry. `values ** 2` does the same."""
    return as_expression(values) ** 2


def _weighted(
    values: ExpressionLike, weights: ArrayLike | None
) -> tuple[Expression, Floats | None]:
    """The entries that have any weight, and those weights."""
    entries = as_expression(values)
    if not entries.size:
        raise InputError("An order statistic needs at least one value.")
    if weights is None:
        return entries, None
    frequencies = np.atleast_1d(finite_numbers(weights))
    if frequencies.shape != (entries.size,):
        raise InputError(f"There are {frequencies.size} weights for {entries.size} values.")
    if frequencies.min() < 0 or not frequencies.any():
        raise InputError("Weights cannot be negative, and at least one must be positive.")
    present = frequencies > 0
    return (entries, frequencies) if present.all() else (entries[present], frequencies[present])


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
