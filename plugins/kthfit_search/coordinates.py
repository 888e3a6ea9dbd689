"""The problem as the kernels see it: rows of homogeneous coordinates around a good fit."""

from functools import cached_property

import numpy as np

from kthfit.arrays import EPS, Floats, Mask
from kthfit.presolve.coordinates import Frame
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.axes import sheared_axes
from kthfit_search.kernels import MOST_ROWS
from kthfit_search.kernels.boxes import ROUNDING_SHARE
from kthfit_search.kernels.product import multiply
from kthfit_search.kernels.rows import ROW_ERROR, in_blocks

#: Rounding of a residual by no more than this is harmless.
_HARMLESS = 1e-10
_MARGIN = 1e-11


class SearchCoordinates:
    """Coordinates that are centred on a fit, whitened and sheared, and the rows in them.

    At the point z = (u, s), the residuals are entries @ z / s, in units of `frame.unit`.
    """

    def __init__(self, loss: TrimmedLoss, fit: Floats) -> None:
        self.loss, self.frame = loss, Frame.around(loss, fit)
        self.axes = sheared_axes(loss.design, self.frame.transform)
        self.entries = np.empty((loss.n, loss.p + 1))
        design = np.ascontiguousarray(loss.design, np.float64)
        multiply(design, -self.frame.transform @ self.axes, self.entries)
        self.entries[:, -1] = loss.residuals(fit) / self.frame.unit
        self._largest = np.array([np.abs(column).max() for column in self.entries.T])
        self.is_finite = bool(np.isfinite(self._largest).all())
        #: The data's loss for a loss of 1 in these coordinates.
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

    def errors(self, point: Floats) -> Floats:
        """How far rounding may have moved each entries @ point."""
        return np.asarray(np.abs(self.entries) @ np.abs(point) * (len(point) + 8) * EPS + ROW_ERROR)

    def is_imprecise(self, point: Floats, sizes: Floats) -> bool:
        """Whether rounding matters to a row that may be kept, given the absolute residuals."""
        if self._largest @ np.abs(point) * (len(point) + 8) * EPS <= _HARMLESS:
            return False
        errors = self.errors(point)
        return bool((errors * self.loss.shares(np.maximum(sizes - errors, 0))).max() > _HARMLESS)

    def reachable(self, low: Floats, high: Floats, band: float) -> Mask:
        """The rows that come within the band in a box, or too near it for the kernels to tell."""
        half_widths = (high - low) / 2
        half_widths[:-1] += _MARGIN
        spreads = np.abs(self.entries) @ half_widths + ROW_ERROR / ROUNDING_SHARE
        return np.asarray(np.abs(self.entries @ (low + high)) / 2 - spreads <= band * high[-1])

    def coefficients(self, point: Floats) -> Floats:
        return self.frame.coefficients(self.axes @ point[:-1] / point[-1])


def _merged(entries: Floats) -> tuple[Floats, Floats]:
    responses = np.sort(entries[:, -1])
    if np.all(responses[1:] > responses[:-1]):
        return entries, np.ones(len(entries))
    # Equal rows get equal keys. Should unequal ones too, some repeats merely stay apart.
    keys = sum(column * np.cos(index) for index, column in enumerate(entries.T))
    ranked = entries[np.argsort(keys)]
    firsts = np.flatnonzero(np.append(True, (ranked[1:] != ranked[:-1]).any(axis=1)))
    return ranked[firsts], np.diff(firsts, append=len(entries)).astype(np.float64)
