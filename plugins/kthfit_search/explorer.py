"""Running the kernels on one stack of boxes, with all that they need of the problem."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from kthfit.arrays import Floats
from kthfit.compiled.simd import SIMD_WIDTH
from kthfit_search.kernels.depth_first import PAUSED, PackedCuts, Workspace, explore, restore_lists
from kthfit_search.kernels.losses import Goal
from kthfit_search.kernels.rows import aligned

Arrays = TypeVar("Arrays")


class StackResult(NamedTuple):
    """Why work on a stack stopped, the boxes left, any candidate fit, and the effort spent."""

    event: int
    stack: Floats
    point: Floats
    nodes: int
    work: int

    @staticmethod
    def untouched(stack: Floats) -> "StackResult":
        return StackResult(PAUSED, stack, np.empty(0), 0, 0)


class Explorer:
    """Threads may share an explorer. A result does not depend on which thread took the stack.

    `loss` holds working arrays of the type that selects the bound. Each thread gets a copy.
    """

    def __init__(self, loss: Any, blocks: Floats, needed: float, width: int) -> None:
        self.loss, self.blocks, self.needed, self.width = loss, blocks, needed, width
        self._idle: list[Workspace] = []

    def explore(self, goal: Goal, cuts: PackedCuts, quota: int, stack: Floats) -> StackResult:
        """Branch and bound on a stack of boxes, for about `quota` units of work."""
        if goal.halt[0]:
            return StackResult.untouched(stack)
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace.over(copied(self.loss), self.blocks, self.needed, self.width)
        workspace.stack[: len(stack)] = stack
        restoring = restore_lists(workspace, goal, len(stack))
        event, count, nodes, work = explore(workspace, goal, cuts, len(stack), quota)
        left, point = workspace.stack[:count].copy(), workspace.node.point.copy()
        self._idle.append(workspace)
        return StackResult(event, left, point, nodes, restoring + work)

    def __reduce__(self) -> tuple[Any, ...]:
        return _received, (self.loss, self.blocks, self.needed, self.width)


def _received(loss: Any, blocks: Floats, needed: float, width: int) -> Explorer:
    return Explorer(loss, copied(blocks), needed, width)


def copied(value: Arrays) -> Arrays:
    """A copy of named tuples of arrays, with each array new, writable and aligned for SIMD."""
    result: Any = value
    if isinstance(value, tuple):
        result = type(value)(*map(copied, value))
    elif isinstance(value, np.ndarray):
        is_in_vectors = value.dtype == np.float64 and value.shape[-1] == SIMD_WIDTH
        result = aligned(*value.shape[:-1]) if is_in_vectors else np.empty_like(value)
        result[...] = value
    return result  # type: ignore[no-any-return]
