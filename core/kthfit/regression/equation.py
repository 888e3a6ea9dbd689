"""The part of a fit that needs none of its rows: the coefficients, and predictions from them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from kthfit._utils.text import distinct
from kthfit.arrays import Floats, with_ones
from kthfit.diagnostics.refit import Refit
from kthfit.errors import InputError
from kthfit.numerics import compensated
from kthfit.numerics.planes import normal_length
from kthfit.regression.data import Data, PerRow, is_table
from kthfit.solving.result import Report

if TYPE_CHECKING:
    import pandas as pd

#: A new row follows a dependence among the columns if it misses by less than this share.
_DEPENDENT = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False)
class Equation(Report, ABC):
    """What a `Fit` shares with one that was saved and loaded.

    Attributes:
        method: As asked for, like `tau`, `has_intercept`, `penalty`, `alpha` and `budget`.
        n: The number of rows in `data`, the predictors and response that were fitted.
        p: The number of coefficients, with the intercept but without the redundant ones.
        h: The number of rows kept, for the methods that take it.
        redundant: Columns that earlier ones determine. Their coefficients are 0.
        undetermined: A row for each direction in which the data leave the coefficients open.
        solution: Any intercept, and then the slopes.
    """

    method: str
    n: int
    p: int
    h: float | None
    tau: float | None = None
    has_intercept: bool
    redundant: tuple[str, ...]
    penalty: str | None
    alpha: float | None
    budget: float | None
    data: Data = field(repr=False)
    solution: Floats | None = field(repr=False)
    undetermined: Floats | None = field(default=None, repr=False)

    @property
    @abstractmethod
    def refit(self) -> Refit: ...

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients' names, the intercept first."""
        return distinct(["Intercept"] * self.has_intercept + list(self.data.names))

    @property
    def weights_are(self) -> str | None:
        """The meaning of the weights, "sampling" or "counts". None if there were none."""
        return None if self.data.weights is None else self.data.weights_are

    @property
    def error_scales(self) -> Floats | None:
        """For an orthogonal fit, the error of each predictor and then of the response."""
        return self.data.error_scales

    @property
    def intercept(self) -> float:
        estimates = self._estimates
        return float(estimates[0]) if self.has_intercept else 0.0

    @property
    def coef(self) -> Floats:
        """The slopes of the optimum, in column order."""
        return self._estimates[int(self.has_intercept) :].copy()

    @property
    def coefficients(self) -> dict[str, float]:
        """Every coefficient of the optimum by name, the intercept first."""
        return dict(zip(self.names, self._estimates.tolist(), strict=True))

    @overload
    def predict(self, X: Any, *, refit: bool | None = None) -> Floats: ...

    @overload
    def predict(
        self,
        X: Any,
        *,
        refit: bool | None = None,
        interval: str,
        level: float = 0.95,
        sigma: ArrayLike | str | None = None,
    ) -> "pd.DataFrame": ...

    def predict(
        self,
        X: Any,
        *,
        refit: bool | None = None,
        interval: str | None = None,
        level: float = 0.95,
        sigma: ArrayLike | str | None = None,
    ) -> "Floats | pd.DataFrame":
        """The fitted response for new rows, laid out as the fit's own. A gap gives NaN.

        A row whose fit the data cannot determine, as in a cell that had no rows, is an error.

        Args:
            X: The rows.
            refit: Use the refit in place of the optimum. An interval always does.
            interval: "confidence", for the mean response, or "prediction", for a new observation.
                The result is then a data frame of `fit`, `lower` and `upper`.
            level: The interval's coverage.
            sigma: The new rows' errors, for a prediction interval after a fit with `sigma`. By
                default, they are in the column that the fit named.

        Examples:
            >>> kthfit.fit([1, 2, 3, 4, 5], [3, 5, 7, 9, 100]).predict([10, 20]).round(6)
            array([21., 41.])
        """
        if interval not in (None, "confidence", "prediction"):
            raise InputError(f"interval must be 'confidence' or 'prediction', not {interval!r}.")
        if interval and refit is False and not np.allclose(self.refit.estimates, self._estimates):
            raise InputError("The optimum has no intervals, and the refit has. Give refit=True.")
        if sigma is not None and (interval != "prediction" or self.data.sigma is None):
            raise InputError("sigma needs a prediction interval, from a fit that had a sigma.")
        if interval == "prediction" and self.tau not in (None, 0.5):
            raise InputError(
                f"A fit to the {self.tau:g} quantile does not tell where new rows will fall. For "
                "95% of them, fit tau=0.025 and tau=0.975, and predict from each."
            )
        source = self.refit if refit or interval else self
        predictors, offset = self.data.columns_of(X)
        self._require_determined(predictors)
        fitted = compensated.affine(predictors, source.coef, source.intercept)
        fitted += 0.0 if offset is None else offset
        if interval is None:
            return fitted

        import pandas as pd

        errors = self._errors_of(X, sigma, len(fitted)) if interval == "prediction" else 0.0
        rows = with_ones(predictors) if self.has_intercept else predictors
        margins = self.refit.margins(rows, level, errors)
        columns = {"fit": fitted, "lower": fitted - margins, "upper": fitted + margins}
        return pd.DataFrame(columns, X.index if isinstance(X, pd.DataFrame | pd.Series) else None)

    @property
    def _estimates(self) -> Floats:
        self.require_answer()
        assert self.solution is not None
        return self.solution

    def _require_determined(self, predictors: Floats) -> None:
        if self.undetermined is None:
            return
        rows, directions = (
            with_ones(predictors) if self.has_intercept else predictors,
            self.undetermined.T,
        )
        is_open = np.abs(rows @ directions) > _DEPENDENT * (np.abs(rows) @ np.abs(directions))
        for row, direction in np.argwhere(is_open)[:1]:
            name = self.names[np.flatnonzero(directions[:, direction])[-1]]
            raise InputError(
                f"The data cannot determine a prediction at row index {row}: in the fitted rows, "
                f"{name!r} was redundant, and in this row it is not. Leave out the row, or fit "
                "without that term."
            )

    def _errors_of(self, X: Any, sigma: Any, rows: int) -> Floats | float:
        if self.error_scales is not None:
            return normal_length(self.refit.coef, self.error_scales)
        if self.data.sigma is None:
            return 1.0
        origin = self.data.origin
        sigma = origin.sigma_name if sigma is None and origin and is_table(X) else sigma
        if sigma is None:
            raise InputError("A prediction interval needs the new rows' errors. Give sigma=.")
        if isinstance(sigma, str):
            from kthfit.regression.from_tables import numbers_in
            from kthfit.tables.table import Table

            table = Table.of(X, origin.encoding.notation if origin else None)
            sigma = numbers_in(table, sigma, "errors")
        errors = PerRow(sigma=np.full(rows, sigma) if np.isscalar(sigma) else sigma).arrays(rows)
        if np.any(errors["sigma"] < 0):
            raise InputError("sigma must not be negative.")
        return errors["sigma"]
