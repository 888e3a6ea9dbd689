"""Whole values for a program's integers: branch depth first, into the cheaper child."""

import math
from collections.abc import Iterator

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.numerics.lazy_lp import TOLERANCE, LazyProgram, Optimum
from kthfit.runtime.deadline import Deadline

#: A value this close to a whole number counts as whole.
_INTEGRALITY = 1e-7
#: The nodes that a dive may visit, however few integers are free.
_LEAST_NODES = 50
#: The further nodes that a dive may visit for each free integer.
_NODES_PER_INTEGER = 3

#: The lower and upper bounds of the columns, and the relaxation's optimum within them.
_Node = tuple[Floats, Floats, Optimum]


def dive(
    lazy: LazyProgram, left_out: Mask, random: np.random.Generator, deadline: Deadline
) -> bool:
    """Fix every integer within its present bounds, and tell whether whole values were found."""
    integer = lazy.program.integer
    root = lazy.solve(left_out)
    stack: list[_Node] = [(lazy.lower, lazy.upper, root)] if root else []
    movable = np.count_nonzero(integer & (lazy.lower < lazy.upper))
    for _ in range(_LEAST_NODES + _NODES_PER_INTEGER * movable):
        if not stack or deadline.passed:
            break
        lower, upper, optimum = node = stack.pop()
        misses = _misses(lazy, optimum) * (lower < upper)
        if misses.max() <= _INTEGRALITY:
            whole = np.round(optimum.values)
            lazy.set_bounds(np.where(integer, whole, lower), np.where(integer, whole, upper))
            return True
        column = int(np.argmax(misses * random.lognormal(size=len(misses))))
        children = _children(lazy, left_out, node, column)
        stack += sorted(children, key=lambda child: -child[2].cost)
    return False


def _misses(lazy: LazyProgram, optimum: Optimum) -> Floats:
    """How far each integer is from a whole number or, for a switch with a broken row, from 0."""
    program, values = lazy.program, optimum.values
    misses: Floats = np.abs(values - np.round(values)) * program.integer
    broken = program.switches[optimum.excess[len(program.inequalities) :] > TOLERANCE]
    misses[broken] = values[broken]
    return misses


def _children(lazy: LazyProgram, left_out: Mask, node: _Node, column: int) -> Iterator[_Node]:
    lower, upper, optimum = node
    raised, lowered = lower.copy(), upper.copy()
    lowered[column] = min(math.floor(optimum.values[column]), upper[column] - 1)
    raised[column] = lowered[column] + 1
    for bounds in (raised, upper), (lower, lowered):
        lazy.set_bounds(*bounds)
        if child := lazy.solve(left_out):
            yield *bounds, child
