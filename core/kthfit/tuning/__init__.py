"""Series of fits: along a penalty's weight, along h, and across folds."""

from kthfit.tuning.paths import PenaltyPath, h_path, penalty_path
from kthfit.tuning.validation import CrossValidation, cross_validate

__all__ = ["CrossValidation", "PenaltyPath", "cross_validate", "h_path", "penalty_path"]
