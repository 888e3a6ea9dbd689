"""The rows of a regression, and how many observations each stands for."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kthfit.arrays import EPS, Floats, Indices, Mask
from kthfit.numerics import compensated, order
from kthfit.numerics.planes import normal_length
from kthfit.numerics.whitening import whitening


@dataclass(frozen=True, eq=False)
class Sample:
    """Whole-number weights are counts of observations. Any others only weigh the rows."""

    design: Floats
    response: Floats
    weights: Floats | None = None
    #: Each row's known error. Residuals are in these units.
    sigma: Floats | None = None
    #: Each row's cluster, by number.
    groups: Indices | None = None
    #: Each column's error, and then the response's. With these, residuals are perpendicular.
    scales: Floats | None = None

    @cached_property
    def has_counts(self) -> bool:
        return self.weights is None or not np.any(self.weights % 1)

    @cached_property
    def copies(self) -> Floats:
        """The observations in each row."""
        if self.weights is None:
            return np.ones(len(self.response))
        return self.weights if self.has_counts else np.sign(self.weights)

    @cached_property
    def n(self) -> float:
        return float(self.copies.sum())

    @cached_property
    def per_weight(self) -> float:
        """The observations that a unit of weight stands for."""
        return 1.0 if self.weights is None else self.n / float(self.weights.sum())

    @cached_property
    def counts(self) -> Floats:
        """The weights, scaled to add up to the number of observations."""
        return self.copies if self.weights is None else self.weights * self.per_weight

    @cached_property
    def errors(self) -> Floats:
        return np.ones(len(self.response)) if self.sigma is None else self.sigma

    def residuals(self, estimates: Floats) -> Floats:
        return compensated.affine(self.design, -estimates, self.response) / self._units(estimates)

    def rounding(self, estimates: Floats) -> Floats:
        """The residual that the rounding of a row's own terms can leave."""
        terms = np.abs(self.response) + np.abs(self.design) @ np.abs(estimates)
        # A row near the origin has no terms to speak of, but shares the intercept's rounding.
        least = np.quantile(terms, 0.25)
        return np.asarray(32 * EPS * np.maximum(terms, least) / self._units(estimates))

    def without_rounding(self, estimates: Floats) -> Floats:
        """The residuals, with 0 for those that are no more than that."""
        residuals = self.residuals(estimates)
        return np.where(np.abs(residuals) > self.rounding(estimates), residuals, 0.0)

    def median(self, values: Floats) -> float:
        return float(order.kth(values, self.n / 2, self.counts))

    def fewest_outweighing(self, count: float, rows: Mask) -> float:
        """The fewest observations among these rows whose counts add up to more than this."""
        if self.has_counts:
            return float(math.floor(count + 1e-9) + 1)
        return float(np.searchsorted(np.cumsum(-np.sort(-self.counts[rows])), count, "right") + 1)

    def basis(self, weights: Floats) -> tuple[Floats, Floats]:
        """A transform T, and design @ T / sigma, whose columns are orthonormal with the weights."""
        transform = whitening(self.design * (np.sqrt(weights) / self.errors)[:, None])
        return transform, compensated.product(self.design, transform, 1e-9) / self.errors[:, None]

    def is_discrete(self, rows: Mask) -> bool:
        """Whether the response repeats a few values in these rows."""
        return bool(2 * len(np.unique(self.response[rows])) <= self.copies[rows].sum())

    def part(self, rows: Mask, columns: Mask) -> Self:
        def taken(values: NDArray[Any] | None) -> Any:
            return None if values is None else values[rows]

        if rows.all() and columns.all():
            return self
        design, response = self.design[np.ix_(rows, columns)], self.response[rows]
        extras = {name: taken(getattr(self, name)) for name in ("weights", "sigma", "groups")}
        scales = None if self.scales is None else self.scales[np.append(columns, True)]
        return replace(self, design=design, response=response, scales=scales, **extras)

    def _units(self, estimates: Floats) -> Floats | float:
        return self.errors if self.scales is None else normal_length(estimates, self.scales)
