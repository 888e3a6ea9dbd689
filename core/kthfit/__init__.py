"""Optimise order statistics, and fit robust regressions with a proof of optimality."""

from kthfit.errors import (
    InputError,
    KthfitError,
    NoAnswerError,
    UnavailableError,
    UnsupportedError,
)
from kthfit.model.functions import absolute as abs
from kthfit.model.functions import (
    kth_largest,
    kth_smallest,
    median,
    quantile,
    square,
    sum_largest,
    sum_smallest,
)
from kthfit.model.logic import at_least, at_most_nonzero, indicator, sos1
from kthfit.modelling import Model
from kthfit.regression.fitting import fit
from kthfit.regression.result import Fit
from kthfit.solving import Result

__all__ = [
    "Fit",
    "InputError",
    "KthfitError",
    "Model",
    "NoAnswerError",
    "Result",
    "UnavailableError",
    "UnsupportedError",
    "abs",
    "at_least",
    "at_most_nonzero",
    "fit",
    "indicator",
    "kth_largest",
    "kth_smallest",
    "median",
    "quantile",
    "sos1",
    "square",
    "sum_largest",
    "sum_smallest",
]
