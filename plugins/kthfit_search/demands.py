"""The rank clause, in the form that a walk needs.

Where more than h rows share one level of a factor, they fit equally well however far the other
levels' coefficients go. Boxes along such a ray are never pruned, but the clause rules them out.
"""

import numpy as np

from kthfit.arrays import Floats
from kthfit.trimmed import RankClause
from kthfit_search.boxes import HIGH, LOW
from kthfit_search.chart import Chart
from kthfit_search.rows import aligned
from kthfit_search.walk import Demands


class Horizon:
    """Learns demands from the boxes that linger at infinity."""

    def __init__(self, chart: Chart, clause: RankClause) -> None:
        self._chart, self._clause = chart, clause
        self._width = chart.loss.p + 1
        self.demands = self._packed(patience=4 * self._width)

    def examine(self, boxes: list[Floats], band: float) -> None:
        """Add the demands that these boxes fail. If there are none, report boxes less readily."""
        known = len(self._clause.demands)
        for box in boxes:
            low, high = box[[LOW, HIGH], : self._width]
            self._clause.learn(self._chart.reachable(low, high, band))
        if len(self._clause.demands) > known:
            self.demands = self._packed(self.demands.patience)
        elif boxes:
            self.demands = self.demands._replace(patience=self.demands.patience + self._width)

    def _packed(self, patience: int) -> Demands:
        scored = [self._chart.scored(scores) for scores in self._clause.demands]
        ends = np.cumsum([len(blocks) for blocks in scored], dtype=np.intp)
        return Demands(np.concatenate([aligned(0, self._width + 1), *scored]), ends, patience)
