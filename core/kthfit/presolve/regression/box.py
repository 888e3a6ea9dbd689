"""A box that is proven to hold an optimum, and so a proven big-M for every row.

A good fit keeps enough residuals within a *band* around zero. Write u = s v, with s >= 0 and v on a
face of the unit cube. Over a *patch* of directions v, a row whose slope x'v keeps one sign leaves
the band for good at some s, its *exit*. The patch's *radius* is the s past which too few rows are
left for a good fit. Patches are halved until every radius is small.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from kthfit.arrays import Floats, Mask
from kthfit.numerics import order
from kthfit.numerics.duality import DualBounds
from kthfit.numerics.program import Program, Rows
from kthfit.numerics.propagation import propagated
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.runtime import costs
from kthfit.runtime.deadline import Deadline
from kthfit.structure.frames import ROW_ERROR
from kthfit.structure.trimmed_loss import TrimmedLoss

#: A patch is settled once its radius is within this factor of the largest radius at any centre.
_SLACK = 2.0
#: After a round that computes more exits than this, a wider box is accepted.
_MANY_EXITS = 3e5
#: The counted work after which the search for a box is given up.
_MOST_SECONDS = 5.0
#: The search for a box is given up if the radius must exceed this many half-widths of the band.
_WIDEST = 1e6
#: A box that rests on the limits alone is used up to this half-width, in the frame's units.
_WIDEST_ENCLOSURE = 1e3
#: Rounding widens a bound that is propagated through a few rows by this share of their terms.
_PINNED = 1e-11


@dataclass(frozen=True)
class Limits:
    """lower <= matrix @ u <= upper at every point of interest, the origin among them."""

    matrix: Floats
    lower: Floats
    upper: Floats

    def with_implied_bounds(self) -> Self:
        """These limits, and any much tighter bounds on single entries of u that they imply."""
        size, rows = self.matrix.shape[1], self._rows
        free = np.full(size, np.inf)
        lower, upper = propagated(rows.matrix, rows.limit, -free, free)
        is_single = np.count_nonzero(self.matrix, axis=1) == 1
        widths = _ratios((self.upper - self.lower)[is_single, None], np.abs(self.matrix[is_single]))
        is_new = upper - lower < widths.min(axis=0, initial=np.inf) / 2
        return type(self)(
            np.vstack([self.matrix, np.eye(size)[is_new]]),
            np.append(self.lower, lower[is_new]),
            np.append(self.upper, upper[is_new]),
        )

    def enclosure(self, deadline: Deadline) -> tuple[Floats, Floats] | None:
        """The least box around the limits alone, or None if that box is open or too wide."""
        size = self.matrix.shape[1]
        free, ends = np.full(size, np.inf), []
        program = Program(np.zeros(size), -free, free, free < 0, self._rows)
        bounds = DualBounds(program.relaxation())
        for direction in np.vstack([np.eye(size), -np.eye(size)]):
            if deadline.passed or not abs(least := bounds.least(direction)) <= _WIDEST_ENCLOSURE:
                return None
            ends.append(min(least, 0.0))
        return np.array(ends[:size]), -np.array(ends[size:])

    @property
    def _rows(self) -> Rows:
        rows, ends = np.vstack([self.matrix, -self.matrix]), np.append(self.upper, -self.lower)
        return Rows(csr_array(rows), ends)[np.isfinite(ends)]

    def rounding_at(self, point: Floats) -> Floats:
        """For each row, the gap between its limits that rounding alone could leave near `point`.

        A narrower gap means that the other rows pin this row to a single value.
        """
        sizes = np.abs(self.matrix)
        entries = _ratios((sizes @ np.abs(point))[:, None] + 0 * sizes, sizes)
        return np.asarray(_PINNED * sizes @ entries.max(axis=0, where=sizes > 0, initial=0))

    def exits(self, centres: Floats, half_widths: Floats) -> Floats:
        """For each patch, the s past which every direction breaks some limit."""
        slopes, least = _slopes(self.matrix, centres, half_widths)
        room = np.maximum(np.where(slopes > 0, self.upper, -self.lower), 0) * (1 + 1e-9)
        return np.asarray(_ratios(room, least).min(axis=1, initial=np.inf))


def proven_box(
    loss: TrimmedLoss,
    band: float,
    needed: float,
    cuts: RankCuts | None,
    deadline: Deadline,
    limits: Limits | None = None,
) -> tuple[Floats, Floats] | None:
    """Bounds on every u that keeps a weight `needed` within the band and satisfies the cuts.

    The result is None if the box would be too wide, or the work or the time runs out.
    """
    cones = _Cones(loss, band, needed, cuts, limits)
    patches = _Patches.faces(loss.p)
    lower, upper = np.zeros(loss.p), np.zeros(loss.p)
    target, seconds = band, 0.0
    exits_per_patch = loss.n + (len(limits.matrix) + 4 * loss.p if limits else 0)
    while len(patches):
        seconds += costs.box_exits(len(patches) * exits_per_patch)
        if seconds > _MOST_SECONDS or deadline.passed:
            return None
        target = max(target, _SLACK * cones.largest_at_centres(patches))
        if target > _WIDEST * band:
            return None
        exits, radii = cones.measure(patches.centres, patches.half_widths)
        if len(patches) * loss.n > _MANY_EXITS:
            target *= 1.5
        settled = radii <= target
        least, most = patches[settled].extents(radii[settled])
        lower, upper = np.minimum(lower, least), np.maximum(upper, most)
        if cuts and not settled.all():
            survivors = exits[~settled] > target
            cuts.separate(survivors[survivors.sum(axis=1).argmin()])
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


@dataclass(frozen=True)
class _Cones:
    """How far the cone over each patch can hold a good fit."""

    loss: TrimmedLoss
    band: float
    needed: float
    cuts: RankCuts | None
    limits: Limits | None

    def measure(self, centres: Floats, half_widths: Floats) -> tuple[Floats, Floats]:
        """For each patch, the exit of every row, and the patch's radius."""
        exits = self._exits(centres, half_widths)
        radii = -order.kth(-exits, self.needed, self.loss.weights)
        for scores in self.cuts.found if self.cuts else ():
            scored = scores > 0
            radii = np.minimum(radii, -order.kth(-exits[:, scored], 1, scores[scored]))
        if self.limits:
            radii = np.minimum(radii, self.limits.exits(centres, half_widths))
        return exits, radii

    def largest_at_centres(self, patches: _Patches) -> float:
        """The largest radius along a sample of the patches' centres, which halving cannot lower.

        Any rank cuts that shorten this radius are added first.
        """
        centres = patches.centres[:: len(patches) // 256 + 1]
        while True:
            exits, radii = self.measure(centres, np.zeros_like(centres))
            widest = radii.argmax()
            if not (self.cuts and self.cuts.separate(exits[widest] >= radii[widest])):
                return float(radii[widest])

    def _exits(self, centres: Floats, half_widths: Floats) -> Floats:
        design, offsets = self.loss.design, self.loss.response
        slopes, least = _slopes(design, centres, half_widths)
        reach = self.band + 1e-9 * (self.band + np.abs(offsets))
        exits = _ratios(np.maximum(np.sign(slopes) * offsets + reach, 0), least)
        # The residual of a row of zeros never changes, so is in the band everywhere or nowhere.
        exits[:, ~design.any(axis=1) & (np.abs(offsets) > reach)] = 0
        return exits


def _slopes(rows: Floats, centres: Floats, half_widths: Floats) -> tuple[Floats, Floats]:
    """Each row's slope at each centre, and the slope's least size over the patch, rounded down."""
    slopes = centres @ rows.T
    doubt = 2 * rows.shape[1] * ROW_ERROR * np.abs(rows).max(axis=1, initial=0)
    return slopes, np.abs(slopes) - half_widths @ np.abs(rows.T) - doubt


def _ratios(distances: Floats, speeds: Floats) -> Floats:
    return np.divide(distances, speeds, out=np.full_like(speeds, np.inf), where=speeds > 0)
