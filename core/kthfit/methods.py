"""The regression methods. Each is a loss on the residuals, in the data's own units."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Real

import numpy as np

from kthfit.arrays import Floats
from kthfit.errors import InputError
from kthfit.hooks import hookimpl
from kthfit.model import CheckLoss, Expression
from kthfit.model.functions import kth_smallest, median, sum_smallest
from kthfit.numerics import order
from kthfit.numerics.scale import AbsoluteResiduals, trimmed_error

#: Each flag of a method, the members that it describes, and its value once one is replaced.
_DECLARATIONS = [
    ("is_ols", ["loss", "penalty"], False),
    ("sorts_rows", ["loss"], False),
    ("has_own_scale", ["estimate_scale"], True),
]


class Method(ABC):
    """A regression loss. Penalties, constraints, formulations and solvers are chosen apart from it.

    Attributes:
        takes_h: Whether the loss depends on `h`, the rows to keep. If not, h is their total weight.
        penalty: The one that is part of the method, "l1" or "l2", if any.
        has_robust_scale: Whether its scale resists outliers even when no row is trimmed.
        tau: The quantile that it fits, if it is "quantile".
        is_ols: Whether it is plain least squares, which plots then do not draw beside it.
        sorts_rows: Whether a fit may sort the rows first, so that its choice among tied optima does
            not depend on their order. Declare it beside a `loss` that ignores that order.
        has_own_scale: Whether `estimate_scale` decides which rows are flagged, and not the refit.
            It becomes true in a subclass that replaces `estimate_scale`, unless declared false.

    Examples:
        >>> class TrimmedAbsolute(kthfit.methods.Method):
        ...     name, takes_h = "trimmed-absolute", True
        ...     def loss(self, residuals, h, weights):
        ...         return kthfit.sum_smallest(abs(residuals), h, weights)
        >>> kthfit.register(TrimmedAbsolute())
        >>> round(kthfit.fit(None, [1, 2, 4, 99], "trimmed-absolute", h=3).objective, 6)
        3.0
    """

    name: str
    takes_h: bool = False
    penalty: str | None = None
    has_robust_scale: bool = False
    tau: float | None = None
    is_ols: bool = False
    sorts_rows: bool = False
    has_own_scale: bool = False

    def __init_subclass__(cls, **options: object) -> None:
        """A subclass that replaces a member no longer inherits what was declared of that member."""
        super().__init_subclass__(**options)
        for flag, members, undeclared in _DECLARATIONS:
            nearest = next(each for each in cls.__mro__ if vars(each).keys() & {flag, *members})
            if flag not in vars(nearest):
                setattr(cls, flag, undeclared)

    @property
    def description(self) -> str:
        return (self.__doc__ or "").strip().split("\n")[0]

    def with_tau(self, tau: float | None) -> "Method":
        """The method at the user's `tau`, which only "quantile" takes."""
        if tau is not None:
            raise InputError(
                f"tau does not apply to {self.name!r}. Leave it out, or use 'quantile'."
            )
        return self

    @abstractmethod
    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        """The loss, as an expression in the `residuals`. Any `weights` are positive factors."""

    def rows_kept(self, h: float) -> float:
        """How many of the smallest residuals the loss looks at, given that same h."""
        return h

    def estimate_scale(self, residuals: AbsoluteResiduals, h: float) -> float:
        """The errors' standard deviation, from the `residuals` of a fit that looks at h rows."""
        return residuals.default_scale(h)

    def validation_error(self, residuals: Floats, share: float, weights: Floats | None) -> float:
        """The size of held-out `residuals` with these `weights`, if the fits kept that `share`."""
        return trimmed_error(residuals, share, weights)


class LeastMedianOfSquares(Method):
    """Least median of squares: the h-th smallest absolute residual."""

    name = "lms"
    takes_h = sorts_rows = True
    has_own_scale = False

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return kth_smallest(abs(residuals), h, weights)

    def estimate_scale(self, residuals: AbsoluteResiduals, h: float) -> float:
        return residuals.lms_scale(h)


