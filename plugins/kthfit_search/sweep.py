"""Passes over all of space, each to show that no fit is below some share of the best loss."""

from dataclasses import dataclass

from kthfit.arrays import Floats
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search import budget
from kthfit_search.boxes import faces, parts_of_space

#: The half-width of the central face, in units of the kept residuals.
_RADIUS = 2.0
#: The shares that the scouts prove in turn. A lower one would cost nearly as much as the first.
_LADDER = (0.5, 0.85, 0.97, 0.995, 0.9995, 0.99995, 0.999995)
#: The scouts' work, as a share of that on the proof, and the work after which they set out.
_SCOUTING = 0.1
_HEAD_START = 3e7
#: The most stacks in a round, and so the most threads that are of use, and the most work.
_MOST_HANDS = 32
_MOST_IN_A_ROUND = 1_600_000_000
#: An opening gives up after this many times the nodes expected.
_PERSISTENCE = 4


@dataclass
class Sweep:
    """The boxes that are left, in stacks that can be walked independently."""

    share: float
    stacks: list[Floats]
    #: For an opening, the nodes of branching on rows that each box may take. It splits no box.
    allowance: int = 0
    work: int = 0
    has_failed: bool = False

    def deal(self, quota: int) -> list[Floats]:
        """The stacks for a round, split into more of them the longer the sweep has lasted."""
        stacks = list(self.stacks)
        while len(stacks) < min(1 + self.work // quota, _MOST_HANDS, _MOST_IN_A_ROUND // quota):
            tallest = max(range(len(stacks)), key=lambda index: len(stacks[index]))
            stack = stacks[tallest]
            if len(stack) == 1:
                break
            stacks[tallest : tallest + 1] = stack[::2], stack[1::2]
        return stacks


class Sweeps:
    """An opening that branches on rows alone, the proof by boxes, and scouts for early bounds.

    A depth-first walk proves nothing until it ends. A scout takes the boxes that the proof has yet
    to reach and clears them at a lower level, which for many rows is far quicker.
    """

    def __init__(self, loss: TrimmedLoss, gap: float, budgeted: bool) -> None:
        self._proof = Sweep(1 - gap, [faces(loss.p, _RADIUS)])
        self._opening = _opening(loss, 1 - gap, budget.opening_nodes(loss, budgeted))
        self._first_bound = budget.first_bound(loss)
        self._scouts: list[Sweep] = []

    def next(self, proven: float) -> Sweep | None:
        """The sweep whose turn it is, given the share proven so far, or None if all are over."""
        if not self._opening.stacks or not self._proof.stacks:
            return None
        if not self._opening.has_failed:
            return self._opening
        if self._proof.has_failed:
            return self._scout(proven)
        # The first scout waits until it can expect to finish, as the proof may well end sooner.
        owed = sum(scout.work for scout in self._scouts) or self._first_bound
        if owed < _SCOUTING * (self._proof.work - _HEAD_START):
            return self._scout(proven) or self._proof
        return self._proof

    def _scout(self, proven: float) -> Sweep | None:
        if self._scouts and self._scouts[-1].stacks:
            return None if self._scouts[-1].has_failed else self._scouts[-1]
        reached = max([proven, *(scout.share for scout in self._scouts)])
        shares = [share for share in _LADDER if reached < share < self._proof.share]
        if not shares:
            return None
        self._scouts.append(Sweep(shares[0], self._proof.stacks))
        return self._scouts[-1]


def _opening(loss: TrimmedLoss, share: float, nodes: int) -> Sweep:
    """Least squares on a set of rows needs no box, whereas a linear program needs one face."""
    if loss.squares:
        boxes = parts_of_space(loss.p, divided=nodes > 10_000)
        allowance = nodes // len(boxes)
    else:
        boxes, allowance = faces(loss.p, _RADIUS)[::-1], nodes
    stacks = [box[None] for box in boxes]
    return Sweep(share, stacks, _PERSISTENCE * allowance, has_failed=not nodes)
