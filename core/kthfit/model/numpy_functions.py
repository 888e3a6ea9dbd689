"""What NumPy's functions mean for an expression. Any that is not listed here is refused."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kthfit.model.expression import NUMPY_MEANINGS, Expression, as_expression, finite_numbers
from kthfit.model.functions import kth_largest, kth_smallest, median, square
from kthfit.model.functions import quantile as weighted_quantile

Function = Callable[..., Any]


def _reduction(statistic: Function) -> Function:
    """With NumPy's `axis` and `keepdims`, of which a vector needs little."""

    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False, **keywords: Any) -> Any:
        np.sum([0], axis)  # NumPy judges the axis
        values = as_expression(a)
        result = values if axis == () else statistic(values, **keywords)
        return result[:] if keepdims and not values.scalar else result

    return reduce


def _largest(values: Expression) -> Expression:
    return kth_largest(values, 1)


def _smallest(values: Expression) -> Expression:
    return kth_smallest(values, 1)


def _average(values: Expression, weights: Any = None) -> Expression:
    shares = np.ones(values.size) if weights is None else finite_numbers(weights)
    return values.__rmatmul__(shares) / float(shares.sum())


def _quantile(values: Expression, q: Any, method: Any = "linear", weights: Any = None) -> Any:
    if np.ndim(q):
        return as_expression([_quantile(values, each, method, weights) for each in q])
    if weights is not None:
        if method != "inverted_cdf":
            raise ValueError("Weights need method='inverted_cdf'.")
        return weighted_quantile(values, q, weights)
    # Each of NumPy's methods mixes two neighbours, and its quantile of the ranks shows how.
    rank = float(np.quantile(np.arange(1, values.size + 1), q, method=method))
    below, share = divmod(round(rank) if abs(rank - round(rank)) < 1e-14 * rank else rank, 1)
    lower = kth_smallest(values, below)
    if not share:
        return lower
    return (1 - share) * lower + share * kth_smallest(values, below + 1)


def _quantile_out_of(whole: float) -> Function:
    def quantile(a: Any, q: Any, axis: Any = None, **keywords: Any) -> Any:
        return _reduction(_quantile)(a, axis, q=(finite_numbers(q) / whole).tolist(), **keywords)

    return quantile


def _norm(x: Expression, ord: Any = None) -> Expression:
    if ord not in (1, np.inf, -np.inf):
        raise ValueError("Give ord=1 or ord=np.inf, or use the sum of squares.")
    return {1: Expression.sum, np.inf: _largest, -np.inf: _smallest}[ord](abs(x))


def _maximum(first: Any, second: Any) -> Expression:
    left, right = as_expression(first), as_expression(second)
    return (left + right + abs(left - right)) / 2


def _minimum(first: Any, second: Any) -> Expression:
    return -_maximum(-as_expression(first), -as_expression(second))


def _clip(a: Any, a_min: Any, a_max: Any) -> Any:
    raised = a if a_min is None else _maximum(a, a_min)
    return raised if a_max is None else _minimum(raised, a_max)


def _matmul(left: Any, right: Any) -> Expression:
    return left @ right if isinstance(left, Expression) else as_expression(right).__rmatmul__(left)


def _dot(a: Any, b: Any) -> Expression:
    return as_expression(a) * b if 0 in (np.ndim(a), np.ndim(b)) else _matmul(a, b)


def _inner(a: Any, b: Any) -> Expression:
    return _dot(b, a) if isinstance(a, Expression) else _dot(a, b)


def _cumsum(values: Expression) -> Expression:
    return values.transform(sparse.csr_array(np.tri(values.size, dtype=bool), dtype=np.float64))


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = (), append: Any = ()) -> Expression:
    np.diff([0], n, axis)  # NumPy judges n and the axis
    values = as_expression([prepend, as_expression(a), append] if n else a)
    for _ in range(n):
        values = values[1:] - values[:-1]
    return values


def _rearranged(parts: Sequence[Any], arrange: Function) -> Expression:
    """Entries only move, so NumPy can move their positions."""
    pieces = [as_expression(part) for part in parts]
    starts = np.cumsum([0, *(piece.size for piece in pieces)])
    places = [
        start + np.arange(piece.size).reshape(piece.shape)
        for start, piece in zip(starts, pieces, strict=False)
    ]
    return as_expression(pieces)[arrange(*places)]


def _moving(function: Function) -> Function:
    return lambda a, *rest, **keywords: _rearranged(
        [a], lambda places: function(places, *rest, **keywords)
    )


def _joining(function: Function) -> Function:
    return lambda parts, axis=0: _rearranged(parts, lambda *places: function(places, axis))


def _where(condition: Any, x: Any, y: Any) -> Expression:
    return _rearranged([x, y], partial(np.where, finite_numbers(condition)))


def _operator(operation: Function) -> Function:
    return lambda *operands: operation(*map(as_expression, operands))


_OPERATORS: dict[np.ufunc, Function] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: abs,
    np.fabs: abs,
    np.less_equal: operator.le,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.less: operator.lt,
    np.greater: operator.gt,
    np.not_equal: operator.ne,
}
_MOVES = (
    *(np.atleast_1d, np.copy, np.ravel, np.reshape, np.squeeze, np.transpose),
    *(np.delete, np.flip, np.repeat, np.roll, np.take, np.tile),
)
_MEANINGS: dict[Any, Function] = {
    **{ufunc: _operator(operation) for ufunc, operation in _OPERATORS.items()},
    np.divide: lambda left, right: as_expression(left) / right,
    np.power: lambda base, exponent: as_expression(base) ** exponent,
    np.square: square,
    **dict.fromkeys([np.maximum, np.fmax], _maximum),
    **dict.fromkeys([np.minimum, np.fmin], _minimum),
    np.clip: _clip,
    np.matmul: _matmul,
    np.dot: _dot,
    np.inner: _inner,
    **dict.fromkeys([np.sum, np.nansum, np.add.reduce], _reduction(Expression.sum)),
    **dict.fromkeys([np.mean, np.nanmean, np.average], _reduction(_average)),
    **dict.fromkeys([np.max, np.amax, np.nanmax, np.maximum.reduce], _reduction(_largest)),
    **dict.fromkeys([np.min, np.amin, np.nanmin, np.minimum.reduce], _reduction(_smallest)),
    **dict.fromkeys([np.median, np.nanmedian], _reduction(median)),
    **dict.fromkeys([np.quantile, np.nanquantile], _quantile_out_of(1)),
    **dict.fromkeys([np.percentile, np.nanpercentile], _quantile_out_of(100)),
    np.ptp: _reduction(lambda values: _largest(values) - _smallest(values)),
    np.linalg.norm: _norm,
    **dict.fromkeys([np.cumsum, np.add.accumulate], _reduction(_cumsum)),
    np.diff: _diff,
    **{function: _moving(function) for function in _MOVES},
    **{function: _joining(function) for function in (np.concatenate, np.stack)},
    np.hstack: lambda parts: _rearranged(parts, lambda *places: np.hstack(places)),
    np.append: lambda arr, values: _rearranged([arr, values], np.append),
    np.where: _where,
    **{each: operator.attrgetter(each.__name__) for each in (np.shape, np.ndim, np.size)},
}
NUMPY_MEANINGS.update(_MEANINGS)
