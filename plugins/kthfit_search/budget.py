"""How much work a search may do unasked, and when a proof is plainly out of reach."""

import math

from kthfit.trimmed import TrimmedLoss

#: About ten seconds' worth, in the units that a walk counts.
BUDGET = 6e9


def is_out_of_reach(loss: TrimmedLoss) -> bool:
    """Whether even a lucky search would need many times the budget."""
    spare = loss.n - int(loss.h)
    return loss.p > 12 and math.comb(spare + loss.p + 1, loss.p + 1) > 1e7
