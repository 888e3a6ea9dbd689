"""LTS with an intercept for each level of a factor. The boxes hold only the slopes.

The loss is the least of many quadratics, none of which curves more than the sum Q of all the rows'
squares. So the loss less Q(z - centre) is concave, and is least at a corner of the box. At a point,
each level keeps a *window* of its sorted residuals, and the levels share out the h rows.
"""

import math
from typing import NamedTuple

import numpy as np

from kthfit.arrays import EPS, Floats, Indices
from kthfit.compiled.jit import inlined, specialises, subroutine

from . import losses
from .boxes import Node
from .convex import dot, reach
from .losses import UNDECIDED, Goal
from .panel_lms import keep_all_rows, point_to_origin
from .rows import ROW_ERROR, RowList, Scratch

_BISECTIONS = 12
#: The price of a row is sought up to this many times the target loss divided by h.
_HIGHEST_PRICE = 32.0


class PanelLts(NamedTuple):
    #: The rows, level by level. Level l has the rows from edges[l] up to edges[l + 1].
    entries: Floats
    edges: Indices
    gram: Floats
    #: The largest entry in each column.
    largest: Floats
    h: int
    residuals: Floats
    #: In each level's places, the least sum of squares of 1, 2, ... of its rows.
    costs: Floats
    #: Two tables for the least cost of each total of rows.
    totals: Floats
    step: Floats

    @staticmethod
    def over(entries: Floats, edges: Indices, h: int) -> "PanelLts":
        residuals, costs = np.zeros((2, len(entries)))
        gram, largest = entries.T @ entries, np.abs(entries).max(axis=0)
        arrays = residuals, costs, np.zeros((2, h + 1)), np.zeros(entries.shape[1])
        return PanelLts(entries, edges, gram, largest, h, *arrays)


specialises(losses.fix_rows, PanelLts)(keep_all_rows)


@specialises(losses.branch_on_rows, PanelLts)
def leave_undecided(
    panel: PanelLts,
    goal: Goal,
    rows: RowList,
    box: Floats,
    node: Node,
    scratch: Scratch,
    limit: int,
) -> tuple[int, int]:
    return UNDECIDED, 0


@specialises(losses.relax, PanelLts)
def relax(
    panel: PanelLts, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, float]:
    """The spare weight is 0 if the loss at some corner is below its target, and else -1."""
    point_to_origin(node)
    for corner in range(1 << len(node.centre)):
        if _set_corner(panel, node, corner) and not _exceeds(
            panel, node.point, _target(panel, goal, node)
        ):
            return -1.0, 0.0
    return -1.0, -1.0


@specialises(losses.score_axes, PanelLts)
def score_axes(
    panel: PanelLts, goal: Goal, rows: RowList, box: Floats, node: Node, scratch: Scratch
) -> tuple[float, bool]:
    curving, limit = 0.0, goal.cutoff * node.centre[-1] ** 2
    for axis in range(len(node.scores)):
        node.scores[axis] = math.sqrt(panel.gram[axis, axis] + goal.cutoff)
        curving += panel.gram[axis, axis] * node.half_widths[axis] ** 2
    return float(rows.length), curving < limit and not _exceeds(panel, node.centre, limit)


@inlined
def _set_corner(panel: PanelLts, node: Node, corner: int) -> bool:
    """Set `node.point` to a corner, and tell whether that corner differs from all earlier ones.

    The corners nearest the best fit come first, since those are likeliest to keep the box open.
    """
    for axis in range(len(node.centre)):
        is_far = corner >> axis & 1
        if is_far and not node.half_widths[axis]:
            return False
        length = node.half_widths[axis] + node.errors[axis]
        panel.step[axis] = length if (node.centre[axis] > 0) == bool(is_far) else -length
        node.point[axis] = node.centre[axis] + panel.step[axis]
    return True


