"""Exact fits: rows that lie on one plane to within the rounding of their own data.

A residual is held to two limits. The first is the rounding of the row's terms. The second ignores
the coefficients, since large coefficients that cancel would make any residual pass for rounding.
"""

import numpy as np

from kthfit.arrays import EPS, Floats, Mask
from kthfit.numerics import compensated
from kthfit.numerics.least_squares import LeastSquaresSystem
from kthfit.numerics.whitening import damping, distinct_spread, extremeness

#: Data that were saved with 15 digits are this far off, as a share of their size.
ROUNDING = 32 * EPS
#: The most that a response's own rounding may be, as a share of the responses' spread.
_OWN_SHARE = 1e-4
#: The most that the rounding of a row's other terms may be, as a share of the responses' spread.
_OTHERS_SHARE = 1e-10
#: How many times the columns are projected out of the residuals, each time removing more rounding.
_PROJECTIONS = 3


def is_rounding(residuals: Floats, design: Floats, response: Floats, coefficients: Floats) -> Mask:
    """The rows whose residual is within the rounding of their terms."""
    terms = np.abs(response) + np.abs(design) @ np.abs(coefficients)
    return np.asarray(np.abs(residuals) <= ROUNDING * terms)


def may_be_rounding(design: Floats, response: Floats, coefficients: Floats) -> Mask:
    """The rows that `is_rounding` would accept, and perhaps a few more, by plain arithmetic."""
    residuals = (response - design @ coefficients) / (2 + design.shape[1])
    return is_rounding(residuals, design, response, coefficients)


def negligible_residuals(response: Floats, rows: Mask) -> Floats:
    """For each of these rows, the largest residual that an exact fit to them may leave."""
    # If every response is 0, the user's own unit is the only scale.
    spread = min(map(distinct_spread, (response[rows], response))) if response.any() else 1.0
    own = np.minimum(ROUNDING * np.abs(response[rows]), _OWN_SHARE * spread)
    return np.asarray(own + _OTHERS_SHARE * spread)


def fits_exactly(design: Floats, response: Floats, coefficients: Floats, rows: Mask) -> bool:
    """Whether the coefficients, as floats, leave nothing but rounding in these rows."""
    residuals = compensated.affine(design[rows], -coefficients, response[rows])
    if not residuals.any():
        return True
    return bool(
        is_rounding(residuals, design[rows], response[rows], coefficients).all()
        and np.all(np.abs(residuals) <= negligible_residuals(response, rows))
    )


def exact_solution(design: Floats, response: Floats) -> Floats | None:
    """The rounded coefficients of a plane through every row, or None if there is no such plane.

    The design's columns must be independent.
    """
    if not response.any():
        return np.zeros(design.shape[1])
    factors = damping(extremeness(np.column_stack([design, response]), centred=False))
    system = LeastSquaresSystem(design, factors, row_error=1e-8)
    coefficients = system.solve(response)
    residuals = system.residuals(response, coefficients)
    coefficients += system.transform @ system.step(residuals)
    # The residuals of the plane itself, before its coefficients are rounded.
    for _ in range(_PROJECTIONS):
        residuals = system.remainder(residuals)
    allowed = negligible_residuals(response, factors > 0) + 2 * EPS * np.abs(response)
    if not np.all(np.abs(residuals) <= factors * allowed):
        return None
    # A coefficient that should be 0 but is 1e-17 fails on any row where it is the only term.
    effects = np.abs(design * factors[:, None] * coefficients).max(axis=0)
    for negligible in (1e-8, 8 * EPS, 0.0):
        snapped = np.where(effects <= negligible * effects.max(initial=0), 0.0, coefficients)
        residuals = compensated.affine(design, -snapped, response)
        if is_rounding(residuals, design, response, snapped).all():
            return snapped
    return None
