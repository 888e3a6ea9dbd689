"""Threads that walk stacks of boxes. What a walk returns does not depend on who took it."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from kthfit._utils.deadline import Deadline
from kthfit.arrays import Floats
from kthfit_search.boxes import Patch, empty_boxes
from kthfit_search.chart import Chart, multiply
from kthfit_search.compiling import compile_kernels
from kthfit_search.conflicts import Conflicts
from kthfit_search.lanes import LANES
from kthfit_search.rows import Lists, Sheet, in_blocks
from kthfit_search.rule import Goal
from kthfit_search.subsets import Subsets
from kthfit_search.walk import PAUSED, Demands, Desk, restore_lists, walk

#: The height of a stack. An axis runs out of digits after 53 halvings.
_BOXES_PER_AXIS = 96


class Report(NamedTuple):
    """What one walk came to."""

    event: int
    stack: Floats
    point: Floats
    nodes: int
    work: int


class Crew:
    """The threads for one chart, each with a desk of its own."""

    def __init__(self, chart: Chart, threads: int | None) -> None:
        self._blocks, self._loss = chart.blocks, chart.loss
        self._pool = ThreadPoolExecutor(threads or _usable_cores(), "kthfit-search")
        self._own = threading.local()

    def close(self) -> None:
        self._pool.shutdown()

    def walk(
        self, goal: Goal, demands: Demands, stacks: Sequence[Floats], quota: int
    ) -> list[Report]:
        """A report on each stack, after about `quota` units of work."""
        return list(self._pool.map(partial(self._walk, goal, demands, quota), stacks))

    def _walk(self, goal: Goal, demands: Demands, quota: int, stack: Floats) -> Report:
        if goal.halt[0]:
            return Report(PAUSED, stack, np.empty(0), 0, 0)
        if not hasattr(self._own, "desk"):
            self._own.desk = _desk(self._blocks, self._loss.h, self._loss.squares)
        desk = self._own.desk
        desk.boxes[: len(stack)] = stack
        restoring = restore_lists(desk, goal, len(stack))
        event, count, nodes, work = walk(desk, goal, demands, len(stack), quota)
        return Report(event, desk.boxes[:count].copy(), desk.point.copy(), nodes, restoring + work)


def compile_for(squares: bool, deadline: Deadline | None = None) -> None:
    """Compile or load the kernels for one loss, unless the deadline passes first."""
    compile_kernels(partial(_call_kernels, squares), deadline or Deadline())


@cache
def _call_kernels(squares: bool) -> None:
    """Give each kernel nothing to do."""
    blocks, ends = in_blocks(np.ones((1, 2)), np.ones(1)), np.zeros(1, dtype=np.intp)
    desk, goal = _desk(blocks, 1, squares), Goal(1.0, 1.0, 1.0, 0, ends)
    multiply(*np.zeros((3, 1, 1)))
    restore_lists(desk, goal, 0)
    walk(desk, goal, Demands(blocks, ends, 0), 0, 0)


def _desk(blocks: Floats, h: float, squares: bool) -> Desk:
    count, width = len(blocks) * LANES, blocks.shape[1] - 1
    rule = Subsets.empty(width, count, float(h)) if squares else Conflicts.empty(width)
    boxes = empty_boxes(_BOXES_PER_AXIS * width, width)
    lists, sheet = Lists.over(blocks, h), Sheet.empty(len(blocks))
    return Desk(rule, lists, Patch.empty(width), sheet, boxes, np.zeros(width))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
