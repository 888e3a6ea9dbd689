"""A loss that looks only at the h smallest residuals."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kthfit.arrays import Floats, Indices, Mask
from kthfit.numerics import compensated, order
from kthfit.numerics.whitening import distinct_spread, extremeness
from kthfit.structure.factors import Factor, factors_of

#: A response this many spreads from the middle is gross.
_GROSS = 1e7


@dataclass(frozen=True, eq=False)
class TrimmedLoss:
    """The h-th smallest absolute residual or, with `squares`, the sum of the h smallest squares.

    The columns of the design are independent, and a constant one comes first.
    """

    design: Floats
    response: Floats
    h: float
    squares: bool = False
    weights: Floats | None = None

    @property
    def n(self) -> int:
        return len(self.response)

    @property
    def p(self) -> int:
        return int(self.design.shape[1])

    @property
    def total_weight(self) -> float:
        return self.n if self.weights is None else float(self.weights.sum())

    @cached_property
    def has_intercept(self) -> bool:
        return self.p > 0 and bool(np.all(self.design[:, 0] == self.design[0, 0]))

    @cached_property
    def factors(self) -> list[Factor]:
        """The factors in the design, those with the most levels first."""
        return factors_of(self.design)

    @property
    def most_levels(self) -> int:
        return self.factors[0].count if self.factors else 0

    @cached_property
    def extremeness(self) -> Floats:
        """How far each row's predictors lie from the bulk, in robust standard units."""
        return extremeness(self.design, centred=self.has_intercept)

    def residuals(self, coefficients: Floats) -> Floats:
        return self._residual_cache.at(coefficients)

    @cached_property
    def _residual_cache(self) -> compensated.ResidualCache:
        return compensated.ResidualCache(self.design, self.response)

    def value(self, coefficients: Floats) -> float:
        return float(self.of(self.residuals(coefficients)))

    def of(self, residuals: Floats) -> Floats:
        """The loss of each vector of residuals."""
        if self.squares:
            with np.errstate(over="ignore"):
                return order.sum_smallest(residuals**2, self.h, self.weights)
        return order.kth(np.abs(residuals), self.h, self.weights)

    def shares(self, residuals: Floats) -> Floats:
        """The weight with which each row counts in the loss."""
        return order.shares(np.abs(residuals), self.h, self.weights)

    def kept(self, coefficients: Floats) -> Mask:
        return self.shares(self.residuals(coefficients)) > 0

    def band(self, value: float) -> tuple[float, float]:
        """A half-width, and the weight of rows within it at any fit whose loss is <= `value`."""
        if not self.squares:
            return value, self.h
        if self.weights is None:
            return math.sqrt(value), self.h
        # A row that counts only by a sliver may lie anywhere.
        sliver = min(float(self.weights.min()), self.h) / 4
        return math.sqrt(value / sliver), self.h - sliver

    @cached_property
    def gross_rows(self) -> Mask:
        """The rows with a response so far out, like a fill value, that fitting it costs digits."""
        sample = np.unique(self.response[:: self.n // 10_000 + 1])
        centre = min(sample[(len(sample) - 1) // 2], sample[len(sample) // 2], key=abs)
        return np.asarray(np.abs(self.response - centre) > _GROSS * distinct_spread(sample))

    def without_gross_rows(self) -> Self | None:
        """The same loss on the other rows, if there are any gross ones and enough others."""
        rest = ~self.gross_rows
        weights = None if self.weights is None else self.weights[rest]
        if rest.all() or (rest.sum() if weights is None else weights.sum()) < self.h:
            return None
        return replace(
            self, design=self.design[rest], response=self.response[rest], weights=weights
        )

    def on_rows(self, rows: Indices) -> Self:
        """The like loss on a sample, keeping the same share of it."""
        design, response = self.design[rows], self.response[rows]
        if self.weights is None:
            h = max(math.ceil(self.h * len(rows) / self.n), min(self.p + 1, len(rows)))
            return replace(self, design=design, response=response, h=h)
        weights = self.weights[rows]
        share = float(weights.sum() / self.weights.sum())
        return replace(self, design=design, response=response, h=self.h * share, weights=weights)
