"""What a fit returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kthfit import accurate, order
from kthfit.arrays import Floats, Mask
from kthfit.regression.data import Data
from kthfit.solving.result import Report


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit(Report):
    """A regression's coefficients, with what was proven about them."""

    method: str
    n: int
    p: int
    #: The rows kept, for the methods that take it.
    h: float | None
    has_intercept: bool
    #: Columns that earlier ones determine. Their coefficients are 0.
    redundant: tuple[str, ...]
    data: Data = field(repr=False)
    #: The weight of the rows that the loss looks at.
    kept_weight: float = field(repr=False)
    #: The intercept, 0 if there is none, and then the slopes.
    solution: Floats | None = field(repr=False)

    @property
    def intercept(self) -> float:
        return float(self._answer[0])

    @property
    def coef(self) -> Floats:
        """The slopes, in column order."""
        return self._answer[1:]

    @property
    def coefficients(self) -> dict[str, float]:
        """Every coefficient by name, the intercept first."""
        first = {"Intercept": self.intercept} if self.has_intercept else {}
        return {**first, **dict(zip(self.data.names, self.coef.tolist(), strict=True))}

    @cached_property
    def residuals(self) -> Floats:
        ones = np.ones(self.n)
        design = np.column_stack([ones, self.data.predictors])
        return accurate.affine(design, -self._answer, self.data.response)

    @cached_property
    def subset(self) -> Mask:
        """The rows that the loss looks at."""
        return order.shares(np.abs(self.residuals), self.kept_weight, self.data.weights) > 0

    @property
    def _answer(self) -> Floats:
        self.require_answer()
        assert self.solution is not None
        return self.solution
