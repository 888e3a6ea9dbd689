"""An estimate to report, with its standard errors, intervals and tests."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kthfit._utils.text import unknown
from kthfit.arrays import Floats, Mask
from kthfit.errors import InputError
from kthfit.numerics import compensated

if TYPE_CHECKING:
    import pandas as pd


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
    estimate 0 and the standard error NaN.

    Attributes:
        names: The coefficients' names, with the intercept first if `has_intercept`.
        estimator: "mm", "ols", "lad" or "quantile". It gave the `estimates`.
        errors: The kind of standard errors: "sandwich", "cluster", "classical" or "none".
        root: A matrix whose product with its transpose is the covariance.
        terms: The positions of each term's coefficients.
        n: The number of rows or, where the weights are counts, their total.
        degrees_of_freedom: The rows not rejected less the coefficients, or the groups less 1.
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
    root: Floats = field(repr=False)
    terms: Mapping[str, Sequence[int]] = field(repr=False)
    has_intercept: bool = field(repr=False)
    n: float
    degrees_of_freedom: float
    scale: float
    r_squared: float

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

    @property
    def t_values(self) -> Floats:
        return self.estimates / np.where(self.standard_errors > 0, self.standard_errors, np.nan)

    @property
    def p_values(self) -> Floats:
        from scipy.special import stdtr

        return np.asarray(2 * stdtr(self.degrees_of_freedom, -np.abs(self.t_values)))

    def intervals(self, level: float = 0.95) -> Floats:
        """A row of the lower and upper confidence limit for each coefficient, at this `level`."""
        reach = self._quantile(level) * self.standard_errors
        return np.column_stack([self.estimates - reach, self.estimates + reach])

    def columns(self, level: float = 0.95) -> dict[str, Floats]:
        """Those of `table` at this `level`, as arrays."""
        lower, upper = self.intervals(level).T
        tests = {"t_value": self.t_values, "p_value": self.p_values}
        estimates = {"estimate": self.estimates, "std_error": self.standard_errors}
        return {**estimates, **tests, "lower": lower, "upper": upper}

    def table(self, level: float = 0.95) -> "pd.DataFrame":
        """A row for each coefficient, with its test of 0 and its interval at this `level`."""
        import pandas as pd

        return pd.DataFrame(self.columns(level), pd.Index(self.names, name="coefficient"))

    def test(self, hypothesis: Any, value: ArrayLike = 0.0) -> WaldTest:
        """Test that some coefficients, or some combinations of them, equal `value`.

        The `hypothesis` is the name of a term or a coefficient, a list of such names, or a contrast
        matrix: an array with a column for each of `names`, or a frame or dict with some of them.

        Examples:
            >>> refit = kthfit.fit(data=kthfit.read("stackloss"), method="ols").refit
            >>> refit.test(["Air.Flow", "Water.Temp"]).df, refit.test({"Air.Flow": 1}, 1).df
            (2, 1)
        """
        contrasts = self._contrasts(hypothesis)
        if np.ndim(value) and np.shape(value) != (len(contrasts),):
            raise InputError(f"Give one value, or one for each of the {len(contrasts)} contrasts.")
        misses = compensated.affine(contrasts, self.estimates, -np.asarray(value, np.float64))
        return self._wald(misses, self._roots_of(contrasts))

    def margins(self, rows: Floats, level: float, errors: Floats | float = 0.0) -> Floats:
        """Half the interval at this `level` for the fit at `rows`, plus `errors` in scales."""
        spreads = np.linalg.norm(self._roots_of(rows), axis=1)
        return np.asarray(self._quantile(level) * np.hypot(spreads, errors * self.scale))

    @property
    def _is_estimated(self) -> Mask:
        """With no standard errors at all, every coefficient passes on its NaN."""
        is_known = ~np.isnan(self.root[:, 0])
        return is_known | (not is_known.any())

    def _roots_of(self, rows: Floats) -> Floats:
        return rows[:, self._is_estimated] @ self.root[self._is_estimated]

    def _quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        if not (isinstance(level, float | np.floating) and 0 < level < 1):
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2))

    def _wald(self, misses: Floats, roots: Floats) -> WaldTest:
        from scipy.special import fdtrc

        lengths = np.linalg.norm(roots, axis=1)
        if not np.all(lengths > 0):
            return WaldTest(np.nan, len(misses), np.nan)
        axes, spreads, _ = np.linalg.svd(roots / lengths[:, None], full_matrices=False)
        df = int(np.count_nonzero(spreads > 1e-10 * spreads[0]))
        statistic = float(np.sum(((misses / lengths) @ axes[:, :df] / spreads[:df]) ** 2))
        # A sandwich is a whole matrix of estimates, so Hotelling's distribution suits it.
        freedom = self.degrees_of_freedom - (df - 1) * (self.errors != "classical")
        ratio = statistic / df * freedom / self.degrees_of_freedom
        return WaldTest(statistic, df, float(fdtrc(df, freedom, ratio)))

    def _contrasts(self, hypothesis: Any) -> Floats:
        listed = [hypothesis] if isinstance(hypothesis, str) else hypothesis
        if isinstance(listed, list | tuple) and all(isinstance(each, str) for each in listed):
            places = dict.fromkeys(place for name in listed for place in self._places(name))
            contrasts = np.eye(len(self.names))[[at for at in places if self._is_estimated[at]]]
        else:
            contrasts = self._matrix(hypothesis)
        for place in np.flatnonzero(contrasts.any(axis=0) & ~self._is_estimated)[:1]:
            raise InputError(f"{self.names[place]!r} was not estimated. Give it the weight 0.")
        if not (len(contrasts) and contrasts.any(axis=1).all()):
            raise InputError("There is nothing to test. Name a coefficient that was estimated.")
        return contrasts

    def _matrix(self, given: Any) -> Floats:
        try:
            if hasattr(given, "items"):
                named = {self._place(name): np.ravel(each) for name, each in given.items()}
                matrix = np.zeros((max(map(len, named.values()), default=0), len(self.names)))
                for place, weights in named.items():
                    matrix[:, place] = weights
            else:
                matrix = np.atleast_2d(np.asarray(given, np.float64))
            if matrix.shape[1:] == (len(self.names),) and np.isfinite(matrix).all():
                return matrix
        except InputError:
            raise
        except (TypeError, ValueError):
            pass
        raise InputError(
            f"Give the names of terms, or a matrix of finite numbers with {len(self.names)} "
            "columns: one for each coefficient, with any intercept first."
        )

    def _place(self, name: str) -> int:
        if name not in self.names:
            raise InputError(unknown("coefficient", str(name), self.names))
        return self.names.index(name)

    def _places(self, name: str) -> Sequence[int]:
        """By a term's or a coefficient's name, or by that of the column in a term such as C(g)."""
        if name in self.names and name not in self.terms:
            return [self.names.index(name)]
        wrapped = rf"[\w.]+\({re.escape(name)}(, .*)?\)"
        for matches in (
            [term for term in self.terms if _factors_in(term) == _factors_in(name)],
            [term for term in self.terms if ":" not in term and re.fullmatch(wrapped, term)],
        ):
            if len(matches) == 1 or name in matches:
                return self.terms[name if name in matches else matches[0]]
        raise InputError(unknown("term", name, list(self.terms)))


def _factors_in(term: str) -> set[str]:
    return set(re.sub(r"[\s`]", "", term).replace("^", "**").split(":"))


#: Pickles of versions 1 and 2 name the class so. `Fit` computes theirs again.
LeastSquares = Refit
