"""Fits that leave nothing but rounding."""

import numpy as np

from kthfit import accurate
from kthfit.arrays import EPS, Floats, Mask
from kthfit.trimmed.whitening import damping, extremeness, whitening

_REFINEMENTS = 3


def on_the_fit(design: Floats, response: Floats, coefficients: Floats) -> Mask:
    """The rows whose residual is within the rounding of their own terms."""
    terms = np.abs(response) + np.abs(design) @ np.abs(coefficients)
    residuals = accurate.affine(design, -coefficients, response)
    return np.asarray(np.abs(residuals) <= 32 * EPS * terms)


def exact_solution(design: Floats, response: Floats) -> Floats | None:
    """Coefficients that put every row on the fit, if there are any. Columns are independent."""
    if not response.any():
        return np.zeros(design.shape[1])
    factors = damping(extremeness(np.column_stack([design, response]), centred=False))
    balanced = design * factors[:, None]
    transform = whitening(balanced)
    whitened = balanced @ transform
    coefficients = np.zeros(design.shape[1])
    for _ in range(_REFINEMENTS):
        residuals = factors * accurate.affine(design, -coefficients, response)
        coefficients += transform @ (residuals @ whitened)
    # A coefficient that should be 0 but is 1e-17 fails on any row where it is the only term.
    effects = np.abs(balanced * coefficients).max(axis=0)
    for negligible in (1e-8, 8 * EPS, 0.0):
        snapped = np.where(effects <= negligible * effects.max(initial=0), 0.0, coefficients)
        if on_the_fit(design, response, snapped).all():
            return snapped
    return None
