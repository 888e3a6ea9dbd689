"""Chebyshev regression by the dual simplex method, for well-scaled rows of full rank.

A fit calls this hundreds of times on a few columns, where a general LP solver spends far longer
starting up than solving. The result is only ever evaluated: no bound rests on it.
"""

import numpy as np

from kthfit._utils.deadline import seconds_left
from kthfit.arrays import Floats
from kthfit.numerics.least_squares import RIDGE
from kthfit.numerics.whitening import whitening

_TOLERANCE = 1e-13
_LEAST_PIVOT = 1e-9
_PIVOTS_PER_COLUMN = 30
#: With this many entries in the rows, the pivots are cut short when time runs out.
_LARGE = 5000


def minimax(rows: Floats, targets: Floats, margins: Floats | float = 0.0) -> Floats:
    """The u that minimises max(abs(targets - rows @ u) + margins)."""
    width = rows.shape[1]
    scale = float(np.abs(targets).max()) or 1.0
    targets, margins = targets / scale, np.broadcast_to(margins, len(rows)) / scale
    # Each row of the basis is a constraint normal @ (u, z) >= limit. The first is a wide box.
    normals = np.eye(width + 1)
    limits = np.append(np.full(width, -_reach(rows)), 0.0)
    best, least = np.zeros(width), float((np.abs(targets) + margins).max())
    for _ in range(_PIVOTS_PER_COLUMN * (width + 1)):
        if rows.size > _LARGE and not seconds_left():
            break
        inverse = np.linalg.inv(normals)
        vertex = inverse @ limits
        residuals = targets - rows @ vertex[:-1]
        misses = np.abs(residuals) + margins
        worst = int(misses.argmax())
        if misses[worst] < least:
            best, least = vertex[:-1], misses[worst]
        if least <= vertex[-1] + _TOLERANCE:
            break
        sign = 1.0 if residuals[worst] > 0 else -1.0
        normal = np.append(sign * rows[worst], 1.0)
        leaving = _ratio_test(duals=inverse[-1], rates=normal @ inverse)
        normals[leaving], limits[leaving] = normal, sign * targets[worst] + margins[worst]
    return best * scale


def minimax_step(rows: Floats, residuals: Floats) -> Floats:
    """The Chebyshev fit to these residuals, for rows of any rank."""
    width = rows.shape[1]
    held = np.vstack([rows, np.sqrt(RIDGE) * np.eye(width)])
    transform = whitening(held)
    return transform @ minimax(held @ transform, np.append(residuals, np.zeros(width)))


def _reach(rows: Floats) -> float:
    """Far more than any entry of the answer, for targets within 1."""
    return 1e3 * float(np.sqrt(len(rows)) / np.linalg.norm(rows, axis=0).min())


def _ratio_test(duals: Floats, rates: Floats) -> int:
    """The constraint whose dual reaches 0 first; among near ties, that with the largest pivot."""
    usable = rates > _LEAST_PIVOT * rates.max()
    ratios = (np.maximum(duals, 0) + _TOLERANCE) / np.where(usable, rates, 1.0)
    return int(np.where(usable, ratios, np.inf).argmin())
