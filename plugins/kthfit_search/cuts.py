"""Separating rank cuts during the search, and packing them for the kernels.

Where more than h rows share one level of a factor, they fit equally well however far the other
levels' coefficients go. Boxes along such a ray are never pruned by their bound, but a cut
rules those boxes out: some optimum keeps a row whose residual changes along the ray.
"""

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.checkpoint import State
from kthfit_search.kernels.boxes import HIGH, LOW, ROUNDING_SHARE
from kthfit_search.kernels.depth_first import PackedCuts
from kthfit_search.kernels.rows import ROW_ERROR, aligned, in_blocks

#: A box is widened by this much before its rows are judged out of the band.
_MARGIN = 1e-11
#: A box whose scale s is below this is at infinity, and only a cut could prune it.
_HOPELESS_SCALE = 1e-12
#: With no cuts, a pass fails once boxes at infinity have survived in this many rounds.
_MOST_SURVIVORS = 40


class Separator:
    """A separator with no cuts. Under restrictions, an optimum may keep rows of any rank."""

    def __init__(self, width: int, reaches_infinity: bool = True) -> None:
        self._width, self._survivors = width, 0
        age = 4 * width if reaches_infinity else 2**62
        self.packed = PackedCuts(aligned(0, width + 1), np.empty(0, np.intp), age)

    def separate(self, boxes: list[Floats], band: float) -> bool:
        """Deal with boxes that survive near infinity, and tell whether the pass should go on."""
        if boxes:
            age = self.packed.separation_age
            self.packed = self.packed._replace(separation_age=age + 1 + age // 16)
        self._survivors += any(box[HIGH, self._width - 1] < _HOPELESS_SCALE for box in boxes)
        return self._survivors <= _MOST_SURVIVORS

    def state(self) -> State:
        return {"age": np.array(self.packed.separation_age)}

    def restore(self, state: State) -> None:
        self.packed = self.packed._replace(separation_age=int(state["age"]))


class CutSeparator(Separator):
    """Finds rank cuts on the rows of a loss, whose residuals at z are entries @ z / s."""

    def __init__(self, entries: Floats, loss: TrimmedLoss, cuts: RankCuts) -> None:
        super().__init__(entries.shape[1])
        self._entries, self._loss, self._cuts = entries, loss, cuts
        self.packed = self._pack()

    def separate(self, boxes: list[Floats], band: float) -> bool:
        """Add cuts that these boxes violate. With no new cut, the kernels ask less often."""
        known = len(self._cuts.found)
        for box in boxes:
            low, high = box[[LOW, HIGH], : self._width]
            if not self._cuts.separate(self._reachable(low, high, band)):
                self._cuts.separate(self._least_moved((low + high)[:-1]))
        if len(self._cuts.found) > known:
            self.packed = self._pack()
        else:
            super().separate(boxes, band)
        return True

    def state(self) -> State:
        return super().state() | {"scores": np.array(self._cuts.found, dtype=np.float16)}

    def restore(self, state: State) -> None:
        self._cuts.found = list(state["scores"].astype(np.float64).reshape(-1, self._loss.n))
        self.packed = self._pack()
        super().restore(state)

    def _reachable(self, low: Floats, high: Floats, band: float) -> Mask:
        """The rows that come within the band in a box, or so near that rounding hides which."""
        half_widths = (high - low) / 2
        half_widths[:-1] += _MARGIN
        spreads = np.abs(self._entries) @ half_widths + ROW_ERROR / ROUNDING_SHARE
        return np.asarray(np.abs(self._entries @ (low + high)) / 2 - spreads <= band * high[-1])

    def _least_moved(self, direction: Floats) -> Mask:
        """The rows that a fit far along this direction would keep."""
        return self._loss.shares(self._entries[:, :-1] @ direction) > 0

    def _pack(self) -> PackedCuts:
        entries = self._entries
        scored = [in_blocks(entries[scores > 0], scores[scores > 0]) for scores in self._cuts.found]
        ends = np.cumsum([len(blocks) for blocks in scored], dtype=np.intp)
        blocks = np.concatenate([aligned(0, self._width + 1), *scored])
        return PackedCuts(blocks, ends, separation_age=4 * self._width)
