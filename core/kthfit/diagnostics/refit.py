"""Least squares on chosen rows, with the usual inference."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.errors import InputError
from kthfit.numerics import compensated
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.rank import independent_columns

#: A term this far below the rounding of a typical response stands for 0.
_DUST = 1e-22


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A least-squares fit. Its inference is conditional on the rows that it was given.

    The arrays follow `names`. A column that was left out, or that those rows cannot tell from
    earlier ones, has the estimate 0 and the standard error NaN.
    """

    names: tuple[str, ...]
    estimates: Floats
    standard_errors: Floats
    has_intercept: bool = field(repr=False)
    #: The number of rows or, with weights, their total.
    n: float
    degrees_of_freedom: float
    #: The residual standard error.
    scale: float
    r_squared: float

    @classmethod
    def of(
        cls,
        design: Floats,
        response: Floats,
        weights: Floats,
        *,
        names: tuple[str, ...],
        has_intercept: bool,
        columns: Mask,
    ) -> Self:
        """Fit on the marked columns. Weights are positive frequencies."""
        estimates, variances = np.zeros(len(names)), np.full(len(names), np.nan)
        used = np.flatnonzero(columns if len(response) else [])
        if len(used):
            used = used[independent_columns(design[:, used])]
        if len(used):
            estimates[used], variances[used] = _solve(design[:, used], response, weights)
        n = float(weights.sum())
        unexplained = float(weights @ compensated.affine(design, -estimates, response) ** 2)
        freedom = n - len(used)
        scale = math.sqrt(unexplained / freedom) if freedom > 0 else math.nan
        centre = weights @ response / n if has_intercept and n else 0.0
        total = float(weights @ (response - centre) ** 2)
        r_squared = 1 - unexplained / total if total else math.nan
        errors = scale * np.sqrt(variances)
        return cls(names, estimates, errors, has_intercept, n, freedom, scale, r_squared)

    @property
    def intercept(self) -> float:
        return float(self.estimates[0]) if self.has_intercept else 0.0

    @property
    def coef(self) -> Floats:
        """The slopes, in column order."""
        return self.estimates[int(self.has_intercept) :]

    @property
    def coefficients(self) -> dict[str, float]:
        return dict(zip(self.names, self.estimates.tolist(), strict=True))

    @property
    def t_values(self) -> Floats:
        return self.estimates / np.where(self.standard_errors > 0, self.standard_errors, np.nan)

    @property
    def p_values(self) -> Floats:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.degrees_of_freedom, -np.abs(self.t_values)))

    def intervals(self, level: float = 0.95) -> Floats:
        """A row of the lower and the upper confidence limit for each coefficient."""
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        reach = stdtrit(self.degrees_of_freedom, (1 + level) / 2) * self.standard_errors
        return np.column_stack([self.estimates - reach, self.estimates + reach])


def _solve(design: Floats, response: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The estimates, and their variances for errors of variance 1."""
    system = LeastSquaresSystem(design, np.sqrt(weights))
    estimates = system.solve(response)
    effects = np.abs(estimates) * np.abs(design).max(axis=0)
    estimates[effects < _DUST * np.median(np.abs(response))] = 0.0
    return estimates, system.variances()
