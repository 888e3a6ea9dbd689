"""An estimate to report, with its standard errors, intervals and tests."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kthfit.arrays import Floats, Mask
from kthfit.diagnostics.clusters import Clusters
from kthfit.diagnostics.hypotheses import Hypotheses
from kthfit.errors import InputError
from kthfit.numerics import compensated

if TYPE_CHECKING:
    import pandas as pd

#: Contrasts whose errors are this nearly dependent have a singular covariance.
_SINGULAR = 1e-13


class WaldTest(NamedTuple):
    #: Wald's statistic, which in a large sample is chi-squared with `df` degrees of freedom.
    statistic: float
    #: The number of independent restrictions.
    df: int
    #: From the F distribution, which allows for a small sample or for few clusters.
    p_value: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Refit:
    """What `fit.refit` and `fit.ols` are: estimates with their inference.

    The arrays follow `names`. A column that was left out, or that earlier ones determine, has the
    estimate 0 and the standard error NaN. One that equalities fix has the standard error 0.

    Attributes:
        names: The coefficients' names, with the intercept first if `has_intercept`.
        estimator: What gave the `estimates`: "mm", "reweighted", or a method such as "ols".
        errors: The kind of standard errors: "sandwich", "cluster", "classical" or "none".
        reason: Why a restricted fit has no standard errors, or why some are very wide.
        root: A matrix whose product with its transpose is the covariance.
        terms: The positions of each term's coefficients.
        n: The number of rows or, where the weights are counts, their total.
        degrees_of_freedom: The rows not rejected less the coefficients, or the groups less 1.
        is_pooled: Whether those are of one factor that all the errors share, as for a quantile.
        clusters: With groups, what gives each coefficient or contrast its own degrees of freedom.
        equalities: A row for each that the estimates were made to meet, with its value at the end.
        scale: The errors' standard deviation.
        r_squared: For "mm", among the rows as it weighs them. NaN if quantile or orthogonal.

    Examples:
        >>> refit = kthfit.fit(data=kthfit.read("stars")).refit
        >>> refit.table().loc["log.Te", ["lower", "upper"]].round().tolist()
        [1.0, 4.0]
    """

    names: tuple[str, ...]
    estimates: Floats
    estimator: str
    errors: str
    reason: str = field(default="", repr=False)
    root: Floats = field(repr=False)
    terms: Mapping[str, Sequence[int]] = field(repr=False)
    has_intercept: bool = field(repr=False)
    n: float
    degrees_of_freedom: float
    is_pooled: bool = field(default=False, repr=False)
    scale: float
    r_squared: float
    clusters: Clusters | None = field(default=None, repr=False)
    equalities: Floats | None = field(default=None, repr=False)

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
    def standard_errors(self) -> Floats:
        return np.asarray(np.linalg.norm(self.root, axis=1))

    @property
    def covariance(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.root @ self.root.T, list(self.names), list(self.names))

    @cached_property
    def freedoms(self) -> Floats:
        """Each coefficient's degrees of freedom. They differ only with groups."""
        return np.where(self._is_estimated, self._freedoms_of(np.eye(len(self.names))), np.nan)

    @property
    def t_values(self) -> Floats:
        return self.estimates / np.where(self.standard_errors > 0, self.standard_errors, np.nan)

    @property
    def p_values(self) -> Floats:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.freedoms, -np.abs(self.t_values)))

    def intervals(self, level: float = 0.95) -> Floats:
        """A row of the lower and upper confidence limit for each coefficient, at this `level`."""
        reach = _quantiles(self.freedoms, level) * self.standard_errors
        return np.column_stack([self.estimates - reach, self.estimates + reach])

    def columns(self, level: float = 0.95) -> dict[str, Floats]:
        """Those of `table` at this `level`, as arrays."""
        lower, upper = self.intervals(level).T
        tests = {"t_value": self.t_values, "p_value": self.p_values}
        estimates = {"estimate": self.estimates, "std_error": self.standard_errors}
        freedoms = {"df": self.freedoms} if self.clusters else {}
        return {**estimates, **tests, "lower": lower, "upper": upper, **freedoms}

    def table(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each coefficient, with its test of 0 and its interval at this `level`."""
        import pandas as pd

        return pd.DataFrame(self.columns(level), pd.Index(self.names, name="coefficient"))

    def test(self, hypothesis: Any, value: Any = 0.0) -> WaldTest:
        """Test that some coefficients, or some combinations of them, equal `value`.

        The `hypothesis` is the name of a term or a coefficient, a list of such names, or a contrast
        matrix: an array with a column for each of `names`, or a frame or dict with some of them.
        A dict or series of values is matched by name to the coefficients, or to the frame's rows.

        Examples:
            >>> refit = kthfit.fit(data=kthfit.read("stackloss"), method="ols").refit
            >>> refit.test(["Air.Flow", "Water.Temp"]).df, refit.test({"Air.Flow": 1}, 1).df
            (2, 1)
        """
        hypotheses = Hypotheses(self.names, self.terms, self._is_estimated)
        restrictions = hypotheses.restrictions(hypothesis, value, self.equalities)
        return self._wald(restrictions[:, :-1], restrictions[:, -1])

    def margins(self, rows: Floats, level: float, errors: Floats | float = 0.0) -> Floats:
        """Half the interval at this `level` for the fit at `rows`, plus `errors` in scales."""
        spreads = np.linalg.norm(self._roots_of(rows), axis=1)
        totals = np.hypot(spreads, errors * self.scale)
        freedoms = self._freedoms_of(rows)
        if self.clusters:  # Satterthwaite's rule for a sum, with the scale's error left out
            shares = np.divide(spreads, totals, out=np.zeros(len(rows)), where=spreads > 0) ** 4
            most = self.degrees_of_freedom
            freedoms = np.fmin(freedoms / np.maximum(shares, 1 / most), most)
        return np.asarray(_quantiles(freedoms, level) * totals)

    @property
    def _is_estimated(self) -> Mask:
        """With no standard errors at all, every coefficient passes on its NaN."""
        is_known = ~np.isnan(self.root[:, 0])
        return is_known | (not is_known.any())

    def _roots_of(self, rows: Floats) -> Floats:
        return rows[:, self._is_estimated] @ self.root[self._is_estimated]

    def _freedoms_of(self, rows: Floats) -> Floats | float:
        return self.clusters.freedoms(rows) if self.clusters else self.degrees_of_freedom

    def _wald(self, contrasts: Floats, values: Floats) -> WaldTest:
        """For independent contrasts. NaN if the data cannot show all of their covariance."""
        from scipy.special import fdtrc

        roots, df = self._roots_of(contrasts), len(contrasts)
        lengths = np.linalg.norm(roots, axis=1)
        most = self.degrees_of_freedom if self.errors == "cluster" else roots.shape[1]
        if df > most or not np.all(lengths > 0):
            return WaldTest(np.nan, df, np.nan)
        axes, spreads, _ = np.linalg.svd(roots / lengths[:, None], full_matrices=False)
        if len(spreads) < df or spreads[-1] <= _SINGULAR * spreads[0]:
            return WaldTest(np.nan, df, np.nan)
        misses = compensated.affine(contrasts, self.estimates, -values)
        statistic = float(np.sum(((misses / lengths) @ axes / spreads) ** 2))
        whole = self.clusters.joint_freedom(contrasts) if self.clusters else self.degrees_of_freedom
        # A sandwich is a whole matrix of estimates, so Hotelling's distribution suits it.
        freedom = whole - (df - 1) * (self.errors != "classical" and not self.is_pooled)
        return WaldTest(statistic, df, float(fdtrc(df, freedom, statistic / df * freedom / whole)))


def _quantiles(freedoms: Floats | float, level: float) -> Floats:
    from scipy.special import stdtrit

    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return np.asarray(stdtrit(freedoms, (1 + level) / 2))


#: Pickles of versions 1 and 2 name the class so. `Fit` computes theirs again.
LeastSquares = Refit
