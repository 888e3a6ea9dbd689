"""The numerics of trimmed regression, on plain arrays: good fits, and bounds on better ones."""

from kthfit.trimmed.frame import Frame
from kthfit.trimmed.heuristic import good_fit
from kthfit.trimmed.loss import TrimmedLoss
from kthfit.trimmed.radius import Limits, proven_box
from kthfit.trimmed.rank import independent_columns
from kthfit.trimmed.rank_clause import RankClause
from kthfit.trimmed.refit import is_exact, polish, refit

__all__ = [
    "Frame",
    "Limits",
    "RankClause",
    "TrimmedLoss",
    "good_fit",
    "independent_columns",
    "is_exact",
    "polish",
    "proven_box",
    "refit",
]
