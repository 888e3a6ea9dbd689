"""Which rows lie off a fit, and of what kind they are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import EPS, Floats, Mask
from kthfit.numerics import compensated
from kthfit.numerics.scale import AbsoluteResiduals

if TYPE_CHECKING:
    from kthfit.diagnostics.leverage import Leverage

#: The kinds of row in the outlier map of Rousseeuw and van Zomeren (JASA 85, 1990).
KINDS = ("regular", "vertical outlier", "good leverage", "bad leverage")
#: An exact fit's own rounding grows as it is carried to rows that it was not fitted to.
_EXTRAPOLATION = 32

#: A method's `estimate_scale`, or the scale that it gave.
ScaleEstimate: TypeAlias = Callable[[AbsoluteResiduals, float], float] | float


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The diagnostics of the rows that were fitted, each computed when first read."""

    design: Floats
    response: Floats
    weights: Floats | None
    estimates: Floats
    #: The columns of the design that measure a quantity, unlike the intercept and factors.
    quantities: Mask
    scale_estimate: ScaleEstimate
    #: The coefficients that were free to follow the errors.
    p: int
    #: The weight of the rows that the loss looks at.
    h: float
    cutoff: float

    @cached_property
    def residuals(self) -> Floats:
        return compensated.affine(self.design, -self.estimates, self.response)

    @cached_property
    def counts(self) -> Floats:
        """How often each row counts. Weights that average under 1 are raised to average 1."""
        if self.weights is None:
            return np.ones(len(self.response))
        return self.weights * self._raising

    @cached_property
    def scale(self) -> float:
        if not callable(self.scale_estimate):
            return self.scale_estimate
        sizes = np.abs(self.residuals)
        sizes[sizes <= self._rounding] = 0.0
        present = self.counts > 0
        weights = None if self.weights is None else self.counts[present]
        residuals = AbsoluteResiduals(sizes[present], self.p, weights)
        return float(self.scale_estimate(residuals, self.h * self._raising))

    @cached_property
    def flagged(self) -> Mask:
        limit = self.cutoff * self.scale if self.scale else _EXTRAPOLATION * self._rounding
        return (np.abs(self.residuals) > np.maximum(limit, self._rounding)) & (self.counts > 0)

    @cached_property
    def leverage(self) -> "Leverage":
        from kthfit.diagnostics.leverage import Leverage

        return Leverage.of(self.design[:, self.quantities], self.counts)

    @cached_property
    def kinds(self) -> NDArray[np.object_]:
        is_far = (self.leverage.distances > self.leverage.limit) & (self.counts > 0)
        return np.array(KINDS, dtype=object)[self.flagged + 2 * is_far]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "scale_estimate": self.scale}

    @property
    def _raising(self) -> float:
        if self.weights is None:
            return 1.0
        return max(int(np.count_nonzero(self.weights)) / float(self.weights.sum()), 1.0)

    @cached_property
    def _rounding(self) -> Floats:
        """The residual that the rounding of a row's own terms can leave."""
        terms = np.abs(self.response) + np.abs(self.design) @ np.abs(self.estimates)
        # A row near the origin has no terms to speak of, but shares the intercept's rounding.
        return np.asarray(32 * EPS * np.maximum(terms, np.quantile(terms, 0.25)))
