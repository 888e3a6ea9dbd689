"""Threads that walk stacks of boxes. What a walk returns does not depend on who took it."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import NamedTuple

import numpy as np

from kthfit.arrays import Floats
from kthfit.deadline import Deadline
from kthfit_search.boxes import Patch, empty_boxes
from kthfit_search.chart import Chart, multiply
from kthfit_search.conflicts import Conflicts
from kthfit_search.lanes import LANES
from kthfit_search.rows import Lists, Sheet, in_blocks
from kthfit_search.rule import Goal
from kthfit_search.subsets import Subsets
from kthfit_search.walk import PAUSED, Demands, Desk, walk

_POLL_SECONDS = 0.05
_BOXES_PER_AXIS = 96


class Report(NamedTuple):
    """What one walk came to."""

    event: int
    stack: Floats
    point: Floats
    nodes: int
    work: int


class Crew:
    """A pool of threads for one search. The caller's thread stays free to watch the clock."""

    def __init__(self, threads: int | None, deadline: Deadline) -> None:
        self._pool = ThreadPoolExecutor(threads or _usable_cores(), "kthfit-search")
        self._deadline = deadline
        self._halt = np.zeros(1, dtype=np.intp)
        self._own = threading.local()

    def dismiss(self) -> None:
        self._halt[0] = 1
        self._pool.shutdown(cancel_futures=True)

    def walk(
        self, chart: Chart, goal: Goal, demands: Demands, stacks: Sequence[Floats], quota: int
    ) -> list[Report]:
        """A report on each stack, after about `quota` units of work or at the deadline."""
        walks = [self._pool.submit(self._walk, chart, goal, demands, s, quota) for s in stacks]
        while wait(walks, _POLL_SECONDS).not_done:
            self._halt[0] = self._deadline.passed
        return [each.result() for each in walks]

    def _walk(
        self, chart: Chart, goal: Goal, demands: Demands, stack: Floats, quota: int
    ) -> Report:
        if self._halt[0]:
            return Report(PAUSED, stack, np.empty(0), 0, 0)
        if getattr(self._own, "chart", None) is not chart:
            self._own.chart, self._own.desk = (
                chart,
                _desk(chart.blocks, chart.loss.h, chart.loss.squares),
            )
        desk = self._own.desk
        desk.boxes[: len(stack)] = stack
        event, count, nodes, work = walk(desk, goal, demands, len(stack), quota, self._halt)
        return Report(event, desk.boxes[:count].copy(), desk.point.copy(), nodes, work)


@cache
def compile_for(squares: bool) -> None:
    """Compile or load the kernels, in the caller's thread, where Ctrl-C can stop it."""
    multiply(*np.zeros((3, 1, 1)))
    blocks, ends = in_blocks(np.ones((1, 2)), np.ones(1)), np.zeros(1, dtype=np.intp)
    walk(_desk(blocks, 1, squares), Goal(1.0, 1.0, 1.0), Demands(blocks, ends, 0), 0, 0, ends)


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
