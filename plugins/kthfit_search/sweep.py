"""Passes over all of space, each to show that no fit is below some share of the best loss."""

from dataclasses import dataclass

from kthfit.arrays import Floats
from kthfit_search.boxes import faces

#: The half-width of the central face, in units of the kept residuals.
_RADIUS = 2.0
#: The shares that the scouts prove in turn.
_LADDER = (1 / 16, 1 / 4, 1 / 2, 0.7, 0.85, 0.95, 0.99, 0.999, 0.9999, 0.99999)
#: The scouts' work, as a share of that on the proof, and the work after which they set out.
_SCOUTING = 0.125
_HEAD_START = 3e7


@dataclass
class Sweep:
    """The boxes that are left, in stacks that can be walked independently."""

    share: float
    stacks: list[Floats]
    work: int = 0
    has_failed: bool = False

    def deal(self, hands: int) -> list[Floats]:
        """All the stacks, split into this many if there are boxes enough."""
        stacks = list(self.stacks)
        while len(stacks) < hands:
            tallest = max(range(len(stacks)), key=lambda index: len(stacks[index]))
            stack = stacks[tallest]
            if len(stack) == 1:
                break
            stacks[tallest : tallest + 1] = stack[::2], stack[1::2]
        return stacks


class Sweeps:
    """The sweep that closes the gap, and the scouts that give a bound while it lasts.

    A depth-first walk proves nothing until it ends. A scout takes the boxes that the proof has yet
    to reach and clears them at a lower level, which is far quicker.
    """

    def __init__(self, p: int, gap: float) -> None:
        self.proof = Sweep(1 - gap, [faces(p, _RADIUS)])
        self._scouts: list[Sweep] = []

    def next(self, proven: float) -> Sweep | None:
        """The sweep whose turn it is, given the share proven so far, or None if all are over."""
        if not self.proof.stacks:
            return None
        scouted = sum(scout.work for scout in self._scouts)
        if self.proof.has_failed:
            return self._scout(proven)
        if scouted < _SCOUTING * (self.proof.work - _HEAD_START):
            return self._scout(proven) or self.proof
        return self.proof

    def _scout(self, proven: float) -> Sweep | None:
        if self._scouts and self._scouts[-1].stacks:
            return None if self._scouts[-1].has_failed else self._scouts[-1]
        reached = max([proven, *(scout.share for scout in self._scouts)])
        shares = [share for share in _LADDER if reached < share < self.proof.share]
        if not shares:
            return None
        self._scouts.append(Sweep(shares[0], self.proof.stacks))
        return self._scouts[-1]
