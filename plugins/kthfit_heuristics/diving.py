"""Whole values for a program's integers: branch depth first, into the cheaper child.

While many integers are fractional, a *leap* rounds several at once, which saves most of the solves.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.numerics.lazy_lp import TOLERANCE, LazyProgram, Optimum
from kthfit.runtime.deadline import Deadline

#: A value this close to a whole number counts as whole.
_INTEGRALITY = 1e-7
#: The nodes that a dive may visit, however few integers are free.
_LEAST_NODES = 50
#: The further nodes that a dive may visit for each free integer.
_NODES_PER_INTEGER = 3
#: A leap rounds this share of the fractional integers, if that makes at least `_LEAST_LEAP`.
_SHARE_IN_A_LEAP = 0.25
#: The fewest integers that a leap rounds.
_LEAST_LEAP = 3


class _Node(NamedTuple):
    """Bounds on the columns, and the relaxation's optimum within those bounds."""

    lower: Floats
    upper: Floats
    optimum: Optimum
    #: False below a leap that led to no whole values.
    may_leap: bool = True


def dive(
    lazy: LazyProgram, left_out: Mask, random: np.random.Generator, deadline: Deadline
) -> bool:
    """Fix every integer within its present bounds, and tell whether whole values were found."""
    integer = lazy.program.integer
    root = lazy.solve(left_out, is_rough=True)
    stack = [_Node(lazy.lower, lazy.upper, root)] if root else []
    movable = np.count_nonzero(integer & (lazy.lower < lazy.upper))
    for _ in range(_LEAST_NODES + _NODES_PER_INTEGER * movable):
        if not stack or deadline.passed:
            break
        lower, upper, optimum, may_leap = node = stack.pop()
        misses = _misses(lazy, optimum) * (lower < upper)
        if misses.max() <= _INTEGRALITY:
            whole = np.round(optimum.values)
            lazy.set_bounds(np.where(integer, whole, lower), np.where(integer, whole, upper))
            return True
        fractional = np.flatnonzero(misses > _INTEGRALITY)
        if may_leap and (count := int(_SHARE_IN_A_LEAP * len(fractional))) >= _LEAST_LEAP:
            parts = optimum.values[fractional] % 1 * random.lognormal(0, 0.3, len(fractional))
            ranked = fractional[np.argsort(parts)]
            stack.append(node._replace(may_leap=False))
            up, down = ranked[-count:], ranked[:count]
        else:
            up = down = np.argmax(misses * random.lognormal(size=len(misses)), keepdims=True)
        children = _children(lazy, left_out, node, up, down)
        stack += sorted(children, key=lambda child: -child.optimum.cost)
    return False


def _misses(lazy: LazyProgram, optimum: Optimum) -> Floats:
    """How far each integer is from a whole number or, for a switch with a broken row, from 0."""
    program, values = lazy.program, optimum.values
    misses: Floats = np.abs(values - np.round(values)) * program.integer
    broken = program.switches[optimum.excess[len(program.inequalities) :] > TOLERANCE]
    misses[broken] = values[broken]
    return misses


def _children(
    lazy: LazyProgram, left_out: Mask, node: _Node, up: Indices, down: Indices
) -> Iterator[_Node]:
    """The feasible nodes among two: with the columns `up` rounded up, and with `down` down."""
    floors = np.minimum(np.floor(node.optimum.values), node.upper - 1)
    raised, lowered = node.lower.copy(), node.upper.copy()
    raised[up], lowered[down] = floors[up] + 1, floors[down]
    for bounds in (raised, node.upper), (node.lower, lowered):
        lazy.set_bounds(*bounds)
        if child := lazy.solve(left_out, is_rough=True):
            yield _Node(*bounds, child, node.may_leap)
