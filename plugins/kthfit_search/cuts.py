"""Separating rank cuts during the search, and packing them for the kernels.

Where more than h rows share one level of a factor, they fit equally well however far the other
levels' coefficients go. Boxes along such a ray are never pruned by their bound, but a cut
rules them out: some optimum keeps a row whose residual changes along the ray.
"""

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit_search.coordinates import SearchCoordinates
from kthfit_search.kernels.boxes import HIGH, LOW
from kthfit_search.kernels.depth_first import PackedCuts
from kthfit_search.kernels.rows import aligned, in_blocks


class CutSeparator:
    """Finds rank cuts that prune the boxes which survive near infinity."""

    def __init__(self, coordinates: SearchCoordinates, cuts: RankCuts) -> None:
        self._coordinates, self._cuts = coordinates, cuts
        self._width = coordinates.loss.p + 1
        self.packed = self._pack()

    def separate(self, boxes: list[Floats], band: float) -> None:
        """Add cuts that these boxes violate. If there are none, have the kernels ask less often."""
        known = len(self._cuts.found)
        for box in boxes:
            low, high = box[[LOW, HIGH], : self._width]
            if not self._cuts.separate(self._coordinates.reachable(low, high, band)):
                self._cuts.separate(self._least_moved((low + high)[:-1]))
        if len(self._cuts.found) > known:
            self.packed = self._pack()
        elif boxes:
            age = self.packed.separation_age
            self.packed = self.packed._replace(separation_age=age + 1 + age // 16)

    def _least_moved(self, direction: Floats) -> Mask:
        """The rows that a fit far along this direction would keep."""
        return self._coordinates.loss.shares(self._coordinates.entries[:, :-1] @ direction) > 0

    def _pack(self) -> PackedCuts:
        entries = self._coordinates.entries
        scored = [in_blocks(entries[scores > 0], scores[scores > 0]) for scores in self._cuts.found]
        ends = np.cumsum([len(blocks) for blocks in scored], dtype=np.intp)
        blocks = np.concatenate([aligned(0, self._width + 1), *scored])
        return PackedCuts(blocks, ends, separation_age=4 * self._width)
