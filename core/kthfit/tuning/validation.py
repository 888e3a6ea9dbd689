"""Choose alpha by cross-validation, with a score that is as robust as the method."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kthfit.arrays import Floats, Indices
from kthfit.errors import InputError
from kthfit.numerics import compensated
from kthfit.registry import registry
from kthfit.regression.data import Data
from kthfit.regression.result import Fit
from kthfit.tuning.paths import alphas_for, gathered, trims
from kthfit.tuning.series import Series


@dataclass(frozen=True, eq=False)
class CrossValidation:
    alphas: Floats
    #: For each alpha, the size of the held-out residuals, in the response's units.
    errors: Floats
    #: The alpha with the least error; of equals, the largest.
    alpha: float
    #: The fit to all the rows at that alpha.
    fit: Fit


def cross_validate(
    X: Any = None,
    y: Any = None,
    method: str = "lms",
    *,
    alphas: ArrayLike | None = None,
    folds: int = 5,
    **keywords: Any,
) -> CrossValidation:
    """Choose the penalty's weight among `alphas`, by predicting each of `folds` from the others.

    The held-out residuals are pooled before they are trimmed, since one fold may hold more than
    its share of outliers. Unless a solver is named, the folds of a trimmed method are fitted by
    the heuristic. The other arguments are those of `penalty_path`; `seed` also deals the folds.

    Returns:
        The `alphas` with their held-out `errors`, the best `alpha`, and the `fit` to all the rows.

    Examples:
        >>> kthfit.cross_validate(data=kthfit.read("heart"), method="ridge", alphas=[1, 1e6]).alpha
        1.0
    """
    data, keywords = gathered(X, y, method, keywords)
    grid = alphas_for(data, alphas, keywords)
    fold_of_row = _dealt(len(data.response), folds, keywords.get("seed") or 0)
    in_folds = _for_folds(data, keywords)
    with Series(len(grid) * folds + 1, keywords) as series:
        each_alpha = ({**in_folds, "alpha": alpha} for alpha in grid.tolist())
        errors = np.array([_error(series, data, fold_of_row, each) for each in each_alpha])
        best = float(grid[errors.argmin()])
        return CrossValidation(grid, errors, best, series.fit(data, keywords, alpha=best))


def _dealt(rows: int, folds: int, seed: int) -> Indices:
    if not isinstance(folds, Integral) or not 2 <= folds <= rows:
        raise InputError(f"folds must be a whole number from 2 to {rows}, not {folds!r}.")
    return np.random.default_rng(seed).permutation(rows) % folds


def _for_folds(data: Data, keywords: dict[str, Any]) -> dict[str, Any]:
    changed = dict(keywords)
    if isinstance(keywords.get("h"), Integral):
        changed["h"] = keywords["h"] / data.total_weight
    is_named = any(keywords.get(name) for name in ("solver", "formulation", "big_m"))
    if trims(data, keywords) and not is_named:
        changed["solver"] = "heuristic"
    return changed


def _error(series: Series, data: Data, fold_of_row: Indices, keywords: dict[str, Any]) -> float:
    residuals, shares = np.empty(len(fold_of_row)), []
    for fold in range(fold_of_row.max() + 1):
        held_out = fold_of_row == fold
        found = series.fit(data.on_rows(~held_out), keywords)
        predicted = compensated.affine(data.predictors[held_out], found.coef, found.intercept)
        residuals[held_out] = data.response[held_out] - predicted
        shares.append(found.kept_weight / found.total_weight)
    if data.sigma is not None:
        residuals /= data.sigma
    method = registry().methods[keywords["method"]].with_tau(keywords.get("tau"))
    return method.validation_error(residuals, min(shares), data.weights)
