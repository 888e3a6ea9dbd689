"""A box that is proven to hold an optimum, and so a proven big-M for every row.

Write u = s v, with s >= 0 and v on a face of the unit cube. Over a patch of directions v, a row
whose slope x'v keeps one sign leaves the band for good at some s, its exit. Past the s at which
too few rows are left, no fit in that cone is good enough. Patches are halved until that s is small.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kthfit import order
from kthfit.arrays import Floats, Mask
from kthfit.deadline import Deadline
from kthfit.trimmed.frame import ROW_ERROR
from kthfit.trimmed.loss import TrimmedLoss
from kthfit.trimmed.rank_clause import RankClause

#: A patch is settled once its radius is within this factor of the largest at any centre.
_SLACK = 2.0
#: The exits to compute in one round, and in all, before giving up on a small box or on any.
_ROUND_WORK = 3e5
_TOTAL_WORK = 1e8
_WIDEST = 1e6


def proven_box(
    loss: TrimmedLoss,
    band: float,
    needed: float,
    clause: RankClause | None,
    deadline: Deadline,
) -> tuple[Floats, Floats] | None:
    """Bounds on every u that keeps a weight `needed` within the band and meets the clause."""
    cones = _Cones(loss, band, needed, clause)
    patches = _Patches.faces(loss.p)
    lower, upper = np.zeros(loss.p), np.zeros(loss.p)
    target, work = band, 0
    while len(patches):
        work += len(patches) * loss.n
        target = max(target, _SLACK * cones.largest_at_centres(patches))
        if work > _TOTAL_WORK or target > _WIDEST * band or deadline.passed:
            return None
        radii = cones.radii(cones.exits(patches.centres, patches.half_widths))
        if len(patches) * loss.n > _ROUND_WORK:
            target *= 1.5
        settled = radii <= target
        least, most = patches[settled].extents(radii[settled])
        lower, upper = np.minimum(lower, least), np.maximum(upper, most)
        patches = patches[~settled].halved()
    return lower, upper


@dataclass(frozen=True)
class _Patches:
    """Boxes of directions, each flat in the coordinate of its face."""

    centres: Floats
    half_widths: Floats

    @classmethod
    def faces(cls, size: int) -> Self:
        centres = np.vstack([np.eye(size), -np.eye(size)])
        return cls(centres, 1 - np.abs(centres))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: Mask) -> Self:
        return type(self)(self.centres[chosen], self.half_widths[chosen])

    def halved(self) -> Self:
        widest = self.half_widths.argmax(axis=1)[:, None] == np.arange(self.centres.shape[1])
        shift = np.where(widest, self.half_widths / 2, 0.0)
        centres = np.vstack([self.centres - shift, self.centres + shift])
        return type(self)(centres, np.tile(self.half_widths - shift, (2, 1)))

    def extents(self, radii: Floats) -> tuple[Floats, Floats]:
        """The corners of the box that holds the origin and each cone up to its radius."""
        least = radii[:, None] * (self.centres - self.half_widths)
        most = radii[:, None] * (self.centres + self.half_widths)
        return least.min(axis=0, initial=0), most.max(axis=0, initial=0)


class _Cones:
    """How far the cone over each patch can hold a good fit."""

    def __init__(
        self, loss: TrimmedLoss, band: float, needed: float, clause: RankClause | None
    ) -> None:
        self.loss, self.needed, self.clause = loss, needed, clause
        # Rounding errs on the side of keeping a row.
        self.reach = band + 1e-9 * (band + np.abs(loss.response))
        self.doubt = 2 * loss.p * ROW_ERROR * np.abs(loss.design).max(axis=1)

    def exits(self, centres: Floats, half_widths: Floats) -> Floats:
        slopes = centres @ self.loss.design.T
        least = np.abs(slopes) - half_widths @ np.abs(self.loss.design.T) - self.doubt
        distances = np.maximum(np.sign(slopes) * self.loss.response + self.reach, 0)
        exits = np.divide(distances, least, out=np.full_like(least, np.inf), where=least > 0)
        # A row of zeros never moves, so it is in the band everywhere or nowhere.
        exits[:, (self.doubt == 0) & (np.abs(self.loss.response) > self.reach)] = 0
        return np.asarray(exits)

    def radii(self, exits: Floats) -> Floats:
        radii = -order.kth(-exits, self.needed, self.loss.weights)
        for scores in self.clause.demands if self.clause else ():
            scored = scores > 0
            radii = np.minimum(radii, -order.kth(-exits[:, scored], 1, scores[scored]))
        return radii

    def largest_at_centres(self, patches: _Patches) -> float:
        """The radius that no halving can beat, once the clause has learnt all it can there."""
        centres = patches.centres[:: len(patches) // 256 + 1]
        exits = self.exits(centres, np.zeros_like(centres))
        while True:
            radii = self.radii(exits)
            widest = radii.argmax()
            if not (self.clause and self.clause.learn(exits[widest] >= radii[widest])):
                return float(radii[widest])
