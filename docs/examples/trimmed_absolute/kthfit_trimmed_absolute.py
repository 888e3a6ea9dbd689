"""Least trimmed absolute deviations (Hawkins and Olive, 1999)."""

import kthfit
from kthfit.arrays import Floats
from kthfit.hooks import hookimpl
from kthfit.methods import Method
from kthfit.model import Expression


class TrimmedAbsolute(Method):
    """The sum of the h smallest absolute residuals."""

    name = "lta"
    takes_h = True

    def loss(self, residuals: Expression, h: float, weights: Floats | None) -> Expression:
        return kthfit.sum_smallest(abs(residuals), h, weights)


@hookimpl
def kthfit_methods() -> list[Method]:
    return [TrimmedAbsolute()]
