"""The larger or the smaller of two arrays, entry by entry."""

from typing import Any

import numpy as np

from kthfit.arrays import Mask
from kthfit.model.expression import (
    Expression,
    as_array,
    as_expression,
    holds_expressions,
    paired,
    real_numbers,
)
from kthfit.model.largest import Largest
from kthfit.model.layout import Layout

#: A floor or a cap this far out stands for none, as a variable's bound does.
_INFINITY = 1e20


def maximum(first: Any, second: Any) -> Expression:
    return _larger(first, second, 1.0)


def minimum(first: Any, second: Any) -> Expression:
    return -_larger(first, second, -1.0)


def _larger(first: Any, second: Any, sign: float) -> Expression:
    """The larger of the two once both are multiplied by the sign."""
    own = next((each for each in (first, second) if isinstance(each, Expression)), None)
    left, right, layout = paired(*(_signed(each, sign, own) for each in (first, second)))
    left, right = left.ravel(), right.ravel()
    if not (total := left + right).terms and not total.constant.any():
        return abs(left).laid_out(layout)  # a regression is recognised by its absolute values
    is_right_idle = _is_idle(right, left)
    is_rival = ~np.column_stack([_is_idle(left, right) & ~is_right_idle, is_right_idle])
    owners, sides = np.nonzero(is_rival)
    rivals = as_expression([left, right])[owners + sides * left.size]
    larger = rivals if rivals.size == left.size else Expression.of(Largest(rivals, owners))
    return larger.laid_out(layout)


def _signed(operand: Any, sign: float, beside: Expression | None) -> Expression:
    """The operand times the sign. An infinity that can never be the larger is made finite."""
    if not holds_expressions(operand):
        numbers = real_numbers(operand)
        numbers[sign * numbers == -np.inf] = -sign * _INFINITY
        operand = Layout.of(operand).filled(numbers)
    values = as_array(operand, beside)
    return values if sign > 0 else -values


def _is_idle(floor: Expression, other: Expression) -> Mask:
    """Which entries of the floor are numbers that the other side never falls below."""
    if not (is_number := ~floor.varies).any():
        return is_number
    return is_number & (floor.constant <= np.maximum(other.interval().lower, -_INFINITY))
