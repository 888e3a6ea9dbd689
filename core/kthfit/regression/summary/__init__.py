"""The report on a fit, for a terminal or a notebook."""

from kthfit.regression.summary.page import Summary
from kthfit.regression.summary.sections import summarise

__all__ = ["Summary", "summarise"]
