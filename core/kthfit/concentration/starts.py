"""First guesses at a trimmed fit. Each function returns a matrix with one guess in each row."""

import numpy as np

from kthfit.arrays import Floats
from kthfit.numerics.least_squares import least_squares_steps
from kthfit.numerics.whitening import standardised
from kthfit.runtime.deadline import keep_time
from kthfit.structure.trimmed_loss import TrimmedLoss

#: A drawn row counts as independent of the earlier rows if its pivot, at unit length, exceeds this.
_LEAST_PIVOT = 1e-10
#: With more columns than this, drawing the starts takes long enough to need checks of the clock.
_WIDE = 100


def robust_starts(loss: TrimmedLoss, raw_design: Floats) -> Floats:
    """Least squares on the most central rows, by several measures, and on all of them.

    These starts need no luck. With 20 columns and 40% bad rows, hardly any random subset is clean.
    """
    joint = standardised(np.column_stack([raw_design, loss.response]))
    distances = [
        np.linalg.norm(joint, axis=1),
        np.linalg.norm(joint[:, :-1], axis=1),
        np.abs(joint).max(axis=1),
        np.abs(joint[:, -1]),
        _distances_on_axes(joint, np.tanh(joint)),
        _distances_on_axes(joint, _unit_rows(joint)),
    ]
    shares = np.vstack([loss.shares(np.array(distances)), np.ones(loss.n)])
    return least_squares_steps(loss.design, shares, loss.response)


def elemental_starts(loss: TrimmedLoss, count: int, random: np.random.Generator) -> Floats:
    """Exact fits through p random rows.

    Each row is drawn from those that are independent of the rows before it, so factors with
    small levels give no singular subsets (Koller and Stahel, Computational Statistics 32, 2017).
    """
    fits = np.zeros((count, loss.p))
    idle = np.tile(np.eye(loss.p), (count, 1, 1))
    unit_rows = _unit_rows(loss.design)
    for _ in range(loss.p):
        if loss.p > _WIDE:
            keep_time()
        direction, idle = _unit_rows(idle[:, 0]), idle[:, 1:]
        drawn = _draw_moved_rows(unit_rows, direction, random)
        rows = loss.design[drawn]
        pivots = np.vecdot(rows, direction)
        direction /= np.where(pivots == 0, np.inf, pivots)[:, None]
        fits += direction * (loss.response[drawn] - np.vecdot(rows, fits))[:, None]
        idle = idle - (idle @ rows[:, :, None]) * direction[:, None, :]
    return fits


def _draw_moved_rows(
    unit_rows: Floats, directions: Floats, random: np.random.Generator
) -> np.typing.NDArray[np.int64]:
    """For each direction, a random row whose residual changes along that direction."""
    drawn = random.integers(len(unit_rows), size=len(directions))
    stuck = np.abs(np.vecdot(unit_rows[drawn], directions)) <= _LEAST_PIVOT
    if not stuck.any():
        return drawn
    pivots = np.abs(directions[stuck] @ unit_rows.T)
    lots = np.where(pivots > _LEAST_PIVOT, 1 + random.random(pivots.shape), pivots)
    drawn[stuck] = lots.argmax(axis=1)
    return drawn


def _distances_on_axes(points: Floats, tamed: Floats) -> Floats:
    """Distances on the principal axes of a bounded image of the points, as in DetMCD.

    Hubert, Rousseeuw and Verdonck, Journal of Computational and Graphical Statistics 21, 2012.
    """
    axes = np.linalg.eigh(tamed.T @ tamed).eigenvectors
    return np.asarray(np.linalg.norm(standardised(points @ axes), axis=1))


def _unit_rows(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1.0))
