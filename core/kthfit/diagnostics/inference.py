"""From a sample to a `Refit`, for each estimator."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics import sandwich
from kthfit.diagnostics.mm import MmEstimate, mm_estimate
from kthfit.diagnostics.refit import Refit
from kthfit.diagnostics.sample import Sample
from kthfit.diagnostics.sandwich import Covariance
from kthfit.methods import QuantileRegression
from kthfit.model import Problem, Variable
from kthfit.model.residuals import Residuals
from kthfit.numerics import bisquare, order
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.rank import independent_columns
from kthfit.solving import Options, solve
from kthfit.structure.factors import Factor

#: A term this far below the rounding of a typical response stands for 0.
_DUST = 1e-22
#: E[w] / E[psi'] for the bisquare at the normal (Renaud and Victoria-Feser, JSPI 140, 2010).
_R_SQUARED_CORRECTION = 1.2076


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    terms: Mapping[str, Sequence[int]]
    has_intercept: bool


class Inference:
    """Estimates on the marked rows with weight, and the marked columns that they tell apart."""

    def __init__(self, whole: Sample, rows: Mask, columns: Mask, labels: Labels) -> None:
        self.rows, self.columns = rows & (whole.copies > 0), columns & rows.any()
        if self.columns.any():
            design = whole.part(self.rows, self.columns).design
            self.columns[self.columns] = independent_columns(design)
        self.sample, self._labels = whole.part(self.rows, self.columns), labels
        self.freedom = self.sample.n - int(self.columns.sum())

    def least_squares(self, errors: str) -> Refit:
        sample, estimates = self.sample, np.empty(0)
        if self.columns.any():
            system = LeastSquaresSystem(sample.design, np.sqrt(sample.counts) / sample.errors)
            estimates = system.solve(sample.response)
            effects = np.abs(estimates) * np.abs(sample.design, order="F").max(axis=0)
            estimates[effects < _DUST * order.median(np.abs(sample.response))] = 0.0
        residuals = sample.residuals(estimates)
        unexplained = float(sample.counts @ residuals**2)
        scale = math.sqrt(unexplained / self.freedom) if self.freedom > 0 else math.nan
        total, root = self._variation(sample.response, sample.counts), None
        if errors != "none" and self._has_inference and sample.without_rounding(estimates).any():
            is_classical = errors == "classical"
            root = (
                sandwich.classical(sample, scale)
                if is_classical
                else sandwich.least_squares(sample, residuals)
            )
        r_squared = 1 - unexplained / total if total else math.nan
        return self._refit("ols", estimates, root, scale, r_squared, errors)

    def mm_estimate(self, start: Floats, h: float, factors: Sequence[Factor]) -> MmEstimate:
        return mm_estimate(self.sample, start, h, factors)

    def mm(self, estimates: Floats, scale: float, has_errors: bool) -> Refit:
        sample = self.sample
        residuals = sample.residuals(estimates)
        weights = sample.counts * bisquare.weight(residuals / scale)
        explained = self._variation(sample.response - residuals * sample.errors, weights)
        r_squared = explained / (explained + _R_SQUARED_CORRECTION * weights @ residuals**2)
        root = self._mm_root(estimates, scale) if has_errors else None
        refit = self._refit("mm", estimates, root, scale, float(r_squared))
        rejected = float(sample.copies @ (weights == 0)) * (sample.groups is None)
        return replace(refit, degrees_of_freedom=refit.degrees_of_freedom - rejected)

    def quantile(self, estimator: str, estimates: Floats, tau: float, scale: float) -> Refit:
        residuals = self.sample.without_rounding(estimates)
        root = sandwich.quantile(self.sample, residuals, tau) if self._has_inference else None
        return self._refit(estimator, estimates, root, scale, math.nan)

    def quantile_estimates(self, tau: float) -> Floats:
        """Those with no restriction."""
        sample, variable = self.sample, Variable.free("coefficients", int(self.columns.sum()))
        design, response = sample.design / sample.errors[:, None], sample.response / sample.errors
        residuals = Residuals(design, response, variable)
        loss = QuantileRegression(tau).loss(residuals, sample.n, sample.weights)
        return solve(Problem((variable,), loss), Options("auto", progress=False)).point[variable]

    def spread(self, estimates: Floats) -> Floats:
        """With 0 for the other columns."""
        every = np.zeros(len(self.columns))
        every[self.columns] = estimates
        return every

    def _mm_root(self, estimates: Floats, scale: float) -> Covariance | None:
        return sandwich.mm(self.sample, self.sample.residuals(estimates), scale)

    @property
    def _has_inference(self) -> bool:
        return self.freedom > 0 and bool(self.columns.any())

    def _variation(self, values: Floats, weights: Floats) -> float:
        weights = weights / self.sample.errors**2
        has_centre = self._labels.has_intercept and weights.any()
        return float(
            weights @ (values - (np.average(values, 0, weights) if has_centre else 0)) ** 2
        )

    def _refit(
        self,
        estimator: str,
        estimates: Floats,
        root: Covariance | None,
        scale: float,
        r_squared: float,
        errors: str = "sandwich",
    ) -> Refit:
        freedom, groups = self.freedom, self.sample.groups
        if errors == "sandwich" and groups is not None:
            errors, freedom = "cluster", len(np.unique(groups)) - 1
        whole = np.full((len(self.columns), 1 if root is None else len(root.root)), np.nan)
        if root is not None:
            whole[self.columns] = root.root
        return Refit(
            **vars(self._labels),
            estimates=self.spread(estimates),
            estimator=estimator,
            errors="none" if root is None else errors,
            root=whole,
            clusters=root and root.after(np.eye(len(self.columns))[:, self.columns]).clusters,
            n=self.sample.n,
            degrees_of_freedom=freedom,
            scale=scale,
            r_squared=r_squared,
        )