class LeastTrimmedSquares(Method):
    """Least trimmed squares: the sum of the h smallest squared residuals."""

    name = "lts"
    takes_h = sorts_rows = True
    has_own_scale = False

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return sum_smallest(residuals**2, h, weights)

    def estimate_scale(self, residuals: AbsoluteResiduals, h: float) -> float:
        return residuals.lts_scale(h)


class MedianOfSquares(Method):
    """The ordinary median of the squared residuals."""

    name = "median-squares"
    sorts_rows = True

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        squares = residuals**2
        if weights is None:
            return median(squares)
        # The two middles differ only if some of the rows can hold just half of the weight.
        units, half = order.counted(len(weights), h / 2, weights)
        if 2 * half != units.sum():
            return kth_smallest(squares, half, units)
        return (kth_smallest(squares, half, units) + kth_smallest(squares, half + 1, units)) / 2

    def rows_kept(self, h: float) -> float:
        return h // 2 + 1


class LeastAbsoluteDeviations(Method):
    """Least absolute deviations: the sum of the absolute residuals."""

    name = "lad"
    has_robust_scale = sorts_rows = True
    has_own_scale = False

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return _total(abs(residuals), weights)

    def estimate_scale(self, residuals: AbsoluteResiduals, h: float) -> float:
        return residuals.median_scale()

    def validation_error(self, residuals: Floats, share: float, weights: Floats | None) -> float:
        return float(np.average(np.abs(residuals), weights=weights))


class QuantileRegression(LeastAbsoluteDeviations):
    """Quantile regression: the sum of tau r for a residual r above 0, and else (tau - 1) r."""

    name = "quantile"
    sorts_rows = True
    tau: float

    def __init__(self, tau: float = 0.5) -> None:
        if not (isinstance(tau, Real) and 0 < tau < 1):
            raise InputError(f"tau must lie between 0 and 1, such as 0.9, not {tau!r}.")
        self.tau = float(tau)

    def with_tau(self, tau: float | None) -> Method:
        return self if tau is None else QuantileRegression(tau)

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        if self.tau == 0.5:
            return super().loss(residuals, h, weights) / 2
        return _total(Expression.of(CheckLoss(residuals, self.tau)), weights)

    def validation_error(self, residuals: Floats, share: float, weights: Floats | None) -> float:
        return float(np.average(order.check_losses(residuals, self.tau), weights=weights))


class Chebyshev(Method):
    """Chebyshev regression: the largest absolute residual."""

    name = "chebyshev"
    sorts_rows = True

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return kth_smallest(abs(residuals), residuals.size)

    def validation_error(self, residuals: Floats, share: float, weights: Floats | None) -> float:
        return float(np.abs(residuals if weights is None else residuals[weights > 0]).max())


class OrdinaryLeastSquares(Method):
    """Ordinary least squares: the residual sum of squares (RSS)."""

    name = "ols"
    is_ols = True

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return _total(residuals**2, weights)


class Ridge(OrdinaryLeastSquares):
    """Ridge regression: RSS + alpha * sum(b^2)."""

    name = "ridge"
    penalty = "l2"


class Lasso(Method):
    """The lasso: RSS / (2n) + alpha * sum(abs(b))."""

    name = "lasso"
    penalty = "l1"

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return _total(residuals**2, weights) / (2 * h)


def _total(sizes: Expression, weights: Floats | None) -> Expression:
    return sizes.sum() if weights is None else weights @ sizes


@hookimpl
def kthfit_methods() -> Iterable[Method]:
    trimmed = [LeastMedianOfSquares(), LeastTrimmedSquares(), MedianOfSquares()]
    linear = [LeastAbsoluteDeviations(), QuantileRegression(), Chebyshev()]
    return [*trimmed, *linear, OrdinaryLeastSquares(), Ridge(), Lasso()]
