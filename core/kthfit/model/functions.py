"""The order statistics that users put in their models."""

from numbers import Integral

from kthfit.errors import InputError
from kthfit.model.atoms import KthSmallest
from kthfit.model.expression import Expression, ExpressionLike, as_expression


def kth_smallest(values: ExpressionLike, k: int) -> Expression:
    """The k-th smallest of `values`, counting from 1."""
    entries = _entries(values)
    if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= int(k) <= entries.size:
        raise InputError(f"k must be a whole number from 1 to {entries.size}, not {k!r}.")
    return Expression.of(KthSmallest(entries, int(k)), scalar=True)


def median(values: ExpressionLike) -> Expression:
    """The ordinary median: for an even count, the mean of the middle two.

    Each of those two gets its own binaries (Rubin, "Minimizing a Median", 2017).
    """
    entries = _entries(values)
    half, odd = divmod(entries.size, 2)
    upper_middle = kth_smallest(entries, half + 1)
    return upper_middle if odd else (kth_smallest(entries, half) + upper_middle) / 2


def _entries(values: ExpressionLike) -> Expression:
    entries = as_expression(values)
    if not entries.size:
        raise InputError("An order statistic needs at least one value.")
    return entries
