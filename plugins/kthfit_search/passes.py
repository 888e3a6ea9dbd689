"""Passes: runs of branch and bound over all of space, each with its own cutoff.

The *row pass* branches on rows alone. If it gives up, the *main pass* branches on boxes. Being
depth first, that gives no bound until it ends. So a *bounding pass* now and then takes the boxes
that it has left, and prunes them against a lower cutoff, which for many rows is far quicker.
Where better points are many and close together, *leading passes* at falling gaps go first instead.
"""

from dataclasses import dataclass

from kthfit.arrays import Floats
from kthfit_search.base import Plan

#: The bounding passes' cutoffs, as shares of the best loss. A lower one would cost nearly as much.
_BOUNDING_SHARES = (0.5, 0.85, 0.97, 0.995, 0.9995, 0.99995, 0.999995)
#: Their work as a share of the main pass's, which first does `_BOUNDING_DELAY` units alone.
_BOUNDING_WORK = 0.1
_BOUNDING_DELAY = 3e7
#: The most stacks in a round, and so the most threads that are of use, and the most work.
_MOST_STACKS = 32
_MOST_IN_A_ROUND = 1_600_000_000
#: The row pass gives up after this many times the nodes expected.
_NODE_MARGIN = 4


@dataclass
class Pass:
    """The open boxes of one pass, in stacks that can be explored independently."""

    #: The cutoff, as a share of the best loss.
    share: float
    stacks: list[Floats]
    #: For the row pass, which splits no box, the nodes that each box may take.
    node_limit: int = 0
    work: int = 0
    has_failed: bool = False
    #: Whether its end is that of the search.
    is_final: bool = False

    def stacks_for_round(self, quota: int) -> list[Floats]:
        """The stacks for a round, split into more of them the longer the pass has lasted."""
        stacks = list(self.stacks)
        while len(stacks) < min(1 + self.work // quota, _MOST_STACKS, _MOST_IN_A_ROUND // quota):
            tallest = max(range(len(stacks)), key=lambda index: len(stacks[index]))
            stack = stacks[tallest]
            if len(stack) == 1:
                break
            stacks[tallest : tallest + 1] = stack[::2], stack[1::2]
        return stacks


class PassSelector:
    """Chooses which pass gets the next round of work."""

    def __init__(self, plan: Plan, gap: float) -> None:
        self._main = Pass(1 - gap, [plan.boxes], is_final=True)
        boxes, nodes = plan.row_pass or (plan.boxes, 0)
        stacks, limit = [box[None] for box in boxes], _NODE_MARGIN * nodes
        self._row_pass = Pass(1 - gap, stacks, limit, has_failed=not nodes, is_final=True)
        self._leading = [Pass(share, [plan.boxes]) for share in plan.leading if share < 1 - gap]
        self._first_bound = plan.first_bound
        self._bounding: list[Pass] = []

    def next(self, proven: float) -> Pass | None:
        """The pass whose turn it is, given the share proven so far, or None if all are over."""
        if not self._row_pass.stacks or not self._main.stacks:
            return None
        if not self._row_pass.has_failed:
            return self._row_pass
        for leading in self._leading:
            if leading.stacks:
                return None if leading.has_failed else leading
        if self._main.has_failed:
            return self._bounding_pass(proven)
        # The first bounding pass waits until it can expect to finish: the main one may end sooner.
        spent = sum(each.work for each in self._bounding) or self._first_bound
        if spent < _BOUNDING_WORK * (self._main.work - _BOUNDING_DELAY):
            return self._bounding_pass(proven) or self._main
        return self._main

    def _bounding_pass(self, proven: float) -> Pass | None:
        if self._bounding and self._bounding[-1].stacks:
            return None if self._bounding[-1].has_failed else self._bounding[-1]
        reached = max([proven, *(each.share for each in self._bounding)])
        shares = [share for share in _BOUNDING_SHARES if reached < share < self._main.share]
        if not shares:
            return None
        self._bounding.append(Pass(shares[0], self._main.stacks))
        return self._bounding[-1]
