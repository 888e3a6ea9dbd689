"""The problem as the kernels see it: rows of homogeneous coordinates around a good fit."""

from functools import cached_property

import numpy as np

from kthfit.arrays import EPS, Floats, Mask
from kthfit.presolve.coordinates import Frame
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.axes import slim_axes
from kthfit_search.boxes import SMUDGE
from kthfit_search.compiling import inlined, kernel
from kthfit_search.rows import BLUR, in_blocks
from kthfit_search.subsets import MOST_ROWS

#: Rounding of a residual by no more than this is harmless.
_SHARP = 1e-10
_NEARBY = 1e-11


class Chart:
    """At the point z = (u, s), the residuals are entries @ z / s, in units of `frame.unit`."""

    def __init__(self, loss: TrimmedLoss, fit: Floats) -> None:
        self.loss, self.frame = loss, Frame.around(loss, fit)
        self.axes = slim_axes(loss.design, self.frame.transform)
        self.entries = np.empty((loss.n, loss.p + 1))
        design = np.ascontiguousarray(loss.design, np.float64)
        multiply(design, -self.frame.transform @ self.axes, self.entries)
        self.entries[:, -1] = loss.residuals(fit) / self.frame.unit
        self._largest = np.array([np.abs(column).max() for column in self.entries.T])
        self.is_finite = bool(np.isfinite(self._largest).all())
        #: The data's loss for a loss of 1 in the chart.
        self.unit = self.frame.unit * self.frame.unit if loss.squares else self.frame.unit

    @cached_property
    def blocks(self) -> Floats:
        """The distinct rows, each weighted by how often it occurs."""
        entries, weights = _merged(self.entries)
        if len(entries) > MOST_ROWS:
            return in_blocks(entries, weights)
        # Branching on rows ends soonest if the worst come first.
        ranking = np.argsort(-np.abs(entries[:, -1]), kind="stable")
        return in_blocks(entries[ranking], weights[ranking])

    def residuals(self, point: Floats) -> Floats:
        return np.asarray(self.entries @ (point / point[-1]))

    def doubts(self, point: Floats) -> Floats:
        """How far rounding may have moved each entries @ point."""
        return np.asarray(np.abs(self.entries) @ np.abs(point) * (len(point) + 8) * EPS + BLUR)

    def is_blurred(self, point: Floats, sizes: Floats) -> bool:
        """Whether rounding matters to a row that may be kept, given the absolute residuals."""
        if self._largest @ np.abs(point) * (len(point) + 8) * EPS <= _SHARP:
            return False
        doubts = self.doubts(point)
        return bool((doubts * self.loss.shares(np.maximum(sizes - doubts, 0))).max() > _SHARP)

    def reachable(self, low: Floats, high: Floats, band: float) -> Mask:
        """The rows that come within the band in a box or, as a walk cannot tell, right by it."""
        half_widths = (high - low) / 2
        half_widths[:-1] += _NEARBY
        spreads = np.abs(self.entries) @ half_widths + BLUR / SMUDGE
        return np.asarray(np.abs(self.entries @ (low + high)) / 2 - spreads <= band * high[-1])

    def coefficients(self, point: Floats) -> Floats:
        return self.frame.coefficients(self.axes @ point[:-1] / point[-1])

    def scored(self, scores: Floats) -> Floats:
        """The rows with a score, as blocks that are weighted by it."""
        chosen: Mask = scores > 0
        return in_blocks(self.entries[chosen], scores[chosen])


def _merged(entries: Floats) -> tuple[Floats, Floats]:
    responses = np.sort(entries[:, -1])
    if np.all(responses[1:] > responses[:-1]):
        return entries, np.ones(len(entries))
    # Equal rows get equal keys. Should unequal ones too, some repeats merely stay apart.
    keys = sum(column * np.cos(index) for index, column in enumerate(entries.T))
    ranked = entries[np.argsort(keys)]
    firsts = np.flatnonzero(np.append(True, (ranked[1:] != ranked[:-1]).any(axis=1)))
    return ranked[firsts], np.diff(firsts, append=len(entries)).astype(np.float64)


@kernel
def multiply(left: Floats, right: Floats, result: Floats) -> None:
    """left @ right, as if in twice the precision (Ogita, Rump and Oishi, 2005)."""
    for row in range(left.shape[0]):
        for column in range(right.shape[1]):
            leading = trailing = 0.0
            for inner in range(left.shape[1]):
                product, error = _two_product(left[row, inner], right[inner, column])
                earlier, leading = leading, leading + product
                share = leading - earlier
                trailing += error + ((earlier - (leading - share)) + (product - share))
            # The corrections overflow a little sooner than the products do.
            result[row, column] = leading + trailing if trailing == trailing else leading


@inlined
def _two_product(left: float, right: float) -> tuple[float, float]:
    (left_high, left_low), (right_high, right_low) = _halves(left), _halves(right)
    product = left * right
    error = left_high * right_high - product + left_high * right_low + left_low * right_high
    return product, error + left_low * right_low


@inlined
def _halves(value: float) -> tuple[float, float]:
    stretched = (2.0**27 + 1) * value
    high = stretched - (stretched - value)
    return high, value - high
