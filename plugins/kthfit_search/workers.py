"""The threads that run the kernels. A stack's result does not depend on which thread took it."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit_search.base import Coordinates
from kthfit_search.kernels.depth_first import PAUSED, PackedCuts, explore, restore_lists
from kthfit_search.kernels.losses import Goal


class StackResult(NamedTuple):
    """Why work on a stack stopped, the boxes left, any candidate fit, and the effort spent."""

    event: int
    stack: Floats
    point: Floats
    nodes: int
    work: int


class WorkerThreads(ThreadPoolExecutor):
    """A pool in which each thread has a workspace of its own for the rows in these coordinates."""

    def __init__(self, coordinates: Coordinates, threads: int | None) -> None:
        super().__init__(threads or _usable_cores(), "kthfit-search")
        self._coordinates = coordinates
        self._local = threading.local()

    def explore(
        self, goal: Goal, cuts: PackedCuts, stacks: Sequence[Floats], quota: int
    ) -> list[StackResult]:
        """Branch and bound on each stack of boxes, for about `quota` units of work each."""
        return list(self.map(partial(self._explore, goal, cuts, quota), stacks))

    def _explore(self, goal: Goal, cuts: PackedCuts, quota: int, stack: Floats) -> StackResult:
        if goal.halt[0]:
            return StackResult(PAUSED, stack, np.empty(0), 0, 0)
        if not hasattr(self._local, "workspace"):
            self._local.workspace = self._coordinates.workspace()
        workspace = self._local.workspace
        workspace.stack[: len(stack)] = stack
        restoring = restore_lists(workspace, goal, len(stack))
        event, count, nodes, work = explore(workspace, goal, cuts, len(stack), quota)
        left, point = workspace.stack[:count].copy(), workspace.node.point.copy()
        return StackResult(event, left, point, nodes, restoring + work)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
