"""Tukey's bisquare, for residuals in units of their scale."""

import numpy as np

from kthfit.arrays import Floats

#: The residual, in scales, at which the weight reaches 0 in an M-estimate that is 95% efficient at
#: the normal.
EFFICIENT = 4.685061
#: The residual, in scales, at which the weight reaches 0 in an M-scale that has a breakdown point
#: of 50% and is consistent at the normal.
RESISTANT = 1.547645


def loss(residuals: Floats, reach: float = EFFICIENT) -> Floats:
    """Rho, which rises from 0 to 1."""
    room = _room(residuals, reach)
    room *= room * room
    return np.subtract(1, room, out=room)


def weight(residuals: Floats, reach: float = EFFICIENT) -> Floats:
    return _room(residuals, reach) ** 2


def score(residuals: Floats) -> Floats:
    """Psi, with a slope of 1 at 0."""
    return residuals * weight(residuals)


def slope(residuals: Floats, reach: float = EFFICIENT) -> Floats:
    """The derivative of the score."""
    room = _room(residuals, reach)
    return room * (5 * room - 4)


def _room(residuals: Floats, reach: float) -> Floats:
    # In place: on a million rows, new arrays would cost more than the arithmetic.
    room = np.asarray(residuals / reach)
    np.clip(room, -1, 1, out=room)
    room *= room
    return np.subtract(1, room, out=room)
