"""Rough forecasts of a proof's work, in the units that the kernels count: a nanosecond or two each.

They choose how to begin and whether `auto` tries a proof. No bound rests on them.
"""

import math

from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.kernels import MOST_ROWS

#: The work that `auto` allows when there is no time limit.
BUDGET = 8e9
WORK_PER_SECOND = BUDGET / 10
#: A forecast may be too high by this factor.
_FORECAST_ERROR = 20
#: These stand in for anything too large to matter.
_HUGE, _MOST_COLUMNS = 10**15, 30


def is_out_of_reach(loss: TrimmedLoss, work: float = BUDGET) -> bool:
    """Whether a proof would exceed this much work even if the forecast is far too high."""
    return _work_on_rows(loss) > work / 2 and _work_on_boxes(loss) > _FORECAST_ERROR * work


def allowed(loss: TrimmedLoss) -> float:
    """The budget for a loss. A unit takes longer with square roots, or once rows miss the cache."""
    return BUDGET / (1 + loss.squares) / (1 + (loss.design.size > 10**6))


def first_bound(loss: TrimmedLoss) -> float:
    """The work for any bound above 0, most of which goes on ruling out the very far fits."""
    return float(max(loss.n, 100) * 5.7 ** min(loss.p, _MOST_COLUMNS))


def row_pass_nodes(loss: TrimmedLoss, budgeted: bool) -> int:
    """The nodes to expect from branching on rows alone, or 0 if boxes look quicker."""
    limit = min(_work_on_boxes(loss), BUDGET / 2 if budgeted else _HUGE)
    return _row_nodes(loss) if _work_on_rows(loss) < limit else 0


def _row_nodes(loss: TrimmedLoss) -> int:
    """The size of the tree on rows, whose branches drop all spare rows or keep just over p."""
    kept = loss.p + (2 + (int(loss.h) - loss.p) // 8 if loss.squares else 1)
    return min(math.comb(loss.n - int(loss.h) + kept, kept), _HUGE)


def _work_on_rows(loss: TrimmedLoss) -> float:
    width = loss.p + 1
    if loss.squares:
        return _row_nodes(loss) * width * (width + 10) if loss.n <= MOST_ROWS else math.inf
    faces, pivots = 2 * loss.p + 1, 1.5 * loss.p
    return _row_nodes(loss) * faces * pivots * width * (width + 4 + loss.n / 16)


def _work_on_boxes(loss: TrimmedLoss) -> float:
    n, p = max(loss.n, 100), min(loss.p, _MOST_COLUMNS)
    return float(0.5 * n * 10.0**p if loss.squares else 0.5 * n**1.3 * 6.5**p)
