"""The diagnostics that earlier releases gave. Only their pickles, which hold none, come here.

A restricted fit was judged by its own residuals, and refitted freely on its non-zero slopes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from kthfit.arrays import Floats
from kthfit.diagnostics.densities import Densities, kernel, window
from kthfit.diagnostics.mm import MmEstimate
from kthfit.diagnostics.outliers import Diagnosis, Refitting
from kthfit.diagnostics.refit import Refit
from kthfit.diagnostics.sample import Sample
from kthfit.numerics import order

_NORMAL = NormalDist()


@dataclass(frozen=True, eq=False, kw_only=True)
class DiagnosisBeforeMm(Diagnosis):
    """Pickle versions 1 and 2: the refit is least squares on the unflagged rows."""

    @cached_property
    def refit(self) -> Refit:
        return self._on_rows(~self.flagged).least_squares("classical")

    @cached_property
    def _resistant(self) -> None:
        return None


@dataclass(frozen=True, eq=False, kw_only=True)
class DiagnosisOfVersion3(Diagnosis):
    """The refit is the resistant estimate, and groups have one degree of freedom fewer than G."""

    is_restricted: bool

    @cached_property
    def refit(self) -> Refit:
        if self.refitting not in (Refitting.LAD, Refitting.QUANTILE):
            return replace(super().refit, clusters=None)
        inference, estimates = self.inference, self._start
        if self.is_restricted and len(estimates):
            estimates = inference.quantile_estimates(self.tau)
        refit = inference.quantile(self.refitting.value, estimates, self.tau, self.scale, _powells)
        return replace(refit, clusters=None)

    def _allowing_for_split_levels(self, refit: Refit) -> Refit:
        return refit

    @cached_property
    def _cautious(self) -> MmEstimate | None:
        return self._resistant


def _powells(sample: Sample, residuals: Floats, tau: float) -> Densities | None:
    """With a normal kernel as high as Hall and Sheather's window would be for normal errors."""
    n, p = sample.n, sample.design.shape[1]
    weights = None if sample.weights is None else sample.counts
    deviations = np.abs(residuals - (0.0 if tau == 0.5 else sample.median(residuals)))
    spread = float(order.kth(deviations, min((n + p + 1) // 2, n), weights))
    if not spread:
        return None
    share = min(window(n - p, tau), 0.98 * min(tau, 1 - tau))
    reach = (_NORMAL.inv_cdf(tau + share) - _NORMAL.inv_cdf(tau - share)) / 2
    width = reach * math.sqrt(2 / math.pi) * spread / _NORMAL.inv_cdf(0.75)
    return Densities(kernel(residuals / width) * _NORMAL.pdf(0) / width)
