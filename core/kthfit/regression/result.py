"""What a fit returns."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import Floats, Indices, Mask
from kthfit.diagnostics.earlier import DiagnosisBeforeMm, DiagnosisOfVersion3
from kthfit.diagnostics.inference import Labels
from kthfit.diagnostics.limits import StatedLimits
from kthfit.diagnostics.outliers import Diagnosis, Refitting, ScaleEstimate
from kthfit.diagnostics.refit import Refit
from kthfit.diagnostics.restricted import RestrictedDiagnosis
from kthfit.diagnostics.rivals import has_rivals
from kthfit.diagnostics.ties import LossShape, Ties
from kthfit.errors import InputError
from kthfit.methods import LeastAbsoluteDeviations, LeastMedianOfSquares, LeastTrimmedSquares
from kthfit.numerics import order
from kthfit.numerics.scale import AbsoluteResiduals
from kthfit.regression.equation import Equation
from kthfit.regression.record import record_of
from kthfit.regression.saving import save

if TYPE_CHECKING:
    from kthfit.diagnostics.leverage import Leverage
    from kthfit.regression.summary import Summary

#: Release 0.1.0 wrote no version, and counts as 1.
_PICKLE_VERSION = 4
#: The parts of a diagnosis that a pickle holds, so that no later method changes its report.
_FINDINGS = "refit", "reference", "judge", "scale", "centre", "has_collapsed"


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit(Equation):
    """What `kthfit.fit` returns: the coefficients, with a `Report` of what was proven about them.

    Positions and arrays of rows follow the table that was given, so a row that was left out for
    a missing value has a residual of NaN. Diagnostics are computed when they are first read.

    Attributes:
        cutoff: As asked for.
        kept_weight: The weight of the rows that the loss looks at, for every method.
        is_restricted: Whether a penalty, a bound or a constraint acts on the slopes.
        scale_estimate: From the method, like `has_robust_scale`, `has_own_scale` and `is_ols`.
        loss_shape: Which rule for tied optima applies.
        limits: The restrictions, which the refit keeps. A pickle holds `findings` in their place.
        findings: The refit, the scale and what else decides the flags, as they were pickled.
        made_in_version: That of the pickle it came from, if that was too early to hold findings.
        stored_leverage: The robust distances, if they were known when it was pickled.

    Examples:
        >>> fit = kthfit.fit("stack.loss ~ .", data=kthfit.read("stackloss"), method="lts")
        >>> fit.outliers, fit.record()["outliers"], "optimal" in str(fit.summary())
        (array([ 0,  2,  3, 20]), [1, 3, 4, 21], True)
    """

    is_restricted: bool = field(repr=False)
    cutoff: float = field(repr=False)
    kept_weight: float = field(repr=False)
    scale_estimate: ScaleEstimate = field(repr=False)
    has_robust_scale: bool = field(repr=False)
    has_own_scale: bool = field(repr=False)
    is_ols: bool = field(repr=False)
    loss_shape: LossShape | None = field(repr=False)
    limits: StatedLimits | None = field(default=None, repr=False)
    findings: Mapping[str, Any] | None = field(default=None, repr=False)
    made_in_version: int = field(default=_PICKLE_VERSION, repr=False)
    stored_leverage: "Leverage | None" = field(default=None, repr=False)

    @property
    def residuals(self) -> Floats:
        """Those of the optimum, in the response's units, even for an orthogonal fit."""
        return self.data.fitted_and_residuals(self._estimates)[1]

    @property
    def fitted(self) -> Floats:
        return self.data.fitted_and_residuals(self._estimates)[0]

    @property
    def subset(self) -> Mask:
        """The rows that the loss looks at."""
        sizes = np.abs(self.diagnosis.sample.residuals(self._estimates))
        return self.data.spread(order.shares(sizes, self.kept_weight, self.data.weights) > 0, False)

    @property
    def scale(self) -> float:
        """An estimate of the errors' standard deviation that is as robust as the method.

        With `sigma`, it is the common factor by which those errors are off.
        """
        return self.diagnosis.scale

    @property
    def outliers(self) -> Indices:
        """The positions of the rows beyond `cutoff` scales from the fit, once it is unshrunk."""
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
        """The least share of bad rows that can ruin the fit, or one level of a factor in it."""
        return self.diagnosis.breakdown

    @property
    def refit(self) -> Refit:
        """The estimate to report. It keeps any penalty and constraints."""
        return self.diagnosis.refit

    @property
    def ols(self) -> Refit:
        """Least squares on all the rows, with classical standard errors, for comparison."""
        return self.diagnosis.ols

    @cached_property
    def is_tied(self) -> bool:
        """Whether other coefficients were found that have the same objective."""
        if self.loss_shape is None:
            return False
        data, intercept = self.data, self.has_intercept
        columns = np.array([True] * intercept + [name not in self.redundant for name in data.names])
        sample = data.in_sorted_order().sample(intercept)
        ties = Ties(sample, columns, data.cells(intercept), self.loss_shape, self.kept_weight)
        return ties.exist(self._estimates)

    @cached_property
    def has_rivals(self) -> bool | None:
        """Whether other starts lead to another refit, over half a standard error away, as good.

        None if no start is tried: the method trims nothing, or the problem is too large.
        """
        if not self.trims or (self.is_restricted and self.limits is None):
            return None
        return has_rivals(self.diagnosis, self.options.get("seed") or 0)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all that `kthfit.load` needs to predict, and none of the rows, as JSON at `path`.

        Examples:
            >>> kthfit.fit([1, 2, 3, 4, 5], [3, 5, 7, 9, 100]).save("fit.json")
        """
        self.require_answer()
        save(self, self.record(), path)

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
        """With findings in place of the code behind them, so that no plugin or lambda is needed."""
        state = _uncached(vars(self)) | {"limits": None, "pickle_version": _PICKLE_VERSION}
        if not self.has_answer:
            return state | {"scale_estimate": np.nan}
        findings = {name: getattr(self.diagnosis, name) for name in _FINDINGS}
        return state | {"scale_estimate": self.diagnosis.optimum_scale, "findings": findings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.pop("pickle_version", 1)
        if version > _PICKLE_VERSION:
            raise InputError("This fit was pickled by a later release. Upgrade kthfit to open it.")
        if version < 2:
            state = _fields_since_0_1_0(state["method"]) | state
        if version < 3:
            state |= {"has_own_scale": True, "loss_shape": None}
        if version < 4:
            state["made_in_version"] = 2 if state.pop("predates_mm", True) else 3
            if (weights := state["data"].weights) is not None:
                meaning = "sampling" if np.any(weights % 1) else "counts"
                state["data"] = state["data"].with_weights_as(meaning)
        super().__setstate__(_uncached(state))

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """The diagnostics for just the rows that were fitted."""
        data, intercept = self.data, self.has_intercept
        quantities = data.origin.encoding.quantities if data.origin else (True,) * len(data.names)
        diagnosis = self._kind_of_diagnosis(
            sample=data.sample(intercept),
            labels=Labels(self.names, data.terms(intercept), intercept),
            optimum=self._estimates,
            active=self._active,
            quantities=np.array((False,) * intercept + quantities, dtype=bool),
            cells=data.cells(intercept),
            refitting=self._refitting,
            tau=self.tau or 0.5,
            flags_by_refit=not (self.has_own_scale or (self.is_restricted and self.limits is None)),
            scale_estimate=self.scale_estimate,
            p=self._free_coefficients,
            h=self.kept_weight,
            cutoff=self.cutoff,
            stored_leverage=self.stored_leverage,
        )
        vars(diagnosis).update(self.findings or {})
        return diagnosis

    @property
    def _kind_of_diagnosis(self) -> Callable[..., Diagnosis]:
        if self.made_in_version < 3:
            return DiagnosisBeforeMm
        if self.made_in_version == 3:
            return partial(DiagnosisOfVersion3, is_restricted=self.is_restricted)
        if self.limits is None:
            return Diagnosis
        return partial(RestrictedDiagnosis, limits=self.limits, method=self.method)

    @property
    def _refitting(self) -> Refitting:
        if self.tau is not None:
            return Refitting.QUANTILE
        is_lad = self.method == "lad" and self.made_in_version > 3
        if is_lad or self.loss_shape is LossShape.ABSOLUTE:
            return Refitting.LAD
        return Refitting.MM if self.trims or self.has_robust_scale else Refitting.OLS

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


def _uncached(state: dict[str, Any]) -> dict[str, Any]:
    """Without what can be computed again. Robust distances stay, as a heuristic found them."""
    kept = {
        key: value
        for key, value in state.items()
        if key not in ("diagnosis", "is_tied", "refit", "ols")
    }
    if "diagnosis" in state and (leverage := vars(state["diagnosis"]).get("leverage")):
        kept["stored_leverage"] = leverage
    return kept


def _fields_since_0_1_0(method: str) -> dict[str, Any]:
    """That release pickled only the method's name, which then decided all of these."""
    special = LeastMedianOfSquares(), LeastTrimmedSquares(), LeastAbsoluteDeviations()
    estimates = {each.name: each.estimate_scale for each in special}
    return {
        "scale_estimate": estimates.get(method, AbsoluteResiduals.default_scale),
        "has_robust_scale": method == "lad",
        "is_ols": method == "ols",
    }
