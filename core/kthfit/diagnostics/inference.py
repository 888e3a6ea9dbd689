"""From a sample to a `Refit`, for each estimator."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics import sandwich
from kthfit.diagnostics.densities import Densities, densities_at_zero
from kthfit.diagnostics.elimination import Elimination
from kthfit.diagnostics.mm import MmEstimate, cautious_estimate, resistant_estimate
from kthfit.diagnostics.refit import Refit
from kthfit.diagnostics.sample import DUST, Sample
from kthfit.diagnostics.sandwich import Covariance
from kthfit.methods import QuantileRegression
from kthfit.model import Problem, Variable
from kthfit.model.residuals import Residuals
from kthfit.numerics import bisquare, order
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.rank import folded, independent_columns
from kthfit.solving import Options, solve
from kthfit.structure.factors import Factor
from kthfit.structure.trimmed_loss import TrimmedLoss

#: E[w] / E[psi'] for the bisquare at the normal (Renaud and Victoria-Feser, JSPI 140, 2010).
_R_SQUARED_CORRECTION = 1.2076
_SPLIT_LEVEL = (
    "The rows of some level of a factor form two halves far apart, and the data cannot say which "
    "half is wrong. The standard errors that involve that level allow for either."
)


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    terms: Mapping[str, Sequence[int]]
    has_intercept: bool


class Inference:
    """Estimates on the marked rows with weight, and the marked columns that they tell apart.

    Any equalities are solved for some coefficients, which leaves a free regression on the others.
    """

    def __init__(
        self,
        whole: Sample,
        rows: Mask,
        columns: Mask,
        labels: Labels,
        equalities: Floats | None = None,
    ) -> None:
        self.rows, self.columns = rows & (whole.copies > 0), columns & rows.any()
        self._labels, self._equalities, self._response = labels, equalities, whole.response
        self._elimination = None
        if equalities is not None:
            self._elimination = Elimination.of(equalities, columns, whole.design)
            whole = self._elimination.reduced(whole)
            self.columns &= ~self._elimination.pivots
        if self.columns.any():
            design = whole.part(self.rows, self.columns).design
            self.columns[self.columns] = independent_columns(design)
        self._whole, self.sample = whole, whole.part(self.rows, self.columns)
        self.freedom = self.sample.n - int(self.columns.sum())

    def coordinates(self, coefficients: Floats) -> Floats:
        """The estimates on the `columns` that give the same fit."""
        if np.any(coefficients[~self.columns]) and self.columns.any():
            design = self._whole.design.compress(self.rows, axis=0)
            return folded(design, coefficients, np.flatnonzero(self.columns))
        return coefficients[self.columns]

    def spread(self, estimates: Floats) -> Floats:
        """Every coefficient, from the estimates on the `columns`."""
        every, elimination = np.zeros(len(self.columns)), self._elimination
        every[self.columns] = estimates
        return every if elimination is None else elimination.origin + elimination.basis @ every

    def trimmed_loss(self, h: float, squares: bool) -> TrimmedLoss:
        """For h observations."""
        sample = self.sample
        weights = None if np.all(sample.counts == 1) else sample.counts
        kept = round(h) if weights is None else h
        return TrimmedLoss(*sample.divided_by_errors, kept, squares, weights)

    def least_squares(self, errors: str) -> Refit:
        sample, estimates = self.sample, np.empty(0)
        if self.columns.any():
            system = LeastSquaresSystem(sample.design, np.sqrt(sample.counts) / sample.errors)
            estimates = system.solve(sample.response)
            effects = np.abs(estimates) * np.abs(sample.design, order="F").max(axis=0)
            estimates[effects < DUST * order.median(np.abs(sample.response))] = 0.0
        residuals = sample.residuals(estimates)
        unexplained = float(sample.counts @ residuals**2)
        scale = math.sqrt(unexplained / self.freedom) if self.freedom > 0 else math.nan
        total, root = self._variation(self._response[self.rows], sample.counts), None
        if errors != "none" and self._has_inference and sample.without_rounding(estimates).any():
            is_classical = errors == "classical"
            root = (
                sandwich.classical(system, scale)
                if is_classical
                else sandwich.least_squares(sample, residuals)
            )
        r_squared = 1 - unexplained / total if total else math.nan
        return self._refit("ols", estimates, root, scale, r_squared, errors)

    def resistant(self, start: Floats, h: float, factors: Sequence[Factor]) -> MmEstimate:
        return resistant_estimate(self.sample, start, h, factors)

    def cautious(self, resistant: MmEstimate, h: float, factors: Sequence[Factor]) -> MmEstimate:
        return cautious_estimate(self.sample, resistant, h, factors)

    def mm(self, estimates: Floats, scale: float, has_errors: bool) -> Refit:
        sample = self.sample
        residuals = sample.residuals(estimates)
        weights = sample.counts * bisquare.weight(residuals / scale)
        explained = self._variation(self._response[self.rows] - residuals * sample.errors, weights)
        r_squared = explained / (explained + _R_SQUARED_CORRECTION * weights @ residuals**2)
        root = self._mm_root(estimates, scale) if has_errors else None
        refit = self._refit("mm", estimates, root, scale, float(r_squared))
        rejected = float(sample.copies @ (weights == 0)) * (sample.groups is None)
        return replace(refit, degrees_of_freedom=refit.degrees_of_freedom - rejected)

    def quantile(
        self,
        estimator: str,
        estimates: Floats,
        tau: float,
        scale: float,
        densities_of: Callable[[Sample, Floats, float], Densities | None] = densities_at_zero,
    ) -> Refit:
        sample, residuals = self.sample, self.sample.without_rounding(estimates)
        densities = densities_of(sample, residuals, tau) if self._has_inference and scale else None
        root = densities and sandwich.quantile(sample, residuals, tau, densities.values)
        refit = self._refit(estimator, estimates, root, scale, math.nan)
        if densities is None or densities.freedom is None:
            return refit
        if clusters := refit.clusters:
            most = min(clusters.most, densities.freedom)
            return replace(refit, clusters=replace(clusters, most=most))
        return replace(
            refit, degrees_of_freedom=min(densities.freedom, self.freedom), is_pooled=True
        )

    def allowing_for_split_levels(self, refit: Refit, factors: Sequence[Factor]) -> Refit:
        """A level whose rows form two far halves could lie at either, which adds to its error."""
        if not factors:
            return refit
        sample, doubts = self.sample, []
        residuals = sample.residuals(refit.estimates[self.columns])
        origin = self.spread(np.zeros(sample.design.shape[1]))
        for factor in factors:
            lower, upper = factor.middles(residuals, sample.counts)
            if (is_split := upper - lower > bisquare.EFFICIENT * refit.scale).any():
                lower, upper = factor.middles(residuals * sample.errors, sample.counts)
                shifts = factor.effects[is_split] * (upper - lower)[is_split, None]
                doubts += [self.spread(shift) - origin for shift in shifts]
        if not doubts:
            return refit
        added = np.where(np.isnan(refit.root[:, :1]), np.nan, np.transpose(doubts))
        return replace(refit, root=np.hstack([refit.root, added]), reason=_SPLIT_LEVEL)

    def quantile_estimates(self, tau: float, start: Floats | None = None) -> Floats:
        sample, variable = self.sample, Variable.free("coefficients", int(self.columns.sum()))
        residuals = Residuals(*sample.divided_by_errors, variable)
        loss = QuantileRegression(tau).loss(residuals, sample.n, sample.weights)
        point = None if start is None else {variable: start}
        return solve(Problem((variable,), loss), Options("auto", progress=False), point).point[
            variable
        ]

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
        whole = np.full((len(self.columns), 1), np.nan)
        if root is not None:
            elimination = self._elimination
            basis = np.eye(len(self.columns)) if elimination is None else elimination.basis
            root = root.after(basis[:, self.columns])
            is_known = self.columns if elimination is None else self.columns | elimination.pivots
            whole = np.where(is_known[:, None], root.root, np.nan)
        return Refit(
            **vars(self._labels),
            estimates=self.spread(estimates),
            estimator=estimator,
            errors="none" if root is None else errors,
            root=whole,
            clusters=root.clusters if root else None,
            equalities=self._equalities,
            n=self.sample.n,
            degrees_of_freedom=freedom,
            scale=scale,
            r_squared=r_squared,
        )
