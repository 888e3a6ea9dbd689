"""The scale of a fit's errors, its refit, the rows that lie off it, and of what kind they are."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import Floats, Mask
from kthfit.concentration.multistart import good_fit, quick_fit
from kthfit.diagnostics.inference import Inference, Labels
from kthfit.diagnostics.mm import MmEstimate
from kthfit.diagnostics.orthogonal import OrthogonalInference
from kthfit.diagnostics.refit import Refit
from kthfit.diagnostics.sample import Sample
from kthfit.numerics.scale import AbsoluteResiduals
from kthfit.structure.factors import Factor, every_factor

if TYPE_CHECKING:
    from kthfit.diagnostics.leverage import Leverage

#: The kinds of row in the outlier map of Rousseeuw and van Zomeren (JASA 85, 1990).
KINDS = ("regular", "vertical outlier", "good leverage", "bad leverage")
#: An exact fit's own rounding grows as it is carried to rows that it was not fitted to.
_EXTRAPOLATION = 32
#: Other starts are tried on a draw of at most so many rows.
_DRAWN_ROWS = 2000
#: They are not tried past this many multiplications for one least squares fit to those rows.
_MOST_WORK = 4e7
#: From so many rows, the refit gets as far from a rough start as from a polished one.
_MANY_ROWS = 1000

#: A method's `estimate_scale`, or the scale that it gave.
ScaleEstimate: TypeAlias = Callable[[AbsoluteResiduals, float], float] | float


class Refitting(StrEnum):
    MM = auto()
    OLS = auto()
    LAD = auto()
    QUANTILE = auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class Diagnosis:
    """The diagnostics of the rows that were fitted, each computed when first read."""

    sample: Sample
    labels: Labels
    optimum: Floats
    #: The coefficients that no restriction holds at 0.
    active: Mask
    #: The columns of the design that measure a quantity, unlike the intercept and factors.
    quantities: Mask
    #: Sets of columns that may be a factor, though they are no plain dummies.
    cells: Sequence[Mask]
    refitting: Refitting
    #: The quantile that was fitted, or else a half.
    tau: float
    #: Whether an MM-estimate gives the scale and the flags, in place of the optimum.
    flags_by_refit: bool
    scale_estimate: ScaleEstimate
    #: The coefficients that were free to follow the errors.
    p: int
    #: The weight of the rows that the loss looks at.
    h: float
    cutoff: float
    stored_leverage: "Leverage | None"
    #: A row for each linear equality that the optimum and the refit meet, and its value at the end.
    equalities: Floats | None = None

    @cached_property
    def centre(self) -> float:
        """The residual around which the rows lie: 0, unless the fit is to an outer quantile."""
        sample = self.sample
        return 0.0 if self.tau == 0.5 else sample.median(sample.without_rounding(self.optimum))

    @cached_property
    def optimum_scale(self) -> float:
        """The method's own estimate, from the optimum's residuals."""
        if not callable(self.scale_estimate):
            return self.scale_estimate
        sample = self.sample
        sizes = np.abs(sample.without_rounding(self.optimum) - self.centre)
        present = sample.copies > 0
        weights = None if sample.weights is None else sample.counts[present]
        residuals = AbsoluteResiduals(sizes[present], self.p, weights)
        return float(self.scale_estimate(residuals, self.h * sample.per_weight))

    @cached_property
    def scale(self) -> float:
        return self._judging.scale if self._judging else self.optimum_scale

    @cached_property
    def reference(self) -> Floats:
        """The coefficients by which rows are flagged."""
        return self.inference.spread(self._judging.estimates) if self._judging else self.optimum

    @cached_property
    def judge(self) -> str:
        """Whose those are: the "optimum", the "refit", the "resistant" estimate or a "free" fit."""
        if self._judging is None:
            return "optimum"
        return "refit" if self._judging is self._cautious else "resistant"

    @cached_property
    def residuals(self) -> Floats:
        """From the reference and the centre, and in units of any sigma."""
        return self.sample.residuals(self.reference) - self.centre

    @cached_property
    def flagged(self) -> Mask:
        rounding = self.sample.rounding(self.reference)
        limit = self.cutoff * self.scale if self.scale else _EXTRAPOLATION * rounding
        return (np.abs(self.residuals) > np.maximum(limit, rounding)) & (self.sample.copies > 0)

    @cached_property
    def refit(self) -> Refit:
        if self.refitting is Refitting.OLS:
            return self.inference.least_squares("sandwich")
        if self.refitting in (Refitting.LAD, Refitting.QUANTILE):
            refit = self.inference.quantile(self.refitting.value, self._start, self.tau, self.scale)
        elif found := self._cautious:
            refit = self.inference.mm(found.estimates, found.scale, not self.has_collapsed)
        else:
            return self._on_rows(~self.flagged).least_squares("none")
        return self._allowing_for_split_levels(refit)

    def _allowing_for_split_levels(self, refit: Refit) -> Refit:
        if refit.errors == "none" or self.tau != 0.5:
            return refit
        return self.inference.allowing_for_split_levels(refit, self.factors)

    @cached_property
    def ols(self) -> Refit:
        if self.active.all() and self.sample.scales is None and self.equalities is None:
            return self.inference.least_squares("classical")
        sample, every = replace(self.sample, scales=None), np.ones(len(self.active), dtype=bool)
        return Inference(sample, sample.copies > 0, every, self.labels).least_squares("classical")

    @cached_property
    def has_collapsed(self) -> bool:
        """Whether the fit runs through repeated values of the response, and rejects the rest."""
        has_imploded = not self.scale or bool(self._resistant and self._resistant.has_imploded)
        return has_imploded and self.sample.is_discrete(~self.flagged & (self.sample.copies > 0))

    @cached_property
    def factors(self) -> list[Factor]:
        """Among the rows and the columns of the refit."""
        columns = self.inference.columns
        return every_factor(self.inference.sample.design, [each[columns] for each in self.cells])

    @property
    def breakdown(self) -> float:
        return min(min(self._fewest_to_ruin) / self.sample.n, 1.0)

    @property
    def has_weak_part(self) -> bool:
        """Whether a level, or a column that is mostly 0, breaks down sooner than the whole fit."""
        return min(self._fewest_to_ruin) < self._fewest_to_ruin[0]

    @cached_property
    def leverage(self) -> "Leverage":
        from kthfit.diagnostics.leverage import Leverage

        predictors = self.sample.design[:, self.quantities]
        return self.stored_leverage or Leverage.of(predictors, self.sample.counts)

    @cached_property
    def kinds(self) -> NDArray[np.object_]:
        is_far = (self.leverage.distances > self.leverage.limit) & (self.sample.copies > 0)
        return np.array(KINDS, dtype=object)[self.flagged + 2 * is_far]

    @property
    def resistant_h(self) -> float:
        """The observations that a resistant fit keeps, even if the method trims none."""
        n, h = self.sample.n, self.h * self.sample.per_weight
        return h if h < n * (1 - 1e-9) else (n + int(self.inference.columns.sum()) + 1) // 2

    def from_other_starts(self, seed: int) -> list["Diagnosis"]:
        """This diagnosis and those from fresh LMS and LTS fits, all on the same draw of rows."""
        n, p = len(self.sample.response), int(self.inference.columns.sum())
        size = min(n, _DRAWN_ROWS)
        if self.refitting is not Refitting.MM or size * p**2 > _MOST_WORK:
            return []
        own = self if size == n else self._on_a_draw(size, seed)
        inference, h = own.inference, own.resistant_h
        if not 0 < inference.columns.sum() < h:
            return []
        diagnoses = [own]
        for step, squares in enumerate((True, False), 1):
            loss = inference.trimmed_loss(h, squares)
            start = quick_fit(loss, seed + step) if n >= _MANY_ROWS else None
            start = good_fit(loss, seed + step) if start is None else start
            diagnoses.append(replace(own, optimum=inference.spread(start)))
        return diagnoses

    def _on_a_draw(self, size: int, seed: int) -> "Diagnosis":
        rows = np.zeros(len(self.sample.response), dtype=bool)
        present = np.flatnonzero(self.sample.copies)
        rows[np.random.default_rng(seed).choice(present, min(size, len(present)), False)] = True
        sample = self.sample.part(rows, np.ones(len(self.active), dtype=bool))
        kept = math.ceil(self.resistant_h * sample.n / self.sample.n)
        return replace(self, sample=sample, h=kept / sample.per_weight)

    @cached_property
    def _fewest_to_ruin(self) -> list[float]:
        """The observations that are too many for h, and then those that are half of each part."""
        sample, h = self.inference.sample, self.h * self.sample.per_weight
        counts, design = sample.counts, sample.design
        parts = [design[:, column] != 0 for column in np.flatnonzero((design == 0).any(axis=0))]
        parts += [each.levels == np.bincount(each.levels, counts).argmin() for each in self.factors]
        halves = [sample.fewest_outweighing(counts[rows].sum() / 2 - 1e-6, rows) for rows in parts]
        return [
            sample.fewest_outweighing(max(min(sample.n - h, h - self.p), 0), counts > 0),
            *halves,
        ]

    @cached_property
    def _resistant(self) -> MmEstimate | None:
        """None for an exact fit, or where a penalty stood in for too few rows."""
        if self.refitting is not Refitting.MM:
            return None
        sample, h = self.inference.sample, self.resistant_h
        if not 0 < sample.design.shape[1] < h <= sample.n:
            return None
        is_exact = sample.counts @ (sample.without_rounding(self._start) == 0) >= h * (1 - 1e-9)
        return None if is_exact else self.inference.resistant(self._start, h, self.factors)

    @cached_property
    def _cautious(self) -> MmEstimate | None:
        found = self._resistant
        if found is None or (
            found.has_imploded and self.inference.sample.is_discrete(~self._beyond(found))
        ):
            return found
        return self.inference.cautious(found, self.resistant_h, self.factors)

    @cached_property
    def _judging(self) -> MmEstimate | None:
        """The estimate that flags rows: the refit, unless the resistant one flags others too."""
        if not self.flags_by_refit or self._resistant is None or self._cautious is None:
            return None
        if self._cautious is self._resistant:
            return self._cautious
        is_missed = self._beyond(self._resistant) & ~self._beyond(self._cautious)
        return self._resistant if is_missed.any() else self._cautious

    def _beyond(self, found: MmEstimate) -> Mask:
        return np.abs(self.inference.sample.residuals(found.estimates)) > self.cutoff * found.scale

    @cached_property
    def _start(self) -> Floats:
        """The optimum, on the columns of the refit."""
        return self.inference.coordinates(self.optimum)

    @cached_property
    def inference(self) -> Inference:
        return self._on_rows(self.sample.copies > 0)

    def _on_rows(self, rows: Mask) -> Inference:
        kind = Inference if self.sample.scales is None else OrthogonalInference
        return kind(self.sample, rows, self.active, self.labels, self.equalities)
