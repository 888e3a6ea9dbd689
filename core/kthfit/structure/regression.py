"""A regression: a scenario problem whose values are the sizes of residuals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from kthfit.arrays import Floats, Indices
from kthfit.model import Abs, CheckLoss, Point, Square
from kthfit.model.residuals import Residuals, design_of
from kthfit.numerics import order
from kthfit.numerics.exact_fits import fits_exactly
from kthfit.numerics.rank import can_be_whitened, essential_columns, is_plainly_full
from kthfit.structure.scenarios import Aggregate, ScenarioProblem
from kthfit.structure.trimmed_loss import TrimmedLoss

#: A larger model is likely sparse, and is not worth making dense to treat as a regression.
_WIDEST, _MOST_CELLS = 200, 2 * 10**7

Sizes: TypeAlias = Abs | CheckLoss | Square


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression(ScenarioProblem):
    """A loss on residuals and a penalty that is never negative, over continuous variables."""

    #: Of the residuals. Check losses come only in a sum of them all.
    sizes: Sizes

    @classmethod
    def of(cls, form: ScenarioProblem) -> Self | None:
        sizes, blocks = form.scenarios.values.only_term, form.problem.variables
        if not isinstance(sizes, Sizes) or any(block.integer for block in blocks):
            return None
        width = sum(block.size for block in blocks)
        is_narrow = width <= _WIDEST and width * sizes.size <= _MOST_CELLS
        if form.penalty.interval().lower[0] < 0 or not (
            is_narrow or isinstance(sizes.values, Residuals)
        ):
            return None
        return cls(**vars(form), sizes=sizes)

    @property
    def h(self) -> float:
        return self.scenarios.k

    @property
    def weights(self) -> Floats | None:
        return self.scenarios.weights

    @property
    def summed(self) -> bool:
        return self.statistic is Aggregate.SUM_SMALLEST

    @property
    def power(self) -> int:
        return self.scenarios.power

    @property
    def slopes(self) -> tuple[float, float]:
        """How fast a size of the first power grows as its residual falls below 0, and rises."""
        return (1 - self.sizes.tau, self.sizes.tau) if isinstance(self.sizes, CheckLoss) else (1, 1)

    @property
    def trims(self) -> bool:
        return self.scenarios.trims

    @property
    def is_trimmed_loss(self) -> bool:
        """Whether the loss rises and falls with that of LMS or LTS."""
        return self.is_simple and (self.power == 2 or not self.summed)

    @cached_property
    def is_free(self) -> bool:
        """Whether the coefficients appear nowhere but in the residuals, unless fixed at zero."""
        is_alone = not (self.penalty.terms or self.problem.constraints)
        return is_alone and not np.isfinite(self.bounds[:, self.movable]).any()

    @cached_property
    def movable(self) -> Indices:
        """The coefficients that are not fixed at zero."""
        return np.flatnonzero(self.bounds.any(axis=0))

    @cached_property
    def columns(self) -> Indices:
        """The movable coefficients whose columns are independent, a constant one first."""
        design, movable = self.design, self.movable
        if len(movable) == design.shape[1]:
            return essential_columns(design)
        return movable[essential_columns(design[:, movable])] if len(movable) else movable

    @cached_property
    def is_singular(self) -> bool:
        """Whether independent columns are too nearly dependent for any convex solver's bound."""
        if self.trims or not self.is_free or is_plainly_full(self.design):
            return False
        return not can_be_whitened(self.design[:, self.columns])

    @cached_property
    def bounds(self) -> Floats:
        """The lower bounds of the coefficients, and the upper ones."""
        return np.hstack([[block.lower, block.upper] for block in self.problem.variables])

    @cached_property
    def design(self) -> Floats:
        return design_of(self.sizes.values, self.problem.variables)

    @property
    def response(self) -> Floats:
        return self.sizes.values.constant

    def trimmed(self, design: Floats) -> TrimmedLoss:
        """The nearest loss that the heuristic knows. Its `band` leads to this one's."""
        return TrimmedLoss(design, self.response, self.h, self.summed, self.weights)

    def band(self, ceiling: float) -> tuple[float, float]:
        """A half-width, and the weight of rows within it, at any objective up to the ceiling."""
        width, needed = self.trimmed(self.design).band(ceiling / self.factor / min(self.slopes))
        return float(width ** ((2 if self.summed else 1) / self.power)), needed

    def is_exact(self, point: Point) -> bool:
        """Whether the penalty is zero, and each residual that counts is mere rounding."""
        if self.penalty.evaluate(point)[0]:
            return False
        sizes = np.abs(self.sizes.values.evaluate(point))
        kept = order.shares(sizes, self.h, self.weights) > 0
        return fits_exactly(self.design, self.response, self.coefficients(point), kept)

    def coefficients(self, point: Point) -> Floats:
        return np.concatenate([point[block] for block in self.problem.variables])

    def point(self, coefficients: Floats) -> Point:
        blocks = self.problem.variables
        edges = np.cumsum([block.size for block in blocks])[:-1]
        return dict(zip(blocks, np.split(coefficients + 0.0, edges), strict=True))
