"""The rank clause, in the form that a walk needs.

Where more than h rows share one level of a factor, they fit equally well however far the other
levels' coefficients go. Boxes along such a ray are never pruned, but the clause rules them out.
"""

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.presolve.regression.rank_cuts import RankCuts
from kthfit_search.boxes import HIGH, LOW
from kthfit_search.chart import Chart
from kthfit_search.rows import aligned
from kthfit_search.walk import Demands


class Horizon:
    """Learns demands from the boxes that linger at infinity."""

    def __init__(self, chart: Chart, clause: RankCuts) -> None:
        self._chart, self._clause = chart, clause
        self._width = chart.loss.p + 1
        self.demands = self._packed()

    def examine(self, boxes: list[Floats], band: float) -> None:
        """Add the demands that these boxes suggest. If there are none, report less readily."""
        known = len(self._clause.found)
        for box in boxes:
            low, high = box[[LOW, HIGH], : self._width]
            if not self._clause.separate(self._chart.reachable(low, high, band)):
                self._clause.separate(self._least_moved((low + high)[:-1]))
        if len(self._clause.found) > known:
            self.demands = self._packed()
        elif boxes:
            patience = self.demands.patience
            self.demands = self.demands._replace(patience=patience + 1 + patience // 16)

    def _least_moved(self, direction: Floats) -> Mask:
        """The rows that a fit far along this direction would keep."""
        return self._chart.loss.shares(self._chart.entries[:, :-1] @ direction) > 0

    def _packed(self) -> Demands:
        scored = [self._chart.scored(scores) for scores in self._clause.found]
        ends = np.cumsum([len(blocks) for blocks in scored], dtype=np.intp)
        blocks = np.concatenate([aligned(0, self._width + 1), *scored])
        return Demands(blocks, ends, patience=4 * self._width)