@inlined
def _target(panel: PanelLts, goal: Goal, node: Node) -> float:
    """What the computed loss at the corner must exceed for the box to be pruned."""
    curving = size = 0.0
    for axis in range(len(panel.step)):
        curving += panel.step[axis] * dot(panel.gram[axis], panel.step)
        size += abs(panel.step[axis]) * math.sqrt(panel.gram[axis, axis])
    count = len(panel.entries) + 64
    exact = goal.cutoff * node.point[-1] ** 2 + curving + count * EPS * size * size
    error = math.sqrt(panel.h) * (4 * reach(panel.largest, node.errors) + ROW_ERROR)
    return float((math.sqrt(exact) + error) ** 2)


@subroutine
def _exceeds(panel: PanelLts, point: Floats, target: float) -> bool:
    """Whether the loss at a point is above the target. A Lagrangian bound usually decides."""
    longest = _price_windows(panel, point)
    low, high = 0.0, _HIGHEST_PRICE * target / panel.h
    target *= 1 + EPS * (4 * longest**2 + 4 * _HIGHEST_PRICE * len(panel.entries))
    for _ in range(_BISECTIONS):
        price = (low + high) / 2
        bound, count = price * panel.h, 0
        for level in range(len(panel.edges) - 1):
            gain, length = _best_window(panel, level, price)
            bound, count = bound + gain, count + length
        if bound > target:
            return True
        low, high = (price, high) if count < panel.h else (low, price)
    return _least_regret(panel, price, target - bound) > target - bound


@inlined
def _price_windows(panel: PanelLts, point: Floats) -> int:
    """Fill in the costs, and return the size of the largest level."""
    residuals, costs, longest = panel.residuals, panel.costs, 0
    for level in range(len(panel.edges) - 1):
        first, end = panel.edges[level], panel.edges[level + 1]
        longest = max(longest, end - first)
        for row in range(first, end):
            value, place = dot(panel.entries[row], point), row
            while place > first and residuals[place - 1] > value:
                residuals[place], place = residuals[place - 1], place - 1
            residuals[place], costs[row] = value, math.inf
        for start in range(first, end):
            sums = squares = 0.0
            for length in range(end - start):
                shifted = residuals[start + length] - residuals[start]
                sums, squares = sums + shifted, squares + shifted * shifted
                cost = squares - sums * sums / (length + 1)
                costs[first + length] = min(costs[first + length], cost)
    return longest


@inlined
def _best_window(panel: PanelLts, level: int, price: float) -> tuple[float, int]:
    """A level's least cost if each row kept earns the price, and how many rows are then kept."""
    first, least, best = panel.edges[level], 0.0, 0
    for length in range(1, panel.edges[level + 1] - first + 1):
        cost = panel.costs[first + length - 1] - price * length
        if cost < least:
            least, best = cost, length
    return least, best


@inlined
def _least_regret(panel: PanelLts, price: float, most: float) -> float:
    """By how much keeping exactly h rows costs more than the priced bound, if no more than `most`.

    Dynamic programming over the levels, on only the windows that lose no more than `most`.
    """
    old, new = panel.totals[0], panel.totals[1]
    old[0], low, high = 0.0, 0, 0
    for level in range(len(panel.edges) - 1):
        first, least = panel.edges[level], _best_window(panel, level, price)[0]
        size, new_low, new_high = panel.edges[level + 1] - first, panel.h + 1, -1
        for total in range(low, min(high + size, panel.h) + 1):
            new[total] = math.inf
        for length in range(size + 1):
            regret = (panel.costs[first + length - 1] if length else 0.0) - price * length - least
            if regret > most:
                continue
            for total in range(low + length, min(high + length, panel.h) + 1):
                if old[total - length] + regret <= most:
                    new[total] = min(new[total], old[total - length] + regret)
                    new_low, new_high = min(new_low, total), max(new_high, total)
        old, new, low, high = new, old, new_low, new_high
        if high < low:
            return math.inf
    return float(old[panel.h]) if high == panel.h else math.inf
