"""What NumPy's functions mean for an expression. Any that is not listed here is refused."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kthfit.model.expression import (
    NUMPY_MEANINGS,
    Expression,
    as_array,
    as_expression,
    finite_numbers,
)
from kthfit.model.extremes import maximum, minimum
from kthfit.model.functions import kth_largest, kth_smallest, median, square
from kthfit.model.functions import quantile as weighted_quantile
from kthfit.model.layout import Layout

Function = Callable[..., Any]


def _reduction(statistic: Function) -> Function:
    """With NumPy's `axis` and `keepdims`. The statistic of a vector is a scalar or a vector."""

    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False, **keywords: Any) -> Any:
        values = as_array(a)
        if axis == ():
            return values
        if values.ndim > 1 and axis is not None:
            return _along(values, axis, partial(statistic, **keywords), keepdims)
        np.sum([0], axis)  # NumPy judges the axis
        result = statistic(values if values.ndim < 2 else values.ravel(), **keywords)
        return result.reshape((1,) * values.ndim) if keepdims else result

    return reduce


def _along(values: Expression, axis: Any, statistic: Function, keepdims: bool) -> Expression:
    layout = values.layout
    axis = layout.axis(axis)
    lanes = np.moveaxis(layout.positions, axis, -1)
    parts = [statistic(values.at(lane)) for lane in lanes.reshape(-1, lanes.shape[-1])]
    joined, others = as_expression(parts), [*layout.axes[:axis], *layout.axes[axis + 1 :]]
    if parts[0].scalar and not keepdims:
        return joined.laid_out(Layout.with_axes(others))
    return joined.at(np.moveaxis(np.arange(joined.size).reshape(*lanes.shape[:-1], -1), -1, axis))


def _summing(method: Function) -> Function:
    return lambda a, axis=None, *, keepdims=False: method(as_array(a), axis, keepdims=keepdims)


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
    if ord not in (1, np.inf, -np.inf) or x.ndim > 1:
        raise ValueError("Give a vector, and ord=1 or ord=np.inf, or use the sum of squares.")
    return abs(x).sum() if ord == 1 else (_largest if ord > 0 else _smallest)(abs(x))


def _clip(a: Any, *ends: Any, **named: Any) -> Any:
    np.clip(0, *[0] * len(ends), **dict.fromkeys(named, 0))  # NumPy judges the arguments
    given = dict(zip(("min", "max"), ends, strict=False))
    given |= {name.removeprefix("a_"): end for name, end in named.items()}
    floor, cap = given.get("min"), given.get("max")
    raised = a if floor is None else maximum(a, floor)
    return raised if cap is None else minimum(raised, cap)


def _matmul(left: Any, right: Any) -> Expression:
    return left @ right if isinstance(left, Expression) else as_array(right).__rmatmul__(left)


def _dot(a: Any, b: Any) -> Expression:
    if np.ndim(a) and np.ndim(b):
        return _matmul(a, b)
    left, right = _operands(a, b)
    return left * right


def _inner(a: Any, b: Any) -> Expression:
    return _dot(a, np.transpose(b) if np.ndim(a) else b)


def _cumsum(values: Expression) -> Expression:
    return values.transform(sparse.csr_array(np.tri(values.size, dtype=bool), dtype=np.float64))


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = (), append: Any = ()) -> Expression:
    if np.ndim(a) > 1:
        return _along(a, axis, partial(_diff, n=n, prepend=prepend, append=append), False)
    np.diff([0], n, axis)  # NumPy judges n and the axis
    values = as_expression([prepend, as_expression(a), append] if n else a)
    for _ in range(n):
        values = values[1:] - values[:-1]
    return values


def _rearranged(parts: Sequence[Any], arrange: Function) -> Expression:
    """Entries only move, so NumPy can move their positions."""
    pieces = [as_array(part) for part in parts]
    starts = np.cumsum([0, *(piece.size for piece in pieces)])
    places = [
        start + np.arange(piece.size).reshape(piece.shape)
        for start, piece in zip(starts, pieces, strict=False)
    ]
    return as_expression([piece.ravel() for piece in pieces]).at(arrange(*places))


def _moving(function: Function) -> Function:
    return lambda a, *rest, **keywords: _rearranged(
        [a], lambda places: function(places, *rest, **keywords)
    )


def _joining(function: Function) -> Function:
    return lambda parts, axis=0: _rearranged(parts, lambda *places: function(places, axis))


def _stacking(function: Function) -> Function:
    return lambda parts: _rearranged(parts, lambda *places: function(places))


def _where(condition: Any, x: Any, y: Any) -> Expression:
    return _rearranged([x, y], partial(np.where, finite_numbers(condition)))


def _operands(*given: Any) -> list[Expression]:
    own = next((each for each in given if isinstance(each, Expression)), None)
    return [as_array(each, own) for each in given]


def _operator(operation: Function) -> Function:
    return lambda *operands: operation(*_operands(*operands))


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
    *(np.broadcast_to, np.diagonal, np.expand_dims, np.moveaxis),
)
_MEANINGS: dict[Any, Function] = {
    **{ufunc: _operator(operation) for ufunc, operation in _OPERATORS.items()},
    np.divide: lambda left, right: as_array(left) / right,
    np.power: lambda base, exponent: as_array(base) ** exponent,
    np.square: square,
    **dict.fromkeys([np.maximum, np.fmax], maximum),
    **dict.fromkeys([np.minimum, np.fmin], minimum),
    np.clip: _clip,
    np.matmul: _matmul,
    np.dot: _dot,
    np.inner: _inner,
    **dict.fromkeys([np.sum, np.nansum], _summing(Expression.sum)),
    **dict.fromkeys([np.mean, np.nanmean], _summing(Expression.mean)),
    np.average: _reduction(_average),
    **dict.fromkeys([np.max, np.amax, np.nanmax], _reduction(_largest)),
    **dict.fromkeys([np.min, np.amin, np.nanmin], _reduction(_smallest)),
    **dict.fromkeys([np.median, np.nanmedian], _reduction(median)),
    **dict.fromkeys([np.quantile, np.nanquantile], _quantile_out_of(1)),
    **dict.fromkeys([np.percentile, np.nanpercentile], _quantile_out_of(100)),
    np.ptp: _reduction(lambda values: _largest(values) - _smallest(values)),
    np.linalg.norm: _norm,
    np.cumsum: _reduction(_cumsum),
    np.diff: _diff,
    **{function: _moving(function) for function in _MOVES},
    **{function: _joining(function) for function in (np.concatenate, np.stack)},
    **{function: _stacking(function) for function in (np.hstack, np.vstack, np.column_stack)},
    np.append: lambda arr, values: _rearranged([arr, values], np.append),
    np.where: _where,
    **{each: operator.attrgetter(each.__name__) for each in (np.shape, np.ndim, np.size)},
}
#: A ufunc's own methods go down the first axis by default.
_DOWNWARDS = {
    np.add.reduce: np.sum,
    np.maximum.reduce: np.max,
    np.minimum.reduce: np.min,
    np.add.accumulate: np.cumsum,
}
NUMPY_MEANINGS.update(_MEANINGS)
NUMPY_MEANINGS.update({own: partial(_MEANINGS[like], axis=0) for own, like in _DOWNWARDS.items()})
