"""Whitened coordinates on the points that meet some equalities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from kthfit.arrays import EPS, Floats, Mask
from kthfit.numerics.rank import can_be_whitened, independent_columns, with_full_rank
from kthfit.numerics.whitening import spreads
from kthfit.structure.frames import robust_whitening
from kthfit.structure.trimmed_loss import TrimmedLoss
from kthfit_search.axes import sheared_axes
from kthfit_search.kernels.product import multiply

#: Past this condition number, rounding could leave some direction out of the coordinates.
_WORST_CONDITION = 1e9
#: A limit is loosened by this share of its terms, so that ties in rounded data still meet it.
_DATA_ROUNDING = 16 * EPS
#: An entry of an orthonormal axis that is smaller than this is what rounding left of a zero.
_NOISE = 1e-14


@dataclass(frozen=True, eq=False)
class Subspace:
    """The point z = (u, s) stands for x / s, where (x, s) = `basis` @ z, moved onto the equalities.

    The basis misses the equalities slightly. The miss is computed in twice the precision and taken
    out of every form, so no feasible point is lost. A form that the equalities hold at one value,
    such as a pinned variable, then cancels to rounding noise, which must not pass for a slope.
    """

    basis: Floats
    #: Independent equalities, and a right inverse of their coefficients.
    equalities: Floats
    inverse: Floats

    @classmethod
    def through(
        cls, near: Floats, equalities: Floats, design: Floats, typical: Mask
    ) -> Self | None:
        """Coordinates about `near`, in which the `typical` rows of the design have size 1.

        None if some direction moves no row, or moves the rows by no more than rounding does.
        """
        scales = spreads(design[:: len(design) // 10_000 + 1], centred=False)
        tied = equalities[:, :-1] / scales
        lengths = np.linalg.norm(tied, axis=1)
        left, values, right = np.linalg.svd(tied / lengths[:, None])
        inverse = right[: len(tied)].T / values @ left.T / lengths / scales[:, None]
        axes = right[len(tied) :].T
        axes = np.where(np.abs(axes) < _NOISE, 0.0, axes) / scales[:, None]
        if axes.size:
            whole = np.vstack([design, equalities[:, :-1]])
            if not (independent_columns(whole).all() and can_be_whitened(whole)):
                return None
            axes = _whitened(design, axes, typical)
            sizes = np.linalg.svd(_unit_columns(axes * scales[:, None]), compute_uv=False)
            if not sizes[0] < _WORST_CONDITION * sizes[-1]:
                return None
        if len(values) and not values[0] < 1e-3 * _WORST_CONDITION * values[-1]:
            return None
        origin = near - inverse @ (equalities @ np.append(near, 1.0))
        basis = np.block([[axes, origin[:, None]], [np.zeros(axes.shape[1]), 1.0]])
        return cls(basis, equalities, inverse)

    def stretched(self, factor: float) -> Self:
        factors = np.append(np.full(self.basis.shape[1] - 1, factor), 1.0)
        return type(self)(self.basis * factors, self.equalities, self.inverse)

    def forms(self, originals: Floats) -> Floats:
        """Affine forms of x, as linear forms of z. An entry that is only noise becomes zero."""
        forms = self._product(originals)
        if len(self.equalities):
            forms -= originals[:, :-1] @ self.inverse @ self._misses
            forms[np.abs(forms) <= np.abs(originals[:, :-1]) @ self._error_of_moving] = 0
        return forms

    def doubts(self, originals: Floats) -> Floats:
        """How far each entry of `forms` may be off if the data of the problem have been rounded.

        The rounding of the equalities counts too, as far as the equalities determine the form.
        """
        multipliers = np.abs(originals[:, :-1] @ self.inverse)
        sizes = np.abs(originals) + multipliers @ np.abs(self.equalities)
        doubts = _DATA_ROUNDING * sizes @ np.abs(self.basis)
        return np.asarray(doubts + 2 * np.abs(originals[:, :-1]) @ self._error_of_moving)

    def limits(self, originals: Floats) -> Floats:
        """Forms that must not be positive, loosened by their doubt at the origin.

        A form that the equalities hold still, up to the rounding of the data, loses its slopes.
        """
        forms, doubts = self.forms(originals), self.doubts(originals)
        forms[np.all(np.abs(forms[:, :-1]) <= doubts[:, :-1], axis=1), :-1] = 0
        forms[:, -1] -= doubts[:, -1]
        return forms

    @cached_property
    def _misses(self) -> Floats:
        """By how much each column of the basis misses each equality."""
        return self._product(self.equalities)

    @cached_property
    def _error_of_moving(self) -> Floats:
        """A bound on the error in each entry of the basis after the move onto the equalities."""
        coefficients, inverse = self.equalities[:, :-1], np.abs(self.inverse)
        rounding, identity = len(self.basis) * EPS, np.eye(len(coefficients))
        defect = np.abs(identity - coefficients @ self.inverse)
        defect += rounding * (identity + np.abs(coefficients) @ inverse)
        left = defect @ np.abs(self._misses)
        left += rounding**2 * np.abs(self.equalities) @ np.abs(self.basis)
        return np.asarray(2 * inverse @ left)

    def values(self, point: Floats) -> Floats:
        return np.asarray(self.basis[:-1] @ (point / point[-1]))

    def point_of(self, values: Floats) -> Floats:
        """The point z, with s = 1, that is nearest to these values of the variables."""
        axes, origin = self.basis[:-1, :-1], self.basis[:-1, -1]
        return np.append(np.linalg.lstsq(axes, values - origin)[0], 1.0)

    def _product(self, originals: Floats) -> Floats:
        result = np.empty((len(originals), self.basis.shape[1]))
        multiply(np.ascontiguousarray(originals), np.ascontiguousarray(self.basis), result)
        return result


def _whitened(design: Floats, axes: Floats, typical: Mask) -> Floats:
    reduced = design @ axes
    # What cancellation leaves of a zero must not pass for a direction that the row moves in.
    reduced[np.abs(reduced) < 1e-13 * (np.abs(design) @ np.abs(axes))] = 0
    loss = TrimmedLoss(reduced, np.zeros(len(reduced)), 1)
    rows = with_full_rank(reduced, typical, loss.extremeness)
    transform = robust_whitening(loss, rows)
    return np.asarray(axes @ transform @ sheared_axes(reduced[rows], transform))


def _unit_columns(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=0))
