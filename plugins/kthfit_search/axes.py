"""The directions of the boxes' edges. Any basis is valid, but a good one saves most boxes.

A box moves a row's residual by the sum of the row's absolute entries times the half-widths. A
shear keeps volumes, so shears that shorten the columns in the 1-norm tighten the intervals for
free. They give a cluster of far rows, or a level of a factor, an axis of its own.
"""

import numpy as np

from kthfit.arrays import EPS, Floats

#: The shears are chosen on about this many rows.
_SAMPLE = 600
#: The most cycles of shears over all the columns.
_CYCLES = 4
#: The cycles end once every column keeps more than this share of its length.
_SETTLED = 0.99
_TINY = 1e-300


def sheared_axes(design: Floats, transform: Floats) -> Floats:
    """The shears and scalings, as one matrix, that shorten the columns of design @ transform."""
    rows = design @ transform
    lengths = np.abs(rows).sum(axis=1) + _TINY
    farthest = np.argpartition(-lengths, len(transform) - 1)[: len(transform)]
    sample = np.zeros(len(rows), dtype=bool)
    sample[:: len(rows) // _SAMPLE + 1] = sample[farthest] = True
    # A very far row must lie along one axis, or rounding swamps the row. Dividing each row by the
    # root of its length keeps the far rows heaviest, but lets the others count too.
    damping = np.sqrt(lengths[sample])
    columns, axes = rows[sample].T / damping, np.eye(len(transform))
    for _ in range(min(_CYCLES, len(axes) - 1)):
        before = np.abs(columns).sum(axis=1)
        for pivot in np.argsort(-before):
            shears = _shortening_multiples(columns, pivot)
            columns -= np.outer(shears, columns[pivot])
            axes -= np.outer(shears, axes[pivot])
        if np.all(np.abs(columns).sum(axis=1) > _SETTLED * before):
            break
    sizes = np.abs(columns / damping).sum(axis=1)
    axes *= np.sort(sizes)[len(sizes) // 2] / sizes[:, None]
    return axes.T if _stays_invertible(transform, axes.T) else np.eye(len(axes))


def _stays_invertible(transform: Floats, axes: Floats) -> bool:
    """Whether transform @ axes reaches every coefficient however it is rounded."""
    try:
        inverse = np.abs(np.linalg.inv(axes)) @ np.abs(np.linalg.inv(transform))
        growth = np.abs(np.linalg.eigvals(inverse @ np.abs(transform) @ np.abs(axes))).max()
    except np.linalg.LinAlgError:
        return False
    return bool(growth * len(axes) * EPS < 0.5)


def _shortening_multiples(columns: Floats, pivot: int) -> Floats:
    """For each other column, the multiple of the pivot column that is nearest in the 1-norm."""
    weights = np.abs(columns[pivot])
    ratios = columns / np.where(weights > 0, columns[pivot], np.inf)
    ranking = np.argsort(ratios)
    middles = (np.cumsum(weights[ranking], axis=1) >= weights.sum() / 2).argmax(axis=1)
    every = np.arange(len(columns))
    return np.where(every == pivot, 0.0, ratios[every, ranking[every, middles]])
