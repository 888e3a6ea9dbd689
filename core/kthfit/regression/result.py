"""What a fit returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kthfit._utils.text import distinct
from kthfit.arrays import Floats, Indices, Mask, with_ones
from kthfit.diagnostics.outliers import Diagnosis, ScaleEstimate
from kthfit.diagnostics.refit import LeastSquares
from kthfit.errors import InputError
from kthfit.methods import LeastAbsoluteDeviations, LeastMedianOfSquares, LeastTrimmedSquares
from kthfit.numerics import compensated, order
from kthfit.numerics.scale import AbsoluteResiduals
from kthfit.regression.data import Data
from kthfit.regression.record import record_of
from kthfit.solving.result import Report

if TYPE_CHECKING:
    from kthfit.regression.summary import Summary

#: Release 0.1.0 wrote no version, and counts as 1.
_PICKLE_VERSION = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit(Report):
    """What `kthfit.fit` returns: the coefficients, with a `Report` of what was proven about them.

    Positions and arrays of rows follow the table that was given, so a row that was left out for
    a missing value has a residual of NaN. Diagnostics are computed when they are first read.

    Attributes:
        method: As asked for, like `has_intercept`, `penalty`, `alpha`, `budget` and `cutoff`.
        n: The number of rows in `data`, the predictors and response that were fitted.
        p: The number of coefficients, with the intercept but without the redundant ones.
        h: The number of rows kept, for the methods that take it.
        kept_weight: The weight of the rows that the loss looks at, for every method.
        redundant: Columns that earlier ones determine. Their coefficients are 0.
        is_restricted: Whether a penalty, a bound or a constraint acts on the slopes.
        solution: Any intercept, and then the slopes.
        scale_estimate: From the method, like `has_robust_scale` and `is_ols`.

    Examples:
        >>> fit = kthfit.fit("stack.loss ~ .", data=kthfit.read("stackloss"), method="lts")
        >>> fit.outliers, fit.record()["outliers"], "optimal" in str(fit.summary())
        (array([ 0,  2,  3, 20]), [1, 3, 4, 21], True)
    """

    method: str
    n: int
    p: int
    h: float | None
    has_intercept: bool
    redundant: tuple[str, ...]
    penalty: str | None
    alpha: float | None
    budget: float | None
    is_restricted: bool = field(repr=False)
    cutoff: float = field(repr=False)
    data: Data = field(repr=False)
    kept_weight: float = field(repr=False)
    solution: Floats | None = field(repr=False)
    scale_estimate: ScaleEstimate = field(repr=False)
    has_robust_scale: bool = field(repr=False)
    is_ols: bool = field(repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, the intercept first."""
        return distinct(["Intercept"] * self.has_intercept + list(self.data.names))

    @property
    def intercept(self) -> float:
        estimates = self._estimates
        return float(estimates[0]) if self.has_intercept else 0.0

    @property
    def coef(self) -> Floats:
        """The slopes, in column order."""
        return self._estimates[int(self.has_intercept) :].copy()

    @property
    def coefficients(self) -> dict[str, float]:
        """Every coefficient by name, the intercept first."""
        return dict(zip(self.names, self._estimates.tolist(), strict=True))

    @property
    def residuals(self) -> Floats:
        return self.data.spread(self.diagnosis.residuals, np.nan)

    @property
    def fitted(self) -> Floats:
        return self.data.spread(compensated.affine(self.diagnosis.design, self._estimates), np.nan)

    @property
    def subset(self) -> Mask:
        """The rows that the loss looks at."""
        sizes = np.abs(self.diagnosis.residuals)
        return self.data.spread(order.shares(sizes, self.kept_weight, self.data.weights) > 0, False)

    @property
    def scale(self) -> float:
        """An estimate of the errors' standard deviation that is as robust as the method."""
        return self.diagnosis.scale

    @property
    def outliers(self) -> Indices:
        """The positions of the rows whose residual is beyond `cutoff` scales."""
        return self.data.rows[self.diagnosis.flagged]

    @property
    def left_out(self) -> Indices:
        """The positions of the rows that were not fitted, as for a missing value."""
        return self.data.left_out

    @property
    def distances(self) -> Floats:
        """How far each row's continuous predictors lie from the bulk, by the reweighted MCD."""
        return self.data.spread(self.diagnosis.leverage.distances, np.nan)

    @property
    def kinds(self) -> NDArray[np.object_]:
        """For each row: regular, vertical outlier, good leverage, bad leverage or left out."""
        return self.data.spread(self.diagnosis.kinds, "left out")

    @property
    def total_weight(self) -> float:
        return self.data.total_weight

    @property
    def trims(self) -> bool:
        return self.kept_weight < self.total_weight * (1 - 1e-9)

    @property
    def breakdown(self) -> float:
        """The least share of bad rows that can ruin the fit, for data in general position."""
        n, h = self.total_weight, self.kept_weight
        return min(max(min(n - h, h - self._free_coefficients), 0) + 1, n) / n

    @cached_property
    def refit(self) -> LeastSquares:
        """Least squares on the unflagged rows. A slope that was restricted to 0 stays there."""
        return self._least_squares(~self.diagnosis.flagged, self._active)

    @cached_property
    def ols(self) -> LeastSquares:
        """Least squares on all the rows, for comparison."""
        return self._least_squares(
            np.ones(self.n, dtype=bool), np.ones(len(self.names), dtype=bool)
        )

    def predict(self, X: Any, *, refit: bool = False) -> Floats:
        """The fitted response for new rows `X`, laid out as the fit's own. A gap gives NaN.

        With `refit`, it uses least squares on the unflagged rows in place of the optimum.

        Examples:
            >>> kthfit.fit([1, 2, 3, 4, 5], [3, 5, 7, 9, 100]).predict([10, 20]).round(6)
            array([21., 41.])
        """
        source = self.refit if refit else self
        return compensated.affine(self.data.predictors_of(X), source.coef, source.intercept)

    def summary(self) -> "Summary":
        """The report for people: text when printed, and HTML in a notebook."""
        from kthfit.regression.summary import summarise

        return summarise(self)

    def record(self) -> dict[str, Any]:
        """Plain data that strict JSON can hold. Rows count from 1, as in a file."""
        return record_of(self)

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        """With the scale in place of its estimator, so that a pickle needs no plugin."""
        scale = self.scale if self.has_answer else np.nan
        return {**vars(self), "scale_estimate": scale, "pickle_version": _PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("pickle_version", 1) > _PICKLE_VERSION:
            raise InputError("This fit was pickled by a later release. Upgrade kthfit to open it.")
        vars(self).update(_fields_since_0_1_0(state["method"]) | state)
        if "diagnosis" in state:
            vars(self.diagnosis).setdefault("scale_estimate", self.scale_estimate)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The diagnostics for just the rows that were fitted."""
        data, design = self.data, self.data.predictors
        quantities = data.origin.encoding.quantities if data.origin else (True,) * len(data.names)
        return Diagnosis(
            design=with_ones(design) if self.has_intercept else design,
            response=data.response,
            weights=data.weights,
            estimates=self._estimates,
            quantities=np.array((False,) * self.has_intercept + quantities, dtype=bool),
            scale_estimate=self.scale_estimate,
            p=self._free_coefficients,
            h=self.kept_weight,
            cutoff=self.cutoff,
        )

    @property
    def _estimates(self) -> Floats:
        self.require_answer()
        assert self.solution is not None
        return self.solution

    @property
    def _active(self) -> Mask:
        """The coefficients that no restriction holds at 0."""
        active: Mask = (self._estimates != 0) | (not self.is_restricted)
        active[: int(self.has_intercept)] = True
        return active

    @property
    def _free_coefficients(self) -> int:
        """The p of the scale and breakdown point. Under restrictions it is at most half of h."""
        if not self.is_restricted:
            return self.p
        return int(min(self._active.sum(), self.kept_weight // 2))

    def _least_squares(self, rows: Mask, columns: Mask) -> LeastSquares:
        known = self.diagnosis
        rows = rows & (known.counts > 0)
        return LeastSquares.of(
            known.design[rows],
            known.response[rows],
            known.counts[rows],
            names=self.names,
            has_intercept=self.has_intercept,
            columns=columns,
        )


def _fields_since_0_1_0(method: str) -> dict[str, Any]:
    """That release pickled only the method's name, which then decided all of these."""
    special = LeastMedianOfSquares(), LeastTrimmedSquares(), LeastAbsoluteDeviations()
    estimates = {each.name: each.estimate_scale for each in special}
    return {
        "scale_estimate": estimates.get(method, AbsoluteResiduals.default_scale),
        "has_robust_scale": method == "lad",
        "is_ols": method == "ols",
    }
