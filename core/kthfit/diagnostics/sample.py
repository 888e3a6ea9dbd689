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

#: A term this far below the rounding of a typical response stands for 0.
DUST = 1e-22


@dataclass(frozen=True, eq=False)
class Sample:
    """Each row is one observation, unless the weights are counts."""

    design: Floats
    response: Floats
    weights: Floats | None = None
    #: Each row's known error. Residuals are in these units.
    sigma: Floats | None = None
    #: Each row's cluster, by number.
    groups: Indices | None = None
    #: Each column's error, and then the response's. With these, residuals are perpendicular.
    scales: Floats | None = None
    weights_are_counts: bool = False

    @cached_property
    def has_counts(self) -> bool:
        return self.weights is None or self.weights_are_counts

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
        if self.weights is None or self.weights_are_counts:
            return 1.0
        return self.n / float(self.weights.sum())

    @cached_property
    def counts(self) -> Floats:
        """The weights, scaled to add up to the number of observations."""
        return self.copies if self.weights is None else self.weights * self.per_weight

    @cached_property
    def errors(self) -> Floats:
        return np.ones(len(self.response)) if self.sigma is None else self.sigma

    @property
    def divided_by_errors(self) -> tuple[Floats, Floats]:
        """The design and the response."""
        return self.design / self.errors[:, None], self.response / self.errors

    def residuals(self, estimates: Floats) -> Floats:
        return self._residual_cache.at(estimates) / self._units(estimates)

    def rounding(self, estimates: Floats) -> Floats:
        """The residual that the rounding of a row's own terms can leave."""
        terms = np.abs(self.design) @ np.abs(estimates)
        terms += np.abs(self.response)
        # A row near the origin has no terms to speak of, but shares the intercept's rounding.
        least = float(order.kth(terms, len(terms) // 4 + 1))
        if least < DUST * terms.max() and self.response.any():
            # Where most responses are 0, a solver's dust in the intercept is no residual either.
            least = max(least, DUST * np.abs(self.response[self.response != 0]).min() / EPS)
        np.maximum(terms, least, out=terms)
        terms *= 32 * EPS
        return np.asarray(terms / self._units(estimates))

    def without_rounding(self, estimates: Floats) -> Floats:
        """The residuals, with 0 for those that are no more than that."""
        residuals = self.residuals(estimates)
        residuals[~(np.abs(residuals) > self.rounding(estimates))] = 0.0
        return residuals

    def median(self, values: Floats) -> float:
        return float(order.kth(values, self.n / 2, self.counts))

    def fewest_outweighing(self, count: float, rows: Mask) -> float:
        """The fewest observations among these rows whose counts add up to more than this."""
        if self.has_counts:
            return float(math.floor(count + 1e-9) + 1)
        return float(np.searchsorted(np.cumsum(-np.sort(-self.counts[rows])), count, "right") + 1)

    def basis(self, weights: Floats) -> tuple[Floats, Floats]:
        """A transform T, and design @ T / sigma, whose columns are orthonormal with the weights."""
        # By columns, weighting the rows is several times as quick.
        roots, errors = (np.sqrt(weights) / self.errors)[:, None], self.errors[:, None]
        transform = whitening(np.multiply(self.design, roots, order="F"))
        whitened = compensated.product(self.design, transform, 1e-9)
        return transform, np.divide(whitened, errors, order="F")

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

    @cached_property
    def _residual_cache(self) -> compensated.ResidualCache:
        return compensated.ResidualCache(self.design, self.response)

    def _units(self, estimates: Floats) -> Floats | float:
        return self.errors if self.scales is None else normal_length(estimates, self.scales)
